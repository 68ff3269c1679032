//! The keys that make a message a job, and the one that marks a job's answer.

use super::{AFTER, Header, JOB, OUTCOME, Value};
use crate::MessageId;

const DONE: &str = "done";

impl Header {
    /// The job's short name.
    pub fn job(&self) -> Option<&str> {
        Some(self.get(JOB)?.trim()).filter(|name| !name.is_empty())
    }

    /// What the job waits for, as it is written: file names, ids or the names of jobs.
    pub fn after(&self) -> Vec<String> {
        let items = self.items(AFTER);
        items.iter().flat_map(|item| item.split_whitespace()).map(String::from).collect()
    }

    /// Makes the job wait for these messages, in place of whatever it waited for.
    pub fn set_after(&mut self, awaited: &[MessageId]) -> &mut Self {
        if awaited.is_empty() {
            return self.remove(AFTER);
        }
        self.put(AFTER, Value::List(awaited.iter().map(|id| format!("{id}.md")).collect()), self.entries.len());
        self
    }

    /// Whether this is the answer with which a message was finished.
    pub fn is_finishing_answer(&self) -> bool {
        self.get(OUTCOME) == Some(DONE) && self.in_reply_to().is_some()
    }

    /// Marks this as the answer with which its parent was finished.
    pub fn set_finishing_answer(&mut self) -> &mut Self {
        self.set(OUTCOME, DONE)
    }
}
