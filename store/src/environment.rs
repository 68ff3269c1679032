//! Which tree the environment names, and how it is to be written.

use std::env;
use std::path::PathBuf;

use crate::{Agent, Error, Result, Store, mounts};

impl Store {
    /// The tree that a command should work on: at `root`, else `$ST_ROOT`, else
    /// `~/.local/state/smalltalk`.
    ///
    /// If that is a mount or a desk, it is followed to its plain tree. A plain tree that cannot be
    /// written is reached through its mount. `ST_FSYNC` and `XDG_STATE_HOME` are honoured.
    pub fn from_env(root: Option<PathBuf>) -> Result<Self> {
        let root = (root.or_else(|| env_path("ST_ROOT")))
            .or_else(|| Some(env_path("HOME")?.join(".local/state/smalltalk")))
            .ok_or_else(|| Error::Invalid("no root: set ST_ROOT or HOME".into()))?;
        let state_home = state_home();
        let store = mounts::reach(root, state_home.as_deref())?
            .with_durability(env::var_os("ST_FSYNC").is_none_or(|value| value != "0"));
        Ok(if let Some(home) = state_home { store.with_state_home(home) } else { store })
    }

    /// The agent whose desk `$ST_ROOT` is, if it is one.
    pub fn desk_from_env() -> Result<Option<Agent>> {
        env_path("ST_ROOT").map_or(Ok(None), |root| mounts::desk_at(&root, state_home().as_deref()))
    }
}

fn state_home() -> Option<PathBuf> {
    let named = env_path("XDG_STATE_HOME").filter(|path| path.is_absolute());
    named.or_else(|| Some(env_path("HOME")?.join(".local/state")))
}

/// The path in an environment variable. Empty counts as unset.
pub fn env_path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
