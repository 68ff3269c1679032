//! Linux's clock and disks.

use std::os::fd::AsFd;
use std::sync::LazyLock;

use rustix::io::Result;
use rustix::time::{ClockId, clock_gettime};

/// For how many milliseconds the machine has been awake since it started. This never steps.
pub fn awake_millis() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec.unsigned_abs() * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Tells this run of the machine from every other, unless the system hides that.
pub fn boot_id() -> Option<&'static str> {
    static ID: LazyLock<Option<String>> =
        LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());
    ID.as_deref().map(str::trim)
}

/// FUSE and network filesystems accept a watch, and then say nothing of what others change.
pub fn sends_events(dir: impl AsFd) -> bool {
    const SILENT: [u32; 13] = [
        0x6573_5546, // FUSE
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x0102_1997, // 9P
        0x00c3_6400, // Ceph
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
    ];
    rustix::fs::fstatfs(dir).is_ok_and(|filesystem| !SILENT.contains(&(filesystem.f_type as u32)))
}

/// Waits until a file's bytes are on disk.
pub fn sync_data(file: impl AsFd) -> Result<()> {
    rustix::fs::fdatasync(file)
}

/// Waits until a folder's entries are on disk.
pub fn sync_folder(dir: impl AsFd) -> Result<()> {
    rustix::fs::fsync(dir)
}
