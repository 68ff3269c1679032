//! What the plain tree's mode bits allow another user, whom `--allow-other` lets in.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::procfs::status_numbers;

const READ: u32 = 0o4;
const WRITE: u32 = 0o2;
const SEARCH: u32 = 0o1;

/// A user other than root and the mount's own.
#[derive(Clone, Debug)]
pub(crate) struct OtherUser {
    uid: u32,
    groups: Vec<u32>,
}

impl OtherUser {
    pub fn new(uid: u32, gid: u32, thread: u32) -> Self {
        Self { uid, groups: [status_numbers(thread, "Groups").unwrap_or_default(), vec![gid]].concat() }
    }

    /// What is missing hides nothing, and so permits anything.
    fn has(&self, path: &Path, wanted: u32) -> bool {
        path.symlink_metadata().ok().is_none_or(|meta| {
            let class = if meta.uid() == self.uid { 6 } else { 3 * u32::from(self.groups.contains(&meta.gid())) };
            (meta.mode() >> class) & wanted == wanted
        })
    }

    pub fn may_enter(&self, folder: &Path) -> bool {
        folder.ancestors().all(|folder| self.has(folder, SEARCH))
    }

    pub fn may_read(&self, path: &Path) -> bool {
        self.has(path, READ) && self.may_enter(path.parent().filter(|_| !path.is_dir()).unwrap_or(path))
    }

    pub fn may_write_in(&self, folder: &Path) -> bool {
        folder.is_dir() && self.has(folder, READ | WRITE) && self.may_enter(folder)
    }
}
