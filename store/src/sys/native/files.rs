//! Files and folders, with unnamed files and `/proc`.

use std::ffi::OsStr;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::PathBuf;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RawDir};
use rustix::io::{Errno, Result};

/// Asks that reading a file be not recorded. Only its owner may.
pub const NO_ACCESS_TIME: OFlags = OFlags::NOATIME;

/// A path to whatever `fd` has open, however that was reached or renamed.
pub fn path_of(fd: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// Makes a file in `dir` that has no name yet. `None` if the filesystem cannot.
pub fn create_unnamed(dir: impl AsFd, mode: Mode) -> Result<Option<File>> {
    match fs::openat(dir, c".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, mode) {
        Err(Errno::OPNOTSUPP | Errno::ISDIR | Errno::INVAL | Errno::NOSYS) => Ok(None),
        created => created.map(|fd| Some(fd.into())),
    }
}

/// Gives an open file a name. `false` if it cannot have one there: no `/proc`, no hard links, or
/// another filesystem.
pub fn link(file: &File, dir: BorrowedFd<'_>, name: &OsStr) -> Result<bool> {
    let linked = match fs::linkat(file, c"", dir, name, AtFlags::EMPTY_PATH) {
        // Before Linux 6.10 only root may link a descriptor.
        Err(Errno::NOENT) => fs::linkat(CWD, path_of(file), dir, name, AtFlags::SYMLINK_FOLLOW),
        linked => linked,
    };
    match linked {
        Err(Errno::NOENT | Errno::XDEV | Errno::PERM | Errno::OPNOTSUPP) => Ok(false),
        linked => linked.map(|()| true),
    }
}

/// Calls `visit` with up to `most` entries from `dir`'s read position on, `.` and `..` included.
/// It is given each one's name, type and inode number.
pub fn list(dir: impl AsFd, most: usize, mut visit: impl FnMut(&[u8], FileType, u64)) -> Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 64 << 10];
    let mut reader = RawDir::new(dir, &mut buffer);
    for _ in 0..most {
        let Some(entry) = reader.next() else { break };
        let entry = entry?;
        visit(entry.file_name().to_bytes(), entry.file_type(), entry.ino());
    }
    Ok(())
}

/// Asks for a file's bytes to be written now, and does not wait for them.
pub fn start_writing(file: &File) {
    let _ = fs::fadvise(file, 0, None, fs::Advice::DontNeed);
}

/// Waits until many files in `dir` are on disk, at the cost of one. Here all of the filesystem goes with them.
pub fn sync_many<'a>(dir: impl AsFd, _: impl IntoIterator<Item = &'a File>) -> Result<()> {
    fs::syncfs(dir)
}

/// A file's access control list, as the system stores it. Empty if it has none.
pub fn access_list(file: &File) -> Result<Vec<u8>> {
    let mut list = vec![0; 4096];
    let length = match fs::fgetxattr(file, c"system.posix_acl_access", &mut list[..]) {
        Err(Errno::NODATA | Errno::OPNOTSUPP) => 0,
        length => length?,
    };
    list.truncate(length);
    Ok(list)
}
