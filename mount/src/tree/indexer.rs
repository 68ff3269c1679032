//! Builds the thread index in the background and keeps it up, so that no request pays for it unless
//! it needs it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use smalltalk_store::gate::Stalls;
use smalltalk_store::mail::MailboxCache;
use smalltalk_store::threads::{Backlog, Index, Update};
use smalltalk_store::watch::Change;
use smalltalk_store::{Agent, FileName, Mail, MessageId, Store};

use super::gate::Gate;
use super::kept::Known;
use super::retired::Retired;
use super::stalls::Alarm;
use crate::slow::{Attempt, Findings, contain};

/// How long changes gather before they are indexed, unless someone is waiting.
const GATHER: Duration = Duration::from_millis(20);
/// How soon an index that met a shortage of descriptors or memory is built anew.
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// Past this many changes, telling the kernel to forget every thread is quicker than telling it of each.
const MAX_RESULTS: usize = 512;

pub(crate) struct Indexer {
    store: Store,
    mailboxes: MailboxCache,
    pub gate: Arc<Gate>,
    stalls: Alarm,
    retired: Retired,
    /// Held by whichever thread is indexing.
    turn: Mutex<()>,
    index: Mutex<Index>,
    queue: Mutex<Queue>,
    has_work: Condvar,
    is_wanted: Condvar,
}

/// A point in the stream of changes.
pub(crate) type Ticket = u64;

#[derive(Default)]
struct Queue {
    backlog: Backlog,
    issued: Ticket,
    served: Ticket,
    awaited: Ticket,
    results: Vec<Reindexed>,
    rebuild_at: Option<Instant>,
    is_built: bool,
    /// Whether another thread has done some indexing, of which the core has yet to be told.
    was_helped: bool,
}

/// What the kernel's caches and the audit must be told.
pub(crate) enum Reindexed {
    Everything,
    Name(FileName, Update),
    /// A job in this inbox, or with `None` any, has become ready or is no longer.
    Gate(Agent, Option<MessageId>),
    /// Other bytes were found under a message's name.
    Rewritten(Mail),
}

impl Indexer {
    pub(super) fn new(store: &Store, mailboxes: MailboxCache, inboxes: Arc<Known>) -> Self {
        let queue = Queue { backlog: Backlog::everything(), issued: 1, awaited: 1, ..Queue::default() };
        Self {
            store: store.clone(),
            mailboxes,
            gate: Arc::new(Gate::new(inboxes)),
            stalls: Alarm::default(),
            retired: Retired::load(store),
            turn: Mutex::default(),
            index: Mutex::default(),
            queue: Mutex::new(queue),
            has_work: Condvar::new(),
            is_wanted: Condvar::new(),
        }
    }

