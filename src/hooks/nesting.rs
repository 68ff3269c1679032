//! Telling the agent's own harness from a harness or a subagent that the agent started.
//!
//! A nested run inherits the agent's environment, and so its name and its hooks. The id of a session cannot tell
//! the two apart, since it changes at `/clear` and `/resume`. The process can: the agent's own ran a hook first.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::news::News;
use crate::sys::Processes;

/// Differs for each `st launch`. It marks a nested run even after that has left its parent, as under `nohup`.
pub const LAUNCH_ID: &str = "ST_LAUNCH_ID";

const PROGRAMS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "pi"];
/// In the path of a harness whose file has some other name.
const FOLDERS: [&str; 5] =
    ["/claude/versions/", "/claude-code/", "/claude-agent-sdk/", "/gemini-cli/", "/pi-coding-agent/"];

/// The tool in which Gemini CLI runs a subagent.
pub const GEMINI_SUBAGENT_TOOL: &str = "invoke_agent";

/// Whether an event of Claude Code or Codex says that it is a subagent's.
pub fn is_of_a_subagent(event: &Map<String, Value>) -> bool {
    ["agent_id", "subagent"].into_iter().any(|key| event.get(key).is_some_and(|value| !value.is_null()))
}

/// Gemini CLI's events do not say whose they are, so its running subagents are counted. Returns the new count.
pub fn count_gemini_subagents(news: &News, change: impl FnOnce(u32) -> u32) -> Result<u32> {
    news.with_record("gemini-subagents", |count: &mut u32| {
        *count = change(*count);
        Ok(*count)
    })
}

/// A harness that hears the agent's notices.
#[derive(Serialize, Deserialize)]
struct Listener {
    pid: i32,
    /// A pid alone may have passed to another process.
    started: Option<String>,
    launch: Option<String>,
}

/// Whether the harness that runs this hook was started by another of the same agent. One that was not is noted.
pub fn is_nested(news: &News) -> Result<bool> {
    let all = Processes::now();
    let parent = |pid: &i32| Some(all.standing(*pid)?.parent).filter(|parent| *parent > 0);
    let ancestors = std::iter::successors(Some(std::process::id().cast_signed()), parent);
    let harnesses: Vec<_> = ancestors.filter(|pid| is_harness(&all.arguments(*pid))).collect();
    let Some((&pid, outer)) = harnesses.split_first() else { return Ok(false) };
    let launch = std::env::var_os("ST_LAUNCH").and_then(|_| std::env::var(LAUNCH_ID).ok());

    news.with_record("listeners", |listeners: &mut Vec<Listener>| {
        listeners.retain(|listener| listener.started.is_some() && all.started(listener.pid) == listener.started);
        if listeners.iter().any(|listener| listener.pid == pid) {
            return Ok(false);
        }
        let is_outer = |other: &Listener| outer.contains(&other.pid) || launch.is_some() && other.launch == launch;
        let is_nested = listeners.iter().any(is_outer);
        if !is_nested {
            listeners.push(Listener { pid, started: all.started(pid), launch });
        }
        Ok(is_nested)
    })
}

/// Only a harness is noted. If a terminal or a supervisor were, every harness below it would pass for nested.
fn is_harness(arguments: &[String]) -> bool {
    let name = |path: &str| path.rsplit('/').next().and_then(|file| file.split(['.', ' ']).next()).map(String::from);
    let is_named = |path: &str, names: &[&str]| name(path).is_some_and(|name| names.contains(&&*name));
    let program = match arguments {
        [runtime, rest @ ..] if is_named(runtime, &["node", "nodejs", "bun"]) => {
            rest.iter().find(|word| !word.starts_with('-'))
        }
        _ => arguments.first(),
    };
    program.is_some_and(|path| is_named(path, &PROGRAMS) || FOLDERS.iter().any(|folder| path.contains(folder)))
}
