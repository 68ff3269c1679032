//! What `.st/daemon` says.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// It leads to the running program even after another has taken its name.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";
/// Starts the name of the link with which `st mount --upgrade` names the next daemon.
pub(crate) const SUCCESSOR: &str = "successor-";

/// A running daemon. Later releases read this, so a field that is added needs a default.
#[derive(Debug, Serialize, Deserialize)]
pub struct DaemonFacts {
    /// Its release.
    pub version: String,
    /// How many daemons of this mount have died, and been started again.
    pub crashes: u64,
    pub(crate) keeper: u32,
    /// The device and the inode of its program.
    pub(crate) program: (u64, u64),
    pub(crate) spool: OsString,
}

impl DaemonFacts {
    pub(crate) fn own(spool: PathBuf, crashes: u64) -> io::Result<Self> {
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            crashes,
            keeper: std::os::unix::process::parent_id(),
            program: Self::own_program()?,
            spool: spool.into(),
        })
    }

    pub(crate) fn own_program() -> io::Result<(u64, u64)> {
        std::fs::metadata(OWN_PROGRAM).map(|meta| (meta.dev(), meta.ino()))
    }

    /// Whether the daemon runs the very file that this process does.
    pub fn is_this_program(&self) -> bool {
        Self::own_program().is_ok_and(|own| own == self.program)
    }
}
