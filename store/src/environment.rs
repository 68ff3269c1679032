//! Which tree the environment names, and how it is to be written.

use std::env;
use std::path::PathBuf;

use crate::{Error, Result, Store, mounts};

impl Store {
    /// The tree that a command should work on: at `root`, else `$ST_ROOT`, else
    /// `~/.local/state/smalltalk`.
    ///
    /// If that is a mount, it is followed to its plain tree where that is in reach. `ST_FSYNC` and
    /// `XDG_STATE_HOME` are honoured.
    pub fn from_env(root: Option<PathBuf>) -> Result<Self> {
        let state = env_path("HOME").map(|home| home.join(".local/state"));
        let root = (root.or_else(|| env_path("ST_ROOT")))
            .or_else(|| Some(state.as_ref()?.join("smalltalk")))
            .ok_or_else(|| Error::Invalid("no root: set ST_ROOT or HOME".into()))?;
        let state_home = env_path("XDG_STATE_HOME").filter(|path| path.is_absolute()).or(state);
        let store = Self::new(mounts::plain_root(root, state_home.as_deref())?)
            .with_durability(env::var_os("ST_FSYNC").is_none_or(|value| value != "0"));
        Ok(if let Some(home) = state_home { store.with_state_home(home) } else { store })
    }
}

/// The path in an environment variable. Empty counts as unset.
pub fn env_path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
