//! Which messages are claimed, and which are next to be.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smalltalk_store::claims::ClaimWatch;
use smalltalk_store::holds::Holds;
use smalltalk_store::mail::Waiting;
use smalltalk_store::watch::{Change, Watcher};
use smalltalk_store::{Agent, FileName, Mailbox, Place, Result, Store};

use super::gate::Gate;
use super::{Tree, When, mailbox_at};
use crate::slow::{Attempt, Findings};

/// So many free jobs are tried under the core's lock at a time.
const FEW: usize = 32;

pub(crate) struct Queues {
    /// It never waits for a turn, so it may be used under the core's lock.
    pub holds: Arc<Holds>,
    pub watch: ClaimWatch,
    /// The jobs that no worker could finish. Each is passed over until something happens to its name.
    unfit: HashMap<Agent, HashSet<FileName>>,
}

impl Queues {
    pub(super) fn new(store: &Store, watcher: &Watcher, gate: Arc<Gate>) -> Result<Self> {
        let holds = store.holds()?.with_patience(false).with_gate(move |id| gate.is_ready(id));
        Ok(Self { watch: ClaimWatch::new(&holds, &watcher.waker())?, holds: holds.into(), unfit: HashMap::default() })
    }

    /// For slow work, which may wait for its turn.
    pub fn patient(&self) -> Holds {
        Holds::clone(&self.holds).with_patience(true)
    }

    pub(super) fn note(&mut self, change: &Change) {
        if let Some(place) = change.stale_mail() {
            self.unfit.retain(|queue, _| place.agent().is_some_and(|agent| agent != queue));
        } else if let Change::Entry { place, name, .. } = change
            && let Some(unfit) = mailbox_at(place).and_then(|(queue, _)| self.unfit.get_mut(queue))
        {
            unfit.remove(name);
        }
    }

    pub fn pass_over(&mut self, queue: &Agent, name: FileName) {
        self.unfit.entry(queue.clone()).or_default().insert(name);
    }

    pub fn claimed_in(&self, queue: &Agent) -> HashSet<FileName> {
        let held = self.watch.held_in(queue).map(|(name, _)| name);
        held.filter(|name| self.watch.is_withheld(queue, name)).cloned().collect()
    }

    pub fn held_by(&self, queue: &Agent, agent: &Agent) -> impl Iterator<Item = FileName> {
        self.watch
            .held_in(queue)
            .map(|(name, _)| name)
            .filter(move |name| self.watch.holder(queue, name) == Some(agent))
            .cloned()
    }

    pub(super) fn is_unfit(&self, queue: &Agent, name: &FileName) -> bool {
        self.unfit.get(queue).is_some_and(|unfit| unfit.contains(name))
    }

    pub(super) fn is_free(&self, queue: &Agent, name: &FileName, agent: Option<&Agent>) -> bool {
        self.watch.is_free(queue, name)
            && !agent.is_some_and(|agent| self.watch.is_put_off(queue, name, agent))
            && !self.is_unfit(queue, name)
    }
}

impl Tree {
    /// The first `most` jobs that could be claimed, if they are at hand.
    fn peek_at_jobs(&self, queue: &Agent, agent: Option<&Agent>, when: When, most: usize) -> Option<Vec<FileName>> {
        let inbox = Place::mailbox(queue, Mailbox::Inbox);
        let is_free =
            |name: &FileName| self.queues.is_free(queue, name, agent) && !self.watcher.is_unfinished(&inbox, name);
        self.inboxes.peek_in_order_as_of(queue, when, |waiting| waiting.names().filter(is_free).take(most).collect())
    }

    /// Whether `agent` may get a job. If only slow work can tell, that is left to the read. `None` while
    /// one is under way, so that a crowd of claimers does not start one each.
    pub fn may_have_job(&self, queue: &Agent, agent: &Agent) -> Option<bool> {
        if self.queues.held_by(queue, agent).next().is_some() {
            return Some(true);
        }
        let first = self.peek_at_jobs(queue, Some(agent), When::LastIndexed, 1).map(|jobs| !jobs.is_empty());
        first.or_else(|| (!self.inboxes.is_being_ordered(queue)).then_some(true))
    }

    /// The oldest messages, a few more than are claimed, and their attachments.
    pub fn oldest(&self, findings: &Findings, queue: &Agent) -> Attempt<Vec<FileName>> {
        let inboxes = self.inboxes.clone();
        let own = queue.clone();
        let most = FEW + self.queues.watch.count_taken(queue);
        let at_hand = self.inboxes.peek_in_order(queue, |waiting| waiting.oldest(most));
        at_hand.map_or_else(
            || findings.oldest_mail.get(queue.clone(), move || Ok(inboxes.in_order(&own, |_, all| all.oldest(most))?)),
            Ok,
        )
    }

    /// The first few jobs that could be claimed, by `agent` if one is given.
    pub fn free_jobs(&self, findings: &Findings, queue: &Agent, agent: Option<&Agent>) -> Attempt<Vec<FileName>> {
        if let Some(first) = self.peek_at_jobs(queue, agent, When::Now, FEW) {
            return Ok(first);
        }
        let unfinished = self.watcher.unfinished_in(&Place::mailbox(queue, Mailbox::Inbox));
        let skipped = unfinished.len() + self.queues.unfit.get(queue).map_or(0, HashSet::len);
        let inboxes = self.inboxes.clone();
        let own = queue.clone();
        let most = FEW + skipped + self.queues.watch.count_taken(queue) + self.queues.watch.count_put_off();
        let mut first: Vec<_> = findings.first_jobs.get(queue.clone(), move || {
            Ok(inboxes
                .enough_in_order(&own, most - FEW, |_, waiting: &Waiting| waiting.names().take(most).collect())?)
        })?;
        first.retain(|name| self.queues.is_free(queue, name, agent) && !unfinished.contains(name));
        first.truncate(FEW);
        Ok(first)
    }
}
