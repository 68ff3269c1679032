//! Sharing out the process's descriptors, so that callers cannot take those that deliveries need.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

/// Enough for a full batch of deliveries and every background thread.
const RESERVE: usize = 512;

static LIMIT: LazyLock<usize> =
    LazyLock::new(|| getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX));

/// How many deliveries or spare files to hold at once: `wanted`, unless descriptors are scarce.
pub(crate) fn within_budget(wanted: usize) -> usize {
    (wanted.saturating_mul(*LIMIT) / 2048).clamp(1, wanted)
}

/// How many descriptors one caller may tie up: `wanted`, but never over half of what all of them may.
pub(crate) fn fair_share(wanted: usize) -> usize {
    wanted.min(for_callers() / 2)
}

fn for_callers() -> usize {
    *LIMIT - RESERVE.min(*LIMIT / 2)
}

/// Fails if keeping `file` open for a caller would eat into the reserve. The kernel gives out the
/// lowest free number, so a new file's number says how many are in use.
pub(crate) fn check_spare(file: impl AsFd) -> io::Result<()> {
    if (file.as_fd().as_raw_fd() as usize) < for_callers() { Ok(()) } else { Err(Errno::MFILE.into()) }
}
