//! What an entry of `agents` means.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use smalltalk_store::local::resolve;
use smalltalk_store::{Agent, env_path};

use super::source::{Entry, Source, Words};
use crate::harness::{self, Harness};
use crate::persona;
use crate::team::environment;

const MAX_COUNT: u32 = 100;
/// Linux takes 128 KiB in one argument or variable.
const MAX_TEXT: usize = 100_000;

/// One agent of the team.
#[derive(Clone)]
pub struct Member {
    pub name: Agent,
    /// Its key in `agents`, which `count` makes differ from its name.
    pub entry: String,
    pub program: Program,
    pub queues: Vec<Agent>,
    pub has_worktree: bool,
    pub args: Vec<OsString>,
    pub dir: PathBuf,
    pub env: Vec<(OsString, OsString)>,
}

#[derive(Clone)]
pub enum Program {
    Harness {
        harness: &'static Harness,
        persona: Option<String>,
        prompt: Option<String>,
    },
    /// A shell's command line.
    Run(String),
}

/// Checks the name of an agent, a queue or the person.
pub fn agent_name(name: &str) -> Result<Agent> {
    Agent::new(name).map_err(|error| {
        anyhow!("{error}; use a-z and 0-9, with . or - between them, and no word of st's own such as inbox or status")
    })
}

/// Where a persona's overlays lie, for the file in `folder`.
pub fn overlays(folder: &Path) -> PathBuf {
    folder.join("personas")
}

pub struct Reader<'a> {
    pub source: &'a Source,
    pub folder: &'a Path,
    pub key: &'a str,
    pub entry: Entry,
}

impl Reader<'_> {
    pub fn members(&self) -> Result<Vec<Member>> {
        let member = Member {
            name: agent_name(self.key).map_err(|error| self.fault("", error))?,
            entry: self.key.into(),
            program: self.program()?,
            queues: self.queues()?,
            has_worktree: self.has_worktree()?,
            args: self.args()?,
            dir: resolve(&self.folder.join(with_home(self.entry.dir.as_deref().unwrap_or(".")))),
            env: self.env()?,
        };
        let Some(count) = &self.entry.count else { return Ok(vec![member]) };
        let count = count.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count)).ok_or_else(|| {
            self.fault("count", format!("count is from 1 to {MAX_COUNT}; to start none, comment the agent out"))
        })?;
        let name = |number| agent_name(&format!("{}-{number}", self.key)).map_err(|error| self.fault("", error));
        (1..=count).map(|number| Ok(Member { name: name(number)?, ..member.clone() })).collect()
    }

    fn fault(&self, key: &str, problem: impl Display) -> Error {
        self.source.fault(&["agents", self.key, key], problem)
    }

    /// `text`, if a program can be given it.
    fn text<'t>(&self, key: &str, text: &'t str) -> Result<&'t str> {
        if text.len() > MAX_TEXT {
            return Err(self.fault(key, format!("{key} has over {MAX_TEXT} bytes; name a file that holds the text")));
        }
        if text.contains('\0') {
            Err(self.fault(key, format!("{key} has a NUL character; remove it")))
        } else {
            Ok(text)
        }
    }

    fn given(&self, key: &str, value: &Option<String>) -> Result<Option<String>> {
        let value = value.as_deref().filter(|text| !text.trim().is_empty());
        value.map(|text| self.text(key, text).map(String::from)).transpose()
    }

    fn program(&self) -> Result<Program> {
        let persona = self.given("persona", &self.entry.persona)?;
        let prompt = self.given("prompt", &self.entry.prompt)?;
        let choices = harness::ALL.map(|harness| harness.program).join(", ");
        match (&self.entry.harness, self.given("run", &self.entry.run)?) {
            (Some(name), None) => {
                let harness = harness::named(&name.to_lowercase())
                    .ok_or_else(|| self.fault("harness", format!("unknown harness `{name}`; choose from {choices}")))?;
                if let Some(role) = &persona {
                    persona::compose(role, &[overlays(self.folder)]).map_err(|error| self.fault("persona", error))?;
                }
                Ok(Program::Harness { harness, persona, prompt })
            }
            (None, Some(line)) => match persona.map(|_| "persona").or(prompt.map(|_| "prompt")) {
                Some(key) => {
                    Err(self.fault(key, format!("only a harness takes a {key}, and `run` is none; remove it")))
                }
                None => Ok(Program::Run(line)),
            },
            (Some(_), Some(_)) => Err(self.fault("run", format!("{} has both harness and run; keep one", self.key))),
            (None, None) => Err(self.fault("", format!("{} needs `harness` ({choices}) or `run`", self.key))),
        }
    }

    fn queues(&self) -> Result<Vec<Agent>> {
        let names: Vec<&str> = match &self.entry.queues {
            Some(Words::Line(line)) => line.split([',', ' ']).filter(|name| !name.is_empty()).collect(),
            Some(Words::List(names)) => names.iter().map(String::as_str).collect(),
            None => Vec::new(),
        };
        names.into_iter().map(|name| agent_name(name).map_err(|error| self.fault("queues", error))).collect()
    }

    fn has_worktree(&self) -> Result<bool> {
        match self.entry.worktree.as_deref().map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "on") => Ok(true),
            Some("false" | "no" | "off") | None => Ok(false),
            Some(other) => Err(self.fault("worktree", format!("worktree is true or false, and not `{other}`"))),
        }
    }

    fn args(&self) -> Result<Vec<OsString>> {
        let words = match &self.entry.args {
            Some(Words::Line(line)) => shlex::split(line).ok_or_else(|| {
                self.fault("args", "args has a quote that is never closed; close it, or write a list")
            })?,
            Some(Words::List(words)) => words.clone(),
            None => Vec::new(),
        };
        words.iter().map(|word| self.text("args", word).map(with_home)).collect()
    }

    fn env(&self) -> Result<Vec<(OsString, OsString)>> {
        let variable = |(name, value): (&String, &String)| {
            let fault = |problem| Err(self.source.fault(&["agents", self.key, "env", name], problem));
            if name.is_empty() || name.contains(['=', '\0']) {
                return fault(format!("`{name}` is no variable's name; write NAME: value"));
            }
            if environment::is_set_for_each(name) {
                return fault(format!("{name} is set for each agent by st; remove it"));
            }
            Ok((name.into(), with_home(self.text("env", value)?)))
        };
        self.entry.env.iter().flatten().map(variable).collect()
    }
}

/// `text` with a leading `~` read as a shell reads it.
pub fn with_home(text: &str) -> OsString {
    let rest = text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match env_path("HOME").zip(rest) {
        Some((home, rest)) => [home.as_os_str(), rest.as_ref()].into_iter().collect(),
        None => text.into(),
    }
}
