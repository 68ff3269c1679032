//! Builds the thread index in the background and keeps it up, so that no request pays for it unless
//! it needs it.

use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::{Condvar, MappedMutexGuard, Mutex, MutexGuard};
use smalltalk_store::threads::{Index, Update};
use smalltalk_store::{Agent, FileName, Mailbox, Place, Store};

use crate::inboxes::Mailrooms;

/// How long changes gather before they are indexed, unless someone is waiting.
const GATHER: Duration = Duration::from_millis(20);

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
    work: Work,
    issued: Ticket,
    served: Ticket,
    awaited: Ticket,
    results: Vec<Reindexed>,
}

#[derive(Default)]
struct Work {
    is_rebuild: bool,
    agents: BTreeSet<Agent>,
    names: BTreeSet<(Agent, FileName)>,
}

/// What the kernel's caches must be told.
pub(crate) enum Reindexed {
    Everything,
    Name(Agent, FileName, Update),
}

impl Indexer {
    pub fn new(store: &Store, mailrooms: Mailrooms) -> Self {
        let queue =
            Queue { work: Work { is_rebuild: true, ..Work::default() }, issued: 1, awaited: 1, ..Queue::default() };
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

    fn enqueue(&self, add: impl FnOnce(&mut Work)) {
        let mut queue = self.queue.lock();
        add(&mut queue.work);
        queue.issued += 1;
        self.has_work.notify_one();
    }

    pub fn doubt(&self, agent: &Agent, name: &FileName) {
        if name.family().is_some() {
            self.enqueue(|work| _ = work.names.insert((agent.clone(), name.clone())));
        }
    }

    /// Has all the mail in `place` looked at again.
    pub fn reset(&self, place: &Place) {
        self.enqueue(|work| match place.agent() {
            Some(agent) => _ = work.agents.insert(agent.clone()),
            None => work.is_rebuild = true,
        });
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
            self.has_work.wait_while(&mut queue, |queue| queue.served == queue.issued);
            self.is_wanted.wait_while_for(&mut queue, |queue| queue.awaited <= queue.served, GATHER);
            drop(queue);
            self.work();
            on_progress();
        }
    }

    /// Indexes every change so far, on the caller's thread.
    pub fn work(&self) {
        let (mut work, ticket) = {
            let mut queue = self.queue.lock();
            (std::mem::take(&mut queue.work), queue.issued)
        };
        let mut results = Vec::new();
        if work.is_rebuild {
            *self.index.lock() = None;
            let index =
                Index::build(&self.store).inspect_err(|error| tracing::warn!(%error, "no threads can be shown"));
            *self.index.lock() = Some(index.unwrap_or_default());
            crate::process::give_back_memory();
            results.push(Reindexed::Everything);
        } else {
            for agent in &work.agents {
                work.names.extend(self.all_names(agent).into_iter().map(|name| (agent.clone(), name)));
            }
            self.update(work.names.into_iter().collect(), &mut results);
        }
        let mut queue = self.queue.lock();
        queue.served = ticket;
        queue.results.append(&mut results);
    }

    fn all_names(&self, agent: &Agent) -> Vec<FileName> {
        let mut names = self.index().map(|index| index.names_of(agent)).unwrap_or_default();
        if let Ok(mailboxes) = self.mailrooms.open(agent) {
            names
                .extend(Mailbox::BOTH.into_iter().filter_map(|mailbox| mailboxes.dir(mailbox)?.files().ok()).flatten());
        }
        names
    }

    fn update(&self, names: Vec<(Agent, FileName)>, results: &mut Vec<Reindexed>) {
        for of_one_agent in names.chunk_by(|a, b| a.0 == b.0) {
            let agent = &of_one_agent[0].0;
            let Ok(mailboxes) = self.mailrooms.open(agent) else { continue };
            for (_, name) in of_one_agent {
                let update = self.index().map(|mut index| index.update(&mailboxes, name));
                results.extend(update.map(|update| Reindexed::Name(agent.clone(), name.clone(), update)));
            }
        }
    }
}
