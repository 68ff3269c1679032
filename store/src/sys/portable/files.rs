//! Files and folders, where every file has a name.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

/// Nothing asks that reading a file be not recorded.
pub const NO_ACCESS_TIME: OFlags = OFlags::empty();

/// A path to whatever `fd` has open.
pub fn path_of(fd: &impl AsFd) -> PathBuf {
    format!("/dev/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// No file can be made without a name.
pub fn create_unnamed(_: impl AsFd, _: Mode) -> Result<Option<File>> {
    Ok(None)
}

/// Nor can an open file be given one.
pub fn link(_: &File, _: BorrowedFd<'_>, _: &OsStr) -> Result<bool> {
    Ok(false)
}

/// Calls `visit` with up to `most` entries of `dir`, `.` and `..` included.
/// It is given each one's name, type and inode number.
pub fn list(dir: OwnedFd, most: usize, mut visit: impl FnMut(&[u8], FileType, u64)) -> Result<()> {
    let mut entries = fs::Dir::new(dir)?.take(most);
    entries.try_for_each(|entry| entry.map(|entry| visit(entry.file_name().to_bytes(), entry.file_type(), entry.ino())))
}

/// Nothing asks for a file's bytes to be written without waiting for them.
pub fn start_writing(_: &File) {}

/// Waits until many files in `dir` are on disk. The drive's cache is emptied once, for all that it was handed.
pub fn sync_many<'a>(dir: impl AsFd, files: impl IntoIterator<Item = &'a File>) -> Result<()> {
    files.into_iter().try_for_each(fs::fsync)?;
    crate::sys::host::sync_folder(dir)
}

/// A file's access control list is not known.
pub fn access_list(_: &File) -> Result<Vec<u8>> {
    Err(Errno::NOTSUP)
}
