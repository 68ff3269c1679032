//! The kernel's table of mounts.

use std::path::PathBuf;

pub use super::back_end::mount_table::*;

/// The table. Polling it tells when it changes.
pub const MOUNT_TABLE: &str = "/proc/self/mountinfo";

/// One line of the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableEntry {
    /// Where it is mounted.
    pub path: PathBuf,
    /// What is mounted.
    pub source: PathBuf,
    /// `major:minor`, which a mount shares with its bind mounts.
    pub device: String,
}
