//! What an agent inherits from the call that starts it.

use std::collections::BTreeMap;
use std::ffi::OsString;

use smalltalk_store::holds::Run;
use smalltalk_store::{Store, env_path, mounts};

use crate::harness::notices::nesting::LAUNCH_ID;

pub type Variables = BTreeMap<OsString, OsString>;

/// These say who the caller is, and an agent must not pass for the caller.
const OF_CALLER: [&str; 10] = [
    "ST_AGENT",
    "ST_IDENTITY",
    "ST_DESK",
    "ST_BIN",
    "ST_LAUNCH",
    "ST_LAUNCH_ARGS",
    LAUNCH_ID,
    Run::VARIABLE,
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
];
/// These describe a terminal, so an agent has its pane's.
pub const OF_PANE: [&str; 5] = ["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];
const OF_SHELL: [&str; 5] = ["COLUMNS", "LINES", "STY", "PWD", "OLDPWD"];

/// Whether a file may not set `name`.
pub fn is_set_for_each(name: &str) -> bool {
    name.starts_with("ST_") && OF_CALLER.contains(&name) || ["ST_ROOT", "ST_MOUNT", "TMUX", "TMUX_PANE"].contains(&name)
}

/// This process's variables, as they hold in another terminal and folder.
pub fn inherited(store: &Store) -> Variables {
    let mut variables: Variables = std::env::vars_os().collect();
    for name in OF_CALLER.iter().chain(&OF_PANE).chain(&OF_SHELL) {
        variables.remove(std::ffi::OsStr::new(name));
    }
    variables.insert("ST_ROOT".into(), store.root().into());
    variables.extend(env_path("ST_MOUNT").map(|path| ("ST_MOUNT".into(), mounts::absolute(&path).into())));
    variables
}
