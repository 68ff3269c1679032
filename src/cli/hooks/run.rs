//! `st hooks run`.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use smalltalk_store::text::one_line;

use crate::exit::Exit;
use crate::hooks::news::{Moment, News};
use crate::hooks::wording::{MARK, Notice};
use crate::hooks::{CODEX_THREAD, nesting, report};
use crate::mcp::{Offer, Tools, catalog};
use crate::output::{Out, note};
use crate::{locate, signal, user_file};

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
    /// Report to Codex the mail that has not been announced yet
    CodexStop(CodexFormat),
    /// Call an MCP tool with the JSON object on stdin, and print its result
    Tool {
        /// The tool, such as st_msg_read
        #[arg(value_name = "name")]
        name: String,
    },
}

impl Job {
    /// Whether it needs the event that the harness describes on stdin.
    fn has_event(&self) -> bool {
        match self {
            Self::Event { name } => !matches!(name, Event::SessionStart | Event::AfterAgent),
            _ => matches!(self, Self::CodexThread),
        }
    }

    fn is_for_the_agent_alone(&self) -> bool {
        !matches!(self, Self::Context | Self::Bell | Self::Tool { .. })
    }
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[value(rename_all = "PascalCase")]
enum Event {
    SessionStart,
    BeforeAgent,
    BeforeTool,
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
        print(text.map(wrap), out)
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let store = client.store().clone();
        let agent = if matches!(self.job, Job::Context) { client.name(None) } else { client.me() }?;
        let news = News { store: store.clone(), agent: agent.clone() };
        let event = if self.job.has_event() { read_event()? } else { Map::new() };
        // What a subagent or a nested run took, the agent itself would never hear of.
        if self.job.is_for_the_agent_alone() && (nesting::is_of_a_subagent(&event) || nesting::is_nested(&news)?) {
            return Ok(());
        }
        match self.job {
            Job::Context => print(report::context_block(&store, &agent)?, out),
            Job::Start => print(report::start(&store, &agent)?, out),
            Job::News { urgent } => {
                let moment = if urgent { Moment::BetweenTools } else { Moment::BetweenTurns };
                news.tell(moment, |mail| print(Some(news.announcement(mail)), out)).map(drop)
            }
            Job::Forget => news.forget(),
            Job::Bell => ring(&news, out),
            Job::Event { name } => answer(name, &event, &news, out),
            Job::ClaudeWake { backlog } => wake_claude(&news, backlog),
            Job::CodexThread => follow_codex_thread(&news, &event),
            Job::CodexSessionStart(format) => {
                format.print(report::start(&store, &agent)?, |text| Event::SessionStart.answer(text), out)
            }
            Job::CodexStop(format) => {
                let tell = |mail: &[_]| format.print(Some(Notice::SinceLastCheck(mail).text(&agent)), keep_going, out);
                news.tell(Moment::BetweenTurns, tell).map(drop)
            }
            Job::Tool { name } => {
                Ok(out.json(&catalog::call(&Tools { client, agent }, &name, read_object()?, Offer::All))?)
            }
        }
    }
}

fn read_object() -> Result<Map<String, Value>> {
    serde_json::from_reader(std::io::stdin().lock()).context("stdin is no JSON object")
}

/// A person who tries a hook gives it no event.
fn read_event() -> Result<Map<String, Value>> {
    let stdin = std::io::stdin().lock();
    if stdin.is_terminal() {
        return Ok(Map::new());
    }
    let event = serde_json::Deserializer::from_reader(stdin).into_iter().next();
    Ok(event.transpose().context("stdin is no JSON object")?.unwrap_or_default())
}

fn session(event: &Map<String, Value>) -> Result<&str> {
    event.get("session_id").and_then(Value::as_str).context("the event has no session_id")
}

/// Flushes, since news counts as told once this returns.
fn print(text: Option<impl std::fmt::Display>, out: &mut Out) -> Result<()> {
    Ok(text.map_or(Ok(()), |text| writeln!(out, "{text}")).and_then(|()| out.flush())?)
}

fn answer(event: Event, details: &Map<String, Value>, news: &News, out: &mut Out) -> Result<()> {
    let subagents = u32::from(details.get("tool_name").is_some_and(|name| name == nesting::GEMINI_SUBAGENT_TOOL));
    let count = |change: &dyn Fn(u32) -> u32| nesting::count_gemini_subagents(news, change);
    if matches!(event, Event::BeforeAgent) {
        // A subagent that was refused or interrupted never reports its end.
        count(&|_| 0)?;
    }
    let moment = match event {
        Event::BeforeTool => return count(&|running| running.saturating_add(subagents)).map(drop),
        Event::AfterTool if count(&|running| running.saturating_sub(subagents))? > 0 => return Ok(()),
        // What Gemini CLI gets at SessionStart can become part of the prompt, where `@alice` names a file.
        Event::BeforeAgent if !is_new_session(news, session(details)?)? => return Ok(()),
        Event::SessionStart | Event::BeforeAgent => {
            return print(report::start(&news.store, &news.agent)?.map(|text| event.answer(text)), out);
        }
        Event::PostToolUse if is_of_a_thread_left_behind(news, details)? => return Ok(()),
        Event::PostToolUse | Event::AfterTool => Moment::BetweenTools,
        Event::AfterAgent => Moment::BetweenTurns,
    };
    news.tell(moment, |mail| print(Some(event.answer(news.announcement(mail))), out)).map(drop)
}

/// The thread that Codex was last prompted in.
fn codex_thread(news: &News) -> Result<Option<String>> {
    Ok(user_file::read(&news.file(CODEX_THREAD)?)?.filter(|thread| !thread.is_empty()))
}

/// Codex names the thread after a `/clear` or `/resume` only at its first prompt, and the old one runs on unseen.
fn follow_codex_thread(news: &News, event: &Map<String, Value>) -> Result<()> {
    let thread = session(event)?;
    let known = codex_thread(news)?;
    let is_a_notice = event.get("prompt").and_then(Value::as_str).is_some_and(|prompt| prompt.starts_with(MARK));
    if known.as_ref().is_some_and(|known| known == thread || is_a_notice) {
        return Ok(());
    }
    user_file::replace(&news.file(CODEX_THREAD)?, thread)?;
    if known.is_some() { news.forget() } else { Ok(()) }
}

fn is_of_a_thread_left_behind(news: &News, event: &Map<String, Value>) -> Result<bool> {
    let is_codex = std::env::var_os("ST_LAUNCH").is_some_and(|name| name == "codex");
    Ok(is_codex && codex_thread(news)?.is_some_and(|thread| session(event).is_ok_and(|own| own != thread)))
}

fn is_new_session(news: &News, session: &str) -> Result<bool> {
    let record = news.file("gemini-session")?;
    let is_new = user_file::read(&record)?.as_deref() != Some(session);
    if is_new { user_file::replace(&record, session).map(|()| true) } else { Ok(false) }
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
