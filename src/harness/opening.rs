//! How each harness is told which conversation to open, and given a first prompt.

use std::path::Path;

use anyhow::Result;
use smalltalk_store::local::resolve;

use super::arguments::Arguments;

/// How a harness is told which conversation to open.
pub struct Opening {
    /// What the user's own arguments choose, if anything.
    pub chosen: fn(&Arguments) -> Option<Chosen>,
    /// Whether the harness still has the conversation with this id and transcript. It would exit if it had not.
    pub is_kept: fn(&str, Option<&Path>) -> bool,
    /// Adds what resumes the conversation with this id and transcript.
    pub resume: fn(&mut Arguments, &str, Option<&Path>),
    /// Adds a first prompt. It fails if the arguments have one.
    pub prompt: fn(&mut Arguments, &str) -> Result<()>,
    /// Whether a resumed conversation keeps the instructions that it began with, whatever a launch passes.
    pub keeps_instructions: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chosen {
    Earlier,
    New,
}

pub const TWO_PROMPTS: &str = "the harness's own arguments have a prompt or a command already; drop that, or --prompt";

/// Whether the file holds anything.
pub fn is_written(transcript: &Path) -> bool {
    transcript.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
}

/// Whether `transcript` is where the harness looks for an id. A variable may have moved that since.
pub fn is_below(transcript: &Path, home: Result<std::path::PathBuf>) -> bool {
    home.is_ok_and(|home| transcript.starts_with(&home) || resolve(transcript).starts_with(resolve(&home)))
}

impl Arguments {
    /// What the user's arguments choose, given the flags that choose each.
    pub fn choose(&self, earlier: &[&str], new: &[&str]) -> Option<Chosen> {
        self.has(earlier).then_some(Chosen::Earlier).or(self.has(new).then_some(Chosen::New))
    }

    pub fn insert(&mut self, place: usize, words: &[&str]) {
        self.0.splice(place..place, words.iter().map(Into::into));
    }

    /// Adds a flag with its value, where no flag of the user's can take it for its own value.
    pub fn add_flag(&mut self, flag: &str, value: &str) {
        self.insert(self.words().count(), &[&format!("{flag}={value}")]);
    }

    /// Adds a word after `--`, where no flag can take it.
    pub fn add_operand(&mut self, word: &str) {
        let has_dashes = self.words().count() < self.0.len();
        self.insert(self.0.len(), &["--", word][usize::from(has_dashes)..]);
    }
}
