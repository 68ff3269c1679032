//! The header between `---` lines at the top of a file: written strictly, read generously.
//!
//! No YAML parser sees a whole header, because it would reject `subject: re: x` and cut
//! `fix #12` to `fix`.

mod document;
mod encoding;
mod fence;
mod fields;
mod group;
mod job;
mod lease;
mod misplaced;
mod quote;
mod scalar;
mod sending;
mod thread_fields;

use std::fmt;

pub use document::{BodyText, Document};
pub use encoding::decode_text;
pub use fence::Head;
pub use quote::{quoted, write_value};
pub use sending::{Awaiting, Refusal, Ties, check_body};
pub use thread_fields::ThreadFields;

use crate::{Agent, Error, Limit, MessageId, Result};

/// The sender's key.
pub const FROM: &str = "from";
/// The subject's key.
pub const SUBJECT: &str = "subject";
/// The key that names the parent message.
pub const IN_REPLY_TO: &str = "in-reply-to";
/// The tags' key.
pub const TAGS: &str = "tags";
/// The priority's key.
pub const PRIORITY: &str = "priority";
/// The key that lists every recipient of a message to a group.
pub const CC: &str = "cc";
/// The key that names a group's first copy, in each later one.
pub(crate) const COPY_OF: &str = "copy-of";
const TO: &str = "to";
/// The key of a job's short name.
pub const JOB: &str = "job";
/// The key that lists what a job waits for.
pub const AFTER: &str = "after";
/// The key that lists the failed jobs that a job retries.
pub(crate) const RETRY_OF: &str = "retry-of";
/// The key that marks the answer with which a message was finished.
pub(crate) const OUTCOME: &str = "outcome";
/// The key of a journal entry's topic.
pub const TOPIC: &str = "topic";
/// The key of a resource's URL.
pub const URL: &str = "url";
pub(crate) const RELATION: &str = "relation";
pub(crate) const TITLE: &str = "title";
pub(crate) const STATUS: &str = "status";
pub(crate) const DUE: &str = "due";

/// The tag of the report that `st` sends when a job has failed.
pub(crate) const FAILED: &str = "failed";
/// The tag of the notice that tells a holder what it has lost.
pub(crate) const LOST: &str = "lost";
/// The tag of the notice that tells a sender that its jobs are held up.
pub(crate) const BLOCKED: &str = "blocked";
/// The tag of the notice that an agent has retired and left mail.
pub(crate) const RETIRED: &str = "retired";

const MAIL_KEYS: [&str; 5] = [FROM, SUBJECT, IN_REPLY_TO, TAGS, PRIORITY];
const OTHER_KEYS: [&str; 8] = [TOPIC, URL, RELATION, TITLE, STATUS, DUE, JOB, AFTER];

