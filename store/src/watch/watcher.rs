//! Keeping a watch on every place in scope, and reading its events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::local_trims::LocalTrims;
use super::new_files::{Key, NewFiles};
use super::polling::Polling;
use super::records::{Context, Records};
use super::{Change, Deadline, Event, Scope, Waker};
use crate::records::RECORDS;
use crate::sys::events::{Action, Queue, Report, WatchId};
use crate::{Dir, Error, FileName, Folder, Kind, Meta, Place, Result, Store};

pub(crate) const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Watches a tree. The root may be missing, deleted or replaced.
pub struct Watcher {
    store: Store,
    scope: Scope,
    queue: Arc<Queue>,
    watched: HashMap<Place, Watched>,
    places: HashMap<WatchId, Place>,
    /// The places that could not be opened or listed. They are tried until they can.
    unreachable: HashSet<Place>,
    polling: Option<Polling>,
    poll_interval: Duration,
    new_files: NewFiles,
    records: Records,
    changes: Vec<Change>,
    local_trims: LocalTrims,
}

struct Watched {
    identity: (u64, u64),
    id: Option<WatchId>,
}

impl Watcher {
    /// Starts watching. Whatever happens from now on is reported, so scan after this, not before.
    pub fn new(store: &Store, scope: Scope) -> Result<Self> {
        Self::with_poll_interval(store, scope, DEFAULT_POLL_INTERVAL)
    }

    /// Like [`new`](Self::new), saying how often to look at folders that send no events.
    pub fn with_poll_interval(store: &Store, scope: Scope, poll_interval: Duration) -> Result<Self> {
        let mut watcher = Self {
            store: store.clone(),
            scope,
            queue: Arc::new(Queue::new().map_err(|cause| Error::io("watch", store.root(), cause))?),
            watched: HashMap::default(),
            places: HashMap::default(),
            unreachable: HashSet::default(),
            polling: None,
            poll_interval: poll_interval.max(Duration::from_millis(10)),
            new_files: NewFiles::default(),
            records: Records::default(),
            changes: Vec::new(),
            local_trims: LocalTrims::default(),
        };
        watcher.reconcile(&Place::Root, false);
        watcher.with_records(Records::catch_up);
        watcher.changes.clear();
        Ok(watcher)
    }

    /// Watches everyone's mail from now on, if it was only one agent's. Scan the rest after this.
    pub(crate) fn widen_to_all_mail(&mut self) {
        if matches!(self.scope, Scope::MailOf(_)) {
            let narrow = std::mem::replace(&mut self.scope, Scope::AllMail);
            self.reconcile(&Place::Root, false);
            self.changes.retain(|change| narrow.covers(change.place()));
        }
    }

    /// Tries once more to watch what is polled, since another process may have given watches back.
    pub fn watch_again(&mut self) {
        self.unwatch(&Place::Root);
        self.records.forget(&self.queue);
        self.reconcile(&Place::Root, true);
    }

    /// For waking a [`wait`](Self::wait), or for sleeping without holding the watcher.
    pub fn waker(&self) -> Waker {
        Waker(self.queue.clone())
    }

    /// Whether some folder is polled, so that an edit in place may be reported late.
    pub fn is_polling(&self) -> bool {
        self.polling.as_ref().is_some_and(|polling| !polling.is_empty()) || self.records.is_polling()
    }

    /// Whether someone seems to be still writing this new file. [`Event::Ready`] will follow.
    pub fn is_unfinished(&self, place: &Place, name: &FileName) -> bool {
        self.new_files.is_unfinished(&(place.clone(), name.clone()))
    }

    /// All the [unfinished](Self::is_unfinished) files in `place`, in no order.
    pub fn unfinished_in(&self, place: &Place) -> Vec<FileName> {
        self.new_files.unfinished().filter(|(other, _)| other == place).map(|(_, name)| name.clone()).collect()
    }

    /// How long a caller that sleeps on the [`Waker`] may go without calling [`drain`](Self::drain).
    pub fn max_sleep(&self) -> Option<Duration> {
        let must_poll = self.is_polling() || !self.unreachable.is_empty() || !self.watched.contains_key(&Place::Root);
        let new_files = self.new_files.next_check().map(|due| due.saturating_duration_since(Instant::now()));
        must_poll.then_some(self.poll_interval).into_iter().chain(new_files).min()
    }

