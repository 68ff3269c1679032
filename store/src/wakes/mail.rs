//! The mail that an agent has not been told of, and when each message may wake it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::brake::Debt;
use super::look::Look;
use super::record::{Record, Wakes, now};
use crate::mail::Envelope;
use crate::queues::Listed;
use crate::{Agent, FileName, Header, Mailbox, Priority, Result, unix_millis};

/// A message that is news.
pub(super) struct Untold {
    pub envelope: Envelope,
    /// From when it may wake the agent.
    pub due: u64,
    /// It is false for a job that has waited for others, since nothing records when that ended.
    pub is_due_exact: bool,
    pub cause: Cause,
}

#[derive(Clone, PartialEq)]
pub(super) enum Cause {
    /// Nothing spaces out its wake.
    Free,
    /// The turn that heard of it failed.
    Repeat,
    /// Another launched agent sent it.
    Peer(Agent, Debt),
}

/// The debts of one agent to those that wake it, each read once.
struct Peers<'a, Q> {
    wakes: &'a Wakes,
    record: &'a Record,
    now: u64,
    debts: BTreeMap<Agent, Option<Debt>>,
    queues: LazyCell<BTreeSet<Agent>, Q>,
}

impl<Q: FnOnce() -> BTreeSet<Agent>> Peers<'_, Q> {
    fn cause_of(&mut self, header: &Header) -> Option<Cause> {
        let sender = header.sender()?;
        let read = || self.wakes.debt_to(&sender, self.record, self.now);
        let debt = (*self.debts.entry(sender.clone()).or_insert_with(read))?;
        (!is_job(header) && !self.answers_a_job(header, &sender)).then_some(Cause::Peer(sender, debt))
    }

    /// Whoever answers a job has it in its own mailboxes, or took it from a queue.
    fn answers_a_job(&self, header: &Header, sender: &Agent) -> bool {
        let Some(parent) = header.in_reply_to().map(|id| id.file_name()) else { return false };
        let Wakes { store, agent, .. } = self.wakes;
        let find = |owner: &Agent| store.mailboxes(owner).ok()?.read(&parent, Mailbox::Archive).ok();
        let own = find(sender);
        let is_job = own.as_ref().is_none_or(|own| own.header().is_some_and(is_job) || self.queues.contains(sender));
        let parent = own.or_else(|| self.queues.iter().find_map(find));
        is_job && parent.is_some_and(|parent| parent.from() == Some(agent.as_str()))
    }
}

fn is_job(header: &Header) -> bool {
    header.job().is_some() || !header.after().is_empty()
}

pub(super) fn is_urgent(envelope: &Envelope) -> bool {
    envelope.priority == Some(Priority::High)
}

impl Record {
    /// What a wake by another launched agent costs, if this one is launched and has a brake.
    pub(super) fn price(&self) -> Option<u64> {
        self.launch.as_ref()?.launched.brake.price()
    }
}

impl Wakes {
    /// `None` if no brake stands between the two.
    pub(super) fn debt_to(&self, sender: &Agent, record: &Record, now: u64) -> Option<Debt> {
        let price = record.price()?;
        let theirs = Some(self.of(sender).record()).filter(|theirs| theirs.launch.is_some())?;
        let debt = |record: &Record, to| record.debts.get(to).copied().unwrap_or_default();
        Some(debt(record, sender).with(debt(&theirs, &self.agent), price, now))
    }

    fn peers<'a>(&'a self, record: &'a Record, now: u64) -> Peers<'a, impl FnOnce() -> BTreeSet<Agent>> {
        let queues = || Listed::load(&self.store).queues(&self.store, |_| Ok::<_, ()>(false)).unwrap_or_default();
        Peers { wakes: self, record, now, debts: BTreeMap::new(), queues: LazyCell::new(queues) }
    }

    /// Whether the brake keeps this message in the inbox from waking the agent now.
    pub fn is_braked(&self, name: &FileName) -> bool {
        let record = self.record();
        let Some(price) = record.price() else { return false };
        let message = self.store.mailboxes(&self.agent).and_then(|both| both.open(Mailbox::Inbox, name));
        let cause = message.ok().flatten().and_then(|message| self.peers(&record, now()).cause_of(message.header()?));
        matches!(cause, Some(Cause::Peer(_, debt)) if debt.opens_at(price) > now())
    }

    /// The urgent first. Mail of low priority is never news.
    pub(super) fn untold(&self, record: &Record, only_urgent: bool, now: u64) -> Result<(Vec<Untold>, Look)> {
        let mailboxes = self.store.mailboxes(&self.agent)?;
        let mut look = self.look(&mailboxes, record, only_urgent)?;
        let mut peers = self.peers(record, now);
        let mut news = Vec::new();
        for (name, is_lost) in std::mem::take(&mut look.candidates) {
            if mailboxes.is_redundant(Mailbox::Inbox, &name) {
                continue;
            }
            let message = mailboxes.open(Mailbox::Inbox, &name).ok().flatten();
            let envelope =
                message.as_ref().map_or_else(|| mailboxes.envelope(Mailbox::Inbox, &name), |it| it.envelope());
            // Its header may have been finished since the look.
            if !is_urgent(&envelope) && (only_urgent || envelope.priority == Some(Priority::Low)) {
                continue;
            }
            let header = message.as_ref().filter(|message| !message.is_outside()).and_then(|message| message.header());
            let cause = match header {
                _ if is_lost => Cause::Repeat,
                Some(header) if !only_urgent => peers.cause_of(header).unwrap_or(Cause::Free),
                _ => Cause::Free,
            };
            let allowed = match &cause {
                Cause::Free => 0,
                Cause::Repeat => record.retry_at(now),
                Cause::Peer(_, debt) => record.price().map_or(0, |price| debt.opens_at(price)),
            };
            let arrived = message.as_ref().map_or(envelope.ts, |message| unix_millis(message.document.meta().changed));
            let is_due_exact = header.is_none_or(|header| header.after().is_empty());
            news.push(Untold { envelope, due: arrived.min(now).max(allowed), is_due_exact, cause });
        }
        let waiters = news.iter().filter(|mail| !mail.is_due_exact).map(|mail| mail.envelope.filename.clone());
        let held_back = mailboxes.held_back(&Vec::from_iter(waiters))?;
        news.retain(|mail| !held_back.contains(&mail.envelope.filename));
        news.sort_by_key(|mail| !is_urgent(&mail.envelope));
        Ok((news, look))
    }
}
