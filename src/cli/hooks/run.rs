//! `st hooks run`.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use smalltalk_store::text::one_line;

use crate::harness::notices::{Listener, Moment, nesting, report};
use crate::harness::{self, Event, Form, Harness, Hook, activity, conversations, events, waking};
use crate::mcp::{Offer, Tools, catalog};
use crate::output::Out;
use crate::process::{exit, signal};
use crate::request::locate;

#[derive(clap::Args)]
#[command(after_help = "It also takes the command of any hook that `st hooks path` lists.")]
pub struct Args {
    #[command(subcommand)]
    call: Call,
}

#[derive(clap::Subcommand)]
enum Call {
    /// Print the saved notes as a context block, if they are fresh
    Context,
    /// Print what a new context needs: the unread mail, the desk and the saved notes
    Start,
    /// Print the mail that has not been announced yet
    #[command(name = "news")]
    Announce {
        /// Only that of high priority
        #[arg(long)]
        urgent: bool,
    },
    /// Have all unread mail announced again, for a new session
    Forget,
    /// Print a line whenever there may be mail to announce, with the name and subject of any arrival
    Bell,
    /// Call an MCP tool with the JSON object on stdin, and print its result
    Tool {
        /// The tool, such as st_msg_read
        #[arg(value_name = "name")]
        name: String,
    },
    /// Note what the agent is doing, from an event of a module, with its details as a JSON object on stdin
    Activity {
        /// The harness
        #[arg(value_name = "harness", value_parser = harness::parser(false))]
        harness: &'static Harness,
        /// What has happened
        #[arg(value_name = "event")]
        event: Happening,
    },
    #[command(external_subcommand)]
    Hook(Vec<String>),
}

/// The events that a module tells of.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Happening {
    Ready,
    TurnStarts,
    TurnEnds,
    TurnInterrupted,
    TurnFails,
    DialogOpens,
    DialogCloses,
    SessionEnds,
}

impl From<Happening> for Event {
    fn from(happening: Happening) -> Self {
        match happening {
            Happening::Ready => Self::Ready,
            Happening::TurnStarts => Self::TurnStarts,
            Happening::TurnEnds => Self::TurnEnds,
            Happening::TurnInterrupted => Self::TurnInterrupted,
            Happening::TurnFails => Self::TurnFails,
            Happening::DialogOpens => Self::DialogOpens,
            Happening::DialogCloses => Self::DialogCloses,
            Happening::SessionEnds => Self::SessionEnds,
        }
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        match self.call {
            Call::Context => {
                let client = locate::client()?;
                let block = report::context_block(client.store(), &client.name(None)?)?;
                Ok(block.map_or(Ok(()), |block| writeln!(out, "{block}"))?)
            }
            Call::Start => answer_module(Event::SessionStarts, out),
            Call::Announce { urgent } => answer_module(if urgent { Event::AfterTool } else { Event::TurnEnds }, out),
            Call::Forget => own_listener()?.map_or(Ok(()), |listener| listener.forget()),
            Call::Bell => ring(&listener()?, out),
            Call::Tool { name } => {
                let client = locate::client()?;
                let tools = Tools { agent: client.me()?, client };
                let arguments = serde_json::from_reader(std::io::stdin().lock()).context("stdin is no JSON object")?;
                Ok(out.json(&catalog::call(&tools, &name, arguments, Offer::All))?)
            }
            Call::Activity { harness, event } => follow(harness, event.into(), &read_details()).map(drop),
            Call::Hook(words) => run_hook(&words.join(" "), out),
        }
    }
}

fn listener() -> Result<Listener> {
    let client = locate::open(None)?;
    client.catch_up_on_mail().iter().for_each(exit::complain);
    Ok(Listener { agent: client.me()?, store: client.store().clone() })
}

/// There is none for a nested run: what that took, the agent itself would never hear of.
fn own_listener() -> Result<Option<Listener>> {
    let listener = listener()?;
    let is_harness = |path: &str| harness::ALL.iter().any(|harness| harness.is_at(path));
    Ok((!nesting::is_nested(&listener, is_harness)?).then_some(listener))
}

/// Notes what an event says of the agent's activity. If it is the agent's own, says what it comes to.
fn follow(harness: &Harness, event: Event, details: &Value) -> Result<Option<(Listener, Event)>> {
    let Some(listener) = own_listener()? else { return Ok(None) };
    if nesting::is_of_a_subagent(details) {
        activity::note_of_subagent(harness, event, details, &listener);
        return Ok(None);
    }
    let Some(own) = (harness.interpret)(event, details, &listener)? else {
        activity::note_of_another(harness, event, details, &listener);
        return Ok(None);
    };
    // A session may start with its first turn.
    let happened = if own == Event::SessionStarts { event } else { own };
    conversations::note(harness, happened, details, &listener);
    // A waker acts as soon as the activity changes, so the notices are settled first.
    waking::note(happened, details, &listener);
    activity::note(harness, happened, details, &listener);
    Ok(Some((listener, own)))
}

fn answer_module(event: Event, out: &mut Out) -> Result<()> {
    let Some(listener) = own_listener()? else { return Ok(()) };
    if event == Event::AfterTool {
        activity::note_sign_of_life(&listener);
    }
    events::handle(event, &Hook::new("", event, Form::Text, "", ""), &Value::Null, &listener, harness::launched(), out)
}

fn run_hook(command: &str, out: &mut Out) -> Result<()> {
    let mut hooks = harness::ALL.into_iter().flat_map(|harness| harness.hooks.iter().map(move |hook| (harness, hook)));
    let (harness, hook) = hooks.find(|(_, hook)| hook.command == command).with_context(|| {
        format!("no hook is called `{command}`; `st hooks path --for <harness>` lists the hooks of a harness")
    })?;
    if hook.event == Event::BeforeEdit {
        return events::before_edit(harness, hook, out);
    }
    match answer_hook(harness, hook, out) {
        Err(_) if hook.form == Form::Silent => Ok(()),
        Err(error) if harness.shows_failures => {
            let message = format!("st hook failed: {}", one_line(&format!("{error:#}")));
            Ok(writeln!(out, "{}", json!({"systemMessage": message, "continue": true}))?)
        }
        result => result,
    }
}

fn answer_hook(harness: &Harness, hook: &Hook, out: &mut Out) -> Result<()> {
    let needs_details = match hook.event {
        Event::SessionStarts => harness::launched().is_some_and(|launched| launched.opening.keeps_instructions),
        Event::Idle | Event::Listens => false,
        _ => true,
    };
    let details = if needs_details { read_details() } else { Value::Null };
    let Some((listener, event)) = follow(harness, hook.event, &details)? else { return Ok(()) };
    events::handle(event, hook, &details, &listener, harness::launched(), out)
}

/// A person who tries a hook sends none.
fn read_details() -> Value {
    let stdin = std::io::stdin().lock();
    let details = (!stdin.is_terminal()).then(|| serde_json::Deserializer::from_reader(stdin).into_iter().next()?.ok());
    details.flatten().unwrap_or_default()
}

fn ring(listener: &Listener, out: &mut Out) -> Result<()> {
    signal::exit_when_reader_leaves();
    listener.watch(Moment::Queued, |arrived, is_due| {
        for mail in arrived {
            let subject = listener.store.envelope(mail).subject.unwrap_or_default();
            writeln!(out, "{}\t{}", mail.name, one_line(&subject))?;
        }
        if is_due || !arrived.is_empty() {
            writeln!(out).and_then(|()| out.flush())?;
        }
        Ok(false)
    })
}
