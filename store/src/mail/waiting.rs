//! What waits in one inbox, in the order in which to deal with it.

use std::collections::BTreeSet;

use super::Mailboxes;
use crate::{Error, FileName, MailKind, Mailbox, MessageId, Priority, Result};

/// An inbox's messages: those of high priority first, and then the oldest.
///
/// [`load`](Self::load) reads every header once, and [`update`](Self::update) keeps up name by name, so
/// the first few cost the same however many wait. Only the order is kept, in about 16 bytes a message.
#[derive(Debug, Default)]
pub struct Waiting {
    urgent: BTreeSet<MessageId>,
    ordinary: BTreeSet<MessageId>,
    /// By their mtimes. Their headers are not trusted, so none is urgent.
    outside: BTreeSet<(u64, FileName)>,
    attachments: BTreeSet<FileName>,
}

impl Waiting {
    /// Reads the inbox. Changes nothing.
    pub fn load(mailboxes: &Mailboxes) -> Result<Self> {
        let (listing, mut waiting) = (mailboxes.list(Mailbox::Inbox)?, Self::default());
        listing.messages.iter().chain(&listing.attachments).try_for_each(|name| waiting.add(mailboxes, name))?;
        Ok(waiting)
    }

    /// Looks again at one name, which has changed in either mailbox. Doing so twice is harmless.
    pub fn update(&mut self, mailboxes: &Mailboxes, name: &FileName) -> Result<()> {
        match name.mail_kind() {
            Some(MailKind::Message(id)) => _ = self.urgent.remove(&id) || self.ordinary.remove(&id),
            Some(MailKind::Attachment(_)) => _ = self.attachments.remove(name),
            Some(MailKind::Outside) => self.outside.retain(|(_, other)| other != name),
            None => {}
        }
        if mailboxes.standing(Mailbox::Inbox, name)?.counts() { self.add(mailboxes, name) } else { Ok(()) }
    }

    fn add(&mut self, mailboxes: &Mailboxes, name: &FileName) -> Result<()> {
        match name.mail_kind() {
            Some(MailKind::Message(id)) if is_urgent(mailboxes, name)? => self.urgent.insert(id),
            Some(MailKind::Message(id)) => self.ordinary.insert(id),
            Some(MailKind::Attachment(_)) => self.attachments.insert(name.clone()),
            Some(MailKind::Outside) => self.outside.insert((mailboxes.millis(Mailbox::Inbox, name), name.clone())),
            None => false,
        };
        Ok(())
    }

    /// How many messages wait.
    pub fn len(&self) -> usize {
        self.urgent.len() + self.ordinary.len() + self.outside.len()
    }

    /// Whether no message waits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The messages and outside messages, in order.
    pub fn names(&self) -> impl Iterator<Item = FileName> {
        let others = by_age(self.ordinary.iter().copied(), self.outside.iter().cloned());
        self.urgent.iter().map(|id| id.file_name()).chain(others)
    }

    /// The `most` oldest, whatever their priority, and their attachments.
    pub fn oldest(&self, most: usize) -> Vec<FileName> {
        let ids: BTreeSet<_> = self.urgent.iter().take(most).chain(self.ordinary.iter().take(most)).copied().collect();
        let mut names: Vec<_> = by_age(ids.into_iter(), self.outside.iter().cloned()).take(most).collect();
        let ids: Vec<_> = names.iter().filter_map(FileName::message_id).collect();
        names.extend(ids.into_iter().flat_map(|id| self.attachments(id)).cloned());
        names
    }

    /// The attachments that lie in the inbox beside the message `id`, in order.
    pub fn attachments(&self, id: MessageId) -> impl Iterator<Item = &FileName> {
        let from_here = self.attachments.range(FileName::trusted(id.to_bytes())..);
        from_here.take_while(move |name| name.family() == Some(id))
    }
}

/// Merges messages with outside messages and their mtimes, each oldest first.
pub(crate) fn by_age(
    messages: impl Iterator<Item = MessageId>,
    outside: impl Iterator<Item = (u64, FileName)>,
) -> impl Iterator<Item = FileName> {
    let (mut messages, mut outside) = (messages.peekable(), outside.peekable());
    std::iter::from_fn(move || {
        let older = outside.next_if(|(millis, _)| messages.peek().is_none_or(|id| *millis < id.millis()));
        older.map(|(_, name)| name).or_else(|| Some(messages.next()?.file_name()))
    })
}

/// A message that cannot be read still waits, as an ordinary one.
fn is_urgent(mailboxes: &Mailboxes, name: &FileName) -> Result<bool> {
    match mailboxes.open_for_scan(Mailbox::Inbox, name) {
        Ok(message) => Ok(message.and_then(|message| message.header()?.priority()) == Some(Priority::High)),
        Err(error) => Some(error).filter(Error::is_shortage).map_or(Ok(false), Err),
    }
}
