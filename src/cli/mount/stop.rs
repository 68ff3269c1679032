//! `st unmount`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smalltalk_mount::mountpoint;
use smalltalk_store::text::shell_path;

use crate::locate;
use crate::output::Out;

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
        mountpoint::unmount(&folder, self.lazy)?;
        Ok(writeln!(out, "unmounted {}", shell_path(&folder))?)
    }
}
