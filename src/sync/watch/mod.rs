//! Syncing for as long as we run.
//!
//! Each peer has two threads, so none waits for another. One makes a *pass* over the tree each interval, which alone
//! would keep the trees in step. The other pushes the files that have just changed, by name, so a message waits for
//! no walk.

mod archives;
mod backlog;
mod unchanged;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use smalltalk_store::Store;
use smalltalk_store::claims::Tending;
use smalltalk_store::mail::MailboxCache;
use smalltalk_store::replica::{Extent, TreePath};
use smalltalk_store::watch::{self, Change, Event, Waker, Watcher};

use super::{Direction, Link, Location, Outcome, Rsync};
use archives::Archives;
use backlog::Backlog;
use unchanged::Unchanged;

/// A burst of changes goes in one push.
const GATHERING: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(300);

/// One finished transfer.
pub struct Report<'a> {
    pub peer: &'a Location,
    pub direction: Direction,
    pub outcome: Outcome,
    /// When it is tried again, if it was cut short.
    pub retry: Option<Duration>,
    /// Whether it worked, after the one before had not.
    pub has_recovered: bool,
    /// Whether it was a pass. Only those report errors.
    pub is_pass: bool,
}

pub struct Watch {
    store: Store,
    rsync: Rsync,
    directions: Vec<Direction>,
    interval: Duration,
    /// With the changes that the peers are yet to be told of.
    watcher: Mutex<(Watcher, Vec<Change>)>,
    mailboxes: MailboxCache,
    waker: Waker,
}

/// What a peer's threads share.
struct Peer {
    location: Location,
    rsync: Rsync,
    link: Link,
    backlog: Backlog,
    archives: HashMap<Direction, Archives>,
}

/// The main thread's end of a peer's threads, which end when this is dropped.
struct Worker {
    peer: Arc<Peer>,
    changes: SyncSender<()>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.peer.rsync.halt();
        // Only to wake that thread.
        self.peer.backlog.leave_to_pass();
    }
}

struct Schedule {
    direction: Direction,
    due: Instant,
    retry: Option<Duration>,
}

impl Watch {
    pub fn new(store: &Store, rsync: &Rsync, directions: &[Direction], interval: Duration) -> Result<Self> {
        let watcher = Watcher::new(store, watch::Scope::Everything)?;
        Ok(Self {
            store: store.clone(),
            rsync: rsync.clone(),
            directions: directions.into(),
            interval: interval.min(Duration::from_secs(365 * 86_400)),
            waker: watcher.waker(),
            watcher: Mutex::new((watcher, Vec::new())),
            mailboxes: MailboxCache::new(store),
        })
    }

