//! A reply that is written beside a job. In the queue it would be a new job, so it goes to whoever it was meant for.

use crate::threads::Index;
use crate::{Agent, Kind, Mail, Mailbox, Message, MessageId, Store};

/// Where a reply goes that was addressed to the queue in which its parent lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steered {
    /// The recipients. There is at least one.
    pub to: Vec<Agent>,
    /// The queue, if it is still among them. Its copy then goes straight to its archive.
    pub filed_with: Option<Agent>,
}

impl Store {
    /// Where `from`'s reply to `job` goes, if not `to` these. The caller has made sure that `job` lies in a queue.
    ///
    /// The sender's own goes to the holder, and anyone else's to the sender. With no such agent, it is filed.
    pub fn steer_reply(&self, job: &Message, from: Option<&Agent>, to: &[Agent]) -> Option<Steered> {
        let queue = &job.mail.agent;
        let sender = job.header().and_then(|header| header.sender());
        let is_senders_own = sender.is_some() && sender.as_ref() == from;
        // Nobody would read a note on a job that has ended, so what its sender adds then is more work.
        let is_more_work = is_senders_own && job.mail.mailbox == Mailbox::Archive;
        if !to.contains(queue) || sender.as_ref() == Some(queue) || is_more_work {
            return None;
        }
        let meant = if is_senders_own { self.holders_in(queue).remove(&job.mail.name) } else { sender };
        let meant = meant.unwrap_or_else(|| queue.clone());
        let filed_with = (meant == *queue).then(|| queue.clone());
        let others = to.iter().filter(|agent| *agent == queue || **agent != meant);
        let to = others.map(|agent| if agent == queue { &meant } else { agent }).cloned().collect();
        Some(Steered { to, filed_with })
    }

    /// The replies that the sender of `job` wrote beside it while nobody held it, oldest first.
    ///
    /// A mount asks its own [index](Index::notes_on) instead. What cannot be read is left out.
    pub fn notes_on(&self, job: &Mail) -> Vec<Mail> {
        let Some(id) = job.name.message_id() else { return Vec::new() };
        match self.known_replies(id) {
            Ok(Some(index)) => index.notes_on(job),
            _ => self.search_for_notes(job, id).unwrap_or_default(),
        }
    }

    /// A queue is worked from its oldest job on, so few of its archive's headers are newer than an open job.
    fn search_for_notes(&self, job: &Mail, id: MessageId) -> Option<Vec<Mail>> {
        let mailboxes = self.mailboxes(&job.agent).ok()?;
        let mut newer = Vec::new();
        let is_newer = |other: MessageId| other.millis() >= id.millis();
        let archive = mailboxes.dir(Mailbox::Archive)?;
        archive
            .for_each(|name, kind| newer.extend(name.message_id().filter(|id| kind == Kind::File && is_newer(*id))))
            .ok()?;
        let mut index = Index::default();
        for message in newer.into_iter().chain([id]) {
            index.update(&mailboxes, &message.file_name());
        }
        Some(index.notes_on(job))
    }
}

impl Index {
    /// What [`Store::notes_on`] gives.
    pub fn notes_on(&self, job: &Mail) -> Vec<Mail> {
        let Some(id) = job.name.message_id() else { return Vec::new() };
        let Some(sender) = self.sender(id).filter(|sender| **sender != job.agent) else { return Vec::new() };
        let is_note = |reply: &MessageId| reply.millis() >= id.millis() && self.sender(*reply) == Some(sender);
        let mut notes: Vec<_> = self.replies(id).filter(is_note).collect();
        notes.sort_unstable();
        let is_filed = |mail: &Mail| mail.agent == job.agent && mail.mailbox == Mailbox::Archive;
        notes.into_iter().filter_map(|note| self.copies(&note.file_name()).find(is_filed)).collect()
    }
}
