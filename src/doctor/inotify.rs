//! Whether the kernel will report the tree's changes. Where it will not, watchers poll.

use rustix::fs::inotify::{self, CreateFlags};
use smalltalk_store::watch::{Scope, Watcher, sends_events};
use smalltalk_store::{Dir, Store};

use super::{Check, Finding};

const INOTIFY: Check = Check("inotify");

/// The limits count all of a user's programs, so the only sure test is to watch the tree.
pub fn limits(store: &Store) -> Finding {
    if let Err(cause) = inotify::init(CreateFlags::CLOEXEC) {
        return exhausted("max_user_instances", 1024, &format!("no inotify instance is to be had ({cause})"));
    }
    if Dir::open(store.root()).ok().flatten().is_some_and(|root| !sends_events(&root)) {
        return INOTIFY.warning(
            "the root is on a network or FUSE filesystem, which reports no changes, so mail is noticed late",
            "keep the root on a local disk, and share it with `st sync`",
        );
    }
    match Watcher::new(store, Scope::Everything) {
        Err(error) => INOTIFY.fault(error.to_string(), "raise the limit on open files (`ulimit -n`)"),
        Ok(watcher) if watcher.is_polling() => exhausted("max_user_watches", 524_288, "some folders cannot be watched"),
        Ok(_) => INOTIFY.ok("every folder of the root can be watched"),
    }
}

fn exhausted(setting: &str, generous: u64, problem: &str) -> Finding {
    let limit = std::fs::read_to_string(format!("/proc/sys/fs/inotify/{setting}"));
    let wanted =
        limit.ok().and_then(|text| text.trim().parse::<u64>().ok()).unwrap_or(0).saturating_mul(2).max(generous);
    INOTIFY.fault(
        format!("{problem}, so mail is noticed late"),
        format!("`sudo sysctl fs.inotify.{setting}={wanted}`, and the same in /etc/sysctl.d/ to keep it"),
    )
}
