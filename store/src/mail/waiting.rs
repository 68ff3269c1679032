//! What waits in one inbox, in the order in which to deal with it.

use std::collections::BTreeSet;

use super::Mailboxes;
use super::facts::Facts;
use crate::{FileName, MailKind, Mailbox, MessageId, Priority, Result};

/// An inbox's messages: those of high priority first, and then the oldest. A job that is held back is left out.
///
/// [`load`](Self::load) looks at every message once, and [`update`](Self::update) keeps up name by name, so
/// the first few cost the same however many wait. Only the order is kept, in about 16 bytes a message.
#[derive(Debug, Default)]
pub struct Waiting {
    urgent: BTreeSet<MessageId>,
    ordinary: BTreeSet<MessageId>,
    low: BTreeSet<MessageId>,
    /// By their mtimes. Their headers are not trusted, so none is urgent.
    outside: BTreeSet<(u64, FileName)>,
    attachments: BTreeSet<FileName>,
    /// The messages that have `after`. Those that are held back are in no other set.
    dependents: BTreeSet<MessageId>,
}

impl Waiting {
    /// Reads the inbox. `is_ready` is asked about each message that has `after`.
    pub fn load_with(mailboxes: &Mailboxes, is_ready: impl Fn(MessageId) -> bool) -> Result<Self> {
        let listing = mailboxes.list(Mailbox::Inbox)?;
        let facts = mailboxes.facts_of_all(&listing.messages)?;
        let tier = |priority| {
            let is_in = |(id, facts): &&(_, Facts)| facts.priority == priority && (!facts.has_after || is_ready(*id));
            facts.iter().filter(is_in).map(|(id, _)| *id).collect()
        };
        let outside = listing.messages.into_iter().filter(|name| name.message_id().is_none());
        Ok(Self {
            urgent: tier(Priority::High),
            ordinary: tier(Priority::Normal),
            low: tier(Priority::Low),
            outside: outside.map(|name| (mailboxes.millis(Mailbox::Inbox, &name), name)).collect(),
            attachments: listing.attachments.into_iter().collect(),
            dependents: facts.iter().filter(|(_, facts)| facts.has_after).map(|(id, _)| *id).collect(),
        })
    }

    /// Looks again at one name, which has changed in either mailbox and is known not to be held back.
    pub fn update(&mut self, mailboxes: &Mailboxes, name: &FileName) -> Result<()> {
        self.update_with(mailboxes, name, |_| true)
    }

    /// Looks again at one name, which has changed in either mailbox or in the graph. Doing so twice is harmless.
    pub fn update_with(
        &mut self,
        mailboxes: &Mailboxes,
        name: &FileName,
        is_ready: impl Fn(MessageId) -> bool,
    ) -> Result<()> {
        self.remove(name);
        if !mailboxes.standing(Mailbox::Inbox, name)?.counts() {
            return Ok(());
        }
        match name.mail_kind() {
            Some(MailKind::Message(id)) => {
                let Facts { priority, has_after, .. } = mailboxes.facts(id)?;
                self.dependents.extend(has_after.then_some(id));
                let tier = match priority {
                    Priority::High => &mut self.urgent,
                    Priority::Normal => &mut self.ordinary,
                    Priority::Low => &mut self.low,
                };
                tier.extend((!has_after || is_ready(id)).then_some(id));
            }
            Some(MailKind::Attachment(_)) => _ = self.attachments.insert(name.clone()),
            Some(MailKind::Outside) => _ = self.outside.insert((mailboxes.millis(Mailbox::Inbox, name), name.clone())),
            None => {}
        }
        Ok(())
    }

    /// Forgets one name.
    pub fn remove(&mut self, name: &FileName) {
        match name.mail_kind() {
            Some(MailKind::Message(id)) => {
                for ids in [&mut self.urgent, &mut self.ordinary, &mut self.low, &mut self.dependents] {
                    ids.remove(&id);
                }
            }
            Some(MailKind::Attachment(_)) => _ = self.attachments.remove(name),
            Some(MailKind::Outside) => self.outside.retain(|(_, other)| other != name),
            None => {}
        }
    }

    /// The messages that have `after`, whether or not they are held back.
    pub fn dependents(&self) -> &BTreeSet<MessageId> {
        &self.dependents
    }

    /// Leaves out the [dependents](Self::dependents) that are not ready.
    pub fn hold_back_unless(&mut self, is_ready: impl Fn(MessageId) -> bool) {
        for tier in [&mut self.urgent, &mut self.ordinary, &mut self.low] {
            tier.retain(|id| !self.dependents.contains(id) || is_ready(*id));
        }
    }

    /// How many messages wait.
    pub fn len(&self) -> usize {
        self.urgent.len() + self.ordinary.len() + self.low.len() + self.outside.len()
    }

    /// Whether no message waits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The messages and outside messages, in order. Low priority makes no difference here.
    pub fn names(&self) -> impl Iterator<Item = FileName> {
        let others = by_age(self.ordinary.union(&self.low).copied(), self.outside.iter().cloned());
        self.urgent.iter().map(|id| id.file_name()).chain(others)
    }

    /// The messages of one priority, oldest first. Outside messages are of normal priority.
    pub fn with_priority(&self, priority: Priority) -> impl Iterator<Item = FileName> {
        let (ids, outside) = match priority {
            Priority::High => (&self.urgent, None),
            Priority::Normal => (&self.ordinary, Some(&self.outside)),
            Priority::Low => (&self.low, None),
        };
        by_age(ids.iter().copied(), outside.into_iter().flatten().cloned())
    }

    /// The priority of a message that waits.
    pub fn priority_of(&self, name: &FileName) -> Option<Priority> {
        let Some(id) = name.message_id() else {
            return self.outside.iter().any(|(_, other)| other == name).then_some(Priority::Normal);
        };
        let tiers = [(&self.urgent, Priority::High), (&self.ordinary, Priority::Normal), (&self.low, Priority::Low)];
        tiers.into_iter().find(|(ids, _)| ids.contains(&id)).map(|(_, priority)| priority)
    }

    /// The `most` oldest, whatever their priority, and their attachments.
    pub fn oldest(&self, most: usize) -> Vec<FileName> {
        let tiers = [&self.urgent, &self.ordinary, &self.low];
        let ids: BTreeSet<_> = tiers.into_iter().flat_map(|tier| tier.iter().take(most)).copied().collect();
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
