//! `st launch`: what each harness needs to work at a desk, or else on the plain tree.
//! A plan adds to what the user or a project has set, and never replaces or loosens it. Making one changes nothing.

use std::path::PathBuf;

use anyhow::Result;
use smalltalk_store::text::shell_path;

use super::arguments::Arguments;
use super::change::Change;
use super::notices::{Listener, wording};

/// What a shell may run unasked. Not all of `st`: `st run` starts any program, and a send can attach any file.
pub const COMMANDS: [&str; 7] =
    ["st inbox", "st work", "st board", "st lock", "st message read", "st message archive", "st status"];

pub struct Launch {
    pub listener: Listener,
    /// The desk, or else the plain root. Paths are text, since they go into JSON and TOML.
    pub folder: String,
    /// Only a desk keeps the rules, so only a desk is opened to a harness's file tools and sandbox.
    pub has_desk: bool,
    /// The standing instructions of its role.
    pub persona: Option<String>,
    /// This program.
    pub st: String,
    /// The user's, with what opens the conversation.
    pub arguments: Arguments,
    /// Whether they resume a conversation that the agent had in this folder.
    pub resumes_own: bool,
}

#[derive(Default)]
pub struct Plan {
    /// What precedes the user's arguments.
    pub arguments: Vec<String>,
    /// Flags whose order counts, and how many of the user's arguments they follow.
    pub late_arguments: Vec<String>,
    pub late_place: usize,
    /// What follows the user's arguments.
    pub prompt: Option<&'static str>,
    pub env: Vec<(&'static str, String)>,
    /// Files of our own. None is the user's.
    pub files: Vec<Change>,
    /// What the user must know or do.
    pub notes: Vec<String>,
    /// Starts what must run beside the harness.
    pub companion: Option<fn(Listener) -> Result<()>>,
    /// Whether the user's arguments ask for one answer, with no screen.
    pub is_headless: bool,
    pub typing: Typing,
    /// Whether an API error is the only end of a turn that raises no event.
    pub fails_silently: bool,
}

/// When the harness can be woken only by typing into its terminal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Typing {
    #[default]
    Never,
    /// Once a person has stopped a turn.
    AfterEsc,
    Always,
}

/// The socket and the pane of the tmux that the environment names.
pub fn tmux_pane() -> Option<(String, String)> {
    let server = std::env::var("TMUX").ok()?;
    let socket = server.rsplitn(3, ',').last().filter(|socket| socket.starts_with('/'))?;
    Some((socket.into(), std::env::var("TMUX_PANE").ok().filter(|pane| pane.starts_with('%'))?))
}

impl Launch {
    pub fn briefing(&self) -> String {
        let briefing = wording::briefing(&self.listener.agent, self.has_desk.then_some(&self.folder));
        wording::with_persona(briefing, self.persona.as_deref())
    }

    /// The briefing, after the user's own instructions.
    pub fn briefing_after(&self, own: Option<&str>) -> String {
        own.map(|text| format!("{text}\n\n")).unwrap_or_default() + &self.briefing()
    }

    /// A file of this agent's, in local state.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let Listener { store, agent } = &self.listener;
        Ok(store.local_state()?.path().join("launch").join(agent.as_str()).join(name))
    }

    /// A shell command. It names no agent, so that a harness that reviews hooks asks only once.
    pub fn hook_command(&self, command: &str) -> String {
        format!("{} hooks run {command}", shell_path(&self.st))
    }
}
