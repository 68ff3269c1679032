//! What we must know of a harness.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use smalltalk_store::env_path;
use smalltalk_store::mail::Envelope;

use super::edits::ToolCall;
use super::launch::{Launch, Plan};
use super::notices::Listener;
use super::notices::nesting::program_name;
use super::notices::wording::Notice;
use super::opening::Opening;
use crate::settings::json_file::Dialect;

/// In seconds, and just within what a timer in JavaScript can count.
const LONGEST_WAIT: u32 = 2_000_000;

pub struct Harness {
    /// Its name in `st hooks`, and the folder of its hook files.
    pub name: &'static str,
    /// Its command, and the value of `ST_LAUNCH`.
    pub program: &'static str,
    /// The npm package that installs it.
    pub package: &'static str,
    /// One of these is in its path when its file is not named as its command is.
    pub program_folders: &'static [&'static str],
    /// The file that wires the hooks in for the user, and how the manual writes that path.
    pub user_settings: fn() -> Result<PathBuf>,
    pub usual_settings: &'static str,
    /// The file that wires the hooks in for a project, below the project's folder.
    pub project_settings: &'static str,
    /// The folder of skills, for a project or else for the user.
    pub skills: fn(Option<&Path>) -> Result<PathBuf>,
    /// What is left for the user to do after an install.
    pub advice: &'static str,
    pub wiring: Wiring,
    pub hooks: &'static [Hook],
    /// Says what an event comes to, given what the harness sent with it. `None` means that it is not the agent's.
    pub interpret: fn(Event, &Value, &Listener) -> Result<Option<Event>>,
    /// The files that a call of one of its tools would change.
    pub edited: fn(&ToolCall) -> Vec<PathBuf>,
    /// Whether a hook that fails answers with a `systemMessage`, which the harness shows to its user.
    pub shows_failures: bool,
    /// Whether the plan puts the briefing in the model's instructions, so that no hook need give it.
    pub launch_gives_briefing: bool,
    pub opening: Opening,
    /// What `st launch` adds.
    pub plan: fn(&Harness, &Launch) -> Result<Plan>,
}

/// How a harness's settings come to run our code.
pub enum Wiring {
    /// JSON settings name scripts, and may hold the entry of our MCP server.
    Json { dialect: Dialect, server: Option<fn(&str) -> Value> },
    /// TOML settings name scripts.
    Toml,
    /// The harness loads a module, which follows its events and calls `st hooks run`. A project gets the loader.
    Module { name: &'static str, text: &'static str, loader: &'static str, example: Option<&'static str> },
}

/// What happens to an agent, in whichever harness.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// A context begins, and needs the inbox, the desk and the notes.
    SessionStarts,
    /// The harness has started and takes input. The hook has nothing to say.
    Ready,
    TurnStarts,
    /// A file tool is about to run.
    BeforeEdit,
    BeforeTool,
    AfterTool,
    TurnEnds,
    /// A person ended the turn, as with Esc.
    TurnInterrupted,
    /// An API error ended the turn. Its cause is under `error` in the details.
    TurnFails,
    /// A dialog or a question waits for a person.
    DialogOpens,
    DialogCloses,
    /// The harness ends its session in order.
    SessionEnds,
    BeforeCompaction,
    /// The agent has nothing to do, and the hook waits in the background until there is mail.
    Idle,
    /// The agent is idle in a session that has heard of no mail yet.
    IdleAtStart,
    /// A turn has begun that may end with no event, and the hook waits in the background unless another does.
    Listens,
}

/// How a harness takes a hook's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The hook prints nothing, and succeeds whatever happens.
    Silent,
    /// Plain text, for a module.
    Text,
    /// JSON that adds to the model's context.
    Context,
    /// JSON that blocks what was about to happen. At the end of a turn, that keeps it going.
    KeepGoing,
    /// JSON that denies a tool its permission.
    Denial,
    /// Text on stderr and exit status 2, which start a turn.
    Wake,
    /// The JSON that the Node tool printed for Codex.
    Node,
}

