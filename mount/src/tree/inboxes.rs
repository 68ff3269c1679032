//! Each inbox's messages, loaded when first asked for and then kept up by events, so that counting
//! or waiting for mail costs the same however much there is.
//!
//! A job that is held back is in no answer. So an answer about an inbox in which some message has `after` waits
//! until the index has every change so far. No other answer does.

use std::sync::Arc;

use parking_lot::MutexGuard;
use smalltalk_store::mail::{MailboxCache, Waiting};
use smalltalk_store::{Agent, FileName, Mailbox, Mailboxes, MessageId, Result};

use super::indexer::Indexer;
use super::kept::{Counted, Known, Messages};

pub(crate) struct Inboxes {
    mailboxes: MailboxCache,
    known: Arc<Known>,
    indexer: Arc<Indexer>,
}

impl Inboxes {
    pub(super) fn new(mailboxes: MailboxCache, known: Arc<Known>, indexer: Arc<Indexer>) -> Self {
        Self { mailboxes, known, indexer }
    }

    /// Answers a question about an inbox, however long it takes to bring that up to date.
    pub fn read<T>(&self, agent: &Agent, question: impl FnOnce(&Messages) -> T) -> Result<T> {
        self.read_enough(agent, usize::MAX, question)
    }

    /// Like [`read`](Self::read), but with more than `enough` messages at hand it does not wait for the index to be built.
    pub fn read_enough<T>(&self, agent: &Agent, enough: usize, question: impl FnOnce(&Messages) -> T) -> Result<T> {
        let update = |all: &mut Counted, mailboxes: &Mailboxes, name: &FileName| {
            self.count(all, mailboxes, name, mailboxes.standing(Mailbox::Inbox, name)?.counts())
        };
        let inbox = self.known.get_or_add(agent);
        let refresh = || inbox.messages.refreshed(|| self.mailboxes.open(agent), |both| self.load(both), update);
        let (all, _) = self.settled(refresh, |all| !all.dependents.is_empty(), |all| all.messages.len() > enough)?;
        Ok(question(&all.messages))
    }

    /// Like [`read`](Self::read), with the messages in the order in which to deal with them. The first
    /// call looks at every header, so only slow work may make it.
    pub fn in_order<T>(&self, agent: &Agent, question: impl FnOnce(&Mailboxes, &Waiting) -> T) -> Result<T> {
        self.enough_in_order(agent, usize::MAX, question)
    }

    /// What [`read_enough`](Self::read_enough) is to `read`.
    pub fn enough_in_order<T>(
        &self,
        agent: &Agent,
        enough: usize,
        question: impl FnOnce(&Mailboxes, &Waiting) -> T,
    ) -> Result<T> {
        let is_ready = |id| self.indexer.gate.is_ready(id);
        let load = |mailboxes: &Mailboxes| Waiting::load_with(mailboxes, is_ready);
        let update =
            |all: &mut Waiting, mailboxes: &Mailboxes, name: &FileName| all.update_with(mailboxes, name, is_ready);
        let inbox = self.known.get_or_add(agent);
        let refresh = || inbox.in_order.refreshed(|| self.mailboxes.open(agent), load, update);
        let (all, mailboxes) = self.settled(refresh, |all| !all.dependents().is_empty(), |all| all.len() > enough)?;
        Ok(question(&mailboxes, &all))
    }

    /// Refreshes a value, and if that rests on an index that is behind, does so again once that has caught up.
    fn settled<'a, T>(
        &self,
        refresh: impl Fn() -> Result<(MutexGuard<'a, T>, Mailboxes)>,
        has_dependents: impl Fn(&T) -> bool,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<(MutexGuard<'a, T>, Mailboxes)> {
        let was_current = self.indexer.is_current();
        let first = refresh()?;
        if was_current || !has_dependents(&first.0) || is_enough(&first.0) && !self.indexer.is_built() {
            return Ok(first);
        }
        drop(first);
        self.indexer.catch_up();
        refresh()
    }

    /// An index that is at hand spares reading the headers of mail that is no job.
    fn load(&self, mailboxes: &Mailboxes) -> Result<Counted> {
        let mut names = mailboxes.list(Mailbox::Inbox)?.messages;
        let index = self.indexer.is_current().then(|| self.indexer.index_if_free(true)).flatten();
        let is_plain = |id| index.as_ref().is_some_and(|index| index.contains(id) && !index.is_job(id));
        let unsure: Vec<_> = names.iter().filter(|name| !name.message_id().is_some_and(is_plain)).collect();
        drop(index);
        let dependents: foldhash::HashSet<_> = mailboxes.dependents(unsure)?.into_iter().collect();
        let is_held = |id: MessageId| dependents.contains(&id) && !self.indexer.gate.is_ready(id);
        names.retain(|name| !name.message_id().is_some_and(is_held));
        Ok(Counted { messages: names.into_iter().collect(), dependents })
    }

    fn count(&self, all: &mut Counted, mailboxes: &Mailboxes, name: &FileName, mut counts: bool) -> Result<()> {
        if let Some(id) = name.message_id() {
            all.dependents.remove(&id);
            if counts && mailboxes.has_after(name)? {
                all.dependents.insert(id);
                counts = self.indexer.gate.is_ready(id);
            }
        }
        _ = if counts { all.messages.insert(name.clone()) } else { all.messages.remove(name) };
        Ok(())
    }

    pub fn is_busy(&self, agent: &Agent) -> bool {
        self.known.get(agent).is_some_and(|inbox| inbox.messages.is_locked())
    }

    pub fn is_being_ordered(&self, agent: &Agent) -> bool {
        self.known.get(agent).is_some_and(|inbox| inbox.in_order.is_locked())
    }

    /// Like [`read`](Self::read), or `None` if that would take more than a moment.
    pub fn peek<T>(&self, agent: &Agent, when: When, question: impl FnOnce(&Messages) -> T) -> Option<T> {
        let inbox = self.known.get(agent)?;
        let is_current = self.indexer.is_current();
        let update = |all: &mut Counted, mailboxes: &Mailboxes, name: &FileName, counts| {
            self.count(all, mailboxes, name, counts)
        };
        let all = inbox.messages.refreshed_if_quick(|| self.mailboxes.open_quickly(agent), update)?;
        (is_current || all.dependents.is_empty() || self.may_lag(when)).then(|| question(&all.messages))
    }

    /// Answers as [`in_order`](Self::in_order) would, if that takes only a moment.
    pub fn peek_in_order<T>(&self, agent: &Agent, question: impl FnOnce(&Waiting) -> T) -> Option<T> {
        self.peek_in_order_as_of(agent, When::Now, question)
    }

    pub fn peek_in_order_as_of<T>(&self, agent: &Agent, when: When, question: impl FnOnce(&Waiting) -> T) -> Option<T> {
        let inbox = self.known.get(agent)?;
        let is_current = self.indexer.is_current();
        let update = |all: &mut Waiting, mailboxes: &Mailboxes, name: &FileName, _| {
            all.update_with(mailboxes, name, |id| self.indexer.gate.is_ready(id))
        };
        let all = inbox.in_order.refreshed_if_quick(|| self.mailboxes.open_quickly(agent), update)?;
        (is_current || all.dependents().is_empty() || self.may_lag(when)).then(|| question(&all))
    }

    fn may_lag(&self, when: When) -> bool {
        // Asking for a ticket is what keeps the indexer from gathering changes at leisure.
        self.indexer.ticket();
        when == When::LastIndexed
    }
}

/// As of when an answer has the states of jobs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum When {
    Now,
    /// For a request that waits, and so is looked at again as soon as the index has caught up.
    LastIndexed,
}
