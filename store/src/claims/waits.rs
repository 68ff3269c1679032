//! Blocking until there is a job, with no mount.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::{ClaimWatch, Claimant, Claimed, DueExchange, POLL_INTERVAL};
use crate::gate::Arrivals;
use crate::holds::Holds;
use crate::mail::Waiting;
use crate::watch::{Deadline, Scope, Waker};
use crate::{Agent, Mail, Mailbox, Result, Store};

/// Follows the claims for a process that waits, and [tidies](Holds::tidy) as a mount would: what is waited
/// for may be a job that is freed, or the news that one has failed.
pub struct Tending {
    watched: Option<(Holds, ClaimWatch)>,
}

impl Tending {
    /// A store with no local state has no claims, and a mount tends its own.
    pub fn new(store: &Store, waker: &Waker) -> Result<Self> {
        let watched = store.holds().ok().map(|holds| ClaimWatch::new(&holds, waker).map(|watch| (holds, watch)));
        Ok(Self { watched: watched.transpose()? })
    }

    /// Catches up, and says whether any claim has changed.
    pub fn catch_up(&mut self) -> bool {
        let Some((holds, watch)) = &mut self.watched else { return false };
        let has_changed = !watch.catch_up().is_empty() | watch.take_ask_changed();
        if watch.take_tidy() {
            holds.tidy();
        }
        watch.take_exchange().into_iter().for_each(DueExchange::run);
        has_changed
    }

    /// Says that mail has changed, which another machine's worker may be waiting for.
    pub fn stir(&self) {
        self.watched.iter().for_each(|(_, watch)| watch.stir());
    }

    /// How much of `timeout` may be slept before the next [`catch_up`](Self::catch_up).
    pub fn limit(&self, timeout: Option<Duration>) -> Option<Duration> {
        let due = self.watched.as_ref().and_then(|(_, watch)| watch.next_due());
        due.map(|due| due.saturating_duration_since(Instant::now())).into_iter().chain(timeout).min()
    }
}

impl Store {
    /// The messages in `agent`'s inbox that nobody has claimed, as soon as there are any. None if `timeout`
    /// passes first.
    pub fn wait_for_mail(&self, agent: &Agent, timeout: Option<Duration>) -> Result<Vec<Mail>> {
        let deadline = Deadline::after(timeout);
        let unclaimed = |mut mail: Vec<Mail>| {
            let holders = self.takers_in(agent);
            mail.retain(|mail| !holders.contains_key(&mail.name));
            Vec::from_iter(BTreeSet::from_iter(mail))
        };
        // Only a wait that blocks pays for watching.
        let listed = self.mailboxes(agent).and_then(|both| both.unread()).unwrap_or_default();
        let free = unclaimed(
            listed.into_iter().map(|name| Mail { agent: agent.clone(), mailbox: Mailbox::Inbox, name }).collect(),
        );
        if !free.is_empty() || deadline.has_passed() {
            return Ok(free);
        }
        let (mut arrivals, mut mail) = Arrivals::new(self, Scope::MailOf(agent.clone()))?;
        let mut tending = Tending::new(self, &arrivals.waker())?;
        loop {
            mail.retain(|mail| arrivals.is_waiting(agent, &mail.name));
            let free = unclaimed(mail.clone());
            if !free.is_empty() || deadline.has_passed() {
                return Ok(free);
            }
            // With the records out of reach, no event tells of a job that is given back.
            let poll = (tending.watched.is_none() && !mail.is_empty()).then_some(POLL_INTERVAL);
            mail.extend(arrivals.wait(tending.limit(deadline.left().into_iter().chain(poll).min())));
            tending.catch_up();
        }
    }
}

impl Holds {
    pub(super) fn wait_and_claim(&self, queue: &Agent, by: &Claimant, timeout: Option<Duration>) -> Result<Claimed> {
        let deadline = Deadline::after(timeout);
        let mut claimed = Claimed::default();
        let (mut arrivals, mut mail) = Arrivals::new(&self.store, Scope::MailOf(queue.clone()))?;
        let mut tending = Tending::new(&self.store, &arrivals.waker())?;
        let mut waiting = Waiting::default();
        let mut retry = Deadline::after(None);
        loop {
            if tending.catch_up() || !mail.is_empty() || retry.has_passed() {
                let mailboxes = self.store.mailboxes(queue)?;
                let gone: Vec<_> = waiting.names().filter(|name| !arrivals.is_waiting(queue, name)).collect();
                gone.iter().for_each(|name| waiting.remove(name));
                mail.iter().try_for_each(|mail| waiting.update(&mailboxes, &mail.name))?;
                let ready = waiting.dependents().clone();
                claimed =
                    self.clone().with_gate(move |id| ready.contains(&id)).claim_from(queue, by, waiting.names())?;
                retry = Deadline::after(claimed.put_off.iter().map(|(_, pause)| *pause).min());
            }
            if claimed.job.is_some() || deadline.has_passed() {
                return Ok(claimed);
            }
            mail = arrivals.wait(tending.limit(deadline.left().into_iter().chain(retry.left()).min()));
            if !mail.is_empty() {
                tending.stir();
            }
        }
    }
}
