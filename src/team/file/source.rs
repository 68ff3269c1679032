//! A team's file as it is written, and errors that name its lines.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use smalltalk_store::text::shell_path;

use super::keys::{self, KeyPath};
use crate::settings::user_file;

const TOP_KEYS: &[&str] = &["person", "agents"];
const AGENT_KEYS: &[&str] =
    &["harness", "run", "persona", "queues", "count", "worktree", "args", "dir", "env", "prompt"];

/// Every scalar is taken as its text, so that `1.10` and `007` stay what they are.
#[derive(Deserialize)]
#[serde(expecting = "the keys `person` and `agents`")]
pub struct Written {
    pub person: Option<String>,
    pub agents: Option<BTreeMap<String, Option<Entry>>>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an agent's keys, such as {harness: claude}")]
pub struct Entry {
    pub harness: Option<String>,
    pub run: Option<String>,
    pub persona: Option<String>,
    pub queues: Option<Words>,
    pub count: Option<String>,
    pub worktree: Option<String>,
    pub args: Option<Words>,
    pub dir: Option<String>,
    pub env: Option<BTreeMap<String, String>>,
    pub prompt: Option<String>,
}

pub enum Words {
    Line(String),
    List(Vec<String>),
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Words;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list such as [a, b], or text in quotes")
            }

            fn visit_str<E>(self, line: &str) -> Result<Words, E> {
                Ok(Words::Line(line.into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Words, A::Error> {
                std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Words::List)
            }
        }
        value.deserialize_any(Either)
    }
}

pub struct Source {
    /// The file's path, for an error.
    shown: String,
    text: String,
    keys: Vec<KeyPath>,
}

impl Source {
    pub fn read(path: &Path) -> Result<(Self, Written)> {
        let here = std::env::current_dir().unwrap_or_default();
        let shown = shell_path(path.strip_prefix(here).unwrap_or(path));
        let text = user_file::read(path)?.with_context(|| format!("there is no {shown}; `st team init` writes one"))?;
        let mut source = Self { shown, text, keys: Vec::new() };
        source.keys = keys::all(&source.text).map_err(|error| source.unreadable(&error))?;
        source.check_keys()?;
        let written = serde_yaml::from_str(&source.text).map_err(|error| source.unreadable(&error))?;
        Ok((source, written))
    }

    /// The keys of `agents`, in the file's order.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.keys.iter().filter(|path| path.len() == 2 && path[0] == "agents").map(|path| &path[1])
    }

    /// An error at the key that `path` leads to, or else at the nearest key above it.
    pub fn fault(&self, path: &[&str], problem: impl Display) -> Error {
        let place = (1..=path.len()).rev().find_map(|depth| self.keys.iter().position(|key| *key == path[..depth]));
        self.at(place.and_then(|place| keys::line(&self.text, place)), problem)
    }

    fn at(&self, line: Option<usize>, problem: impl Display) -> Error {
        anyhow!("{}:{}: {problem:#}", self.shown, line.unwrap_or(1))
    }

    fn unreadable(&self, error: &serde_yaml::Error) -> Error {
        let line = error.location().map(|location| location.line());
        let text = line.and_then(|line| self.text.lines().nth(line.checked_sub(1)?)).unwrap_or_default();
        let problem = error.to_string();
        if text.trim_start_matches(' ').starts_with('\t') {
            self.at(line, "YAML takes no tab at the start of a line; indent with spaces")
        } else if problem.contains("expected ") && problem.contains("invalid type") {
            self.at(line, problem.rsplit_once(" at line ").map_or(&*problem, |(cause, _)| cause))
        } else {
            self.at(line, format_args!("{problem}; check the indents, and quote text that has any of :,#[]{{}}"))
        }
    }

    fn check_keys(&self) -> Result<()> {
        let mut seen = HashSet::new();
        for (place, path) in self.keys.iter().enumerate() {
            let fault = |problem: String| Err(self.at(keys::line(&self.text, place), problem));
            let Some((key, above)) = path.split_last() else { continue };
            let known = match above {
                [] => TOP_KEYS,
                [top, _] if top == "agents" => AGENT_KEYS,
                _ => &[key.as_str()],
            };
            if !known.contains(&key.as_str()) {
                let near = known.iter().find(|name| strsim::osa_distance(name, &key.to_lowercase()) <= 1);
                let cure = near.map_or(format!("the keys here are {}", known.join(", ")), |it| format!("write {it}"));
                return fault(format!("unknown key `{key}`; {cure}"));
            }
            if !seen.insert(path) {
                return fault(format!("`{key}` is given twice; remove or rename one"));
            }
        }
        Ok(())
    }
}
