//! `INBOX`: what waits, and what is urgent.

use serde::Serialize;

use super::{Page, age, cut, headline, open};
use crate::mail::Waiting;
use crate::{Agent, FileName, Mailbox, Mailboxes, Message, Priority, Result};

/// A message that waits.
#[derive(Clone, Debug, Serialize)]
pub struct InboxRow {
    /// The file's name.
    pub filename: FileName,
    /// The send time, in Unix milliseconds.
    pub ts: u64,
    /// The `from` text.
    pub from: Option<String>,
    /// The priority.
    pub priority: Option<Priority>,
    /// Its attachments.
    pub attachments: Vec<FileName>,
    /// The agent that has claimed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Agent>,
    /// The subject, or else the first line.
    pub headline: String,
}

impl InboxRow {
    fn marks(&self) -> String {
        let marks = [
            (self.priority == Some(Priority::High)).then(|| "!".into()),
            (!self.attachments.is_empty()).then(|| format!("+{}", self.attachments.len())),
            self.holder.as_ref().map(|holder| format!("@{holder}")),
        ];
        marks.into_iter().flatten().reduce(|all, mark| all + &mark).unwrap_or("-".into())
    }
}

impl Page<InboxRow> {
    /// The first `limit` of the messages that wait.
    pub fn first_in(mailboxes: &Mailboxes, limit: usize) -> Result<Self> {
        let (waiting, left) = mailboxes.first_waiting(limit)?;
        Ok(Self { left, ..Self::of_inbox(mailboxes, &waiting, limit)? })
    }

    /// The first `limit` of the messages that wait in these mailboxes. Only those are read.
    pub fn of_inbox(mailboxes: &Mailboxes, waiting: &Waiting, limit: usize) -> Result<Self> {
        let holders = mailboxes.store().holders_in(mailboxes.agent());
        let row = |filename: FileName| {
            let message = open(mailboxes, Mailbox::Inbox, &filename)?;
            let message = message.as_ref();
            Ok(InboxRow {
                ts: mailboxes.millis(Mailbox::Inbox, &filename),
                from: message.and_then(Message::from).map(cut),
                priority: message.and_then(|message| message.header()?.priority()),
                attachments: filename
                    .message_id()
                    .into_iter()
                    .flat_map(|id| waiting.attachments(id))
                    .cloned()
                    .collect(),
                holder: holders.get(&filename).cloned(),
                headline: message.map(headline).unwrap_or_default(),
                filename,
            })
        };
        let rows = waiting.names().take(limit).map(row).collect::<Result<_>>()?;
        Ok(Self { rows, left: waiting.len().saturating_sub(limit) })
    }

    /// File, age at `now`, sender, marks and headline.
    pub fn render(&self, now: u64, how_to_see_more: &str) -> String {
        let cells = |row: &InboxRow| {
            let from = row.from.as_deref().unwrap_or("unknown").into();
            [row.filename.to_string(), age(row.ts, now), from, row.marks(), row.headline.clone()]
        };
        self.render_with(cells, how_to_see_more)
    }
}
