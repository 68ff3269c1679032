//! What the kernel holds: inodes, open handles, and cached attributes, bytes and listings.

mod handing;
mod handles;
mod inodes;
mod invalidation;
mod read_ahead;
mod retry;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
pub(crate) use handing::Inheritance;
pub(crate) use handles::{Entry, Handle, Listing, OpenSession, Progress, Word, version_of};
pub(crate) use inodes::Cache;
use inodes::Inodes;

use crate::logbook::Logbook;
use crate::model::{Desk, HandleId, Ino, Node, Reply, STALE};
use crate::sys::Clock;

/// The kernel's caches. None of these may wait for a request to be answered.
///
/// There is no call to drop a cached name. The kernel would take the folder's lock for that, and a
/// daemon killed while waiting for the lock could never exit. Instead the name's inode answers
/// `ESTALE`, on which the kernel looks the name up again.
pub trait Kernel: Send {
    /// Makes the next `stat` ask again.
    fn forget_attributes(&self, ino: Ino);
    /// Drops a folder's cached listing.
    fn forget_listing(&self, ino: Ino);
    /// Makes every cached name be looked up again, where the kernel can.
    fn forget_names(&self);
    /// Puts all of a file that nobody has open into the page cache. Says whether it did.
    fn prime(&self, ino: Ino, bytes: &[u8]) -> bool;
}

pub(crate) struct KernelCache {
    pub read_ahead: read_ahead::ReadAhead,
    pub retries: retry::Retries,
    kernel: Option<Box<dyn Kernel>>,
    inodes: Inodes,
    handles: HashMap<HandleId, (Ino, Handle)>,
    /// The numbers below this are an earlier daemon's.
    first_handle: HandleId,
    last_handle: HandleId,
    logbook: Arc<Logbook>,
    /// The next shard of inodes to note again, while the logbook is rewritten.
    rewriting: Option<usize>,
    /// The invalidations to make once more, and when.
    repeats: VecDeque<(Instant, Ino)>,
    passes: invalidation::Passes,
    /// How many inodes were forgotten since memory was last given back, and when to consider that.
    forgotten: (usize, Option<Instant>),
    clock: Arc<dyn Clock>,
}

impl KernelCache {
    pub fn new(logbook: Arc<Logbook>, clock: Arc<dyn Clock>) -> Self {
        Self {
            read_ahead: Default::default(),
            retries: Default::default(),
            kernel: None,
            inodes: Inodes::new(logbook.clone()),
            handles: HashMap::default(),
            first_handle: 0,
            last_handle: 0,
            logbook,
            rewriting: None,
            repeats: VecDeque::new(),
            passes: Default::default(),
            forgotten: (0, None),
            clock,
        }
    }

    pub fn attach(&mut self, kernel: Box<dyn Kernel>) {
        self.kernel = Some(kernel);
    }

    pub fn node(&self, ino: Ino) -> Reply<&Node> {
        self.inodes.get(ino).map(|inode| &inode.node).ok_or(STALE)
    }

    /// The desk that an inode is in.
    pub fn desk(&self, ino: Ino) -> Desk<'_> {
        self.inodes.get(ino)?.desk.as_ref()
    }

    /// Whether the kernel knows `node`, at the top or at any desk.
    pub fn knows(&self, node: &Node) -> bool {
        !self.inodes.find_all(node).is_empty()
    }

    /// The number that `node` has, or would most likely get.
    pub fn number(&self, desk: Desk, node: &Node) -> Ino {
        self.inodes.number(desk, node)
    }

    /// The number of `node`, if the kernel knows it.
    pub fn find(&self, desk: Desk, node: &Node) -> Option<Ino> {
        self.inodes.find(desk, node)
    }

    /// Counts one lookup of `node` by the kernel.
    pub fn remember(&mut self, desk: Desk, node: Node) -> Ino {
        self.inodes.remember(desk, node)
    }

    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        if self.inodes.forget(ino, lookups) {
            self.kernel.iter().for_each(|kernel| kernel.forget_attributes(ino));
        }
        self.forgotten.0 += 1;
        if self.forgotten.0 > 4096 {
            self.forgotten.1 = Some(self.clock.monotonic() + std::time::Duration::from_millis(500));
        }
    }

    /// Parts a node that is deleted or replaced from its inodes.
    pub fn retire(&mut self, node: &Node) {
        self.inodes.find_all(node).into_iter().for_each(|ino| self.inodes.retire(ino));
    }

    /// Parts a node from its inode at one desk only, where each desk has its own.
    pub fn retire_at(&mut self, desk: Desk, node: &Node) {
        self.inodes.find(desk, node).into_iter().for_each(|ino| self.inodes.retire(ino));
    }

    /// An open file must go on answering `fstat` once it is gone, which we cannot tell from a `stat` by a
    /// name that the kernel keeps. This has every name looked up again, and so detaches whatever is
    /// mounted on one.
    pub fn forget_names_if_open(&self, node: &Node) {
        if self.inodes.find_all(node).into_iter().any(|ino| self.is_open(ino)) {
            self.kernel.iter().for_each(|kernel| kernel.forget_names());
        }
    }

    pub fn knows_a_desk(&self) -> bool {
        self.inodes.find_all(&Node::ROOT).len() > 1
    }

    /// The kernel carries an inode over to its new name, and so must we. To other desks it is a change from below.
    pub fn rename(&mut self, desk: Desk, from: &Node, to: Node) {
        self.retire(&to);
        if let Some(ino) = self.inodes.find(desk, from) {
            self.inodes.rename(ino, to);
            self.logbook.note_renamed(ino);
        }
    }

    pub fn set_cache(&mut self, ino: Ino, cache: Cache) {
        if let Some(inode) = self.inodes.get_mut(ino) {
            inode.cache = cache;
        }
        if let Some(inode) = self.inodes.get(ino).filter(|_| cache == Cache::Superseded) {
            self.inodes.log(ino, inode);
        }
    }

    /// Puts all of a file that nobody has open into the page cache. Says whether it did.
    pub fn prime(&self, ino: Ino, bytes: &[u8]) -> bool {
        self.kernel.as_ref().is_some_and(|kernel| kernel.prime(ino, bytes))
    }
}
