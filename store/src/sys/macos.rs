//! macOS's clock and disks.

use std::ffi::CStr;
use std::os::fd::AsFd;
use std::sync::LazyLock;

use rustix::io::{Errno, Result};

/// For how many milliseconds the machine has been awake since it started. This never steps.
#[allow(unsafe_code)]
pub fn awake_millis() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer outlives the call. `CLOCK_MONOTONIC` would count the time asleep.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &raw mut time) };
    time.tv_sec.unsigned_abs() * 1000 + time.tv_nsec.unsigned_abs() / 1_000_000
}

/// Tells this run of the machine from every other, unless the system hides that.
#[allow(unsafe_code)]
pub fn boot_id() -> Option<&'static str> {
    static ID: LazyLock<Option<String>> = LazyLock::new(|| {
        let (name, mut id) = (c"kern.bootsessionuuid", [0u8; 64]);
        let mut length = id.len();
        // SAFETY: it writes at most `length` bytes to `id`, and is given no new value to read.
        let status = unsafe {
            libc::sysctlbyname(name.as_ptr(), id.as_mut_ptr().cast(), &raw mut length, std::ptr::null_mut(), 0)
        };
        let id = CStr::from_bytes_until_nul(&id).ok().filter(|id| status == 0 && !id.is_empty())?;
        Some(id.to_string_lossy().into())
    });
    ID.as_deref()
}

/// Network filesystems accept a watch, and then say nothing of what others change.
pub fn sends_events(dir: impl AsFd) -> bool {
    rustix::fs::fstatfs(dir).is_ok_and(|filesystem| filesystem.f_flags & libc::MNT_LOCAL as u32 != 0)
}

/// Waits until a file's bytes are on disk. `fsync` would leave them in the drive's cache.
pub fn sync_data(file: impl AsFd) -> Result<()> {
    match rustix::fs::fcntl_fullfsync(&file) {
        // A network share has no drive to ask.
        Err(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => rustix::fs::fsync(&file),
        synced => synced,
    }
}

/// Waits until a folder's entries are on disk.
pub fn sync_folder(dir: impl AsFd) -> Result<()> {
    sync_data(dir)
}