/// A header's keys and values, in order. Keys are lowercase and every value is text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Entry {
    Field(Field),
    /// A comment or a broken line.
    Remark(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Field {
    key: String,
    value: Value,
    /// The lines that it was read from, with LF ends.
    source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Value {
    Text(String),
    List(Vec<String>),
}

impl Header {
    fn fields(&self) -> impl DoubleEndedIterator<Item = &Field> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Field(field) => Some(field),
            Entry::Remark(_) => None,
        })
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.fields().rfind(|field| field.key == key).map(|field| &field.value)
    }

    /// Each key and its text, in order. A list's items are parted by commas.
    pub(crate) fn texts(&self) -> impl Iterator<Item = (&str, String)> {
        self.fields().map(|field| match &field.value {
            Value::Text(text) => (field.key.as_str(), text.clone()),
            Value::List(items) => (field.key.as_str(), items.join(", ")),
        })
    }

    /// Whether there is no key.
    pub(crate) fn is_empty(&self) -> bool {
        self.fields().next().is_none()
    }

    /// The text of `key`, unless it is absent or empty. Of several, the last counts.
    pub fn get(&self, key: &str) -> Option<&str> {
        match self.value(key)? {
            Value::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// Who the header says wrote it. This need not be a valid name.
    pub fn from(&self) -> Option<&str> {
        self.get(FROM)
    }

    /// The sender, if it is a valid agent name.
    pub fn sender(&self) -> Option<Agent> {
        Agent::new(self.from()?).ok()
    }

    /// The subject.
    pub fn subject(&self) -> Option<&str> {
        self.get(SUBJECT)
    }

    /// The parent message, if `in-reply-to` names one. [`get`](Self::get) gives any other text.
    pub fn in_reply_to(&self) -> Option<MessageId> {
        MessageId::from_reference(self.get(IN_REPLY_TO)?)
    }

    /// The tags.
    pub fn tags(&self) -> &[String] {
        match self.value(TAGS) {
            Some(Value::List(tags)) => tags,
            _ => &[],
        }
    }

    /// The priority, if it is one of the three.
    pub fn priority(&self) -> Option<Priority> {
        Priority::from_word(self.get(PRIORITY)?)
    }

    /// Whether `st` wrote this about a failed job. Such a report is in the queue's name, but no agent sent it.
    pub(crate) fn is_failure_report(&self) -> bool {
        self.tags() == [FAILED] && self.priority() == Some(Priority::High)
    }

    /// Sets `key`, in its old place or else at the end. Empty text changes nothing.
    pub fn set(&mut self, key: &str, text: &str) -> &mut Self {
        if !text.is_empty() {
            self.put(key, Value::Text(text.into()), self.entries.len());
        }
        self
    }

    /// Sets the sender, in its old place or else at the top.
    pub fn set_from(&mut self, sender: &Agent) -> &mut Self {
        self.put(FROM, Value::Text(sender.to_string()), 0);
        self
    }

    pub(crate) fn set_parent(&mut self, parent: Option<MessageId>) -> &mut Self {
        self.set(IN_REPLY_TO, &parent.map(|id| format!("{id}.md")).unwrap_or_default())
    }

    /// Sets the tags, leaving out empty ones. No tags change nothing.
    pub fn set_tags(&mut self, tags: &[String]) -> &mut Self {
        let tags: Vec<_> = tags.iter().filter(|tag| !tag.is_empty()).cloned().collect();
        if !tags.is_empty() {
            self.put(TAGS, Value::List(tags), self.entries.len());
        }
        self
    }

    pub(crate) fn remove(&mut self, key: &str) -> &mut Self {
        self.entries.retain(|entry| !matches!(entry, Entry::Field(field) if field.key == key));
        self
    }

    fn put(&mut self, key: &str, value: Value, position: usize) {
        let field = Entry::Field(Field { key: key.into(), value, source: None });
        match self.entries.iter_mut().rfind(|entry| matches!(entry, Entry::Field(old) if old.key == key)) {
            Some(old) => *old = field,
            None => self.entries.insert(position, field),
        }
    }

    /// The header with its fences, in the form that every implementation reads.
    ///
    /// Lines that were read and already have that form are kept as they were. Broken lines and
    /// overridden keys become comments, so that no text is lost.
    pub fn render(&self) -> Result<String> {
        let text = format!("---\n{}---\n", quote::write_entries(&self.entries));
        Limit::Header.check(text.len() as u64)?;
        Ok(text)
    }
}

/// The subject of a reply to a message about `subject`.
pub fn reply_subject(subject: &str) -> String {
    match subject.get(..3) {
        Some(start) if start.eq_ignore_ascii_case("re:") => subject.into(),
        _ => format!("re: {subject}"),
    }
}

/// The tags in an argument such as `a, b`.
pub fn split_tags(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect()
}

/// How urgent a message or a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    /// `low`.
    Low,
    /// `normal`.
    Normal,
    /// `high`.
    High,
}

impl Priority {
    /// All three, lowest first.
    pub const ALL: [Self; 3] = [Self::Low, Self::Normal, Self::High];

    /// The priority's word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
        }
    }

    /// A priority by its exact word.
    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|priority| priority.as_str() == word)
    }
}

impl std::str::FromStr for Priority {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        Self::from_word(word).ok_or_else(|| Error::Invalid("priority must be one of: low, normal, high".into()))
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
