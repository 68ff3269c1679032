//! The rules by name, and the events that say one was broken.

mod growth;
mod log;

use std::fmt;
use std::path::Path;
use std::time::SystemTime;

pub use growth::Growth;
pub use log::{Format, Log, Reader};
use serde::{Deserialize, Serialize};

use crate::text::{EscapingControls, one_line, shell_word};
use crate::{Agent, unix_millis};

/// A rule of the convention, or a harmless oddity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// A message, attachment, resource, decision or journal entry never changes.
    Immutable,
    /// Only trim deletes mail.
    NoDelete,
    /// Mail moves only from an inbox to that agent's archive, under its own name.
    ArchiveOnlyRename,
    /// One name stands for one text.
    DivergentTwin,
    /// A folder in the root has a valid agent name.
    AgentName,
    /// `status` holds one of five words.
    StatusValue,
    /// A resource has a URL.
    ResourceUrl,
    /// Only an agent changes its own status, name, tasks, journal, resources and context.
    OwnerOnly,
    /// The tree holds only what the convention knows.
    Layout,
    /// A view cannot be changed.
    ReadOnlyView,
    /// Sizes and counts are bounded.
    Limit,
    /// A draft was set aside instead of being delivered.
    Undelivered,
    /// A `*.md` in an inbox is not named by an id.
    OutsideMessage,
    /// A message names no sender.
    NoSender,
    /// A message's `from` is not who wrote it.
    SenderMismatch,
    /// A draft has been open for a minute.
    OpenDraft,
    /// A new agent's name is one edit from another's.
    NewAgent,
    /// A text that is written once is empty or starts with NULs, as a power cut can leave it.
    Damaged,
    /// A message goes to agents that exist, and to all that its header names.
    UnknownRecipient,
    /// A reply answers a message that exists.
    UnknownParent,
    /// A job's `job`, `after` and `lease` mean something.
    JobHeader,
    /// A job waits only for what can end.
    JobStuck,
    /// An agent that has retired takes no mail and does no work, and only a person says who has.
    Retired,
    /// Sync kept a text that another took the place of.
    KeptText,
}

/// How an event came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The mount stopped it.
    Refused,
    /// It happened, and was noticed afterwards.
    Detected,
    /// It is odd but harmless.
    Notice,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What to do instead. Prints as `<advice>: <command>`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Hint {
    /// The reason, leading up to the command.
    pub advice: String,
    /// One line of shell, with real paths.
    pub command: String,
}

impl Hint {
    /// A hint. Whatever came from a user must be quoted in `command` already.
    pub fn new(advice: impl Into<String>, command: impl Into<String>) -> Self {
        Self { advice: advice.into(), command: command.into() }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", one_line(&self.advice), self.command)
    }
}

/// One event. `Display` gives its line in the text log; it never holds a message's body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// When, in Unix milliseconds.
    pub ts: u64,
    /// How it came about.
    pub kind: Kind,
    /// The rule.
    pub rule: Rule,
    /// The operation, such as `open` or `rename`.
    pub op: String,
    /// The path from the root or the mount.
    pub path: String,
    /// Who did it, if known.
    pub agent: Option<Agent>,
    /// The process that did it, if known.
    pub pid: Option<u32>,
    /// That process's name.
    pub command: Option<String>,
    /// A [`Hint`].
    pub hint: String,
    /// How many repeats of an earlier event this one stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

impl Violation {
    /// An event that was found just now, with no known culprit.
    pub fn found(rule: Rule, op: &str, path: &Path, hint: &Hint) -> Self {
        let is_harmless = matches!(
            rule,
            Rule::OutsideMessage
                | Rule::NoSender
                | Rule::SenderMismatch
                | Rule::OpenDraft
                | Rule::NewAgent
                | Rule::JobHeader
                | Rule::KeptText
        );
        Self {
            ts: unix_millis(SystemTime::now()),
            kind: if is_harmless { Kind::Notice } else { Kind::Detected },
            rule,
            op: op.into(),
            path: path.to_string_lossy().into(),
            agent: None,
            pid: None,
            command: None,
            hint: hint.to_string(),
            count: None,
        }
    }

    /// Whether `agent` did this, or it happened in that agent's folder.
    pub fn concerns(&self, agent: &Agent) -> bool {
        match &self.agent {
            Some(culprit) => culprit == agent,
            None => self.path.split('/').next() == Some(agent.as_str()),
        }
    }

    /// The event's line in the JSON log, in which every control character is escaped.
    pub fn to_json(&self) -> String {
        let mut line = Vec::new();
        let _ = self.serialize(&mut serde_json::Serializer::with_formatter(&mut line, EscapingControls));
        String::from_utf8(line).unwrap_or_default()
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time =
            i64::try_from(self.ts).ok().and_then(|ts| jiff::Timestamp::from_millisecond(ts).ok()).unwrap_or_default();
        write!(f, "{time:.0} {} {} {} {}", self.kind, self.rule, one_line(&self.op), shell_word(self.path.as_bytes()))?;
        self.agent.iter().try_for_each(|agent| write!(f, " agent={agent}"))?;
        self.pid.iter().try_for_each(|pid| write!(f, " pid={pid}"))?;
        self.command.iter().try_for_each(|command| write!(f, " command={}", shell_word(command.as_bytes())))?;
        self.count.iter().try_for_each(|count| write!(f, " repeats={count}"))?;
        write!(f, " — {}", one_line(&self.hint))
    }
}