/// One of a harness's events, and what we make of it.
#[derive(Clone, Copy)]
pub struct Hook {
    /// The harness's name for the event. It is empty for a hook that only settings written by hand can name.
    pub on: &'static str,
    /// The tools that it runs for, as the harness matches them. If it is empty, it runs for all.
    pub tools: &'static str,
    pub event: Event,
    pub form: Form,
    /// The script that installed settings name, and its flag if it has one.
    pub script: &'static str,
    /// What follows `st hooks run`. Installed scripts outlive an upgrade, so a released command never changes.
    pub command: &'static str,
    /// How new mail is worded.
    pub notice: fn(&[Envelope]) -> Notice<'_>,
}

impl Hook {
    pub const fn new(on: &'static str, event: Event, form: Form, script: &'static str, command: &'static str) -> Self {
        Self { on, tools: "", event, form, script, command, notice: |mail| Notice::NewMail(mail) }
    }

    pub const fn for_tools(self, tools: &'static str) -> Self {
        Self { tools, ..self }
    }

    /// The entry in a harness's settings that runs `handlers` for this hook's tools.
    pub fn group(&self, handlers: Value) -> Value {
        if self.tools.is_empty() {
            json!({"hooks": handlers})
        } else {
            json!({"matcher": self.tools, "hooks": handlers})
        }
    }

    /// The script's name, and its flag or an empty text.
    pub fn script_and_flag(&self) -> (&'static str, &'static str) {
        self.script.split_once(' ').unwrap_or((self.script, ""))
    }

    /// The entry in a harness's settings that runs `command` for this hook.
    pub fn handler(&self, command: String) -> Value {
        if self.form != Form::Wake {
            return json!({"type": "command", "command": command});
        }
        json!({"type": "command", "command": command, "async": true, "asyncRewake": true, "timeout": LONGEST_WAIT})
    }
}

impl Harness {
    /// The hooks that both `st launch` and `st hooks install` wire.
    pub fn wired_hooks(&self) -> impl Iterator<Item = &'static Hook> {
        self.hooks.iter().filter(|hook| !hook.on.is_empty())
    }

    /// The hooks of a launch, by the harness's event. `guard` goes before each shell command.
    pub fn launch_hooks(&self, launch: &Launch, guard: &str) -> Map<String, Value> {
        let handler = |hook: &Hook| hook.handler(format!("{guard}{}", launch.hook_command(hook.command)));
        let groups = |on| {
            let mut hooks = Vec::from_iter(self.wired_hooks().filter(|hook| hook.on == on));
            hooks.sort_by_key(|hook| hook.tools);
            let alike = hooks.chunk_by(|one, other| one.tools == other.tools);
            Value::from_iter(alike.map(|hooks| hooks[0].group(hooks.iter().copied().map(handler).collect())))
        };
        self.wired_hooks().map(|hook| (hook.on.into(), groups(hook.on))).collect()
    }

    /// Whether the file at `path` is this harness's program.
    pub fn is_at(&self, path: &str) -> bool {
        program_name(path) == self.program || self.program_folders.iter().any(|folder| path.contains(folder))
    }

    /// Where the hook files go.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(xdg_folder("XDG_DATA_HOME", ".local/share")?.join("smalltalk/hooks").join(self.name))
    }
}

/// The folder that `variable` names, or else `usual` below the home folder.
pub fn own_folder(variable: &str, usual: &str) -> Result<PathBuf> {
    env_path(variable).map_or_else(|| home(usual), |folder| Ok(std::path::absolute(folder)?))
}

/// XDG's rule is that a relative path counts for nothing.
pub fn xdg_folder(variable: &str, usual: &str) -> Result<PathBuf> {
    env_path(variable).filter(|path| path.is_absolute()).map_or_else(|| home(usual), Ok)
}

/// The folder of skills that most harnesses share.
pub fn shared_skills(project: Option<&Path>) -> Result<PathBuf> {
    project.map_or_else(|| home(".agents/skills"), |project| Ok(project.join(".agents/skills")))
}

fn home(inner: &str) -> Result<PathBuf> {
    Ok(std::path::absolute(env_path("HOME").context("no home folder: set HOME")?.join(inner))?)
}
