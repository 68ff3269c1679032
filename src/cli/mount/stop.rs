//! `st unmount`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use smalltalk_mount::{Error, mountpoint};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Client, mounts};

use crate::output::Out;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Which mount [default: $ST_MOUNT, else ~/st]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Detach it even if it is busy; its daemon stays until the last file is closed
    #[arg(long)]
    lazy: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let folder = locate::mount_folder(self.folder)?;
        // This process must not itself keep the mount busy.
        let _ = std::env::set_current_dir("/");
        let store = Client::open(Some(folder.clone()))
            .and_then(|client| client.plain())
            .ok()
            .filter(|store| store.root() != folder);
        let unmounted = mountpoint::unmount(&folder, self.lazy);
        if let Err(Error::Busy(_)) = unmounted
            && let Some((pid, command)) = mountpoint::holder(&folder)
        {
            let at = shell_path(&folder);
            bail!(
                "{at} is busy: {command} (pid {pid}) has a file open or its working folder there; leave it, or run `st unmount --lazy {at}`"
            );
        }
        unmounted?;
        // The mount may have been started by an older `st`, or with other local state.
        if let Some(store) = store.filter(|_| !mounts::is_mount(&folder)) {
            let _ = store.remember_mount_folder(&folder);
        }
        Ok(writeln!(out, "unmounted {}", shell_path(&folder))?)
    }
}
