//! Runs: the sessions in which an agent's worker lives. An agent has one at a time, so that a job has one worker.

use std::fmt;
use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::model::id::random;
use crate::sys::presence::{hold, is_held_at};

/// Every session holds the first byte of its agent's file. A run also holds the byte that is its id.
const FIRST_ID: u32 = 1;

/// One `st run` or `st launch`. It prints as its name in a mount's `.st/run/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    id: u32,
    admission: Admission,
}

/// When a run may begin although its agent has another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Admission {
    /// Never.
    Alone,
    /// If the run of this id, which started it, is one of the agent's.
    Inside(u32),
    /// Always.
    Join,
}

impl Run {
    /// Holds the id of the run that a process is in.
    pub const VARIABLE: &str = "ST_RUN_ID";

    /// The id of the run that this process is in.
    pub fn around() -> Option<u32> {
        std::env::var(Self::VARIABLE).ok()?.parse().ok()
    }

    /// A run with a fresh id.
    pub fn new(admission: Admission) -> Result<Self> {
        Ok(Self { id: FIRST_ID + (random()? >> 2), admission })
    }

    /// What a run that starts inside this one must give.
    pub fn id(self) -> u32 {
        self.id
    }

    /// Reads what it prints.
    pub fn parse(name: &str) -> Option<Self> {
        let (id, admission) = match name.split_once('-') {
            None => (name, Admission::Alone),
            Some((id, "join")) => (id, Admission::Join),
            Some((id, outer)) => (id, Admission::Inside(outer.parse().ok()?)),
        };
        let run = Self { id: id.parse().ok().filter(|id| *id >= FIRST_ID)?, admission };
        (run.to_string() == name).then_some(run)
    }

    /// Whether it may begin beside the sessions that hold `file`.
    pub(super) fn is_admitted(self, file: &File) -> io::Result<bool> {
        Ok(match self.admission {
            Admission::Join => true,
            Admission::Inside(outer) if outer >= FIRST_ID && is_held_at(file, outer, 1)? => true,
            _ => !holds_a_run(file)?,
        })
    }
}

/// Whether another opening of `file` is a run.
pub(super) fn holds_a_run(file: &File) -> io::Result<bool> {
    is_held_at(file, FIRST_ID, 0)
}

/// Makes this opening of `file` a session, and that `run`.
pub(super) fn hold_as(file: &File, run: Option<Run>) -> io::Result<()> {
    hold(file, 0)?;
    run.map_or(Ok(()), |run| hold(file, run.id))
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.admission {
            Admission::Alone => write!(f, "{}", self.id),
            Admission::Inside(outer) => write!(f, "{}-{outer}", self.id),
            Admission::Join => write!(f, "{}-join", self.id),
        }
    }
}
