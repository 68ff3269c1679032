//! Telling the kernel what it must forget.

use std::time::{Duration, Instant};

use super::inodes::SHARDS;
use super::{Cache, Handle, KernelCache};
use crate::model::{Ino, Node};

/// The kernel ignores an invalidation that overtakes the answer that it is meant to undo, so each
/// is repeated after this long.
const REPEAT_AFTER: Duration = Duration::from_millis(40);
/// About how many inodes are dealt with in one step.
pub(super) const STEP: usize = 1024;
const MAX_PASSES: usize = 16;

type Filter = Box<dyn Fn(&Node) -> bool + Send>;

/// The walks through every inode that are under way.
#[derive(Default)]
pub(super) struct Passes {
    /// Each with how many shards it has yet to see.
    filters: Vec<(Filter, usize)>,
    next_shard: usize,
}

impl Passes {
    fn cover(&self, node: &Node) -> bool {
        self.filters.iter().any(|(is_affected, _)| is_affected(node))
    }
}

impl KernelCache {
    pub fn invalidate(&mut self, node: &Node) {
        self.inodes.find_all(node).into_iter().for_each(|ino| self.invalidate_inode(ino));
    }

    /// Invalidates a folder that someone has open, since a rewound listing would not ask us again.
    pub fn invalidate_if_open(&mut self, node: &Node) {
        for ino in self.inodes.find_all(node) {
            if self.is_open(ino) {
                self.invalidate_inode(ino);
            }
        }
    }

    /// Invalidates, over the next ticks, every node that `is_affected` picks.
    pub fn invalidate_all(&mut self, is_affected: impl Fn(&Node) -> bool + Send + 'static) {
        match self.passes.filters.len() < MAX_PASSES {
            true => self.passes.filters.push((Box::new(is_affected), SHARDS)),
            false => self.passes.filters = vec![(Box::new(|_| true), SHARDS)],
        }
    }

    pub fn invalidate_inode(&mut self, ino: Ino) {
        let Some(inode) = self.inodes.get_mut(ino) else { return };
        if matches!(inode.cache, Cache::Primed(_) | Cache::Valid) {
            inode.cache = Cache::Stale;
        }
        if inode.open_handles > 0 {
            for (_, handle) in self.handles.values_mut().filter(|(other, _)| *other == ino) {
                if let Handle::Folder(listing) = handle {
                    listing.changes += 1;
                }
            }
        }
        self.tell_kernel(ino);
        self.repeats.push_back((self.clock.monotonic() + REPEAT_AFTER, ino));
    }

    fn tell_kernel(&self, ino: Ino) {
        // An earlier daemon may have opened it, and a listing that is rewound would never tell us.
        let may_be_open = self.inodes.get(ino).is_some_and(|inode| inode.is_inherited && inode.node.may_be_held());
        let is_listed = may_be_open
            || self.handles_on(ino).any(|handle| matches!(handle, Handle::Folder(listing) if listing.feeds_cache));
        if let Some(kernel) = &self.kernel {
            if is_listed { kernel.forget_listing(ino) } else { kernel.forget_attributes(ino) }
        }
    }

    /// What the kernel holds of an inode that is being opened. An open waits for no pass to get there.
    pub fn cache(&mut self, ino: Ino) -> Cache {
        if self.inodes.get(ino).is_some_and(|inode| self.passes.cover(&inode.node)) {
            self.invalidate_inode(ino);
        }
        self.inodes.get(ino).map_or(Cache::Stale, |inode| inode.cache)
    }

    /// What [`cache`](Self::cache) would say, without telling the kernel anything.
    pub fn peek_at_cache(&self, ino: Ino) -> Cache {
        self.inodes.get(ino).filter(|inode| !self.passes.cover(&inode.node)).map_or(Cache::Stale, |inode| inode.cache)
    }

    /// Has the kernel fill its listing of a folder anew. Says whether it may: a reader with old entries
    /// would go on filling it from those.
    pub fn restart_listing(&mut self, ino: Ino) -> bool {
        let is_old =
            |handle: &Handle| matches!(handle, Handle::Folder(listing) if listing.feeds_cache && listing.is_outdated());
        let may = !self.handles_on(ino).any(is_old);
        if may {
            self.set_cache(ino, Cache::Valid);
            self.kernel.iter().for_each(|kernel| kernel.forget_listing(ino));
        }
        may
    }

    /// Takes the passes one step on. In a small mount, that finishes them.
    pub fn continue_passes(&mut self) {
        let mut seen = 0;
        while seen < STEP && !self.passes.filters.is_empty() {
            let shard = self.inodes.shard(self.passes.next_shard);
            seen += shard.len();
            let affected: Vec<_> = shard.filter(|(_, node)| self.passes.cover(node)).map(|(ino, _)| ino).collect();
            affected.into_iter().for_each(|ino| self.invalidate_inode(ino));
            self.passes.next_shard = (self.passes.next_shard + 1) % SHARDS;
            self.passes.filters.iter_mut().for_each(|(_, left)| *left -= 1);
            self.passes.filters.retain(|(_, left)| *left > 0);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        let has_work = !self.passes.filters.is_empty()
            || self.rewriting.is_some()
            || self.logbook.needs_rewriting(self.inodes.count);
        let pass = has_work.then(|| self.clock.monotonic());
        [pass, self.repeats.front().map(|(due, _)| *due), self.forgotten.1].into_iter().flatten().min()
    }

    /// Says whether many inodes were forgotten, so that there is memory to give back.
    pub fn tick(&mut self) -> bool {
        let now = self.clock.monotonic();
        self.continue_passes();
        self.continue_rewriting();
        for _ in 0..2 * STEP {
            let Some((_, ino)) = self.repeats.pop_front_if(|(due, _)| *due <= now) else { break };
            self.tell_kernel(ino);
        }
        self.repeats.shrink_to(STEP.max(4 * self.repeats.len()));
        self.forgotten.1.is_some_and(|due| due <= now) && std::mem::take(&mut self.forgotten).0 > 0
    }
}
