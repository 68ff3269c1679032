//! The queues of deliveries, which are worked away from the request thread, many to one sync.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustix::io::Errno;
use smalltalk_store::compose::{Parcel, Text};
use smalltalk_store::holds::Holds;
use smalltalk_store::publish::{Published, Shipment};
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::{Hint, Rule};
use smalltalk_store::{Agent, Folder, LocalState, Mailbox, Meta, Place, Result, Store};

use super::spool::Spool;
use super::{Delivery, Failure, LARGE, Outcome, Record, Slot};
use crate::identity::Actor;
use crate::model::place_path;
use crate::report::Reporter;
use crate::sys::descriptors::within_budget;
use crate::tree::Indexer;

/// Files in a batch, each of which holds up to three descriptors.
const MAX_BATCH: usize = 64;
/// Writers are slowed to the disk's pace, so that a listing never has long to wait.
const MAX_BACKLOG: usize = 128;
/// After a batch, the next gathers this long unless someone waits: waking for each message of a burst
/// costs as much as delivering it.
const GATHER: Duration = Duration::from_millis(1);

/// A large copy must not hold up the small messages behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Quick,
    Bulk,
    /// A job is ended singly, and may have to wait for its turn.
    Endings,
}

pub(crate) struct Courier {
    pub spool: Spool,
    pub(super) store: Store,
    /// The folder for drafts that are set aside.
    pub(super) undelivered: PathBuf,
    pub(super) reporter: Arc<Reporter>,
    pub(super) holds: Holds,
    /// There is none yet during recovery.
    pub(super) indexer: OnceLock<Arc<Indexer>>,
    /// Large drafts whose spool was deleted, which the bulk lane sets aside, since that takes a copy.
    stranded: Mutex<Vec<(Slot, Record, Actor, Failure)>>,
    /// A delivery stays in its queue until it is finished.
    queues: Mutex<[VecDeque<Arc<Delivery>>; 3]>,
    has_work: [Condvar; 3],
    is_awaited: Mutex<bool>,
    stops_gathering: Condvar,
    /// Held while a lane's batch is under way.
    turns: [Mutex<()>; 3],
}

impl Courier {
    pub(super) fn new(store: &Store, holds: Holds, state: &LocalState, spool: Spool, reporter: Arc<Reporter>) -> Self {
        Self {
            spool,
            store: store.clone(),
            undelivered: state.undelivered(),
            reporter,
            holds,
            indexer: OnceLock::new(),
            stranded: Mutex::default(),
            queues: Mutex::default(),
            has_work: Default::default(),
            is_awaited: Mutex::new(false),
            stops_gathering: Condvar::new(),
            turns: Default::default(),
        }
    }

    pub fn use_index(&self, indexer: Arc<Indexer>) {
        let _ = self.indexer.set(indexer);
    }

    pub fn submit(&self, delivery: Arc<Delivery>) {
        let mut queues = self.queues.lock();
        let is_behind_bulk = queues[Lane::Bulk as usize].iter().any(|earlier| delivery.must_follow(earlier));
        let files = delivery.parcels.len();
        let is_large = delivery.size * files as u64 > LARGE || files > MAX_BATCH;
        let lane = match delivery.ending {
            Some(_) => Lane::Endings,
            None if is_large || is_behind_bulk => Lane::Bulk,
            None => Lane::Quick,
        };
        queues[lane as usize].push_back(delivery);
        self.has_work[lane as usize].notify_one();
    }

    pub fn set_aside(&self, slot: Slot, record: Record, by: Actor, failure: Failure) {
        if slot.path().exists() || Meta::of(&**slot.file()).is_ok_and(|meta| meta.size <= LARGE) {
            return self.set_aside_from(&self.spool, slot, &record, &by, &failure);
        }
        let _queues = self.queues.lock();
        self.stranded.lock().push((slot, record, by, failure));
        self.has_work[Lane::Bulk as usize].notify_one();
    }

