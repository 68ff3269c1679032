//! Summarising every message of a mailbox, on several cores and from the cache where it holds.

use std::num::NonZero;
use std::thread;

use super::cache::Cache;
use super::summary::{Summary, stamp};
use crate::{Dir, FileName, MessageId, Place, Store};

/// Below this many messages, neither a cache file nor a second thread pays for itself.
const MANY: usize = 128;

/// The summaries of the messages among the sorted `names`, in id order.
pub(super) fn summarise(store: &Store, place: &Place, dir: &Dir, names: &[FileName]) -> Vec<(MessageId, Summary)> {
    let cache = (names.len() >= MANY).then(|| Cache::of(store, place)).flatten();
    let mut saved = cache.as_ref().and_then(Cache::load).unwrap_or_default().into_iter().peekable();
    let mut entries: Vec<_> = (names.iter().filter_map(FileName::message_id))
        .map(|id| {
            while saved.next_if(|(other, _)| *other < id).is_some() {}
            (id, saved.next_if(|(other, _)| *other == id).map(|(_, summary)| summary))
        })
        .collect();
    drop(saved);

    let files_read =
        if entries.len() < MANY { bring_up_to_date(dir, &mut entries) } else { in_parallel(dir, &mut entries) };
    let entries: Vec<_> = entries.into_iter().filter_map(|(id, summary)| Some((id, summary?))).collect();
    if let Some(cache) = cache.filter(|_| files_read * 20 > entries.len()) {
        cache.save(&entries);
    }
    entries
}

fn in_parallel(dir: &Dir, entries: &mut [(MessageId, Option<Summary>)]) -> usize {
    let cores = thread::available_parallelism().map_or(1, NonZero::get).min(8);
    let chunks = parking_lot::Mutex::new(entries.chunks_mut(MANY / 4));
    let work = || {
        // Cores that share a descriptor contend for its reference count.
        let own = dir.reopen().unwrap_or_else(|_| dir.clone());
        std::iter::from_fn(|| chunks.lock().next()).map(|chunk| bring_up_to_date(&own, chunk)).sum::<usize>()
    };
    thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..cores).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        work() + helpers.into_iter().filter_map(|helper| helper.join().ok()).sum::<usize>()
    })
}

/// Returns how many files had to be read.
fn bring_up_to_date(dir: &Dir, entries: &mut [(MessageId, Option<Summary>)]) -> usize {
    let mut files_read = 0;
    for (id, summary) in entries {
        let name = id.file_name();
        let still_holds =
            |saved: &Summary| matches!(dir.stat_file(&name), Ok(Some(meta)) if stamp(&meta) == saved.stamp);
        if !summary.as_ref().is_some_and(still_holds) {
            *summary = Summary::read(dir, &name);
            files_read += 1;
        }
    }
    files_read
}
