//! The conversations that an agent's hooks have seen it in, which `st launch --resume` goes back to.
//!
//! Each agent has one line of JSON in local state. It is replaced whole and synced, so it outlasts a crash.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smalltalk_store::holds::Run;
use smalltalk_store::{Agent, local};

use super::description::{Event, Harness};
use super::notices::Listener;
use crate::settings::user_file;

/// The folder that `st launch` ran in. A hook's own moves with the harness's flags and its shell.
pub const LAUNCH_FOLDER: &str = "ST_LAUNCH_FOLDER";
const VERSION: u32 = 1;
const MOST_KEPT: usize = 16;

/// An agent's last conversation in one harness and folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The harness's command.
    pub harness: String,
    pub folder: String,
    /// The harness's own id. opencode has none before the first turn.
    pub id: Option<String>,
    /// Where the harness says that it keeps it.
    pub transcript: Option<PathBuf>,
    pub has_begun: bool,
    /// The agent that had it first, as when `--continue` picked a neighbour's.
    pub owner: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Newest first.
    conversations: Vec<Conversation>,
}

/// The agent's conversations, newest first.
pub fn all(listener: &Listener) -> Result<Vec<Conversation>> {
    Ok(read(&records(listener)?.join(listener.agent.as_str())))
}

/// The working folder, as a record names it.
pub fn here() -> Result<String> {
    Ok(std::env::current_dir()?.to_string_lossy().into())
}

/// Notes an event of the agent itself. A failure fails no hook, and the next event tries again.
pub fn note(harness: &Harness, event: Event, details: &Value, listener: &Listener) {
    let has_begun = match event {
        Event::Ready | Event::IdleAtStart if !details.is_null() => details["source"] == "resume",
        Event::TurnStarts | Event::AfterTool | Event::TurnEnds | Event::Idle => true,
        _ => return,
    };
    if !has_outlived_its_run(listener) {
        _ = record(harness, has_begun, details, listener);
    }
}

/// A nested harness that runs on after the agent has ended has nothing above it to give it away.
fn has_outlived_its_run(Listener { store, agent }: &Listener) -> bool {
    let run = Run::around().filter(|_| super::launched().is_some());
    run.is_some_and(|run| store.holds().and_then(|holds| holds.has_run(agent, run)).is_ok_and(|lives| !lives))
}

fn record(harness: &Harness, has_begun: bool, details: &Value, listener: &Listener) -> Result<()> {
    let id = details["session_id"].as_str().filter(|id| is_id(id));
    let records = records(listener)?;
    local::create_private(&records)?;
    // Hooks run side by side.
    let lock = File::create(listener.file("conversations.lock")?)?;
    lock.lock()?;
    let path = records.join(listener.agent.as_str());
    let old = read(&path);

    let launched_in = std::env::var(LAUNCH_FOLDER).ok().filter(|_| super::launched().is_some());
    let mut own = old.iter().filter(|known| known.harness == harness.program);
    let known = match id {
        Some(id) => own.find(|known| known.id.as_deref() == Some(id)),
        // The end of Claude Code's turn names no conversation.
        None if has_begun => own.next(),
        None => None,
    };
    let mut new = match known {
        Some(known) => known.clone(),
        None => Conversation {
            harness: harness.program.into(),
            folder: here()?,
            id: id.map(String::from),
            transcript: None,
            has_begun: false,
            owner: id.and_then(|id| owner(&records, harness, id)),
        },
    };
    new.folder = launched_in.filter(|_| known.is_none() || id.is_some()).unwrap_or(new.folder);
    new.has_begun |= has_begun;
    let transcript = details["transcript_path"].as_str().filter(|path| !path.is_empty());
    new.transcript = transcript.map(PathBuf::from).or(new.transcript);
    if old.first() == Some(&new) {
        return Ok(());
    }
    let is_replaced = |other: &Conversation| {
        other.harness == new.harness && (other.folder == new.folder || other.id.is_some() && other.id == new.id)
    };
    let others = old.iter().filter(|other| !is_replaced(other));
    let conversations = std::iter::once(&new).chain(others).take(MOST_KEPT).cloned().collect();
    user_file::replace(&path, &(serde_json::to_string(&Record { version: VERSION, conversations })? + "\n"))
}

/// The agent whose own conversation this is.
fn owner(records: &Path, harness: &Harness, id: &str) -> Option<String> {
    let is_it = |known: &Conversation| {
        known.harness == harness.program && known.id.as_deref() == Some(id) && known.owner.is_none()
    };
    let names = fs::read_dir(records).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.filter(|name| Agent::new(name.as_str()).is_ok()).find(|name| read(&records.join(name)).iter().any(is_it))
}

/// An id goes on a command line, where it must not pass for a flag or a path.
fn is_id(text: &str) -> bool {
    text.len() < 200
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn records(listener: &Listener) -> Result<PathBuf> {
    Ok(listener.store.local_state()?.path().join("conversations"))
}

/// A record that is damaged, or of another version, names no conversation.
fn read(path: &Path) -> Vec<Conversation> {
    let record = fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    let mut all = record.filter(|record| record.version == VERSION).map_or(Vec::new(), |record| record.conversations);
    all.retain(|conversation| conversation.id.as_deref().is_none_or(is_id));
    all
}
