//! Giving a writer a draft of its own when the name that it opens is taken.
//!
//! The open is answered with `ESTALE`, on which the kernel looks the name up once more, and then finds
//! the draft that was reserved for that thread.

use std::num::NonZero;

use lru::LruCache;
use serde::{Deserialize, Serialize};

use crate::model::DraftId;
use crate::wire::packing;

const MAX_THREADS: NonZero<usize> = NonZero::new(1024).unwrap();

/// Where each thread is on its way to an open.
#[derive(Serialize, Deserialize)]
pub(crate) struct Retries {
    /// What it last looked up. An open of anything else came by way of a descriptor.
    #[serde(with = "packing")]
    sought: LruCache<u32, DraftId>,
    reserved: Vec<(u32, DraftId)>,
    /// It has spent its one retry on a file that was gone, and must not be sent back again.
    #[serde(with = "packing")]
    late: LruCache<u32, ()>,
}

impl Default for Retries {
    fn default() -> Self {
        Self { sought: LruCache::sparse(MAX_THREADS), reserved: Vec::new(), late: LruCache::sparse(MAX_THREADS) }
    }
}

impl Retries {
    pub fn note_lookup(&mut self, thread: u32, draft: DraftId) {
        self.sought.put(thread, draft);
    }

    /// Says whether the thread came to this draft by its name.
    pub fn note_open(&mut self, thread: u32, draft: DraftId) -> bool {
        self.unreserve(draft);
        self.sought.pop(&thread) == Some(draft)
    }

    pub fn reserve(&mut self, thread: u32, draft: DraftId) {
        self.reserved.push((thread, draft));
    }

    pub fn unreserve(&mut self, draft: DraftId) {
        self.reserved.retain(|(_, other)| *other != draft);
    }

    /// The only thread that may see this draft, if it is reserved.
    pub fn reserved_for(&self, draft: DraftId) -> Option<u32> {
        self.reserved.iter().find(|(_, other)| *other == draft).map(|(thread, _)| *thread)
    }

    pub fn set_late(&mut self, thread: u32, is_late: bool) {
        _ = if is_late { self.late.put(thread, ()) } else { self.late.pop(&thread) };
    }

    pub fn is_late(&self, thread: u32) -> bool {
        self.late.contains(&thread)
    }
}
