//! The paths that the environment names.

use std::env;
use std::path::PathBuf;

/// The folder that holds local state.
pub(crate) fn state_home() -> Option<PathBuf> {
    let named = env_path("XDG_STATE_HOME").filter(|path| path.is_absolute());
    named.or_else(|| Some(env_path("HOME")?.join(".local/state")))
}

/// The path in an environment variable. Empty counts as unset.
pub fn env_path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
