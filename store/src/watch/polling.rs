//! The folders that the system cannot watch: there are no watches left, or the filesystem sends no
//! events for what others do to it.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use foldhash::HashMap;
use notify::event::ModifyKind;
use notify::{EventKind, PollWatcher, RecursiveMode, Watcher};

use super::roll::Roll;
use super::{Change, Event, Waker};
use crate::{Dir, FileName, Meta, Place, Store};

pub(super) struct Polling {
    /// Finds edits in place, which leave a folder's own times alone.
    poller: Option<PollWatcher>,
    events: mpsc::Receiver<notify::Event>,
    folders: HashMap<PathBuf, Polled>,
}

struct Polled {
    place: Place,
    seen: Option<Meta>,
    /// For the folders in or under which mail lies.
    roll: Option<Roll>,
}

impl Polling {
    pub fn new(interval: Duration, waker: Waker) -> Self {
        let (sender, events) = mpsc::channel();
        let forward = move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| sender.send(event).is_ok()) {
                waker.wake();
            }
        };
        let config = notify::Config::default().with_poll_interval(interval).with_follow_symlinks(false);
        Self { poller: PollWatcher::new(forward, config).ok(), events, folders: HashMap::default() }
    }

    pub fn add(&mut self, dir: &Dir, place: Place, meta: Meta) {
        let path = dir.path();
        // Only files are edited in place, and the root holds none of ours.
        if let Some(poller) = self.poller.as_mut().filter(|_| place != Place::Root) {
            let _ = poller.watch(path, RecursiveMode::NonRecursive);
        }
        let roll = match place.folder() {
            None => Roll::take(dir, false),
            Some(folder) => folder.mailbox().and_then(|_| Roll::take(dir, true)),
        };
        self.folders.insert(path.to_owned(), Polled { place, seen: Some(meta), roll });
    }

    pub fn remove(&mut self, path: &Path) {
        if let (Some(_), Some(poller)) = (self.folders.remove(path), &mut self.poller) {
            let _ = poller.unwatch(path);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }

    /// What has changed since the last call.
    pub fn changes(&mut self, store: &Store) -> Vec<Change> {
        let mut changes: Vec<_> = self.folders.values_mut().flat_map(|folder| folder.changes(store, false)).collect();
        for found in self.events.try_iter() {
            let event = match found.kind {
                EventKind::Create(_) | EventKind::Modify(ModifyKind::Data(_)) => Event::Ready,
                EventKind::Remove(_) => Event::Removed,
                _ => Event::Touched,
            };
            let Some((parent, name)) = found.paths.first().and_then(|path| path.parent().zip(path.file_name())) else {
                continue;
            };
            let name = FileName::new(name).ok().filter(|name| !name.is_temporary());
            let Some((folder, name)) = self.folders.get_mut(parent).zip(name) else { continue };
            match folder.roll.as_ref().filter(|_| event != Event::Touched).map(|roll| roll.has(&name)) {
                None => changes.push(Change::Entry { place: folder.place.clone(), name, event }),
                // A folder's times miss a change within the same tick as the one before.
                Some(is_on_roll) if is_on_roll != folder.holds(store, &name) => {
                    changes.extend(folder.changes(store, true))
                }
                Some(_) => {}
            }
        }
        changes
    }
}

impl Polled {
    fn holds(&self, store: &Store, name: &FileName) -> bool {
        matches!(store.dir(&self.place), Ok(Some(dir)) if matches!(dir.stat(name), Ok(Some(_))))
    }

    fn changes(&mut self, store: &Store, is_stale: bool) -> Vec<Change> {
        let dir = store.dir(&self.place).ok().flatten();
        let now = dir.as_ref().and_then(|dir| dir.meta().ok());
        let before = std::mem::replace(&mut self.seen, now);
        let is_changed = is_stale || before != now;
        let is_same_folder = before.map(|meta| meta.identity) == now.map(|meta| meta.identity);
        let by_name = self.roll.as_mut().zip(dir).filter(|_| is_same_folder).and_then(|(roll, dir)| {
            let called = if is_changed { roll.call(&dir)? } else { Vec::new() };
            Some([called, roll.grown(&dir)].concat())
        });
        let Some(mut names) = by_name else {
            return Vec::from_iter(is_changed.then(|| Change::Rescan(self.place.clone())));
        };
        names.retain(|(name, _)| !name.is_temporary());
        names.into_iter().map(|(name, event)| Change::Entry { place: self.place.clone(), name, event }).collect()
    }
}
