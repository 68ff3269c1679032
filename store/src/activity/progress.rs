//! What an agent's hooks have told of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::{clip, one_line, shell_word};

/// The most bytes that are kept of a dialog's text or an error's message.
const MAX_TEXT: usize = 120;
const MAX_TOPIC: usize = 40;
const MAX_DIALOGS: usize = 8;

/// What an agent is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Doing {
    /// It is in a turn.
    Working,
    /// It waits for a prompt.
    Idle,
    /// A dialog or a question waits for a person.
    Waiting,
    /// Its last turn failed.
    Error,
    /// It ended without being told to.
    Gone,
}

impl Doing {
    /// Its word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Waiting => "waiting",
            Self::Error => "error",
            Self::Gone => "gone",
        }
    }
}

impl fmt::Display for Doing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Where a person finds an agent. It prints as the command that goes there, or as the terminal's path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Terminal {
    /// A pane of tmux.
    Tmux {
        /// The path of its server's socket.
        socket: String,
        /// Its id, such as `%3`.
        pane: String,
    },
    /// Any other terminal, by its path.
    Tty(String),
}

impl fmt::Display for Terminal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tmux { socket, pane } => {
                let pane = if pane.strip_prefix('%').is_some_and(|id| id.parse::<u32>().is_ok()) {
                    pane.clone()
                } else {
                    shell_word(pane.as_bytes())
                };
                write!(f, "tmux -S {} attach -t {pane}", shell_word(socket.as_bytes()))
            }
            Self::Tty(path) => f.write_str(&one_line(path)),
        }
    }
}

/// What a dialog asks, or why a turn or a run ended. It prints whole, so only its owner may be shown that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail {
    /// A word or two that anybody may see, such as `Bash`, `question`, `rate_limit` or `exit 3`.
    pub topic: String,
    /// The command, the question or the error's message. It can hold secrets.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

impl Detail {
    /// Makes both one short line. Other agents' models read the topic, so it keeps only what a name is made of.
    pub fn new(topic: &str, text: &str) -> Self {
        let topic = topic.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), " ");
        Self { topic: short(&topic, MAX_TOPIC), text: short(text, MAX_TEXT) }
    }
}

fn short(text: &str, bytes: usize) -> String {
    let line = one_line(clip(text.trim_start(), 8 * bytes)).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() > bytes { format!("{}…", clip(&line, bytes - '…'.len_utf8())) } else { line }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.topic.is_empty() || self.text.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{}", self.topic, self.text)
    }
}

/// A dialog or a question that is open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialog {
    /// The subagent that opened it. It is empty for the agent itself.
    pub asker: String,
    /// What tells it from the asker's other dialogs, if anything does.
    pub id: String,
    /// What it asks.
    pub detail: Detail,
    /// Whether the harness will tell when it closes, so that it cannot go stale.
    pub is_followed: bool,
    /// When it opened, in Unix milliseconds. [`Progress::open`] sets this.
    pub since: u64,
}

/// The part of an agent's record that its hooks [change](crate::Store::note_activity).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// What it does behind any dialogs. A script has none, nor has a harness before its first event.
    pub(super) doing: Option<Doing>,
    pub(super) since: u64,
    pub(super) detail: Detail,
    /// Oldest first.
    pub(super) dialogs: Vec<Dialog>,
    /// The harness's command, such as `claude`.
    pub harness: Option<String>,
    /// The harness's own id of the session.
    pub session: Option<String>,
    /// Where it runs.
    pub terminal: Option<Terminal>,
    #[serde(skip)]
    pub(super) now: u64,
}

impl Progress {
    /// What the agent does behind any dialogs.
    pub fn doing(&self) -> Option<Doing> {
        self.doing
    }

    /// The dialogs that are open, oldest first.
    pub fn dialogs(&self) -> &[Dialog] {
        &self.dialogs
    }

    /// Says what the agent does. Its age runs on if it did that already.
    pub fn set(&mut self, doing: Doing, detail: Detail) {
        if self.doing.replace(doing) != Some(doing) {
            self.since = self.now;
        }
        self.detail = detail;
    }

    /// Opens `dialog`, in place of the asker's with the same id.
    pub fn open(&mut self, dialog: Dialog) {
        self.dialogs.retain(|open| (&open.asker, &open.id) != (&dialog.asker, &dialog.id));
        self.dialogs.drain(..self.dialogs.len().saturating_sub(MAX_DIALOGS - 1));
        self.dialogs.push(Dialog { since: self.now, ..dialog });
    }

    /// Closes the dialogs that were answered.
    pub fn close(&mut self, is_answered: impl Fn(&Dialog) -> bool) {
        if self.dialogs.extract_if(.., |dialog| is_answered(dialog)).count() > 0 && self.doing == Some(Doing::Working) {
            self.since = self.now;
        }
    }

    /// Says that the harness does nothing any more.
    pub fn end(&mut self) {
        self.doing = None;
        self.detail = Detail::default();
        self.dialogs.clear();
    }
}
