//! Watching the records folder, whose folders are no places.
//!
//! Records never change, so only their coming and going is reported.

use foldhash::{HashMap, HashSet};

use super::{Change, Event, Scope};
use crate::records::RECORDS;
use crate::sys::events::{Action, Queue, Report, WatchId};
use crate::versions::VERSIONS;
use crate::{Dir, FileName, Kind, Meta, Place, Store};

/// The names that lead from the root to a folder.
type Folders = Vec<FileName>;

#[derive(Default)]
pub(super) struct Records {
    watched: HashMap<WatchId, Folders>,
    /// The folders that send no events.
    polled: HashMap<Folders, Polled>,
    /// The records folder that is being followed.
    identity: Option<(u64, u64)>,
}

#[derive(Default)]
struct Polled {
    /// How it looked when it was listed, if any later change must show in that.
    seen: Option<Meta>,
    names: HashSet<FileName>,
}

pub(super) struct Context<'a> {
    pub store: &'a Store,
    pub queue: &'a Queue,
    pub scope: &'a Scope,
    pub changes: &'a mut Vec<Change>,
}

impl Records {
    pub fn is_polling(&self) -> bool {
        !self.polled.is_empty()
    }

    /// Follows a records folder that is new, and looks at the folders that send no events.
    pub fn catch_up(&mut self, context: &mut Context<'_>) {
        let found = rustix::fs::lstat(context.store.root().join(RECORDS)).ok().map(|stat| Meta::from_stat(&stat));
        let identity = found.filter(|meta| meta.kind == Kind::Folder).map(|meta| meta.identity);
        if identity != self.identity {
            self.forget(context.queue);
            self.identity = identity;
            self.follow(vec![FileName::trusted(RECORDS)], context);
        }
        for folders in Vec::from_iter(self.polled.keys().cloned()) {
            self.poll(folders, context);
        }
    }

    /// The next [`catch_up`](Self::catch_up) reports every record.
    pub fn forget(&mut self, queue: &Queue) {
        std::mem::take(self).watched.into_keys().for_each(|watch| queue.unwatch(watch));
    }

    pub fn take(&mut self, report: &Report<'_>, context: &mut Context<'_>) {
        match *report {
            Report::Overflow => self.forget(context.queue),
            // A new folder may have its inode number already.
            Report::Gone(watch) | Report::Moved(watch) => match self.watched.get(&watch).map(Vec::len) {
                Some(1) => self.forget(context.queue),
                Some(_) if matches!(report, Report::Gone(_)) => _ = self.watched.remove(&watch),
                _ => {}
            },
            Report::Entry { watch, name, is_folder, action } => {
                let Some(folders) = self.watched.get(&watch).cloned() else { return };
                let name = FileName::trusted(name);
                match action {
                    Action::Created | Action::MovedIn if is_folder => {
                        self.follow([folders, vec![name]].concat(), context)
                    }
                    Action::Created | Action::MovedIn | Action::Closed => context.report(&folders, name, Event::Ready),
                    Action::Removed if !is_folder => context.report(&folders, name, Event::Removed),
                    _ => {}
                }
            }
            Report::Touched(_) => {}
        }
    }

    /// Watches a folder and those under it, and reports what they hold.
    fn follow(&mut self, folders: Folders, context: &mut Context<'_>) {
        // Each file's versions have a folder, which would cost a watch. They change with the file, which has an event.
        if folders.get(1).is_some_and(|name| name == VERSIONS) {
            return;
        }
        // Whoever watches only mail cares for no more than who may take it.
        let is_for_jobs = folders.get(1).is_none_or(|name| name == "claims" || name == "homes");
        let Some(dir) = context.open(&folders).filter(|_| is_for_jobs || *context.scope == Scope::Everything) else {
            return;
        };
        let Some(watch) = context.queue.watch(&dir, dir.path(), false) else {
            self.polled.insert(folders.clone(), Polled::default());
            return self.poll(folders, context);
        };
        self.watched.insert(watch, folders.clone());
        for (name, kind) in dir.entries().unwrap_or_default() {
            self.found(&folders, name, kind, context);
        }
    }

    fn found(&mut self, folders: &[FileName], name: FileName, kind: Kind, context: &mut Context<'_>) {
        match kind {
            Kind::Folder => self.follow([folders, &[name]].concat(), context),
            Kind::File => context.report(folders, name, Event::Ready),
            Kind::Special => {}
        }
    }

    fn poll(&mut self, folders: Folders, context: &mut Context<'_>) {
        let Some(before) = self.polled.remove(&folders) else { return };
        let Some(dir) = context.open(&folders) else { return };
        let seen = dir.meta().ok().filter(|meta| meta.had_settled_by(std::time::SystemTime::now()));
        let is_changed = seen.is_none() || seen != before.seen;
        let Some(entries) = is_changed.then(|| dir.entries().ok()).flatten() else {
            self.polled.insert(folders, before);
            return;
        };
        let names: HashSet<_> = entries.iter().map(|(name, _)| name.clone()).collect();
        for (name, kind) in entries.into_iter().filter(|(name, _)| !before.names.contains(name)) {
            self.found(&folders, name, kind, context);
        }
        before.names.difference(&names).for_each(|name| context.report(&folders, name.clone(), Event::Removed));
        self.polled.insert(folders, Polled { seen, names });
    }
}

impl Context<'_> {
    fn open(&self, folders: &[FileName]) -> Option<Dir> {
        folders.iter().try_fold(self.store.dir(&Place::Root).ok()??, |dir, name| dir.child(name).ok()?)
    }

    fn report(&mut self, folders: &[FileName], name: FileName, event: Event) {
        // A file that was written with no name is closed under one that it never had.
        if name.is_temporary() || name.as_bytes().starts_with(b"#") {
            return;
        }
        let change = Change::Record { folders: folders[1..].into(), name, event };
        if self.changes.last() != Some(&change) {
            self.changes.push(change);
        }
    }
}