    /// Sleeps until something changes. Returns nothing if it is woken or `timeout` passes first.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Vec<Change> {
        self.wait_or_wake(timeout).0
    }

    /// Like [`wait`](Self::wait), and also says whether it was woken.
    pub(super) fn wait_or_wake(&mut self, timeout: Option<Duration>) -> (Vec<Change>, bool) {
        let deadline = Deadline::after(timeout);
        let mut was_woken = false;
        loop {
            let changes = self.drain();
            let left = deadline.left();
            if !changes.is_empty() || was_woken || left == Some(Duration::ZERO) {
                return (changes, was_woken);
            }
            was_woken = self.queue.wait(left.into_iter().chain(self.max_sleep()).min());
        }
    }

    /// Everything that has changed since the last call, in order. Never blocks.
    pub fn drain(&mut self) -> Vec<Change> {
        let was_all_reached = self.unreachable.is_empty();
        for place in std::mem::take(&mut self.unreachable) {
            self.reconcile(&place, true);
        }
        self.read_events();
        // No event tells of a root that was replaced by way of its parent or a symlink.
        let root = rustix::fs::stat(self.store.root()).ok().map(|stat| Meta::from_stat(&stat).identity);
        if root != self.watched.get(&Place::Root).map(|watched| watched.identity) {
            self.reconcile(&Place::Root, true);
        }
        self.poll();
        self.with_records(Records::catch_up);
        loop {
            let unseen = self.new_files.take_unseen();
            if unseen.is_empty() {
                break;
            }
            let mut metas = Vec::new();
            for neighbours in unseen.chunk_by(|(one, _), (other, _)| one == other) {
                let dir = self.store.dir(&neighbours[0].0).ok().flatten();
                metas.extend(neighbours.iter().map(|(_, name)| dir.as_ref()?.stat(name).ok()?));
            }
            self.read_events();
            for (key, meta) in unseen.into_iter().zip(metas) {
                if let Some(event) = self.new_files.seen(&key, meta) {
                    self.report(key, event);
                }
            }
        }
        for key in self.new_files.overdue() {
            self.report(key, Event::Ready);
        }
        if was_all_reached && !self.unreachable.is_empty() {
            // Another thread may be asleep with no time limit.
            self.queue.wake();
        }
        self.local_trims.notice(&self.store, &mut self.changes);
        std::mem::take(&mut self.changes)
    }

    fn with_records(&mut self, act: impl FnOnce(&mut Records, &mut Context<'_>)) {
        let Self { store, queue, scope, changes, records, .. } = self;
        act(records, &mut Context { store, queue, scope, changes });
    }

    fn poll(&mut self) {
        let Some(polling) = &mut self.polling else { return };
        for change in polling.changes(&self.store) {
            let doubted = match &change {
                Change::Rescan(place) => Some(place.clone()),
                Change::Entry { place, name, .. } => place.child(name),
                Change::Record { .. } => None,
            };
            self.changes.push(change);
            doubted.inspect(|place| self.reconcile(place, false));
        }
    }

    fn report(&mut self, (place, name): Key, event: Event) {
        let change = Change::Entry { place, name, event };
        if self.changes.last() != Some(&change) {
            self.changes.push(change);
        }
    }

    fn read_events(&mut self) {
        self.queue.clone().read(|report| {
            self.with_records(|records, context| records.take(&report, context));
            self.take_report(report);
        });
    }

    fn take_report(&mut self, report: Report<'_>) {
        match report {
            Report::Overflow => {
                self.new_files = NewFiles::default();
                self.unwatch(&Place::Root);
                self.reconcile(&Place::Root, false);
                self.changes.push(Change::Rescan(Place::Root));
            }
            Report::Gone(watch) | Report::Moved(watch) | Report::Touched(watch) => {
                let Some(place) = self.places.get(&watch).cloned() else { return };
                if matches!(report, Report::Gone(_)) {
                    // A new folder may have its inode number already.
                    self.unwatch(&place);
                }
                // A folder that was moved may be back by now, and whoever looked meanwhile saw nothing.
                if !matches!(report, Report::Touched(_)) {
                    self.changes.push(Change::Rescan(place.clone()));
                }
                self.reconcile(&place, true);
            }
            Report::Entry { watch, name, is_folder, action } => {
                let name = FileName::trusted(name);
                if let Some(place) = self.places.get(&watch).filter(|_| !name.is_temporary()) {
                    self.take_action((place.clone(), name), is_folder, action);
                }
            }
        }
    }

    fn take_action(&mut self, key: Key, is_folder: bool, action: Action) {
        if key.0 == Place::Root && key.1 == *RECORDS {
            return self.with_records(Records::catch_up);
        }
        let child = key.0.child(&key.1).filter(|_| is_folder);
        let event = match (action, is_folder) {
            (Action::Removed, _) => {
                self.new_files.forget(&key);
                Some(Event::Removed)
            }
            (Action::MovedIn, _) | (Action::Created, true) => {
                self.new_files.forget(&key);
                Some(Event::Ready)
            }
            (Action::Touched, _) | (_, true) => Some(Event::Touched),
            (Action::Created, false) => {
                self.new_files.created(key.clone(), false);
                Some(Event::Begun)
            }
            (Action::Written, false) => Some(self.new_files.written(&key, || stat(&self.store, &key))),
            (Action::Closed, false) => self.new_files.closed(&key),
        };
        if let Some(event) = event {
            self.report(key, event);
        }
        if let Some(child) = child {
            self.reconcile(&child, true);
        }
    }

    /// Makes the watches at and under `place` match the folders that are there now. `is_live` says
    /// that a new folder's files may be in the middle of being written.
    fn reconcile(&mut self, place: &Place, is_live: bool) {
        if self.scope.covers(place) {
            self.reconcile_opened(place, self.store.dir(place), is_live);
        }
    }

    fn reconcile_opened(&mut self, place: &Place, opened: Result<Option<Dir>>, is_live: bool) {
        let found = opened.and_then(|dir| dir.map(|dir| Ok((dir.meta()?, dir))).transpose());
        let found = self.or_try_again(place, found);
        let known = self.watched.get(place).map(|watched| watched.identity);
        if known != found.as_ref().map(|(meta, _)| meta.identity) {
            if known.is_some() {
                self.unwatch(place);
            }
            if let Some((meta, dir)) = &found {
                self.watch(place, dir, *meta, is_live);
            }
            self.changes.push(Change::Rescan(place.clone()));
        }
        let Some((_, dir)) = found else { return };
        let children = match (place, &self.scope) {
            (Place::Root, Scope::MailOf(agent)) => vec![agent.folder_name()],
            (Place::Root, _) => {
                self.or_try_again(place, self.store.agent_folders()).iter().map(|agent| agent.folder_name()).collect()
            }
            _ => Folder::ALL.map(Folder::name).into(),
        };
        for name in children {
            if let Some(child) = place.child(&name).filter(|child| self.scope.covers(child)) {
                self.reconcile_opened(&child, dir.child(&name), is_live);
            }
        }
    }

    fn or_try_again<T: Default>(&mut self, place: &Place, result: Result<T>) -> T {
        result.inspect_err(|_| _ = self.unreachable.insert(place.clone())).unwrap_or_default()
    }

    fn watch(&mut self, place: &Place, dir: &Dir, meta: Meta, is_live: bool) {
        let id = self.queue.watch(dir, dir.path(), *place == Place::Root);
        match id {
            Some(id) => {
                // A renamed folder keeps its watch, which its old place must not take away.
                if let Some(old) = self.places.insert(id, place.clone()) {
                    self.watched.remove(&old);
                    self.changes.push(Change::Rescan(old));
                }
            }
            None => {
                let waker = self.waker();
                let polling = self.polling.get_or_insert_with(|| Polling::new(self.poll_interval, waker));
                polling.add(dir, place.clone(), meta);
            }
        }
        self.watched.insert(place.clone(), Watched { identity: meta.identity, id });
        if is_live && id.is_some() {
            /// More files than this were moved in with the folder, not written a moment ago.
            const MOST: usize = 256;
            let _ = dir.for_some(MOST, |name, kind| {
                if kind == Kind::File && !name.is_temporary() {
                    self.new_files.created((place.clone(), name), true);
                }
            });
        }
    }

    fn unwatch(&mut self, top: &Place) {
        for (place, watched) in self.watched.extract_if(|place, _| top.contains(place)) {
            match (watched.id, &mut self.polling) {
                (Some(id), _) => {
                    self.places.remove(&id);
                    self.queue.unwatch(id);
                }
                (None, Some(polling)) => polling.remove(&self.store.root().join(place.path())),
                _ => {}
            }
        }
    }
}

fn stat(store: &Store, (place, name): &Key) -> Option<Meta> {
    store.dir(place).ok()??.stat(name).ok()?
}

/// Whether the system reports `dir`'s changes, as it does not on FUSE and network filesystems.
pub fn sends_events(dir: &Dir) -> bool {
    crate::sys::host::sends_events(dir)
}