    /// Wake it after halting the `Rsync`, to end [`run`](Self::run).
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// `peers` is asked once an interval, and gives `None` to leave them as they are.
    pub fn run(
        &self,
        mut peers: impl FnMut() -> Option<Vec<Location>>,
        report: &(dyn Fn(Report<'_>) + Sync),
    ) -> Result<()> {
        // A peer that runs the sync itself leaves asks here at any time.
        let mut tending = Tending::new(&self.store, &self.waker)?;
        std::thread::scope(|scope| {
            let (mut workers, mut next_look) = (Vec::<Worker>::new(), Instant::now());
            while !self.rsync.is_halted() {
                if next_look <= Instant::now() {
                    next_look = Instant::now() + self.interval;
                    if let Some(peers) = peers() {
                        self.match_workers_to_peers(scope, &mut workers, peers, report)?;
                    }
                }
                let (mut changes, patience) =
                    self.with_watcher(|watcher, changes| (std::mem::take(changes), watcher.max_sleep()));
                let archives = workers.iter().flat_map(|worker| worker.peer.archives.values());
                archives.for_each(|archives| archives.add(&changes));
                changes.retain(calls_for_push);
                for worker in
                    workers.iter().filter(|_| !changes.is_empty() && self.directions.contains(&Direction::Push))
                {
                    worker.peer.backlog.add(&changes);
                    // If the channel is full, the worker has been told already.
                    let _ = worker.changes.try_send(());
                }
                if !changes.is_empty() {
                    tending.stir();
                }
                tending.catch_up();
                // At once, since a peer that finds an edit with no record waits only a moment for it.
                self.store.settle_changes(changes.iter().filter(|change| matches!(change, Change::Entry { .. })));
                let until_look = next_look.saturating_duration_since(Instant::now());
                self.waker.wait(tending.limit(Some(patience.map_or(until_look, |patience| patience.min(until_look)))));
            }
            Ok(())
        })
    }

    fn match_workers_to_peers<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        workers: &mut Vec<Worker>,
        peers: Vec<Location>,
        report: &'scope (dyn Fn(Report<'_>) + Sync),
    ) -> Result<()> {
        workers.retain(|worker| peers.contains(&worker.peer.location));
        for location in peers {
            if workers.iter().all(|worker| worker.peer.location != location) {
                let (rsync, [(changes, changed), (passes, asked)]) =
                    (self.rsync.unattended(), [1, 1].map(mpsc::sync_channel));
                let link = Link::new(&self.store, location.clone(), rsync.clone(), &self.directions)
                    .with_cache(&self.mailboxes);
                let archives = self.directions.iter().map(|&direction| (direction, Archives::default())).collect();
                let peer = Arc::new(Peer { location, rsync, link, backlog: Backlog::new(passes), archives });
                workers.push(Worker { peer: peer.clone(), changes });
                let (thread, same) = (std::thread::Builder::new, peer.clone());
                let started = thread().spawn_scoped(scope, move || self.make_passes(&peer, &asked, report));
                let started = started
                    .and_then(|_| thread().spawn_scoped(scope, move || self.push_changes(&same, &changed, report)));
                started.context("cannot start a thread")?;
            }
        }
        Ok(())
    }

    /// Calls `look` with the watcher up to date, and the changes that the peers are yet to be told of.
    fn with_watcher<T>(&self, look: impl FnOnce(&Watcher, &mut Vec<Change>) -> T) -> T {
        let (watcher, changes) = &mut *self.watcher.lock();
        for change in watcher.drain() {
            change.stale_mail().inspect(|place| self.mailboxes.reset(place));
            if !matches!(change, Change::Entry { event: Event::Begun, .. }) {
                changes.push(change);
            }
        }
        look(watcher, changes)
    }

    fn is_unfinished(&self, path: &TreePath) -> bool {
        self.with_watcher(|watcher, changes| {
            let is_unfinished = path.place().is_some_and(|place| watcher.is_unfinished(&place, path.name()));
            // The main thread sleeps on events that this one may just have taken.
            if !changes.is_empty() || is_unfinished {
                self.waker.wake();
            }
            is_unfinished
        })
    }

    fn push_changes(&self, peer: &Peer, changed: &Receiver<()>, report: &dyn Fn(Report<'_>)) {
        let Peer { location, link, backlog, archives, .. } = peer;
        while changed.recv().is_ok() {
            std::thread::sleep(GATHERING);
            let _ = changed.try_recv();
            let paths = backlog.take(&self.store);
            if paths.is_empty() {
                continue;
            }
            let direction = Direction::Push;
            let extent = Extent { only: Some(paths), ..Extent::default() };
            let outcome = link.transfer(direction, &extent, &|path| self.is_unfinished(path));
            if outcome.errors.is_empty() {
                let gone = extent.only.iter().flatten().filter(|path| !self.store.awaits_its_text(path));
                archives[&direction].strike(gone);
                report(Report {
                    peer: location,
                    direction,
                    outcome,
                    retry: None,
                    has_recovered: false,
                    is_pass: false,
                });
            } else {
                backlog.leave_to_pass();
            }
        }
    }

    fn make_passes(&self, peer: &Peer, asked: &Receiver<()>, report: &dyn Fn(Report<'_>)) {
        let Peer { location, rsync, link, backlog, archives } = peer;
        let (mut unchanged, start) =
            (Unchanged::new(&self.store, &self.mailboxes, rsync, self.interval), Instant::now());
        let mut schedules: Vec<_> =
            self.directions.iter().map(|&direction| Schedule { direction, due: start, retry: None }).collect();
        while let Some(next) = schedules.iter_mut().min_by_key(|schedule| schedule.due).filter(|_| !rsync.is_halted()) {
            if asked.recv_timeout(next.due.saturating_duration_since(Instant::now())).is_ok() {
                let pushes = schedules.iter_mut().filter(|schedule| schedule.direction == Direction::Push);
                pushes.filter(|push| push.retry.is_none()).for_each(|push| push.hasten(GATHERING));
                continue;
            }
            let direction = next.direction;
            let pass = |extent: &Extent| link.transfer(direction, extent, &|path| self.is_unfinished(path));
            let outcome = match direction {
                Direction::Push => {
                    backlog.during_pass(|| unchanged.around(link, direction, &archives[&direction], pass))
                }
                Direction::Pull => unchanged.around(link, direction, &archives[&direction], pass),
            };
            if rsync.is_halted() {
                return;
            }
            let has_recovered = next.retry.is_some() && !outcome.is_cut_short;
            next.retry = outcome.is_cut_short.then(|| next.retry.map_or(FIRST_RETRY, |last| LAST_RETRY.min(2 * last)));
            next.due = Instant::now() + next.retry.unwrap_or(self.interval);
            report(Report { peer: location, direction, outcome, retry: next.retry, has_recovered, is_pass: true });
            if has_recovered {
                let others = schedules.iter_mut().filter(|schedule| schedule.retry.is_some());
                others.for_each(|schedule| schedule.hasten(Duration::ZERO));
            }
        }
    }
}

fn calls_for_push(change: &Change) -> bool {
    match change {
        Change::Entry { event: Event::Removed, place, name } => place.role(name).is_deletable(),
        change => !matches!(change, Change::Record { event: Event::Removed, .. }),
    }
}

impl Schedule {
    fn hasten(&mut self, delay: Duration) {
        self.due = self.due.min(Instant::now() + delay);
    }
}
