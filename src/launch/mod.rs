//! `st launch`: what each harness needs to work at a desk, or else on the plain tree.
//! A plan adds to what the user or a project has set, and never replaces or loosens it. Making one changes nothing.

mod arguments;
mod claude;
mod codex;
mod codex_config;
mod gemini;
mod gemini_settings;
mod opencode;
mod pi;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, Store};

use crate::hooks::news::News;
use crate::hooks::{Change, is_our_server, report};
pub use arguments::Arguments;

/// What a shell may run unasked. Not all of `st`: `st run` starts any program, and a send can attach any file.
const COMMANDS: [&str; 4] = ["st inbox", "st message read", "st message archive", "st status"];

pub trait Harness {
    /// The npm package that installs it.
    fn package(&self) -> &'static str;

    fn plan(&self, launch: &Launch) -> Result<Plan>;

    /// Starts whatever must run beside it.
    fn accompany(&self, _: &Launch) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Program {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Gemini,
    Opencode,
    Pi,
}

impl Program {
    pub fn harness(self) -> (&'static str, &'static dyn Harness) {
        match self {
            Self::Claude => ("claude", &claude::Claude),
            Self::Codex => ("codex", &codex::Codex),
            Self::Gemini => ("gemini", &gemini::Gemini),
            Self::Opencode => ("opencode", &opencode::Opencode),
            Self::Pi => ("pi", &pi::Pi),
        }
    }
}

pub struct Launch {
    pub store: Store,
    pub agent: Agent,
    /// The desk, or else the plain root. Paths are text, since they go into JSON and TOML.
    pub folder: String,
    /// Only a desk keeps the rules, so only a desk is opened to a harness's file tools and sandbox.
    pub has_desk: bool,
    /// This program.
    pub st: String,
    pub arguments: Arguments,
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
}

impl Launch {
    pub fn briefing(&self) -> String {
        report::briefing(&self.agent, self.has_desk.then_some(&self.folder))
    }

    /// The briefing, after the user's own instructions.
    fn briefing_after(&self, own: Option<&str>) -> String {
        own.map(|text| format!("{text}\n\n")).unwrap_or_default() + &self.briefing()
    }

    pub fn news(&self) -> News {
        News { store: self.store.clone(), agent: self.agent.clone() }
    }

    /// A file of this agent's, in local state.
    fn file(&self, name: &str) -> Result<PathBuf> {
        Ok(self.store.local_state()?.path().join("launch").join(self.agent.as_str()).join(name))
    }

    /// A shell command. It names no agent, so that a harness that reviews hooks asks only once.
    fn hook_command(&self, job: &str) -> String {
        format!("{} hooks run {job}", shell_path(&self.st))
    }

    fn hook(&self, job: &str) -> Value {
        json!({"type": "command", "command": self.hook_command(job)})
    }
}

/// What to call our MCP server, so that it neither hides another in these settings nor lends it our approval.
fn server_name<'a>(settings: impl IntoIterator<Item = &'a Value>) -> &'static str {
    let mut entries = settings.into_iter().filter_map(|settings| settings["mcpServers"].get("st"));
    if entries.all(is_our_server) { "st" } else { "smalltalk" }
}

fn json_file(path: PathBuf, content: &Value) -> Change {
    Change::text(path, format!("{content:#}\n"))
}
