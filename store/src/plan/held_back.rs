//! Why a job must not start yet, in words.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Awaited;
use crate::text::{clip, one_line};
use crate::{Error, MessageId};

/// A job that is waiting or blocked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldBack {
    /// Its id.
    pub id: MessageId,
    /// The `job` of its header.
    pub name: Option<String>,
    /// Whether it is blocked, and not just waiting.
    pub is_blocked: bool,
    /// The failed job that blocks it, however far back, or else the first that it waits for.
    pub cause: Option<Awaited>,
}

impl HeldBack {
    /// What would let it go on, short of failing it.
    pub fn cure(&self) -> String {
        match self.cause.as_ref().map(|cause| cause.name.as_deref()).filter(|_| self.is_blocked) {
            Some(Some(name)) => format!("its sender can send a job named {} again", short(name)),
            Some(None) => "its sender can send both anew".into(),
            None => "leave it until it is ready".into(),
        }
    }

    /// The error of archiving it.
    pub fn refusal(&self) -> Error {
        Error::HeldBack(format!("{self}, so it cannot be archived; {}", self.cures()))
    }

    /// The error of waiting for it, if that would never end.
    pub fn dead_end(&self) -> Option<Error> {
        self.is_blocked.then(|| Error::Blocked(format!("{self}; {}", self.cures())))
    }

    fn cures(&self) -> String {
        format!("{}, or give it up with `st job fail {} -m why`", self.cure(), self.id)
    }
}

impl fmt::Display for HeldBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = title_of(self.id, self.name.as_deref());
        let cause = self.cause.as_ref().map_or("another".into(), |cause| title_of(cause.id, cause.name.as_deref()));
        match self.is_blocked {
            true => write!(f, "the job {job} is blocked, because {cause} failed"),
            false => write!(f, "the job {job} is waiting for {cause}"),
        }
    }
}

/// A job as a sentence names it.
pub(crate) fn title_of(id: MessageId, name: Option<&str>) -> String {
    name.map_or_else(|| id.to_string(), |name| format!("{} ({id})", short(name)))
}

fn short(name: &str) -> String {
    one_line(clip(name, 100)).to_string()
}
