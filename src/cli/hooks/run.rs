//! `st hooks run`.

use std::io::Write;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use smalltalk_store::text::one_line;

use crate::exit::Exit;
use crate::hooks::news::{Moment, News};
use crate::hooks::{CODEX_THREAD, report};
use crate::mcp::{Offer, Tools};
use crate::output::{Out, note};
use crate::{identity, locate, signal, user_file};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    job: Job,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Print the saved notes as a context block, if they are fresh
    Context,
    /// Print what a new context needs: the desk, the saved notes and the unread mail
    Start,
    /// Print the mail that has not been announced yet
    News {
        /// Only that of high priority
        #[arg(long)]
        urgent: bool,
    },
    /// Make all unread mail news again, for a new session
    Forget,
    /// Print a line whenever there may be news, with the name and subject of any arrival
    Bell,
    /// Answer an event of Claude Code, Codex or Gemini CLI
    Event {
        /// The event
        #[arg(value_name = "name")]
        name: Event,
    },
    /// Wait for news, print it on stderr and exit with 2, which wakes Claude Code
    ClaudeWake {
        /// Announce what is there, and do not wait
        #[arg(long)]
        backlog: bool,
    },
    /// Note which Codex thread to wake, from the event on stdin
    CodexThread,
    /// Report the saved notes and the unread mail to Codex
    CodexSessionStart(CodexFormat),
    /// Report to Codex the mail that no earlier run has reported
    CodexStop(CodexFormat),
    /// Call an MCP tool with the JSON object on stdin, and print its result
    Tool {
        /// The tool, such as st_msg_read
        #[arg(value_name = "name")]
        name: String,
    },
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[value(rename_all = "PascalCase")]
enum Event {
    SessionStart,
    BeforeAgent,
    PostToolUse,
    AfterTool,
    AfterAgent,
}

impl Event {
    fn answer(self, text: String) -> Value {
        match self {
            Self::AfterAgent => keep_going(text),
            _ => json!({"hookSpecificOutput": {"hookEventName": self, "additionalContext": text}}),
        }
    }
}

fn keep_going(reason: String) -> Value {
    json!({"decision": "block", "reason": reason})
}

#[derive(clap::Args)]
struct CodexFormat {
    /// Use the form that Codex's output schema asks for
    #[arg(long)]
    native: bool,
}

impl CodexFormat {
    fn print(&self, text: Option<String>, native: fn(String) -> Value, out: &mut Out) -> Result<()> {
        let wrap = |text| if self.native { native(text) } else { json!({"additionalContext": text, "continue": true}) };
        Ok(text.map_or(Ok(()), |text| out.json(&wrap(text)))?)
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let store = locate::store()?;
        let agent =
            if matches!(self.job, Job::Context) { identity::name(None) } else { identity::resolve(&store, None) }?;
        let news = News { store: store.clone(), agent: agent.clone() };
        match self.job {
            Job::Context => print(report::context_block(&store, &agent)?, out),
            Job::Start => print(report::start(&store, &agent)?, out),
            Job::News { urgent } => {
                let moment = if urgent { Moment::BetweenTools } else { Moment::BetweenTurns };
                news.tell(moment, |mail| print(Some(news.announcement(mail)), out)).map(drop)
            }
            Job::Forget => news.forget(),
            Job::Bell => ring(&news, out),
            Job::Event { name } => answer(name, &news, out),
            Job::ClaudeWake { backlog } => wake_claude(&news, backlog),
            Job::CodexThread => user_file::replace(&news.file(CODEX_THREAD)?, &read_session()?),
            Job::CodexSessionStart(format) => {
                format.print(report::session_start(&store, &agent)?, |text| Event::SessionStart.answer(text), out)
            }
            Job::CodexStop(format) => format.print(report::new_mail(&store, &agent)?, keep_going, out),
            Job::Tool { name } => Ok(out.json(&Tools { store: store.acting_as(Some(agent.clone())), agent }.call(
                &name,
                read_object()?,
                Offer::All,
            ))?),
        }
    }
}

fn read_object() -> Result<serde_json::Map<String, Value>> {
    serde_json::from_reader(std::io::stdin().lock()).context("stdin is no JSON object")
}

fn read_session() -> Result<String> {
    Ok(read_object()?.get("session_id").and_then(Value::as_str).context("the event has no session_id")?.into())
}

/// Flushes, since news counts as told once this returns.
fn print(text: Option<impl std::fmt::Display>, out: &mut Out) -> Result<()> {
    Ok(text.map_or(Ok(()), |text| writeln!(out, "{text}")).and_then(|()| out.flush())?)
}

fn answer(event: Event, news: &News, out: &mut Out) -> Result<()> {
    let moment = match event {
        // What Gemini CLI gets at SessionStart can become part of the prompt, where `@alice` names a file.
        Event::BeforeAgent if !is_new_session(news)? => return Ok(()),
        Event::SessionStart | Event::BeforeAgent => {
            return print(report::start(&news.store, &news.agent)?.map(|text| event.answer(text)), out);
        }
        Event::PostToolUse | Event::AfterTool => Moment::BetweenTools,
        Event::AfterAgent => Moment::BetweenTurns,
    };
    news.tell(moment, |mail| print(Some(event.answer(news.announcement(mail))), out)).map(drop)
}

fn is_new_session(news: &News) -> Result<bool> {
    let (record, session) = (news.file("gemini-session")?, read_session()?);
    let is_new = user_file::read(&record)?.as_ref() != Some(&session);
    if is_new { user_file::replace(&record, &session).map(|()| true) } else { Ok(false) }
}

fn ring(news: &News, out: &mut Out) -> Result<()> {
    signal::exit_when_reader_leaves();
    news.watch(|arrived| {
        for mail in arrived {
            writeln!(out, "{}\t{}", mail.name, one_line(&news.store.envelope(mail).subject.unwrap_or_default()))?;
        }
        print(Some(""), out).map(|()| false)
    })
}

fn wake_claude(news: &News, is_for_backlog: bool) -> Result<()> {
    // `claude -p` would wait for this hook, and then print a second answer.
    if std::env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|way| way.starts_with("sdk")) {
        return Ok(());
    }
    let wake = || {
        let is_told = news.tell(Moment::BetweenTurns, |mail| {
            note!("{}", news.announcement(mail));
            Ok(())
        })?;
        if is_told { Err(Exit(2).into()) } else { Ok(()) }
    };
    if is_for_backlog {
        return news.forget().and_then(|()| wake());
    }
    // The end of each turn starts one of these, and the newest takes over.
    signal::exit_when_reader_leaves();
    let (waiter, me) = (news.file("claude-waiter")?, std::process::id().to_string());
    user_file::replace(&waiter, &me)?;
    news.watch(|_| if user_file::read(&waiter)?.as_ref() == Some(&me) { wake().map(|()| false) } else { Ok(true) })
}
