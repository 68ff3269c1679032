//! `SENT`: what became of an agent's latest messages.

use super::{MAX_ROWS, Page, age, headline, open};
use crate::plan::JobState;
use crate::threads::Index;
use crate::{Agent, Mail, Mailbox, MessageId, Result, Store};

/// How far a message has got. It is derived, and never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SentState {
    /// It is in the inbox, whether or not anyone has opened it.
    Unread,
    /// It is in the inbox, and a worker holds it.
    Claimed,
    /// It is in the archive.
    Archived,
    /// Its recipient, or a worker for it, has replied, wherever it is.
    Replied,
    /// It is a job that has failed, or may not start yet. No reply changes that.
    Job(JobState),
}

impl SentState {
    fn as_str(self) -> &'static str {
        match self {
            Self::Unread => "unread",
            Self::Claimed => "claimed",
            Self::Archived => "archived",
            Self::Replied => "replied",
            Self::Job(state) => state.as_str(),
        }
    }
}

/// One recipient's copy of a message that was sent.
#[derive(Clone, Debug)]
pub struct SentRow {
    id: MessageId,
    /// Where it is.
    pub mail: Mail,
    state: SentState,
    /// The subject, or else the first line.
    headline: String,
}

impl Page<SentRow> {
    /// The newest messages of `sender`. No file is read, so that a shared index is held only briefly;
    /// [`with_headlines`](Self::with_headlines) does that.
    pub fn of_sent(index: &mut Index, sender: &Agent) -> Self {
        let (newest, count) = index.newest_sent_by(sender, MAX_ROWS);
        let row = |(id, mail): (MessageId, Mail)| {
            let state = match (index.job_state(id), mail.mailbox) {
                (Some(state @ (JobState::Failed | JobState::Waiting | JobState::Blocked)), _) => SentState::Job(state),
                _ if has_replied(index, id, &mail) => SentState::Replied,
                (_, Mailbox::Inbox) => SentState::Unread,
                (_, Mailbox::Archive) => SentState::Archived,
            };
            SentRow { id, mail, state, headline: String::new() }
        };
        Self { left: count - newest.len(), rows: newest.into_iter().map(row).collect() }
    }

    /// Reads each message's headline, and whether it is claimed.
    pub fn with_headlines(mut self, store: &Store) -> Result<Self> {
        let mut rows: Vec<_> = self.rows.iter_mut().collect();
        rows.sort_unstable_by(|one, other| one.mail.agent.cmp(&other.mail.agent));
        for rows in rows.chunk_by_mut(|one, other| one.mail.agent == other.mail.agent) {
            let mailboxes = match store.mailboxes(&rows[0].mail.agent) {
                Err(error) if !error.is_shortage() => continue,
                opened => opened?,
            };
            let holders = store.holders_in(mailboxes.agent());
            for SentRow { mail, state, headline: text, .. } in rows {
                if *state == SentState::Unread && holders.contains_key(&mail.name) {
                    *state = SentState::Claimed;
                }
                *text = open(&mailboxes, mail.mailbox, &mail.name)?.as_ref().map(headline).unwrap_or_default();
            }
        }
        Ok(self)
    }

    /// File, age at `now`, recipient, state and headline.
    pub fn render(&self, now: u64, how_to_see_more: &str) -> String {
        let cells = |SentRow { id, mail, state, headline }: &SentRow| {
            [
                mail.name.to_string(),
                age(id.millis(), now),
                mail.agent.to_string(),
                state.as_str().into(),
                headline.clone(),
            ]
        };
        self.render_with(cells, how_to_see_more)
    }
}

/// A worker answers for its queue, but among several recipients nothing says for which of them.
fn has_replied(index: &Index, id: MessageId, copy: &Mail) -> bool {
    let is_only_recipient = index.copies(&copy.name).all(|other| other.agent == copy.agent);
    match is_only_recipient {
        true => index.answers(id).next().is_some(),
        false => index.replies(id).any(|reply| index.sender(reply) == Some(&copy.agent)),
    }
}
