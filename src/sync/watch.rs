//! Syncing for as long as we run. Each peer has a thread, so none waits for another.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use smalltalk_store::Store;
use smalltalk_store::replica::TreePath;
use smalltalk_store::watch::{self, Change, Event, Waker, Watcher};

use super::{Direction, Link, Location, Outcome, Rsync};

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
}

pub struct Watch {
    store: Store,
    rsync: Rsync,
    directions: Vec<Direction>,
    interval: Duration,
    watcher: Mutex<(Watcher, bool)>,
    waker: Waker,
}

/// The main thread's end of a peer's thread, which ends when this is dropped.
struct Worker {
    peer: Location,
    rsync: Rsync,
    changes: SyncSender<()>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.rsync.halt();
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
            watcher: Mutex::new((watcher, false)),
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
        std::thread::scope(|scope| {
            let (mut workers, mut next_look) = (Vec::<Worker>::new(), Instant::now());
            while !self.rsync.is_halted() {
                if next_look <= Instant::now() {
                    next_look = Instant::now() + self.interval;
                    if let Some(peers) = peers() {
                        self.match_workers_to_peers(scope, &mut workers, peers, report)?;
                    }
                }
                let (has_changed, patience) =
                    self.with_watcher(|watcher, has_changed| (std::mem::take(has_changed), watcher.max_sleep()));
                for worker in workers.iter().filter(|_| has_changed) {
                    // If the channel is full, the worker has been told already.
                    let _ = worker.changes.try_send(());
                }
                let until_look = next_look.saturating_duration_since(Instant::now());
                self.waker.wait(Some(patience.map_or(until_look, |patience| patience.min(until_look))));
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
        workers.retain(|worker| peers.contains(&worker.peer));
        for peer in peers {
            if workers.iter().all(|worker| worker.peer != peer) {
                let (rsync, (sender, changes)) = (self.rsync.unattended(), mpsc::sync_channel(1));
                workers.push(Worker { peer: peer.clone(), rsync: rsync.clone(), changes: sender });
                let serve = move || self.serve(&peer, &rsync, &changes, report);
                std::thread::Builder::new().spawn_scoped(scope, serve).context("cannot start a thread")?;
            }
        }
        Ok(())
    }

    /// Calls `look` with the watcher up to date, and the flag that says that a push is called for.
    fn with_watcher<T>(&self, look: impl FnOnce(&Watcher, &mut bool) -> T) -> T {
        let (watcher, has_changed) = &mut *self.watcher.lock();
        let is_news = |change: &Change| !matches!(change, Change::Entry { event: Event::Begun | Event::Removed, .. });
        *has_changed |= watcher.drain().iter().any(is_news);
        look(watcher, has_changed)
    }

    fn is_unfinished(&self, path: &TreePath) -> bool {
        self.with_watcher(|watcher, has_changed| {
            let is_unfinished = path.place().is_some_and(|place| watcher.is_unfinished(&place, path.name()));
            // The main thread sleeps on events that this one may just have taken.
            if *has_changed || is_unfinished {
                self.waker.wake();
            }
            is_unfinished
        })
    }

    fn serve(&self, peer: &Location, rsync: &Rsync, changes: &Receiver<()>, report: &dyn Fn(Report<'_>)) {
        let mut link = Link::new(&self.store, peer.clone(), rsync.clone());
        let start = Instant::now();
        let mut schedules: Vec<_> =
            self.directions.iter().map(|&direction| Schedule { direction, due: start, retry: None }).collect();
        while let Some(next) = schedules.iter_mut().min_by_key(|schedule| schedule.due) {
            match changes.recv_timeout(next.due.saturating_duration_since(Instant::now())) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Ok(()) => {
                    let pushes = schedules.iter_mut().filter(|schedule| schedule.direction == Direction::Push);
                    pushes.filter(|push| push.retry.is_none()).for_each(|push| push.hasten(GATHERING));
                    continue;
                }
            }
            let outcome = link.transfer(next.direction, &|path| self.is_unfinished(path));
            if rsync.is_halted() {
                return;
            }
            let has_recovered = next.retry.is_some() && !outcome.is_cut_short;
            next.retry = outcome.is_cut_short.then(|| next.retry.map_or(FIRST_RETRY, |last| LAST_RETRY.min(2 * last)));
            next.due = Instant::now() + next.retry.unwrap_or(self.interval);
            report(Report { peer, direction: next.direction, outcome, retry: next.retry, has_recovered });
            if has_recovered {
                let others = schedules.iter_mut().filter(|schedule| schedule.retry.is_some());
                others.for_each(|schedule| schedule.hasten(Duration::ZERO));
            }
        }
    }
}

impl Schedule {
    fn hasten(&mut self, delay: Duration) {
        self.due = self.due.min(Instant::now() + delay);
    }
}
