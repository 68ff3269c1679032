//! The keys that make a message a job, and the one that marks a job's answer.

use super::{AFTER, Header, JOB, OUTCOME, RETRY_OF, Value, scalar};
use crate::MessageId;

const DONE: &str = "done";
const NONE: &str = "none";
pub(super) const LONGEST_NAME: usize = 64;

/// A name is a file's name in `.st/finish/` and a word of `after`, and has no dot for a tool to take for an ending.
pub(super) fn is_job_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        && MessageId::parse(name).is_none()
}

/// Brackets are left on, so that a list that was cut off names nothing, rather than less than was meant.
pub(super) fn words_in(items: &[String]) -> Vec<String> {
    let words = items.iter().flat_map(|item| item.split(|c: char| c.is_whitespace() || ",;".contains(c)));
    words.map(|word| word.trim_matches(['"', '\'', '`'])).filter(|word| !word.is_empty()).map(String::from).collect()
}

impl Header {
    /// The job's short name.
    pub fn job(&self) -> Option<&str> {
        Some(self.get(JOB)?.trim()).filter(|name| !name.is_empty())
    }

    /// What the job waits for, as it is written: file names, ids or the names of jobs.
    pub fn after(&self) -> Vec<String> {
        // With most keys the last one counts, but here that would start a job too early.
        self.fields().filter(|field| field.key == AFTER).flat_map(|field| words_in(&field.items())).collect()
    }

    /// Sets `after` to the words of these lists, as they were typed. No words change nothing.
    pub(crate) fn set_after_words(&mut self, lists: &[String]) -> &mut Self {
        self.replace_after(lists.iter().flat_map(|list| words_in(&scalar::list(list.trim(), &[]))).collect())
    }

    fn replace_after(&mut self, words: Vec<String>) -> &mut Self {
        if !words.is_empty() {
            self.remove(AFTER);
            self.put(AFTER, Value::List(words), self.entries.len());
        }
        self
    }

    /// Makes the job wait for these messages, in place of whatever it waited for.
    pub fn set_after(&mut self, awaited: &[MessageId]) -> &mut Self {
        self.remove(AFTER).replace_after(awaited.iter().map(|id| format!("{id}.md")).collect())
    }

    /// The failed jobs that this one retries, if it says. It may say that it retries none.
    pub fn retry_of(&self) -> Option<Vec<MessageId>> {
        let field = self.fields().rfind(|field| field.key == RETRY_OF)?;
        Some(words_in(&field.items()).iter().filter_map(|word| MessageId::from_reference(word)).collect())
    }

    /// Replaces what a job says of that, since a job is often sent anew from the text of an earlier one.
    pub(crate) fn set_retry_of(&mut self, retried: Option<&[MessageId]>) {
        self.remove(RETRY_OF);
        match retried {
            None => {}
            Some([]) => _ = self.set(RETRY_OF, NONE),
            Some(ids) => {
                let names = ids.iter().map(|id| format!("{id}.md")).collect();
                self.put(RETRY_OF, Value::List(names), self.entries.len());
            }
        }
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
