//! Finding the mounts, through `/proc` and `statx`.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use crate::sys::mount_table::{MOUNT_TABLE, TableEntry};

const FUSE_ROOT_INODE: u64 = 1;

pub(crate) fn fuse_mounts(subtype: &str) -> io::Result<Vec<TableEntry>> {
    let table = std::fs::read(MOUNT_TABLE)?;
    let mounts = table.split(|byte| *byte == b'\n').filter_map(|line| {
        let fields: Vec<_> = line.split(|byte| *byte == b' ').collect();
        let [_, _, device, _, path, .., b"-", kind, source, _] = fields[..] else { return None };
        let device = str::from_utf8(device).ok().filter(|_| kind.strip_prefix(b"fuse.") == Some(subtype.as_bytes()))?;
        Some(TableEntry { path: unescape(path), source: unescape(source), device: device.into() })
    });
    Ok(mounts.collect())
}

/// The table writes a space, a tab, a newline and a backslash in octal.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = field {
        let octal = rest
            .get(..3)
            .filter(|_| *first == b'\\')
            .and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        bytes.push(octal.unwrap_or(*first));
        field = &rest[if octal.is_some() { 3 } else { 0 }..];
    }
    OsString::from_vec(bytes).into()
}

/// The device of `path`, if it may be the top of a FUSE mount. The kernel answers without the daemon.
pub(crate) fn device_of_top(path: &Path) -> Option<String> {
    let top = statx(CWD, path, AtFlags::STATX_DONT_SYNC, StatxFlags::INO).ok()?;
    (top.stx_ino == FUSE_ROOT_INODE).then(|| format!("{}:{}", top.stx_dev_major, top.stx_dev_minor))
}

/// Whether `path` is on a filesystem with no device, as FUSE is. The kernel answers without the daemon.
pub(crate) fn may_be_fuse(path: &Path) -> bool {
    statx(CWD, path, AtFlags::STATX_DONT_SYNC, StatxFlags::INO).is_ok_and(|found| found.stx_dev_major == 0)
}

/// Whether `path` is on a FUSE filesystem. This asks its daemon.
pub fn is_fuse(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|filesystem| filesystem.f_type == libc::FUSE_SUPER_MAGIC)
}

/// Whether Landlock may hold this process, which enters that only after it has given up new privileges.
pub(crate) fn may_be_confined() -> bool {
    rustix::thread::no_new_privs() != Ok(false)
}

/// A socket that does not block, for asking a mount.
pub(crate) fn new_socket() -> Option<OwnedFd> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()
}
