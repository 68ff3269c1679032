//! What each [`Event`] says of what the agent is doing.
//!
//! Nothing here prints or fails, so noting an activity never changes what a harness does.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use smalltalk_store::activity::{Detail, Dialog, Doing, Progress};

use super::description::{Event, Harness, Wiring};
use super::notices::Listener;
use crate::agent::activity::terminal;

const QUESTION: &str = "question";
/// Gemini CLI's whole report of an API error.
pub(super) const NO_RESPONSE: &str = "[no response text]";
/// Where the details say what a dialog asks. The first that is there counts.
const ASKS: [&str; 12] = [
    "/tool_input/questions/0/question",
    "/tool_input/command",
    "/tool_input/file_path",
    "/tool_input/url",
    "/tool_input/query",
    "/tool_input/description",
    "/details/command",
    "/details/filePath",
    "/details/urls/0",
    "/details/title",
    "/message",
    "/text",
];

/// Notes an event of the agent itself. `details` is what the harness sent, or null.
pub fn note(harness: &Harness, event: Event, details: &Value, listener: &Listener) {
    let session = details["session_id"].as_str().filter(|id| !id.is_empty() && id.len() < 200);
    change(listener, |progress| {
        let is_same_session = session.is_none() || session == progress.session.as_deref();
        match event {
            // The session that follows a `/clear` may have been heard of first.
            Event::SessionEnds if !is_same_session => return,
            Event::SessionEnds => progress.end(),
            // These hooks run in the background, so the first turn may have begun.
            Event::Ready | Event::IdleAtStart if is_same_session && progress.doing() == Some(Doing::Working) => {}
            Event::Ready | Event::IdleAtStart | Event::TurnInterrupted => {
                progress.close(|_| true);
                progress.set(Doing::Idle, Detail::default());
            }
            Event::SessionStarts | Event::BeforeCompaction | Event::BeforeEdit | Event::Listens => return,
            // A compaction starts a session in the middle of a turn.
            Event::Idle if details["source"] == "compact" => {}
            Event::TurnStarts => {
                progress.close(|dialog| !dialog.is_followed);
                progress.set(Doing::Working, Detail::default());
            }
            Event::TurnEnds | Event::Idle | Event::TurnFails => end_turn(progress, event, details),
            Event::DialogOpens | Event::DialogCloses => follow_dialogs(progress, harness, event, details),
            Event::BeforeTool | Event::AfterTool => {
                follow_dialogs(progress, harness, event, details);
                progress.set(Doing::Working, Detail::default());
            }
        }
        progress.harness = Some(harness.program.into());
        progress.session = session.map(String::from).or(progress.session.take());
        progress.terminal = progress.terminal.take().or_else(terminal);
    });
}

/// Notes an event of a subagent. Only its dialogs count, since they are on the agent's terminal.
pub fn note_of_subagent(harness: &Harness, event: Event, details: &Value, listener: &Listener) {
    // A subagent's dialog has an event of its own, so a notification would add nothing.
    if details["notification_type"].is_null() {
        change(listener, |progress| follow_dialogs(progress, harness, event, details));
    }
}

/// Notes an event that its harness takes for somebody else's. A tool in the agent's own session is a subagent's.
pub fn note_of_another(harness: &Harness, event: Event, details: &Value, listener: &Listener) {
    if matches!(event, Event::BeforeTool | Event::AfterTool) {
        change(listener, |progress| {
            if details["session_id"].as_str() == progress.session.as_deref() {
                follow_dialogs(progress, harness, event, details);
            }
        });
    }
}

/// Notes that a hook has kept a turn from ending.
pub fn note_that_turn_goes_on(listener: &Listener) {
    change(listener, |progress| progress.set(Doing::Working, Detail::default()));
}

/// Notes only that the harness was heard from, so that a long turn is not taken for stale.
pub fn note_sign_of_life(listener: &Listener) {
    change(listener, |_| {});
}

fn change(listener: &Listener, change: impl FnOnce(&mut Progress)) {
    _ = listener.store.note_activity(&listener.agent, change);
}

fn end_turn(progress: &mut Progress, event: Event, details: &Value) {
    // A subagent may work on in the background.
    progress.close(|dialog| dialog.asker.is_empty());
    if event == Event::TurnFails {
        let cause = first_text(details, &["/error_type", "/error"]).unwrap_or("unknown");
        let message = first_text(details, &["/error_details", "/last_assistant_message"]);
        progress.set(Doing::Error, Detail::new(cause, message.unwrap_or_default()));
    } else if details["prompt_response"] == NO_RESPONSE {
        progress.set(Doing::Error, Detail::new("no response", ""));
    } else if progress.doing() != Some(Doing::Error) {
        // The end of a turn that failed may be told of twice, in either order.
        progress.set(Doing::Idle, Detail::default());
    }
}

fn follow_dialogs(progress: &mut Progress, harness: &Harness, event: Event, details: &Value) {
    let asker = first_text(details, &["/agent_id", "/subagent/agent_id"]).unwrap_or_default();
    let id = dialog_id(details);
    match event {
        // Claude Code tells of a dialog again some seconds later, with less to say.
        Event::DialogOpens if details["notification_type"] == "permission_prompt" && !progress.dialogs().is_empty() => {
        }
        Event::DialogOpens => {
            let is_followed = matches!(harness.wiring, Wiring::Module { .. });
            progress.open(Dialog { asker: asker.into(), id, detail: asks(details), is_followed, since: 0 });
        }
        Event::DialogCloses | Event::AfterTool => {
            let is_this = |dialog: &Dialog| id.is_empty() || dialog.id.is_empty() || dialog.id == id;
            progress.close(|dialog| dialog.asker == asker && is_this(dialog));
        }
        _ => progress.close(|dialog| dialog.asker == asker),
    }
}

/// A module gives an id. Codex runs commands side by side, so there the end of one says nothing of another's dialog.
fn dialog_id(details: &Value) -> String {
    let command = details["tool_input"]["command"].as_str().filter(|_| details["turn_id"].is_string());
    let digest = details["dialog_id"].as_str().or(command).map(|text| {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        format!("{:x}", hasher.finish())
    });
    digest.unwrap_or_default()
}

fn asks(details: &Value) -> Detail {
    let topic = match first_text(details, &["/tool_name", "/details/toolName", "/details/type"]) {
        Some("AskUserQuestion" | "request_user_input" | "ask_user") => QUESTION,
        None if details["notification_type"] == "permission_prompt" => "permission",
        tool => tool.unwrap_or(QUESTION),
    };
    Detail::new(topic, first_text(details, &ASKS).unwrap_or_default())
}

fn first_text<'a>(details: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    pointers.iter().find_map(|pointer| details.pointer(pointer)?.as_str().filter(|text| !text.is_empty()))
}
