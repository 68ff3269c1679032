//! The folders that the system cannot watch: there are no watches left, or the filesystem sends no
//! events for what others do to it.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use foldhash::HashMap;
use notify::event::ModifyKind;
use notify::{EventKind, PollWatcher, RecursiveMode, Watcher};

use super::{Change, Event, Waker};
use crate::{FileName, Meta, Place, Store};

pub(super) struct Polling {
    /// Finds edits in place, which leave a folder's own times alone.
    poller: Option<PollWatcher>,
    events: mpsc::Receiver<notify::Event>,
    folders: HashMap<PathBuf, (Place, Option<Meta>)>,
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

    pub fn add(&mut self, path: &Path, place: Place, meta: Meta) {
        // Only files are edited in place, and the root holds none of ours.
        if let Some(poller) = self.poller.as_mut().filter(|_| place != Place::Root) {
            let _ = poller.watch(path, RecursiveMode::NonRecursive);
        }
        self.folders.insert(path.to_owned(), (place, Some(meta)));
    }

    pub fn remove(&mut self, path: &Path) {
        if let (Some(_), Some(poller)) = (self.folders.remove(path), &mut self.poller) {
            let _ = poller.unwatch(path);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }

    /// The places whose entries changed since the last call.
    pub fn changed_folders(&mut self, store: &Store) -> Vec<Place> {
        let changed = self.folders.values_mut().filter_map(|(place, seen)| {
            let now = store.dir(place).ok().flatten().and_then(|dir| dir.meta().ok());
            (std::mem::replace(seen, now) != now).then(|| place.clone())
        });
        changed.collect()
    }

    /// What the poller has found since the last call.
    pub fn changed_files(&self) -> impl Iterator<Item = Change> {
        self.events.try_iter().filter_map(|found| {
            let event = match found.kind {
                EventKind::Create(_) | EventKind::Modify(ModifyKind::Data(_)) => Event::Ready,
                EventKind::Remove(_) => Event::Removed,
                _ => Event::Touched,
            };
            let path = found.paths.first()?;
            let name = FileName::new(path.file_name()?).ok().filter(|name| !name.is_temporary())?;
            Some(Change::Entry { place: self.folders.get(path.parent()?)?.0.clone(), name, event })
        })
    }
}
