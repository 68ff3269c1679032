//! A clock that never steps, and stands still while the machine sleeps.

use std::sync::LazyLock;

use rustix::time::{ClockId, clock_gettime};

/// For how many milliseconds the machine has been awake since it started.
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
