//! Whether the system will report the tree's changes. Where it will not, watchers poll.

use smalltalk_store::watch::{Scope, Watcher, sends_events};
use smalltalk_store::{Dir, Store};

use super::{Check, Finding};
use crate::sys;

const EVENTS: Check = Check(sys::FILE_EVENTS);

/// The limits count all of a user's programs, so the only sure test is to watch the tree.
pub fn limits(store: &Store) -> Finding {
    let late = |problem: &str, cure| EVENTS.fault(format!("{problem}, so mail is noticed late"), cure);
    if let Some((problem, cure)) = sys::lack_of_event_queues() {
        return late(&problem, cure);
    }
    if Dir::open(store.root()).ok().flatten().is_some_and(|root| !sends_events(&root)) {
        return EVENTS.warning(
            "the root is on a network or FUSE filesystem, which reports no changes, so mail is noticed late",
            "keep the root on a local disk, and share it with `st sync`",
        );
    }
    match Watcher::new(store, Scope::Everything) {
        Err(error) => EVENTS.fault(error.to_string(), "raise the limit on open files (`ulimit -n`)"),
        Ok(watcher) if watcher.is_polling() => late("some folders cannot be watched", sys::cure_for_lack_of_watches()),
        Ok(_) => EVENTS.ok("every folder of the root can be watched"),
    }
}
