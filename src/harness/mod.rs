//! The programs that run an agent: Claude Code, Codex, Gemini CLI, opencode and Pi.
//!
//! One file describes each as a [`Harness`]. `st launch`, `st hooks install` and `st hooks run` all work from that
//! description, so a new harness needs its file and a place in [`ALL`].

pub mod activity;
mod arguments;
mod change;
mod claude;
mod codex;
mod codex_config;
mod codex_opening;
pub mod conversations;
mod description;
mod edits;
pub mod events;
mod gemini;
mod gemini_settings;
mod install;
mod launch;
mod locks;
pub mod notices;
mod opencode;
mod opening;
mod pi;
pub mod resuming;
mod server;
mod upkeep;
pub mod waking;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

pub use arguments::Arguments;
pub use description::{Event, Form, Harness, Hook};
pub use launch::{Launch, Plan, Typing, tmux_pane};

pub const ALL: [&Harness; 5] = [&claude::CLAUDE, &codex::CODEX, &pi::PI, &gemini::GEMINI, &opencode::OPENCODE];

/// The harness that has this name or this program.
pub fn named(word: &str) -> Option<&'static Harness> {
    ALL.into_iter().find(|harness| [harness.name, harness.program].contains(&word))
}

/// The harness that `st launch` started, if this process runs under one.
pub fn launched() -> Option<&'static Harness> {
    named(&std::env::var("ST_LAUNCH").ok()?)
}

/// Parses either name of a harness. Help lists the programs, or else the names of `st hooks`.
pub fn parser(lists_programs: bool) -> impl TypedValueParser<Value = &'static Harness> {
    let mut names = ALL.map(|harness| [harness.name, harness.program]);
    if lists_programs {
        names.iter_mut().for_each(|pair| pair.reverse());
        names.sort_unstable();
    }
    let values = names.map(|[listed, other]| PossibleValue::new(listed).alias(other));
    PossibleValuesParser::new(values).try_map(|word| named(&word).ok_or("no such harness"))
}
