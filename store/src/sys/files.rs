//! Files and folders.

use std::ffi::OsStr;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, AtFlags, RenameFlags};
use rustix::io::{Errno, Result};

pub use super::back_end::files::*;

/// Renames a file, failing with `EEXIST` if the new name is taken.
pub fn rename_new(from: BorrowedFd<'_>, old: &OsStr, to: BorrowedFd<'_>, new: &OsStr) -> Result<()> {
    match fs::renameat_with(from, old, to, new, RenameFlags::NOREPLACE) {
        // NFS and others lack the flag. A link never replaces either, and has one winner too.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::linkat(from, old, to, new, AtFlags::empty()).map(|()| _ = fs::unlinkat(from, old, AtFlags::empty()))
        }
        renamed => renamed,
    }
}
