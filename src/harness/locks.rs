//! The hook that denies an edit of a file that another agent has locked.
//!
//! It only ever denies. With no lock in the way, or after any failure, it says nothing, and the harness decides as it
//! would have. A subagent or a nested run acts in the agent's name, so it is denied too.

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;
use smalltalk_store::Agent;
use smalltalk_store::holds::LockName;

use super::description::Harness;
use super::edits::ToolCall;
use super::notices::quoting::quoted;
use super::notices::wording::MARK;
use crate::process::background;
use crate::request::locate;

/// A mount whose daemon is stopped never answers.
const PATIENCE: Duration = Duration::from_secs(1);
/// In bytes.
const LONGEST_PATH: usize = 500;

/// Why the call on stdin must not go ahead, if it must not.
pub fn objection(harness: &'static Harness) -> Option<String> {
    let mut sent = Vec::new();
    Some(std::io::stdin()).filter(|stdin| !stdin.is_terminal())?.read_to_end(&mut sent).ok()?;
    let details: Value = serde_json::from_slice(&sent).ok()?;
    let (sender, answer) = mpsc::channel();
    background::spawn("locks", move || _ = sender.send(look(harness, &details))).ok()?;
    answer.recv_timeout(PATIENCE).ok()?
}

fn look(harness: &Harness, details: &Value) -> Option<String> {
    let folder = std::path::absolute(details["cwd"].as_str().unwrap_or(".")).ok()?;
    let call = ToolCall { tool: details["tool_name"].as_str()?, input: &details["tool_input"], folder: &folder };
    let paths = (harness.edited)(&call);
    // Catching up would read every record.
    let client = locate::open(None).ok()?;
    paths.iter().find_map(|path| {
        let (lock, holder) = client.lock_against(path, &folder).ok()??;
        Some(reason(path, &lock, &holder))
    })
}

fn reason(path: &Path, lock: &LockName, holder: &Agent) -> String {
    let text = path.to_string_lossy();
    let file = quoted(&text, LONGEST_PATH);
    let lock = quoted(&lock.to_string(), LONGEST_PATH);
    // A path that needed no escape means to a shell, in double quotes, just what it says.
    let is_plain = file == format!("\"{text}\"") && !text.contains('!');
    let operand = if is_plain { &file } else { "<that file>" };
    format!(
        "{MARK} Nothing was changed: {holder} holds the lock {lock}, which covers {file}. Do not change it in any \
         other way.\n\
         To ask for it: st message send {holder} -m '<why you need it>'\n\
         To wait for it and lock it yourself, until you `st lock rm` it: st lock add --wait --timeout 1m {operand}"
    )
}
