//! Builds the thread index in the background and keeps it up, so that no request pays for it unless
//! it needs it.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, MappedMutexGuard, Mutex, MutexGuard};
use smalltalk_store::mail::Mailrooms;
use smalltalk_store::threads::{Backlog, Index, Update};
use smalltalk_store::watch::Change;
use smalltalk_store::{Agent, FileName, Store};

/// How long changes gather before they are indexed, unless someone is waiting.
const GATHER: Duration = Duration::from_millis(20);
/// How soon an index that met a shortage of descriptors or memory is built anew.
const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(crate) struct Indexer {
    store: Store,
    mailrooms: Mailrooms,
    index: Mutex<Option<Index>>,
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
}

/// What the kernel's caches must be told.
pub(crate) enum Reindexed {
    Everything,
    Name(Agent, FileName, Update),
}

impl Indexer {
    pub fn new(store: &Store, mailrooms: Mailrooms) -> Self {
        let queue = Queue { backlog: Backlog::everything(), issued: 1, awaited: 1, ..Queue::default() };
        Self {
            store: store.clone(),
            mailrooms,
            index: Mutex::new(None),
            queue: Mutex::new(queue),
            has_work: Condvar::new(),
            is_wanted: Condvar::new(),
        }
    }

    /// The index, unless it is being built.
    pub fn index(&self) -> Option<MappedMutexGuard<'_, Index>> {
        MutexGuard::try_map(self.index.lock(), Option::as_mut).ok()
    }

    pub fn note(&self, change: &Change) {
        let mut queue = self.queue.lock();
        if queue.backlog.note(change) {
            queue.issued += 1;
            self.has_work.notify_one();
        }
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
            let is_idle = |queue: &mut Queue| queue.served == queue.issued;
            match queue.rebuild_at {
                Some(due) => _ = self.has_work.wait_while_until(&mut queue, is_idle, due),
                None => self.has_work.wait_while(&mut queue, is_idle),
            }
            if queue.rebuild_at.take_if(|due| *due <= Instant::now()).is_some() {
                queue.backlog = Backlog::everything();
                queue.issued += 1;
            }
            self.is_wanted.wait_while_for(&mut queue, |queue| queue.awaited <= queue.served, GATHER);
            drop(queue);
            self.work();
            on_progress();
        }
    }

    /// Indexes every change so far, on the caller's thread.
    pub fn work(&self) {
        let (backlog, ticket) = {
            let mut queue = self.queue.lock();
            (std::mem::take(&mut queue.backlog), queue.issued)
        };
        let mut results = Vec::new();
        let was_short;
        if backlog.is_everything() {
            *self.index.lock() = None;
            let index =
                Index::build(&self.store).inspect_err(|error| tracing::warn!(%error, "no threads can be shown"));
            was_short = index.as_ref().is_err_and(|error| error.is_shortage());
            *self.index.lock() = Some(index.unwrap_or_default());
            crate::process::give_back_memory();
            results.push(Reindexed::Everything);
        } else {
            let indexed = |agent: &Agent| self.index().map(|index| index.names_of(agent)).unwrap_or_default();
            was_short = backlog.work_off(&self.mailrooms, indexed, |mailboxes, name| {
                let update = self.index().map(|mut index| index.update(mailboxes, name));
                results.extend(update.map(|update| Reindexed::Name(mailboxes.agent().clone(), name.clone(), update)));
            });
        }
        let is_provisional = was_short || self.index().is_some_and(|index| index.is_provisional());
        let mut queue = self.queue.lock();
        if is_provisional {
            queue.rebuild_at.get_or_insert(Instant::now() + RETRY_AFTER);
        }
        queue.served = ticket;
        queue.results.append(&mut results);
    }
}