    /// The index, which is empty while it is being built. Never call this under the core's lock.
    pub fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock()
    }

    /// The index, unless someone else has it. `may_wait` gives them the time of one update.
    pub fn index_if_free(&self, may_wait: bool) -> Option<MutexGuard<'_, Index>> {
        if may_wait { self.index.try_lock_for(Duration::from_micros(200)) } else { self.index.try_lock() }
    }

    /// The index, or else the request is made again when that is free.
    pub fn index_for<'a>(self: &'a Arc<Self>, findings: &Findings) -> Attempt<MutexGuard<'a, Index>> {
        self.index_if_free(findings.is_patient).ok_or_else(|| {
            let indexer = self.clone();
            findings.retry_after(move || drop(indexer.index()))
        })
    }

    pub fn is_built(&self) -> bool {
        self.queue.lock().is_built
    }

    /// Whether every change so far is indexed.
    pub fn is_current(&self) -> bool {
        let queue = self.queue.lock();
        queue.served == queue.issued
    }

    /// Returns once every change so far is indexed. Only slow work may call it, and with no lock held.
    pub fn catch_up(&self) {
        if !self.is_current() {
            self.work();
            self.queue.lock().was_helped = true;
            self.has_work.notify_one();
            self.is_wanted.notify_one();
        }
    }

    pub(super) fn note(&self, change: &Change) {
        let mut queue = self.queue.lock();
        if queue.backlog.note(change) {
            queue.issued += 1;
            self.has_work.notify_one();
        }
    }

    /// Has senders told if this may strand their mail, and says whether someone has retired or come back.
    pub(super) fn note_retirement(&self, change: &Change) -> bool {
        let is_news = self.retired.note(&self.store, change);
        if is_news || self.retired.may_get_mail_by(change) {
            self.stalls.note_change();
        }
        is_news
    }

    /// A ticket that is served once every change so far is indexed.
    pub fn ticket(&self) -> Ticket {
        let mut queue = self.queue.lock();
        queue.awaited = queue.issued;
        self.is_wanted.notify_one();
        queue.issued
    }

    /// The latest ticket served, and what has changed since the last call.
    pub fn take_results(&self) -> (Ticket, Vec<Reindexed>) {
        let mut queue = self.queue.lock();
        (queue.served, std::mem::take(&mut queue.results))
    }

    pub fn run(&self, on_progress: impl Fn()) -> ! {
        loop {
            let mut queue = self.queue.lock();
            let is_idle = |queue: &mut Queue| queue.served == queue.issued && !queue.was_helped;
            match queue.rebuild_at {
                Some(due) => _ = self.has_work.wait_while_until(&mut queue, is_idle, due),
                None => self.has_work.wait_while(&mut queue, is_idle),
            }
            if queue.rebuild_at.take_if(|due| *due <= Instant::now()).is_some() {
                queue.backlog = Backlog::everything();
                queue.issued += 1;
            }
            self.is_wanted.wait_while_for(
                &mut queue,
                |queue| queue.awaited <= queue.served && !queue.was_helped,
                GATHER,
            );
            queue.was_helped = false;
            drop(queue);
            self.work();
            on_progress();
        }
    }

    /// Tells senders of their stalled jobs, and of mail that crossed a retirement, whenever there may be more.
    pub fn tell_of_stalls(&self) -> ! {
        if !self.retired.all().is_empty() {
            self.stalls.note_change();
        }
        loop {
            self.stalls.wait();
            self.catch_up();
            let find = || Some(self.index()).filter(|_| self.is_built()).map(|index| Stalls::of(&index));
            let crossed = |agent| self.store.tell_of_crossed_in_time(&agent, |mail| self.index().held_up_by(mail));
            let tell = || self.retired.all().into_iter().filter_map(crossed).chain(find()?.tell(&self.store)).min();
            if let Some(pause) = contain(tell).flatten() {
                self.stalls.set(Instant::now() + pause);
            }
        }
    }

    /// Indexes every change so far, on the caller's thread.
    pub fn work(&self) {
        let _turn = self.turn.lock();
        let (backlog, ticket) = {
            let mut queue = self.queue.lock();
            queue.is_built &= !queue.backlog.is_everything();
            (std::mem::take(&mut queue.backlog), queue.issued)
        };
        let mut results = Vec::new();
        let mut jobs = Vec::new();
        let was_short;
        if backlog.is_everything() {
            let old = std::mem::take(&mut *self.index());
            drop(old);
            let index =
                Index::build(&self.store).inspect_err(|error| tracing::warn!(%error, "no threads can be shown"));
            was_short = index.as_ref().is_err_and(|error| error.is_shortage());
            let index = index.unwrap_or_default();
            jobs = self.gate.all_with(&index);
            *self.index() = index;
            crate::sys::give_back_memory();
            results.push(Reindexed::Everything);
        } else {
            let mut updates = Vec::new();
            was_short = backlog.work_off(
                &self.mailboxes,
                |agent: &Agent| self.index().names_of(agent),
                |mailboxes, name| {
                    let mut index = self.index();
                    let update = index.update(mailboxes, name);
                    jobs.extend(name.message_id().filter(|id| index.is_job(*id)));
                    MutexGuard::unlock_fair(index);
                    jobs.extend(update.jobs.iter().map(|(_, id)| *id));
                    let mail = |mailbox| Mail { agent: mailboxes.agent().clone(), mailbox, name: name.clone() };
                    results.extend(update.rewritten_in.map(mail).map(Reindexed::Rewritten));
                    updates.extend((updates.len() <= MAX_RESULTS).then(|| Reindexed::Name(name.clone(), update)));
                },
            );
            results.extend(if updates.len() > MAX_RESULTS { vec![Reindexed::Everything] } else { updates });
        }
        results.extend(self.follow(jobs));
        let is_provisional = was_short || self.index().is_provisional();
        let mut queue = self.queue.lock();
        if is_provisional {
            queue.rebuild_at.get_or_insert(Instant::now() + RETRY_AFTER);
        }
        (queue.served, queue.is_built) = (ticket, true);
        queue.results.append(&mut results);
    }

    /// Passes on the states of these jobs, once all of a batch is indexed, so that none is seen ready in passing.
    fn follow(&self, jobs: Vec<MessageId>) -> Vec<Reindexed> {
        let mut changed = Vec::new();
        for some in jobs.chunks(MAX_RESULTS) {
            let index = self.index();
            for id in some {
                changed.extend(self.gate.follow(&index, *id).into_iter().map(|inbox| (inbox, Some(*id))));
            }
            MutexGuard::unlock_fair(index);
            self.stalls.note_change();
        }
        if changed.len() > MAX_RESULTS {
            changed = Vec::from_iter(BTreeSet::from_iter(changed.into_iter().map(|(inbox, _)| (inbox, None))));
        }
        changed.into_iter().map(|(inbox, id)| Reindexed::Gate(inbox, id)).collect()
    }
}
