//! `INBOX`: what waits, and what is urgent.

use serde::Serialize;

use super::{Page, age, cut, headline, open};
use crate::mail::Waiting;
use crate::{Agent, FileName, Mailbox, Mailboxes, Message, Priority, Result, Store};

/// A message that waits.
#[derive(Clone, Debug, Serialize)]
pub struct InboxRow {
    /// The file's name.
    pub filename: FileName,
    /// Whose inbox it is in, if it is a job that was claimed from another's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Agent>,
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
    /// All that the message itself tells.
    fn read(mailboxes: &Mailboxes, filename: FileName) -> Result<Self> {
        let message = open(mailboxes, Mailbox::Inbox, &filename)?;
        let message = message.as_ref();
        Ok(Self {
            queue: None,
            ts: mailboxes.millis(Mailbox::Inbox, &filename),
            from: message.and_then(Message::from).map(cut),
            priority: message.and_then(|message| message.header()?.priority()),
            attachments: Vec::new(),
            holder: None,
            headline: message.map(headline).unwrap_or_default(),
            filename,
        })
    }

    /// A name alone would be taken to lie in the reader's own inbox.
    fn file(&self) -> String {
        let name = &self.filename;
        self.queue.as_ref().map_or_else(|| name.to_string(), |queue| format!("{queue}/inbox/{name}"))
    }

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
        let holders = mailboxes.store().takers_in(mailboxes.agent());
        let row = |filename: FileName| {
            let attachments = filename.message_id().into_iter().flat_map(|id| waiting.attachments(id));
            Ok(InboxRow {
                attachments: attachments.cloned().collect(),
                holder: holders.get(&filename).cloned(),
                ..InboxRow::read(mailboxes, filename)?
            })
        };
        let rows = waiting.names().take(limit).map(row).collect::<Result<_>>()?;
        Ok(Self { rows, left: waiting.len().saturating_sub(limit) })
    }

    /// Adds the jobs that `agent` holds in other inboxes, after its urgent mail, and keeps to `limit`.
    pub fn with_jobs_of(mut self, store: &Store, agent: &Agent, limit: usize) -> Result<Self> {
        let mut jobs = store.held_by(agent);
        jobs.retain(|job| job.queue != *agent);
        let total = self.rows.len() + self.left + jobs.len();
        let urgent = self.rows.iter().take_while(|row| row.priority == Some(Priority::High)).count();
        let mut rows = Vec::new();
        for job in jobs.into_iter().take(limit - urgent) {
            let mailboxes = store.mailboxes(&job.queue)?;
            rows.push(InboxRow {
                attachments: mailboxes.attachments(Mailbox::Inbox, &job.filename)?,
                queue: Some(job.queue),
                holder: Some(job.hold.holder),
                ..InboxRow::read(&mailboxes, job.filename)?
            });
        }
        self.rows.splice(urgent..urgent, rows);
        self.rows.truncate(limit);
        Ok(Self { left: total - self.rows.len(), ..self })
    }

    /// File, age at `now`, sender, marks and headline.
    pub fn render(&self, now: u64, how_to_see_more: &str) -> String {
        let cells = |row: &InboxRow| {
            let from = row.from.as_deref().unwrap_or("unknown").into();
            [row.file(), age(row.ts, now), from, row.marks(), row.headline.clone()]
        };
        self.render_with(cells, how_to_see_more)
    }
}
