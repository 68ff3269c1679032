//! Only Linux has the mount, so none is ever found.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use crate::sys::mount_table::TableEntry;

pub(crate) fn fuse_mounts(_: &str) -> io::Result<Vec<TableEntry>> {
    Ok(Vec::new())
}

pub(crate) fn device_of_top(_: &Path) -> Option<String> {
    None
}

pub(crate) fn may_be_fuse(_: &Path) -> bool {
    false
}

/// Whether `path` is on a FUSE filesystem. This back end knows of none.
pub fn is_fuse(_: &Path) -> bool {
    false
}

pub(crate) fn may_be_confined() -> bool {
    false
}

pub(crate) fn new_socket() -> Option<OwnedFd> {
    None
}
