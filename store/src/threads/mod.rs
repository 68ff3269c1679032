//! Threads: the messages that `in-reply-to` and `copy-of` connect, across every agent's mailboxes.

mod backlog;
mod cache;
mod excerpt;
mod forest;
mod index;
mod last_sent;
mod lookup;
mod newest;
mod one_thread;
mod scan;
mod slugs;
mod summary;
mod transcript;

use std::time::Duration;

pub use backlog::Backlog;
pub use excerpt::Excerpt;
#[doc(hidden)]
pub use excerpt::Excerpt as Passage;
pub use index::{Index, Member, Update};
pub use last_sent::LastSent;
pub use transcript::Transcript;

use crate::header::ThreadFields;
use crate::mounts::{Lookup, Question};
use crate::{Agent, Error, Folder, Mail, MessageId, Result, Store};

/// One message of a thread, as a listing shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadEntry {
    /// Which message, where, and how deep.
    pub member: Member,
    /// Its `from` text.
    pub from: Option<String>,
    /// Its subject.
    pub subject: Option<String>,
    /// The message that it answers, which may be missing.
    pub parent: Option<MessageId>,
}

impl Store {
    /// See [`Index::has_sent_mail`]. With no mount to ask, every header is looked at.
    pub(crate) fn has_sent_mail(&self, agent: &Agent) -> Result<bool> {
        match self.look_up(&Lookup::HasSent(agent.clone())) {
            Some(answer) => Ok(answer.left > 0),
            None => Ok(Index::build(self)?.has_sent_mail(agent)),
        }
    }

    /// The thread of message `id`, depth first with replies in name order.
    ///
    /// A live mount's index answers if there is one. Otherwise each header is read at most once.
    pub fn thread(&self, id: MessageId) -> Result<Vec<ThreadEntry>> {
        const PATIENCE: Duration = Duration::from_millis(100);
        let from_mount = self.ask_mounts(Question::Thread(id), PATIENCE).find_map(|answer| decode(&answer));
        let members = match from_mount {
            Some(members) => members.into_iter().map(|member| (member, None)).collect(),
            None => one_thread::thread(self, id)?,
        };
        if !members.iter().any(|(member, _)| member.id == id) {
            return Err(Error::NotFound(id.file_name()));
        }
        let entries = members.into_iter().map(|(member, fields)| {
            let read = || self.open(&member.mail).ok()??.header().map(ThreadFields::from);
            let ThreadFields { from, subject, parent } = fields.or_else(read).unwrap_or_default();
            let [from, subject] = [from, subject].map(|text| (!text.is_empty()).then(|| text.into()));
            ThreadEntry { member, from, subject, parent }
        });
        Ok(entries.collect())
    }
}

/// A thread as a mount sends it to [`Store::thread`].
pub fn encode(members: &[Member]) -> String {
    let lines =
        members.iter().map(|Member { id, mail, depth }| format!("{id} {} {} {depth}\n", mail.agent, mail.mailbox));
    lines.chain(["end\n".into()]).collect()
}

fn decode(answer: &[u8]) -> Option<Vec<Member>> {
    let members = str::from_utf8(answer).ok()?.strip_suffix("end\n")?.lines().map(|line| {
        let mut words = line.split(' ');
        let id = MessageId::parse(words.next()?)?;
        let agent = Agent::new(words.next()?).ok()?;
        let mailbox = Folder::from_path(words.next()?)?.mailbox()?;
        Some(Member { id, mail: Mail { agent, mailbox, name: id.file_name() }, depth: words.next()?.parse().ok()? })
    });
    members.collect()
}
