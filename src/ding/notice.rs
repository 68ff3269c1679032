//! The lines that are typed. Each starts and ends with our own words and holds no control character,
//! so a message can supply neither a key, nor an option, nor a second line.

use smalltalk_store::text::is_control;
use smalltalk_store::{Message, Priority};

use crate::tidy::Drift;

/// How every line starts.
pub const MARK: &str = "[DING]";
const MAX_SUBJECT: usize = 160;
const MAX_SENDER: usize = 80;

/// What is said of one message.
#[derive(Clone)]
pub struct Notice {
    id: String,
    subject: String,
    sender: String,
    pub millis: u64,
    pub priority: Option<Priority>,
}

impl Notice {
    pub fn of(message: &Message) -> Self {
        let name = message.mail.name.to_string_lossy();
        let id = match message.mail.name.message_id() {
            Some(id) => id.rand6(),
            None => plain(name.strip_suffix(".md"), usize::MAX, "?"),
        };
        Self {
            id,
            subject: plain(message.subject(), MAX_SUBJECT, "(no subject)"),
            sender: plain(message.from(), MAX_SENDER, "unknown"),
            millis: message.millis(),
            priority: message.header().and_then(|header| header.priority()),
        }
    }

    /// The same with nothing that a shell could take for syntax, for a line that might reach one.
    pub fn defused(&self) -> Self {
        let defuse = |text: &str| {
            let text = text.replace(|c: char| !c.is_alphanumeric() && !".,:-_/".contains(c), " ");
            plain(Some(&text), usize::MAX, "-")
        };
        Self { id: defuse(&self.id), subject: defuse(&self.subject), sender: defuse(&self.sender), ..*self }
    }

    pub fn line(&self) -> String {
        let Self { id, subject, sender, .. } = self;
        format!("{MARK} new smalltalk message: [id:{id}] {subject} (from {sender}); check your inbox")
    }

    /// One line for `count` messages, of which this is the newest.
    pub fn summary_line(&self, count: usize) -> String {
        format!("{MARK} {count} new smalltalk messages: [id:{}]; check your inbox", self.id)
    }
}

pub fn tidy_line(drift: &Drift) -> String {
    format!("{MARK} tidy-check: inbox={} (oldest {}).", drift.count, drift.oldest)
}

/// `text` with one space for each run of blanks and control characters, in at most `max` characters.
fn plain(text: Option<&str>, max: usize, fallback: &str) -> String {
    let words = text.unwrap_or_default().split(|c: char| c.is_whitespace() || is_control(c));
    let text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let text: String = text.chars().take(max).collect();
    if text.is_empty() { fallback.into() } else { text.trim_end().into() }
}
