//! The checks on a job that is being sent, as far as its own text can tell.

use serde::{Deserialize, Serialize};

use super::job::{LONGEST_NAME, is_job_name};
use super::{AFTER, Entry, Header, misplaced};
use crate::plan::MOST_AWAITED;
use crate::text::{clip, slug};
use crate::{Agent, Error, MessageId};

/// Why a job is not sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// The cause, and then the cure.
    pub reason: String,
    /// Whether the fault is in how the job is written, and not in what it names.
    pub is_about_form: bool,
}

impl Refusal {
    /// For a job that is written wrongly.
    pub fn of_form(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_about_form: true }
    }

    pub(crate) fn of_names(reason: String) -> Self {
        Self { reason, is_about_form: false }
    }

    pub(crate) fn too_many() -> Self {
        Self::of_form(format!(
            "`after` may name at most {MOST_AWAITED} messages; send a job that waits for some of them, and name that"
        ))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.reason)
    }
}

/// What a job that is being sent says that it waits for. Only the index can tell which messages those are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Awaiting {
    /// Whose jobs the names are of.
    pub sender: Option<Agent>,
    /// The job's own name.
    pub name: Option<String>,
    /// The words of its `after`. With none, it has a name, and only what it retries is in question.
    pub words: Vec<String>,
}

/// What ties a job that is being sent to earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ties {
    /// What its `after` names.
    pub awaited: Vec<MessageId>,
    /// The failed jobs that it retries, which may be none. It is `None` if no earlier job could pass for one.
    pub retried: Option<Vec<MessageId>>,
}

impl Ties {
    /// A tree with no mark has one clock, so there the times in ids tell a retry.
    #[must_use]
    pub fn in_tree(self, is_marked: bool) -> Self {
        Self { retried: self.retried.filter(|_| is_marked), ..self }
    }
}

impl Header {
    /// Whether it has a `job` or an `after`.
    pub fn has_job_keys(&self) -> bool {
        self.job().is_some() || !self.after().is_empty()
    }

    /// What must be looked up for this job, if it is one. Its `from` outranks `author`.
    pub fn awaiting(&self, author: Option<&Agent>) -> Option<Awaiting> {
        let words = Some(self.after()).filter(|words| !words.is_empty() || self.job().is_some())?;
        let sender = if self.from().is_some() { self.sender() } else { author.cloned() };
        Some(Awaiting { sender, name: self.job().map(String::from), words })
    }

    /// Checks `job`, `after` and `lease`. `is_untouched` says that the text will be delivered as it is.
    pub fn check_job_keys(&self, is_untouched: bool) -> Result<(), Refusal> {
        if let Some(name) = self.job().filter(|name| !is_job_name(name)) {
            let like = Some(slug(name, LONGEST_NAME)).filter(|like| is_job_name(like));
            return Err(Refusal::of_form(format!(
                "invalid job name: {:?}; a name has up to {LONGEST_NAME} letters, digits, - and _, starts with a letter \
                 or digit, and is no id, as in `{}`",
                clip(name, 100),
                like.as_deref().unwrap_or("build")
            )));
        }
        self.lease().map_err(|error| Refusal::of_form(error.to_string()))?;
        if let Some(line) = self.lost_part_of_after() {
            return Err(Refusal::of_form(format!(
                "the header's line {:?} is not read as part of `after`; write the whole list on one line",
                clip(line, 100)
            )));
        }
        let words = self.after();
        if words.len() > MOST_AWAITED {
            return Err(Refusal::too_many());
        }
        match words.iter().find(|word| is_untouched && MessageId::from_reference(word).is_none()) {
            Some(word) => Err(Refusal::of_form(format!(
                "a file named by its id is delivered untouched, so its `after` needs full ids, and {:?} is none; \
                 give the id, or write the job under any other name",
                clip(word, 100)
            ))),
            None => Ok(()),
        }
    }

    /// A broken line that follows `after`, or is an `after` with no colon. No reader would wait for what it names.
    fn lost_part_of_after(&self) -> Option<&str> {
        let mut follows_after = false;
        self.entries.iter().find_map(|entry| match entry {
            Entry::Field(field) => {
                follows_after = field.key == AFTER;
                None
            }
            Entry::Remark(line) => {
                let first = line.split_whitespace().next().filter(|first| !first.starts_with('#'))?;
                (follows_after || first.split('=').next() == Some(AFTER)).then_some(line.trim())
            }
        })
    }
}

/// Refuses a body that starts with an `after`, since that job would start at once. `None` if more bytes may change that.
pub fn check_body(start: &[u8], author: Option<&Agent>, is_whole: bool) -> Option<Result<(), Refusal>> {
    Some(match misplaced::starts_with_after(start, author, is_whole)? {
        true => Err(Refusal::of_form(format!(
            "`after` is not in a header, so this would start at once; put it, with at most {MOST_AWAITED} entries, \
             between two --- lines at the very top, or else begin the text with other words"
        ))),
        false => Ok(()),
    })
}
