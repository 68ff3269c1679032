//! What each [`Event`] means for the agent's wakes, and the waiter that wakes Claude Code.

use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use smalltalk_store::Status;
use smalltalk_store::wakes::{TurnEnd, Wakes};

use super::activity::NO_RESPONSE;
use super::description::Event;
use super::notices::{Listener, Moment};
use crate::process::signal;
use crate::settings::user_file;

/// The hook that notes a turn's start runs beside the one that starts its waiter, and must be done first.
const HEAD_START: Duration = Duration::from_secs(2);
/// The [file](Listener::file) that each waiter holds.
const WAITERS: &str = "claude-waiters";

/// Notes an event of the agent itself. A failure costs at most a repeated notice, so it fails no hook.
pub fn note(event: Event, details: &Value, listener: &Listener) {
    let Ok(wakes) = listener.wakes() else { return };
    _ = match event {
        Event::TurnStarts => wakes.turn_begins(),
        Event::AfterTool => wakes.turn_goes_on(),
        Event::TurnInterrupted => wakes.turn_ends(TurnEnd::Stopped),
        // opencode tries again by itself, and a compaction starts a session in the middle of a turn.
        Event::TurnFails if details["error"] == "retrying" => Ok(()),
        Event::Idle if details["source"] == "compact" => Ok(()),
        Event::TurnFails => wakes.turn_ends(TurnEnd::Failed),
        Event::TurnEnds if details["prompt_response"] == NO_RESPONSE => wakes.turn_ends(TurnEnd::Failed),
        Event::TurnEnds => wakes.turn_ends(TurnEnd::Done),
        Event::Idle => come_back(&wakes, listener).and(wakes.turn_ends(TurnEnd::Done)),
        _ => Ok(()),
    };
}

/// Takes back the status that the report of a failure set. If this turn has failed too, its report sets it again.
fn come_back(wakes: &Wakes, Listener { store, agent }: &Listener) -> smalltalk_store::Result<()> {
    let is_back = wakes.is_recovering() && matches!(store.status(agent), Status::Away | Status::Offline);
    if is_back { store.set_status(agent, Status::Available) } else { Ok(()) }
}

/// A waiter ends as it wakes the agent, and after Esc no event starts the next. Only a launch knows the terminal, by
/// which a waiter tells that the turn is over.
pub fn needs_a_waiter(listener: &Listener) -> Result<bool> {
    if listener.wakes()?.launched().is_none() {
        return Ok(false);
    }
    std::thread::sleep(HEAD_START);
    Ok(File::create(listener.file(WAITERS)?)?.try_lock().is_ok())
}

/// Calls `wake` whenever there is news, until it fails or a newer waiter has taken over.
pub fn wait(listener: &Listener, mut wake: impl FnMut() -> Result<()>) -> Result<()> {
    signal::exit_when_reader_leaves();
    let presence = File::create(listener.file(WAITERS)?)?;
    presence.lock_shared()?;
    let waiter = listener.file("claude-waiter")?;
    let pid = std::process::id().to_string();
    user_file::replace(&waiter, &pid)?;
    listener.watch(Moment::Waiter, |_, is_due| {
        let is_newest = user_file::read(&waiter)?.as_ref() == Some(&pid);
        if is_newest && is_due {
            wake()?;
        }
        Ok(!is_newest)
    })
}
