//! Carries out deliveries away from the request thread, many to one sync.

use std::collections::VecDeque;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustix::fs::{Advice, fadvise};
use smalltalk_store::{Dir, Error, Store};

use super::delivery::{Delivery, Folders};
use super::spool::Spool;
use super::undelivered::Shelf;
use crate::descriptors::afford;

/// Each delivery in a batch holds three descriptors.
const MAX_BATCH: usize = 64;
/// Each that is hurried holds two, until its batch comes.
const MAX_HURRIED: usize = 192;
/// After a batch, the next gathers this long unless someone waits: waking for each message of a burst
/// costs as much as delivering it.
const GATHER: Duration = Duration::from_millis(1);
/// Syncs that are under way together share the disk's flushes.
const SYNCS_PER_THREAD: usize = 16;

/// A large copy must not hold up the small messages behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Quick,
    Bulk,
}

pub(crate) struct Courier {
    pub store: Store,
    pub spool: Spool,
    pub shelf: Shelf,
    /// A delivery stays in its queue until it is finished.
    queues: Mutex<[VecDeque<Arc<Delivery>>; 2]>,
    has_work: [Condvar; 2],
    is_awaited: Mutex<bool>,
    stops_gathering: Condvar,
    /// Held while a lane's batch is under way.
    turns: [Mutex<()>; 2],
}

impl Courier {
    pub fn new(store: Store, spool: Spool, shelf: Shelf) -> Self {
        Self {
            store,
            spool,
            shelf,
            queues: Mutex::default(),
            has_work: Default::default(),
            is_awaited: Mutex::new(false),
            stops_gathering: Condvar::new(),
            turns: Default::default(),
        }
    }

    pub fn submit(&self, delivery: Arc<Delivery>) {
        let mut queues = self.queues.lock();
        // A message must not overtake its attachments, nor a file its own earlier version.
        let follows = |earlier: &Arc<Delivery>| {
            earlier.place == delivery.place
                && (earlier.name == delivery.name
                    || earlier.name.family().is_some_and(|id| delivery.name.family() == Some(id)))
        };
        let lane = if delivery.is_small() && !queues[Lane::Bulk as usize].iter().any(follows) {
            Lane::Quick
        } else {
            Lane::Bulk
        };
        queues[lane as usize].push_back(delivery);
        self.has_work[lane as usize].notify_one();
    }

    /// The unfinished deliveries that `is_wanted` picks, each lane's in order.
    pub fn pending(&self, is_wanted: impl Fn(&Delivery) -> bool) -> Vec<Arc<Delivery>> {
        self.queues.lock().iter().flatten().filter(|delivery| is_wanted(delivery)).cloned().collect()
    }

    pub fn backlog(&self, lane: Lane) -> usize {
        self.queues.lock()[lane as usize].len()
    }

    /// Publishes these deliveries, and those ahead of them, without waiting for the disk.
    pub fn hurry(&self, wanted: &[Arc<Delivery>]) {
        let newest = wanted.iter().map(|delivery| delivery.draft);
        let queues = self.queues.lock().clone();
        for queue in
            queues.iter().filter(|queue| queue.iter().any(|queued| newest.clone().any(|draft| draft == queued.draft)))
        {
            for delivery in queue.iter().take(afford(MAX_HURRIED)).filter(|delivery| !delivery.has_landed()) {
                delivery.hurry(&self.store);
                if !delivery.has_landed() {
                    break;
                }
            }
        }
    }

    /// Works a lane for ever, calling `on_progress` whenever someone may be able to stop waiting.
    pub fn run(&self, lane: Lane, on_progress: impl Fn()) -> ! {
        loop {
            self.has_work[lane as usize].wait_while(&mut self.queues.lock(), |queues| queues[lane as usize].is_empty());
            self.work(lane, &on_progress);
            if lane == Lane::Quick {
                let mut is_awaited = self.is_awaited.lock();
                self.stops_gathering.wait_while_for(
                    &mut is_awaited,
                    |is_awaited| !*is_awaited && self.backlog(lane) < MAX_BATCH / 2,
                    GATHER,
                );
                *is_awaited = false;
            }
        }
    }

    /// Says that a request is waiting, perhaps for a delivery.
    pub fn stop_gathering(&self) {
        *self.is_awaited.lock() = true;
        self.stops_gathering.notify_one();
    }

    /// Finishes every delivery on the caller's thread.
    pub fn finish(&self) {
        for lane in [Lane::Quick, Lane::Bulk] {
            while self.work(lane, || {}) {}
        }
    }

    /// Takes one batch to its end, and says whether there was one.
    fn work(&self, lane: Lane, on_progress: impl Fn()) -> bool {
        let turn = self.turns[lane as usize].lock();
        let size = if lane == Lane::Quick { afford(MAX_BATCH) } else { 1 };
        let batch: Vec<_> = self.queues.lock()[lane as usize].iter().take(size).cloned().collect();
        // After a panic, whatever was not published is set aside like any other failure.
        let _ = catch_unwind(AssertUnwindSafe(|| self.deliver(&batch, &on_progress)));
        for delivery in &batch {
            self.conclude(&self.spool, delivery);
        }
        self.queues.lock()[lane as usize].drain(..batch.len());
        drop(turn);
        on_progress();
        !batch.is_empty()
    }

    /// Bytes reach the disk before any name does, and the folders are synced once for all.
    pub fn deliver(&self, batch: &[Arc<Delivery>], on_visible: impl Fn()) {
        let mut folders = Folders::default();
        if !self.store.is_durable() {
            return batch.iter().for_each(|delivery| delivery.stage_and_publish(&self.store, &mut folders));
        }
        let staged: Vec<_> = batch
            .iter()
            .filter_map(|delivery| Some((&**delivery, delivery.stage(&self.store, &mut folders)?)))
            .collect();
        // This starts every write at once, so that the first sync commits most of them.
        for (_, (file, _)) in staged.iter().filter(|_| batch.len() > 1) {
            let _ = fadvise(file, 0, None, Advice::DontNeed);
        }
        thread::scope(|scope| {
            let mut shares = staged.chunks(SYNCS_PER_THREAD);
            let own = shares.next().unwrap_or_default();
            for share in shares {
                if thread::Builder::new().spawn_scoped(scope, || sync_files(share)).is_err() {
                    sync_files(share);
                }
            }
            sync_files(own);
        });
        for (delivery, _) in &staged {
            delivery.publish(&self.store);
        }
        on_visible();
        let mut folders: Vec<&Dir> = staged.iter().map(|(_, (_, dir))| dir).collect();
        folders.sort_unstable_by_key(|dir| dir.path());
        folders.dedup_by_key(|dir| dir.path());
        for error in folders.into_iter().filter_map(|dir| dir.sync().err()) {
            tracing::error!(%error, "delivered files may not be on disk");
        }
    }

    /// Frees a delivery's slot in `spool`, or sets its draft aside.
    pub fn conclude(&self, spool: &Spool, delivery: &Delivery) {
        if let Some(remains) = delivery.take_remains() {
            match remains.failure {
                None => spool.release(remains.slot, !remains.is_linked),
                Some(failure) => self.shelf.set_aside(
                    spool,
                    remains.slot,
                    &delivery.record(),
                    &delivery.author,
                    failure.rule,
                    &failure.cause,
                ),
            }
        }
        delivery.mark_finished();
    }
}

fn sync_files(staged: &[(&Delivery, (File, Dir))]) {
    for (delivery, (file, dir)) in staged {
        if let Err(cause) = file.sync_data() {
            delivery.fail(Error::io("write in", dir.path(), cause));
        }
    }
}
