//! A shared lock that the kernel drops with its process, and that others can see without taking it.
//!
//! No pid is involved, so it means the same in every PID namespace and cannot outlive a reboot. It is an open
//! file description lock, which macOS has had since 10.11.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Holds one byte of `file` until this opening of it is closed. The byte may lie past the end.
pub fn hold(file: &File, byte: u32) -> io::Result<()> {
    request(file, libc::F_OFD_SETLK, libc::F_RDLCK as _, byte.into(), 1).map(drop)
}

/// Whether any other opening holds any of `file`.
pub fn is_held(file: &File) -> io::Result<bool> {
    is_held_at(file, 0, 0)
}

/// Whether any other opening holds one of `count` bytes from `start`. A count of 0 has no end.
pub fn is_held_at(file: &File, start: u32, count: u32) -> io::Result<bool> {
    Ok(request(file, libc::F_OFD_GETLK, libc::F_WRLCK as _, start.into(), count)? != libc::F_UNLCK as libc::c_short)
}

/// Takes one byte of `file` for this opening alone, or fails with `EAGAIN`.
pub fn lock_byte(file: &File, byte: i64) -> io::Result<()> {
    request(file, libc::F_OFD_SETLK, libc::F_WRLCK as _, byte, 1).map(drop)
}

/// Frees one byte that this opening has taken, or with `None` all of them.
pub fn free_bytes(file: &File, byte: Option<i64>) -> io::Result<()> {
    request(file, libc::F_OFD_SETLK, libc::F_UNLCK as _, byte.unwrap_or(0), byte.is_some().into()).map(drop)
}

#[allow(unsafe_code)]
fn request(
    file: &File,
    command: libc::c_int,
    kind: libc::c_short,
    start: i64,
    count: u32,
) -> io::Result<libc::c_short> {
    // SAFETY: `flock` is all integers.
    let mut lock = libc::flock { l_type: kind, l_start: start, l_len: count as _, ..unsafe { std::mem::zeroed() } };
    // SAFETY: both commands take a pointer to a `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type),
    }
}
