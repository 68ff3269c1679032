//! `st launch`: what each harness needs to work at a desk, or else on the plain tree.
//! Making a plan changes nothing.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod pi;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Agent, Store};

use crate::hooks::news::News;
use crate::hooks::{Change, report};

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
    /// Only a desk keeps the rules, so only there do we add a rule that lets file tools write.
    pub has_desk: bool,
    /// This program.
    pub st: String,
    /// The user's own, which go after ours.
    pub arguments: Vec<OsString>,
}

#[derive(Default)]
pub struct Plan {
    pub arguments: Vec<String>,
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

    /// What a note calls the folder.
    fn folder_noun(&self) -> &'static str {
        if self.has_desk { "the desk" } else { "the mail folder" }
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

    /// Whether the user passed one of these flags, alone or with its value attached.
    fn has_flag(&self, flags: &[&str]) -> bool {
        self.arguments.iter().filter_map(|word| word.to_str()).any(|word| {
            flags.iter().any(|flag| {
                word.strip_prefix(flag).is_some_and(|rest| flag.len() == 2 || rest.is_empty() || rest.starts_with('='))
            })
        })
    }
}

fn json_file(path: PathBuf, content: &Value) -> Change {
    Change::text(path, format!("{content:#}\n"))
}
