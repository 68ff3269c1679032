//! Whose local state counts. While a tree is mounted it is the mount's, whatever a command's own `HOME` is.
//! Otherwise two agents could each be given the same job or lock.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::follow::{briefly, is_barred, read_control};
use super::{STATE_FILE, socket};
use crate::local::create_private;
use crate::{Error, LocalState, Result};

/// Where a command finds the local state of its tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StateHome {
    /// Where its own environment says.
    Own,
    /// In this folder, as the mount does.
    Mounts(PathBuf),
    /// Only the mount can change it.
    OutOfReach,
}

impl LocalState {
    /// What a mount's [control file](STATE_FILE) holds. In a container the same path may lead to some other
    /// folder, so the inode comes first.
    pub fn describe(&self) -> Result<Vec<u8>> {
        create_private(self.path())?;
        let meta = self.path().metadata().map_err(|cause| Error::io("look at", self.path(), cause))?;
        Ok([format!("{} ", meta.ino()).as_bytes(), self.path().as_os_str().as_bytes(), b"\n"].concat())
    }
}

/// The state of the tree `plain`, which is shown at `mounts`. A mount that uses our own is not asked, since its
/// daemon may be stopped.
pub(super) fn locate(plain: &Path, mounts: &[PathBuf], own: Option<&Path>) -> StateHome {
    if mounts.is_empty() || own.is_some_and(|home| socket::has_listener(&LocalState::new(home, plain))) {
        return StateHome::Own;
    }
    let mounts = mounts.to_vec();
    let Some((inode, state)) = briefly(move || mounts.iter().find_map(|mount| ask(mount))).flatten() else {
        return StateHome::Own;
    };
    // What another user wrote there, root included, the daemon could not change.
    let is_ours = |meta: std::fs::Metadata| meta.ino() == inode && meta.uid() == rustix::process::geteuid().as_raw();
    match state.ancestors().nth(2).filter(|_| state.metadata().is_ok_and(is_ours) && !is_barred(&state)) {
        Some(home) => StateHome::Mounts(home.into()),
        None => StateHome::OutOfReach,
    }
}

fn ask(mount: &Path) -> Option<(u64, PathBuf)> {
    let line = read_control(mount, STATE_FILE).ok()?;
    let mut parts = line.strip_suffix(b"\n")?.splitn(2, |byte| *byte == b' ');
    Some((str::from_utf8(parts.next()?).ok()?.parse().ok()?, OsStr::from_bytes(parts.next()?).into()))
}
