//! What we do at each [`Event`]. It is the same for every harness, whether that was launched or has hooks installed.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::description::{Event, Form, Harness, Hook};
use super::notices::{Listener, Moment, report, wording};
use super::{activity, locks, upkeep, waking};
use crate::output::{Out, note};
use crate::process::exit::Exit;

/// Does what `event` calls for, and answers in the form of `hook`. `details` is what the harness sent, or null.
pub fn handle(
    event: Event,
    hook: &Hook,
    details: &Value,
    listener: &Listener,
    launched: Option<&Harness>,
    out: &mut Out,
) -> Result<()> {
    let mut tell =
        |moment| listener.tell(moment, |news| answer(hook, &wording::news(news, hook.notice, &listener.agent), out));
    match event {
        Event::SessionStarts => {
            let Listener { store, agent } = listener;
            let desk = report::desk(store, agent).map(|desk| desk.to_string_lossy().into_owned());
            // The desk and the role may have changed since a conversation began.
            let is_stale = |harness: &Harness| harness.opening.keeps_instructions && details["source"] == "resume";
            let needs_briefing =
                launched.map_or(desk.is_some(), |harness| !harness.launch_gives_briefing || is_stale(harness));
            let briefing = needs_briefing.then(|| wording::briefing(agent, desk.as_deref()));
            let persona = launched.and_then(|_| listener.persona());
            let briefing = briefing.map(|briefing| wording::with_persona(briefing, persona.as_deref()));
            report::start(store, agent, briefing.as_deref())?.map_or(Ok(()), |text| answer(hook, &text, out))
        }
        Event::TurnStarts | Event::BeforeEdit | Event::BeforeTool => Ok(()),
        Event::Ready | Event::TurnInterrupted | Event::DialogOpens | Event::DialogCloses | Event::SessionEnds => Ok(()),
        Event::AfterTool => tell(Moment::BetweenTools).map(drop),
        Event::TurnEnds => {
            // A module asks once the agent is idle, and starts a turn of its own.
            let moment = if hook.form == Form::Text { Moment::Idle } else { Moment::TurnEnd };
            if tell(moment)? && hook.form == Form::KeepGoing {
                activity::note_that_turn_goes_on(listener);
            }
            Ok(())
        }
        Event::TurnFails => upkeep::report_failure(listener, details),
        Event::BeforeCompaction => upkeep::leave_stub(&listener.store, &listener.agent),
        Event::Idle | Event::IdleAtStart | Event::Listens => {
            let mut wake = || if tell(Moment::Waiter)? { Err(Exit(2).into()) } else { Ok(()) };
            if event == Event::IdleAtStart {
                listener.forget()?;
                // A person who tries the hook sends no details, and would not want to wait.
                if details.is_null() {
                    return wake();
                }
            }
            if event == Event::Listens && !waking::needs_a_waiter(listener)? {
                return Ok(());
            }
            waking::wait(listener, wake)
        }
    }
}

/// Handles [`Event::BeforeEdit`], which needs no listener, and which nothing may hold up.
pub fn before_edit(harness: &'static Harness, hook: &Hook, out: &mut Out) -> Result<()> {
    locks::objection(harness).map_or(Ok(()), |reason| answer(hook, &reason, out))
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
        Form::Denial => {
            let denial =
                json!({"hookEventName": hook.on, "permissionDecision": "deny", "permissionDecisionReason": text});
            writeln!(out, "{}", json!({"hookSpecificOutput": denial}))?
        }
        Form::KeepGoing => writeln!(out, "{}", json!({"decision": "block", "reason": text}))?,
        Form::Node => writeln!(out, "{}", json!({"additionalContext": text, "continue": true}))?,
    }
    Ok(out.flush()?)
}
