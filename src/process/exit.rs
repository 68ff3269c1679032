//! How a verb ends: exit codes, and the one line of an error.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use smalltalk_store::text::one_line;

use crate::output::{self, note, program};

/// An error that prints nothing and sets the exit code: `return Err(Exit(124).into())`.
/// Any other error prints as `st: <text>` and exits 1.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct Exit(pub u8);

/// As `timeout` exits.
pub const TIMED_OUT: Exit = Exit(124);

/// Prints an error's line, for a verb that carries on past it or picks its own [`Exit`].
pub fn complain(error: impl fmt::Display) {
    note!("{}: {}", program(), one_line(&format!("{error:#}")));
}

/// Prints each of the errors that a verb went on past, and fails if there was any.
pub fn complain_of_all(errors: &[impl fmt::Display]) -> Result<()> {
    errors.iter().for_each(complain);
    if errors.is_empty() { Ok(()) } else { Err(Exit(1).into()) }
}

pub fn report(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    match error.downcast_ref() {
        Some(Exit(code)) => ExitCode::from(*code),
        None if output::reader_has_left() => ExitCode::SUCCESS,
        None => {
            complain(error);
            ExitCode::FAILURE
        }
    }
}
