//! Which job waits for which, and so what state each is in.
//!
//! Nothing here touches a file. The [thread index](crate::threads::Index) tells the graph what it knows of each job,
//! and all of that comes from messages and the archive. So every machine works out the same states.

mod facts;
mod graph;
mod held_back;
mod questions;
mod resolve;
mod snags;

use std::fmt;

pub(crate) use facts::{Facts, Outcome, Terms};
pub(crate) use graph::Graph;
pub use held_back::HeldBack;
pub(crate) use held_back::title_of;
use serde::{Deserialize, Serialize};
pub use snags::Snags;
pub(crate) use snags::{Cause, Holdup, MOST_SNAGS, Named, Pile};

use crate::{Agent, FileName, Mail, MessageId};

/// The most entries that `after` may have when a job is sent.
pub const MOST_AWAITED: usize = 1000;

/// How far a job has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// Something that it waits for is not done.
    Waiting,
    /// It can be taken.
    Ready,
    /// It is claimed. Only the claims can tell this from `Ready`.
    Doing,
    /// It is archived, and answered or finished.
    Done,
    /// It is archived with no answer, so what waits for it goes on waiting.
    Archived,
    /// It ran out of attempts, or its holder or sender said so.
    Failed,
    /// Something that it waits for, however far back, has failed.
    Blocked,
}

impl JobState {
    /// The state's word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Ready => "ready",
            Self::Doing => "doing",
            Self::Done => "done",
            Self::Archived => "archived",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
        }
    }

    /// Whether the job has yet to end.
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Done | Self::Archived | Self::Failed)
    }

    /// Whether the job must not be started yet.
    pub fn is_held_back(self) -> bool {
        matches!(self, Self::Waiting | Self::Blocked)
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// An attachment in which `st` records how a job ended. Attachments travel before their message, so no machine
/// sees the job in the archive without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    /// The job failed, for the reason in the file.
    Failed,
    /// It was finished with the text in the file, which there was nobody to send to.
    Finished,
}

impl Marker {
    fn suffix(self) -> &'static [u8] {
        match self {
            Self::Failed => b".st-failed.txt",
            Self::Finished => b".st-finished.txt",
        }
    }

    /// Its name beside the message `id`.
    pub fn file_name(self, id: MessageId) -> FileName {
        FileName::trusted([&id.to_bytes()[..], self.suffix()].concat())
    }

    /// The marker that an attachment of this name is, if it is one.
    pub fn of(name: &FileName) -> Option<Self> {
        let suffix = name.as_bytes().get(MessageId::LEN..)?;
        [Self::Failed, Self::Finished].into_iter().find(|marker| marker.suffix() == suffix && name.is_attachment())
    }
}

/// A message, seen as a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// Its id.
    pub id: MessageId,
    /// Where it is.
    pub mail: Mail,
    /// The `job` of its header.
    pub name: Option<String>,
    /// Its sender, if it names a valid one.
    pub sender: Option<Agent>,
    /// Its state, which is never `Doing`.
    pub state: JobState,
    /// When it ended, in Unix milliseconds. Nothing records when a job was merely archived, so that gives its send time.
    pub ended: Option<u64>,
    /// What says how it ended: the report of its failure, or else the answer or the [`Marker`] that finished it, or
    /// else its newest answer.
    pub answer: Option<Mail>,
    /// What it waits for, done or not. A failed job that was retried is replaced by its retry.
    pub after: Vec<Awaited>,
}

/// A message that a job waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Awaited {
    /// Its id.
    pub id: MessageId,
    /// The `job` of its header.
    pub name: Option<String>,
    /// `None` if it is not in the tree.
    pub state: Option<JobState>,
}

/// One sender's jobs that will not start until somebody acts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stall {
    /// The job that holds them up, however far back. It has failed, or is archived with no answer.
    pub cause: MessageId,
    /// Their sender.
    pub sender: Agent,
    /// The jobs, oldest first.
    pub jobs: Vec<MessageId>,
}
