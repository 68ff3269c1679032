//! Knowing when to [exchange](Holds::exchange), for a process that stays. In a root with no mark it never rings.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::exchange::SNAPSHOTS;
use crate::holds::{ASKS, Holds, make_folder};
use crate::homes::HOMES;
use crate::records::RECORDS;
use crate::sys::events::{Queue, Report, WatchId};
use crate::{Dir, Place};

/// The least time between two exchanges, so that a burst of changes is told in one snapshot.
const GAP: Duration = Duration::from_millis(20);
/// How often to exchange where events cannot be relied on, or after an error.
const POLL: Duration = Duration::from_secs(2);

pub(crate) struct Alarm {
    holds: Holds,
    events: Arc<Queue>,
    folders: HashMap<WatchId, Folder>,
    is_marked: bool,
    is_polling: bool,
    must_watch_anew: bool,
    has_ask_changed: bool,
    timer: Arc<Mutex<Timer>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Folder {
    Root,
    Records,
    Posts,
    Asks,
}

#[derive(Default)]
struct Timer {
    due: Option<Instant>,
    not_before: Option<Instant>,
    is_running: bool,
    heeds_mail: bool,
}

/// An exchange that is due. It may be slow, and no other is due until this is run or dropped.
pub struct DueExchange {
    holds: Holds,
    timer: Arc<Mutex<Timer>>,
}

impl Timer {
    fn set(&mut self, within: Duration) {
        self.due = self.due.into_iter().chain(Instant::now().checked_add(within)).min();
    }
}

impl Alarm {
    /// Whoever reads `events` must pass each report to [`note`](Self::note).
    pub fn new(holds: &Holds, events: &Arc<Queue>) -> Self {
        let mut alarm = Self {
            holds: holds.clone().with_patience(true),
            events: events.clone(),
            folders: HashMap::default(),
            is_marked: false,
            is_polling: false,
            must_watch_anew: false,
            has_ask_changed: false,
            timer: Arc::default(),
        };
        alarm.watch();
        alarm
    }

    pub fn is_marked(&self) -> bool {
        self.is_marked
    }

    /// Gives the report back, since it may be about another's folder.
    pub fn note<'a>(&mut self, report: Report<'a>) -> Report<'a> {
        match &report {
            Report::Entry { watch, name, .. } => match self.folders.get(watch) {
                Some(Folder::Root) => self.must_watch_anew |= *name == RECORDS.as_bytes(),
                Some(Folder::Records) => self.must_watch_anew = true,
                Some(Folder::Posts) => self.ring(),
                Some(Folder::Asks) => {
                    self.has_ask_changed = true;
                    self.ring();
                }
                None => {}
            },
            Report::Gone(watch) | Report::Moved(watch) => self.must_watch_anew |= self.folders.contains_key(watch),
            Report::Overflow => self.must_watch_anew = true,
            Report::Touched(_) => {}
        }
        report
    }

    /// Call it after the reports. Says whether an ask may have been withdrawn, so that its worker should look again.
    pub fn catch_up(&mut self) -> bool {
        if std::mem::take(&mut self.must_watch_anew) {
            self.watch();
            self.has_ask_changed |= self.is_marked;
        }
        std::mem::take(&mut self.has_ask_changed)
    }

    /// Says that a local record has changed.
    pub fn ring(&self) {
        if self.is_marked {
            self.timer.lock().set(Duration::ZERO);
        }
    }

    /// Says that mail has changed.
    pub fn stir(&self) {
        let mut timer = self.timer.lock();
        if timer.heeds_mail || timer.is_running {
            timer.set(Duration::ZERO);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        let timer = self.timer.lock();
        timer.due.filter(|_| !timer.is_running).map(|due| due.max(timer.not_before.unwrap_or(due)))
    }

    pub fn take(&mut self) -> Option<DueExchange> {
        self.next_due().filter(|due| *due <= Instant::now())?;
        self.must_watch_anew |= self.is_polling;
        let mut timer = self.timer.lock();
        timer.due = self.is_polling.then(|| Instant::now() + POLL);
        timer.is_running = true;
        Some(DueExchange { holds: self.holds.clone(), timer: self.timer.clone() })
    }

    /// Each folder is watched before the one in it is looked for, so that none appears unseen.
    fn watch(&mut self) {
        let Self { holds, events, folders, .. } = self;
        let store = &holds.store;
        let before = std::mem::take(folders);
        let mut is_polling = false;
        let mut watch = |dir: Option<Dir>, folder| {
            let Some(dir) = dir else { return false };
            let id = events.watch(&dir, dir.path(), folder == Folder::Root);
            is_polling |= id.is_none();
            folders.extend(id.map(|id| (id, folder)));
            true
        };
        let has_root = watch(store.dir(&Place::Root).ok().flatten(), Folder::Root);
        let is_marked = watch(store.records(&[]).ok().flatten(), Folder::Records) && store.is_marked();
        if is_marked {
            watch(store.records(&[SNAPSHOTS]).ok().flatten(), Folder::Posts);
            let homes = store.records(&[HOMES]).ok().flatten();
            watch(homes.clone(), Folder::Records);
            for (queue, _) in homes.iter().flat_map(|homes| homes.entries().unwrap_or_default()) {
                watch(homes.as_ref().and_then(|homes| homes.child(&queue).ok()?), Folder::Posts);
            }
            _ = make_folder(&holds.path.join(ASKS));
            watch(holds.folder(ASKS).ok().flatten(), Folder::Asks);
        }
        // A root that was replaced is looked for until it is back.
        let is_marked = is_marked || self.is_marked && !has_root;
        let is_new = self.folders != before || is_marked != self.is_marked;
        self.is_marked = is_marked;
        self.is_polling = is_marked && (is_polling || !has_root);
        if is_new || !self.is_polling {
            self.ring();
        }
    }
}

impl DueExchange {
    /// Does it. A failure is logged, and tried again.
    pub fn run(self) {
        let next = self.holds.exchange_with(true).inspect_err(|error| tracing::warn!(%error, "left for later"));
        let mut timer = self.timer.lock();
        timer.heeds_mail = next.as_ref().is_ok_and(|next| next.heeds_mail);
        next.as_ref().map_or(Some(POLL), |next| next.within).into_iter().for_each(|within| timer.set(within));
        timer.not_before = Some(Instant::now() + if next.is_ok() { GAP } else { POLL });
    }
}

impl Drop for DueExchange {
    fn drop(&mut self) {
        self.timer.lock().is_running = false;
    }
}
