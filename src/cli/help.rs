//! `st help`, and the help text of every command.

use std::ffi::OsStr;
use std::io::Write;

use anyhow::Result;
use clap::Command;
use smalltalk_store::text::one_line;

use super::definition;
use crate::output::{Out, note, program};
use crate::process::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The command, such as `message send`
    #[arg(value_name = "command")]
    words: Vec<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        Ok(write!(out, "{}", text(descend(&definition(), &self.words).0))?)
    }
}

/// The subcommand that the first of `words` name, and the words after them.
pub fn descend<'c, 'w, W: AsRef<OsStr>>(mut command: &'c Command, mut words: &'w [W]) -> (&'c Command, &'w [W]) {
    while let Some(inner) = words.first().and_then(|word| command.find_subcommand(word)) {
        (command, words) = (inner, &words[1..]);
    }
    (command, words)
}

pub fn text(command: &Command) -> String {
    let template = "usage: {usage}\n\n{about-with-newline}\n{all-args}{after-help}";
    command.clone().help_template(template).render_help().to_string()
}

/// Prints `complaint`, if any, and the command's help on stderr, and gives the error to end with.
pub fn misuse(command: &Command, complaint: Option<&str>) -> anyhow::Error {
    if let Some(complaint) = complaint {
        note!("{}: {}\n", command.get_bin_name().unwrap_or(program()), one_line(complaint));
    }
    note!("{}", text(command).trim_end());
    // Scripts written for the Node tool expect 1 from these.
    Exit(if ["gc", "hooks", "sync"].contains(&command.get_name()) { 1 } else { 2 }).into()
}
