//! In a tree that syncs: recording each edit, and undoing the return of a version that was replaced or removed.

use std::collections::BTreeSet;

use crate::versions::Versioned;
use crate::watch::{Change, Event};
use crate::{Folder, Store};

impl Store {
    /// Settles the files that a watcher has reported. Errors are left to the next sweep, which meets and reports them.
    pub fn settle_changes<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) {
        let mut files = BTreeSet::new();
        let mut is_any_in_doubt = false;
        for change in changes {
            match change {
                Change::Entry { place, name, event: Event::Ready | Event::Edited | Event::Touched } => {
                    files.extend(Versioned::new(place, name).filter(|_| !name.is_scratch()));
                }
                Change::Rescan(place) => is_any_in_doubt |= place.folder().and_then(Folder::mailbox).is_none(),
                _ => {}
            }
        }
        if (is_any_in_doubt || !files.is_empty()) && self.is_marked() {
            match is_any_in_doubt {
                true => drop(self.settle_all()),
                false => files.iter().for_each(|file| _ = self.settle_file(file)),
            }
            self.log_kept();
        }
    }
}