    /// The unfinished deliveries that `is_wanted` picks.
    pub fn pending(&self, is_wanted: impl Fn(&Delivery, Lane) -> bool) -> Vec<Arc<Delivery>> {
        let queues = self.queues.lock();
        let wanted =
            |lane| queues[lane as usize].iter().filter(|delivery| is_wanted(delivery, lane)).cloned().collect();
        [wanted(Lane::Quick), wanted(Lane::Bulk), wanted(Lane::Endings)]
            .map(Vec::into_iter)
            .into_iter()
            .flatten()
            .collect()
    }

    /// Whether nothing is being delivered or set aside.
    pub fn is_idle(&self) -> bool {
        self.queues.lock().iter().all(VecDeque::is_empty)
            && self.stranded.lock().is_empty()
            && !self.turns.iter().any(Mutex::is_locked)
    }

    fn backlog(&self) -> usize {
        self.queues.lock()[Lane::Quick as usize].len()
    }

    pub fn has_room(&self) -> bool {
        self.backlog() < within_budget(MAX_BACKLOG)
    }

    /// Works a lane for ever, calling `on_progress` whenever someone may be able to stop waiting.
    pub fn run(&self, lane: Lane, on_progress: &dyn Fn()) -> ! {
        loop {
            self.has_work[lane as usize].wait_while(&mut self.queues.lock(), |queues| {
                queues[lane as usize].is_empty() && (lane != Lane::Bulk || self.stranded.lock().is_empty())
            });
            self.work(lane, on_progress);
            if lane == Lane::Quick {
                let mut is_awaited = self.is_awaited.lock();
                let may_gather = |is_awaited: &mut bool| !*is_awaited && self.backlog() < MAX_BATCH / 2;
                self.stops_gathering.wait_while_for(&mut is_awaited, may_gather, GATHER);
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
        // A large one that fails leaves a notice in the quick lane.
        for lane in [Lane::Quick, Lane::Bulk, Lane::Endings, Lane::Quick] {
            while self.work(lane, &|| {}) {}
        }
    }

    /// Takes one batch to its end, and says whether there was one.
    fn work(&self, lane: Lane, on_progress: &dyn Fn()) -> bool {
        let turn = self.turns[lane as usize].lock();
        if lane == Lane::Bulk {
            let stranded = std::mem::take(&mut *self.stranded.lock());
            for (slot, record, by, failure) in stranded {
                self.set_aside_from(&self.spool, slot, &record, &by, &failure);
            }
        }
        let mut room = if lane == Lane::Quick { within_budget(MAX_BATCH) } else { 1 };
        let fits = |next: &&Arc<Delivery>| {
            let had_room = room > 0;
            room = room.saturating_sub(next.parcels.len().max(1));
            had_room
        };
        let batch: Vec<_> = self.queues.lock()[lane as usize].iter().take_while(fits).cloned().collect();
        if let (Lane::Bulk, [next]) = (lane, &batch[..]) {
            while !self.pending(|other, lane| lane == Lane::Quick && next.must_follow(other)).is_empty() {
                self.work(Lane::Quick, on_progress);
            }
        }
        self.deliver(&self.spool, &batch, on_progress);
        self.queues.lock()[lane as usize].drain(..batch.len());
        drop(turn);
        on_progress();
        !batch.is_empty()
    }

    /// Publishes or sets aside each of these, whose slots are in `spool`.
    pub(super) fn deliver(&self, spool: &Spool, batch: &[Arc<Delivery>], on_visible: &dyn Fn()) {
        let conclude = |delivery: &Delivery, result| {
            let outcome = match result {
                Ok(outcome) => outcome,
                Err(failure) => {
                    let record = Record {
                        nature: delivery.nature,
                        job: delivery.target.job().cloned(),
                        ..Record::new(&delivery.address, delivery.author.agent().cloned())
                    };
                    if let Some(slot) = delivery.slot.lock().take() {
                        self.set_aside_from(spool, slot, &record, &delivery.author, &failure);
                    }
                    Outcome::SetAside
                }
            };
            if outcome == Outcome::Delivered {
                self.note_answered(delivery);
            }
            if outcome == Outcome::AlreadyArchived {
                self.explain_duplicate(delivery);
            }
            let _ = delivery.outcome.set(outcome);
        };
        let _ = catch_unwind(AssertUnwindSafe(|| self.publish(batch, conclude, on_visible)));
        for delivery in batch {
            if delivery.outcome().is_none() {
                conclude(delivery, Err(Failure::because("delivery was cut short")));
            }
            // A large draft's own file may have been linked into the tree. An empty one's, if it were kept,
            // would look to recovery as if it had yet to go.
            if let Some(slot) = delivery.slot.lock().take() {
                spool.release(slot, (1..=LARGE).contains(&delivery.size));
            }
            delivery.is_finished.store(true, Ordering::Release);
        }
    }

    /// Gives each delivery's result to `conclude`, and calls `on_visible` before it syncs the folders.
    fn publish(
        &self,
        batch: &[Arc<Delivery>],
        conclude: impl Fn(&Delivery, Result<Outcome, Failure>),
        on_visible: &dyn Fn(),
    ) {
        let mut drafts: Vec<_> = batch
            .iter()
            .filter_map(|delivery| Some((delivery, delivery.slot.lock().as_ref()?.file().clone())))
            .collect();
        if let [(delivery, file)] = &drafts[..]
            && let Some(ending) = &delivery.ending
        {
            return conclude(delivery, self.end_job(delivery, ending, file));
        }
        drafts.retain(|(delivery, _)| {
            self.check_recipients(delivery).map_err(|failure| conclude(delivery, Err(failure))).is_ok()
        });
        let shipments = drafts.iter().map(|(delivery, file)| Shipment {
            parcels: &delivery.parcels,
            text: Text::File(file, delivery.size),
            attachments: &[],
            naming: delivery.naming(),
        });
        let folders = self.store.publish(&shipments.collect::<Vec<_>>(), |position, published| {
            let delivery = drafts[position].0;
            conclude(delivery, outcome(delivery, published));
        });
        if self.store.is_durable() {
            on_visible();
        }
        for error in folders.iter().filter_map(|dir| self.store.sync_dir(dir).err()) {
            tracing::error!(%error, "delivered files may not be on disk");
        }
    }

    /// A recipient may have retired since the draft was begun. What had arrived before a crash is not taken back.
    fn check_recipients(&self, delivery: &Delivery) -> Result<(), Failure> {
        for Parcel { place, name, .. } in &delivery.parcels {
            if let Place::Folder(agent, Folder::Inbox) = place
                && self.store.is_retired(agent)
                && !self.store.has_arrived(agent, name)?
            {
                let cure = format!("a person can bring it back with `st retire {agent} --undo`");
                return Err(Failure::because(format!("{agent} has retired ({cure})")));
            }
        }
        Ok(())
    }

    fn explain_duplicate(&self, delivery: &Delivery) {
        let Some(agent) = delivery.place.agent() else { return };
        let paths = self.reporter.paths(&delivery.author.principal);
        let kept = paths.word(place_path(&Place::mailbox(agent, Mailbox::Archive)).join(&delivery.name));
        let hint = match delivery.target.is_attachment() {
            true => Hint::new("An id is delivered only once. See it", format!("ls -l {kept}")),
            false => Hint::new(
                "An id is delivered only once. To send it afresh",
                format!("cp {kept} {}", paths.word(place_path(&delivery.place).join("again.md"))),
            ),
        };
        let headline = format!("{} was not delivered: the archive has it already", shell_path(delivery.path()));
        self.reporter.explain(&delivery.author, &headline, &hint);
    }
}

fn outcome(delivery: &Delivery, Published { files, error }: Published) -> Result<Outcome, Failure> {
    let mut failure = match error {
        None if files.iter().all(|(place, name)| delivery.lands_as(place, name)) => return Ok(Outcome::Delivered),
        None => return Ok(Outcome::AlreadyArchived),
        Some(error) if error.errno() == Errno::EXIST => {
            Failure::new(Rule::DivergentTwin, "other bytes have that name already")
        }
        Some(error) => error.into(),
    };
    let served = files.iter().filter(|(_, name)| name.is_message()).filter_map(|(place, _)| place.agent());
    let served: Vec<_> = served.map(Agent::as_str).collect();
    if !served.is_empty() {
        failure.cause += &format!(", after a copy went to {}", served.join(", "));
    }
    Err(failure)
}
