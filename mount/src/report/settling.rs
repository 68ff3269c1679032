//! In a tree that syncs: recording each edit, and undoing the return of a version that was replaced or removed.

use std::collections::BTreeSet;

use smalltalk_store::versions::Versioned;
use smalltalk_store::watch::{Change, Event};
use smalltalk_store::{Folder, Store};

use crate::model::Options;

/// Errors are left to the next sweep, which meets and reports them.
pub(super) fn settle<'a>(store: &Store, options: &Options, changes: impl IntoIterator<Item = &'a Change>) {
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
    if (is_any_in_doubt || !files.is_empty()) && !options.read_only && store.is_marked() {
        match is_any_in_doubt {
            true => drop(store.settle_all()),
            false => files.iter().for_each(|file| _ = store.settle_file(file)),
        }
        store.log_kept();
    }
}
