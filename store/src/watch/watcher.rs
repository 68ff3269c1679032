//! Keeping a watch on every place in scope, and reading its events.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::births::{Births, Key};
use super::polling::Polling;
use super::{Change, Event, Scope, Waker};
use crate::{Dir, FileName, Folder, Kind, Meta, Place, Result, Store};

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Watches a tree. The root may be missing, deleted or replaced.
pub struct Watcher {
    store: Store,
    scope: Scope,
    inotify: Option<Arc<OwnedFd>>,
    waker: Waker,
    watched: HashMap<Place, Watched>,
    places: HashMap<i32, Place>,
    /// The places that could not be opened or listed. They are tried until they can.
    unreachable: HashSet<Place>,
    polling: Option<Polling>,
    poll_interval: Duration,
    births: Births,
    changes: Vec<Change>,
}

struct Watched {
    identity: (u64, u64),
    descriptor: Option<i32>,
}

impl Watcher {
    /// Starts watching. Whatever happens from now on is reported, so scan after this, not before.
    pub fn new(store: &Store, scope: Scope) -> Result<Self> {
        Self::with_poll_interval(store, scope, DEFAULT_POLL_INTERVAL)
    }

    /// Like [`new`](Self::new), saying how often to look at folders that send no events.
    pub fn with_poll_interval(store: &Store, scope: Scope, poll_interval: Duration) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Arc::new);
        let mut watcher = Self {
            store: store.clone(),
            scope,
            waker: Waker::new(inotify.clone())?,
            inotify,
            watched: HashMap::default(),
            places: HashMap::default(),
            unreachable: HashSet::default(),
            polling: None,
            poll_interval: poll_interval.max(Duration::from_millis(10)),
            births: Births::default(),
            changes: Vec::new(),
        };
        watcher.reconcile(&Place::Root, false);
        watcher.changes.clear();
        Ok(watcher)
    }

    /// For waking a [`wait`](Self::wait), or for sleeping without holding the watcher.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    #[doc(hidden)]
    pub fn bell(&self) -> Waker {
        self.waker()
    }

    /// Whether some folder is polled, so that an edit in place may be reported late.
    pub fn is_polling(&self) -> bool {
        self.polling.as_ref().is_some_and(|polling| !polling.is_empty())
    }

    /// Whether someone seems to be still writing this new file. [`Event::Ready`] will follow.
    pub fn is_unfinished(&self, place: &Place, name: &FileName) -> bool {
        self.births.is_unfinished(&(place.clone(), name.clone()))
    }

    /// All the [unfinished](Self::is_unfinished) files in `place`, in no order.
    pub fn unfinished_in(&self, place: &Place) -> Vec<FileName> {
        self.births.unfinished().filter(|(other, _)| other == place).map(|(_, name)| name.clone()).collect()
    }

    /// How long a caller that sleeps on the [`Waker`] may go without calling [`drain`](Self::drain).
    pub fn patience(&self) -> Option<Duration> {
        let must_poll = self.is_polling() || !self.unreachable.is_empty() || !self.watched.contains_key(&Place::Root);
        let births = self.births.next_check().map(|due| due.saturating_duration_since(Instant::now()));
        must_poll.then_some(self.poll_interval).into_iter().chain(births).min()
    }

    /// Sleeps until something changes. Returns nothing if it is woken or `timeout` passes first.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Vec<Change> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut was_woken = false;
        loop {
            let changes = self.drain();
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if !changes.is_empty() || was_woken || left == Some(Duration::ZERO) {
                return changes;
            }
            was_woken = self.waker.wait(left.into_iter().chain(self.patience()).min());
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
        loop {
            let unseen = self.births.take_unseen();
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
                if let Some(event) = self.births.seen(&key, meta) {
                    self.report(key, event);
                }
            }
        }
        for key in self.births.overdue() {
            self.report(key, Event::Ready);
        }
        if was_all_reached && !self.unreachable.is_empty() {
            // Another thread may be asleep with no time limit.
            self.waker.wake();
        }
        std::mem::take(&mut self.changes)
    }

    fn poll(&mut self) {
        let Some(polling) = &mut self.polling else { return };
        self.changes.extend(polling.changed_files());
        for place in polling.changed_folders(&self.store) {
            self.reconcile(&place, false);
            self.changes.push(Change::Rescan(place));
        }
    }

    fn report(&mut self, (place, name): Key, event: Event) {
        let change = Change::Entry { place, name, event };
        if self.changes.last() != Some(&change) {
            self.changes.push(change);
        }
    }

    fn read_events(&mut self) {
        /// More than the kernel queues by default, yet a bound, so that a flood cannot hold us here.
        const MOST: usize = 1 << 16;
        let Some(fd) = self.inotify.clone() else { return };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&fd, &mut buffer);
        let mut count = 0;
        while count < MOST || !reader.is_buffer_empty() {
            let Ok(event) = reader.next() else { break };
            let name = event.file_name().map(|name| FileName::trusted(name.to_bytes()));
            self.take_event(event.wd(), event.events(), name);
            count += 1;
        }
    }

    fn take_event(&mut self, descriptor: i32, flags: ReadFlags, name: Option<FileName>) {
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            self.births = Births::default();
            self.unwatch(&Place::Root);
            self.reconcile(&Place::Root, false);
            return self.changes.push(Change::Rescan(Place::Root));
        }
        let Some(place) = self.places.get(&descriptor).cloned() else { return };
        let Some(name) = name else {
            if flags.contains(ReadFlags::IGNORED) {
                // The folder is gone, and a new one may have its inode number already.
                self.unwatch(&place);
            }
            // A folder that was moved may be back by now, and whoever looked meanwhile saw nothing.
            if flags.intersects(ReadFlags::IGNORED | ReadFlags::MOVE_SELF) {
                self.changes.push(Change::Rescan(place.clone()));
            }
            return self.reconcile(&place, true);
        };
        if name.is_temporary() {
            return;
        }
        let is_folder = flags.contains(ReadFlags::ISDIR);
        let child = place.child(&name).filter(|_| is_folder);
        let key = (place, name);
        let event = if flags.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) {
            self.births.forget(&key);
            Some(Event::Removed)
        } else if flags.contains(ReadFlags::MOVED_TO) || flags.contains(ReadFlags::CREATE) && is_folder {
            self.births.forget(&key);
            Some(Event::Ready)
        } else if flags.contains(ReadFlags::CREATE) {
            self.births.created(key.clone(), false);
            Some(Event::Begun)
        } else if flags.contains(ReadFlags::ATTRIB) && !flags.contains(ReadFlags::MODIFY) || is_folder {
            Some(Event::Touched)
        } else if flags.contains(ReadFlags::MODIFY) {
            Some(self.births.written(&key, || stat(&self.store, &key)))
        } else {
            self.births.closed(&key)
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
        let events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        let events = events | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let follow = if *place == Place::Root { WatchFlags::empty() } else { WatchFlags::DONT_FOLLOW };
        let flags = events | WatchFlags::ONLYDIR | WatchFlags::EXCL_UNLINK;
        let inotify = self.inotify.as_ref().filter(|_| sends_events(dir));
        let descriptor = inotify.and_then(|fd| {
            // Its path may lead through a symlink by now, so that serves only where there is no /proc.
            let opened = format!("/proc/self/fd/{}", dir.as_fd().as_raw_fd());
            inotify::add_watch(fd, opened, flags).or_else(|_| inotify::add_watch(fd, dir.path(), flags | follow)).ok()
        });
        match descriptor {
            Some(descriptor) => {
                // A renamed folder keeps its descriptor, which its old place must not take away.
                if let Some(old) = self.places.insert(descriptor, place.clone()) {
                    self.watched.remove(&old);
                    self.changes.push(Change::Rescan(old));
                }
            }
            None => {
                let polling = self.polling.get_or_insert_with(|| Polling::new(self.poll_interval, self.waker.clone()));
                polling.add(dir.path(), place.clone(), meta);
            }
        }
        self.watched.insert(place.clone(), Watched { identity: meta.identity, descriptor });
        if is_live && descriptor.is_some() {
            /// More files than this were moved in with the folder, not written a moment ago.
            const MOST: usize = 256;
            let files = dir.entries().unwrap_or_default().into_iter();
            for (name, _) in files.filter(|(name, kind)| *kind == Kind::File && !name.is_temporary()).take(MOST) {
                self.births.created((place.clone(), name), true);
            }
        }
    }

    fn unwatch(&mut self, top: &Place) {
        for (place, watched) in self.watched.extract_if(|place, _| top.contains(place)) {
            match (watched.descriptor, &self.inotify, &mut self.polling) {
                (Some(descriptor), Some(fd), _) => {
                    self.places.remove(&descriptor);
                    let _ = inotify::remove_watch(fd, descriptor);
                }
                (None, _, Some(polling)) => polling.remove(&self.store.root().join(place.path())),
                _ => {}
            }
        }
    }
}

fn stat(store: &Store, (place, name): &Key) -> Option<Meta> {
    store.dir(place).ok()??.stat(name).ok()?
}

/// Whether inotify reports `dir`'s changes. FUSE and network filesystems accept a watch, and then say
/// nothing of what others change.
pub fn sends_events(dir: &Dir) -> bool {
    const FUSE_NFS_SMB_CIFS_SMB2_9P_CEPH: [u32; 7] =
        [0x6573_5546, 0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x00c3_6400];
    rustix::fs::fstatfs(dir)
        .is_ok_and(|filesystem| !FUSE_NFS_SMB_CIFS_SMB2_9P_CEPH.contains(&(filesystem.f_type as u32)))
}
