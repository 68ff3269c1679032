//! How a mount is to behave.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smalltalk_store::Agent;

use crate::wire::packing;

/// The choices of `st mount`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// Where the mount is, as an absolute path.
    #[serde(with = "packing")]
    pub mountpoint: PathBuf,
    /// Who a caller is taken for when nothing else says.
    pub fallback_agent: Option<Agent>,
    /// Refuse every change, and sweep nothing.
    pub read_only: bool,
    /// Refuse unknown callers, a false `from`, and archiving in another agent's inbox.
    pub strict: bool,
    /// Admit the other users who could write the plain root.
    pub allow_other: bool,
}

impl Options {
    /// The defaults, for a mount at `mountpoint`.
    pub fn new(mountpoint: impl Into<PathBuf>) -> Self {
        Self { mountpoint: mountpoint.into(), ..Self::default() }
    }
}
