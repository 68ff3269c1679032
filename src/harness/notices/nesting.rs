//! Telling the agent's own harness from a harness or a subagent that the agent started.
//!
//! A nested run inherits the agent's environment, and so its name and its hooks. The id of a session cannot tell
//! the two apart, since it changes at `/clear` and `/resume`. The process can: the agent's own ran a hook first.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::told::Listener;
use crate::sys::Processes;

/// Differs for each `st launch`. It marks a nested run even after that has left its parent, as under `nohup`.
pub const LAUNCH_ID: &str = "ST_LAUNCH_ID";

/// Whether an event of Claude Code or Codex says that it is a subagent's.
pub fn is_of_a_subagent(details: &Value) -> bool {
    ["agent_id", "subagent"].into_iter().any(|key| !details[key].is_null())
}

/// A harness that hears the agent's notices.
#[derive(Serialize, Deserialize)]
struct Running {
    pid: i32,
    /// A pid alone may have passed to another process.
    started: Option<String>,
    launch: Option<String>,
}

/// Whether the harness that runs this hook was started by another of the same agent. One that was not is noted.
pub fn is_nested(agent: &Listener, is_harness: impl Fn(&str) -> bool) -> Result<bool> {
    let all = Processes::now();
    let parent = |pid: &i32| Some(all.standing(*pid)?.parent).filter(|parent| *parent > 0);
    let ancestors = std::iter::successors(Some(std::process::id().cast_signed()), parent);
    // Only a harness is noted. If a terminal or a supervisor were, every harness below it would pass for nested.
    let harnesses: Vec<_> = ancestors.filter(|pid| program(&all.arguments(*pid)).is_some_and(&is_harness)).collect();
    let Some((&pid, outer)) = harnesses.split_first() else { return Ok(false) };
    let launch = std::env::var_os("ST_LAUNCH").and_then(|_| std::env::var(LAUNCH_ID).ok());

    agent.with_record("listeners", |listeners: &mut Vec<Running>| {
        listeners.retain(|listener| listener.started.is_some() && all.started(listener.pid) == listener.started);
        if listeners.iter().any(|listener| listener.pid == pid) {
            return Ok(false);
        }
        let is_outer = |other: &Running| outer.contains(&other.pid) || launch.is_some() && other.launch == launch;
        let is_nested = listeners.iter().any(is_outer);
        if !is_nested {
            listeners.push(Running { pid, started: all.started(pid), launch });
        }
        Ok(is_nested)
    })
}

/// The path of what a process runs, which for a JavaScript runtime is its script.
fn program(arguments: &[String]) -> Option<&str> {
    let (first, rest) = arguments.split_first()?;
    if !["node", "nodejs", "bun"].contains(&program_name(first)) {
        return Some(first);
    }
    rest.iter().map(String::as_str).find(|word| !word.starts_with('-'))
}

/// The file's name without its ending.
pub fn program_name(path: &str) -> &str {
    path.rsplit('/').next().and_then(|file| file.split(['.', ' ']).next()).unwrap_or_default()
}
