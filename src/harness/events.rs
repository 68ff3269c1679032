//! What we do at each [`Event`]. It is the same for every harness, whether that was launched or has hooks installed.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::description::{Event, Form, Harness, Hook};
use super::notices::{Listener, Moment, report, wording};
use super::{activity, upkeep};
use crate::output::{Out, note};
use crate::process::exit::Exit;
use crate::process::signal;
use crate::settings::user_file;

/// Does what `event` calls for, and answers in the form of `hook`. `details` is what the harness sent, or null.
pub fn handle(
    event: Event,
    hook: &Hook,
    details: &Value,
    listener: &Listener,
    launched: Option<&Harness>,
    out: &mut Out,
) -> Result<()> {
    let mut tell = |moment| listener.tell(moment, |mail| answer(hook, &(hook.notice)(mail).text(&listener.agent), out));
    match event {
        Event::SessionStarts => {
            let Listener { store, agent } = listener;
            let desk = report::desk(store, agent).map(|desk| desk.to_string_lossy().into_owned());
            let needs_briefing = launched.map_or(desk.is_some(), |harness| !harness.launch_gives_briefing);
            let briefing = needs_briefing.then(|| wording::briefing(agent, desk.as_deref()));
            report::start(store, agent, briefing.as_deref())?.map_or(Ok(()), |text| answer(hook, &text, out))
        }
        Event::TurnStarts | Event::BeforeTool => Ok(()),
        Event::Ready | Event::TurnInterrupted | Event::DialogOpens | Event::DialogCloses | Event::SessionEnds => Ok(()),
        Event::AfterTool => tell(Moment::BetweenTools).map(drop),
        Event::TurnEnds => {
            if tell(Moment::BetweenTurns)? && hook.form == Form::KeepGoing {
                activity::note_that_turn_goes_on(listener);
            }
            Ok(())
        }
        Event::TurnFails => upkeep::report_failure(&listener.agent, details),
        Event::BeforeCompaction => upkeep::leave_stub(&listener.store, &listener.agent),
        Event::Idle | Event::IdleAtStart => {
            let mut wake = || if tell(Moment::BetweenTurns)? { Err(Exit(2).into()) } else { Ok(false) };
            if event == Event::IdleAtStart {
                listener.forget()?;
                // A person who tries the hook sends no details, and would not want to wait.
                if details.is_null() {
                    return wake().map(drop);
                }
            }
            // The end of each turn starts one of these, and the newest takes over.
            signal::exit_when_reader_leaves();
            let waiter = listener.file("claude-waiter")?;
            let pid = std::process::id().to_string();
            user_file::replace(&waiter, &pid)?;
            listener.watch(|_| if user_file::read(&waiter)?.as_ref() == Some(&pid) { wake() } else { Ok(true) })
        }
    }
}

/// Flushes, since mail counts as told once this returns.
fn answer(hook: &Hook, text: &str, out: &mut Out) -> Result<()> {
    match hook.form {
        Form::Silent => {}
        Form::Wake => note!("{text}"),
        Form::Text => writeln!(out, "{text}")?,
        Form::Context => {
            writeln!(out, "{}", json!({"hookSpecificOutput": {"hookEventName": hook.on, "additionalContext": text}}))?
        }
        Form::KeepGoing => writeln!(out, "{}", json!({"decision": "block", "reason": text}))?,
        Form::Node => writeln!(out, "{}", json!({"additionalContext": text, "continue": true}))?,
    }
    Ok(out.flush()?)
}
