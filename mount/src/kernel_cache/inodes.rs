//! The nodes that the kernel knows, by inode number.
//!
//! A node has an inode at the top and one at each desk, since a request says nothing else of the path
//! that it came by. The number is the hash of both, so a listing can name inodes without remembering
//! them, and one table serves both directions. Only a node whose hash is taken, as after a rename, needs more.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use smalltalk_store::Agent;
use smallvec::SmallVec;

use crate::logbook::{Entry, Logbook};
use crate::model::{Desk, Ino, Node, ROOT_INO};

/// The table is in pieces, so that neither growing it nor going through it is ever one long step.
pub(super) const SHARDS: usize = 512;

pub(super) struct Inode {
    pub desk: Option<Agent>,
    pub node: Node,
    lookups: u64,
    pub open_handles: u32,
    pub cache: Cache,
    /// Whether an earlier daemon gave it out, so that its lookups are not all counted.
    pub is_inherited: bool,
}

/// What the kernel holds of a file's bytes or a folder's listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cache {
    /// It has not been opened since it was looked up.
    Cold,
    /// All of a file of this size was put there.
    Primed(u16),
    Valid,
    Stale,
    /// It is of a file that was replaced while open. The name has another inode now.
    Superseded,
}

pub(super) type Aliases = SmallVec<[Ino; 2]>;

pub(super) struct Inodes {
    shards: Vec<HashMap<Ino, Box<Inode>>>,
    /// By the number that each would have had.
    displaced: HashMap<Ino, Ino>,
    /// The desks' inodes of a node, by the hash of that node at the top.
    at_desks: Vec<HashMap<Ino, Aliases>>,
    hasher: RandomState,
    spare: u64,
    pub count: usize,
    logbook: Arc<Logbook>,
}

impl Inode {
    fn stands_for(&self, desk: Desk, node: &Node) -> bool {
        self.desk.as_ref() == desk && self.node == *node && self.cache != Cache::Superseded
    }

    /// A draft does not outlast a crash, and a send should not pay for an entry.
    fn is_logged(&self) -> bool {
        !matches!(self.node, Node::Draft(_))
    }

    fn entry(&self, ino: Ino) -> Entry {
        Entry::Inode(
            ino,
            self.desk.clone(),
            if self.cache == Cache::Superseded { Node::Gone } else { self.node.clone() },
        )
    }
}

fn shard_of(ino: Ino) -> usize {
    ino as usize % SHARDS
}

fn sharded<T>() -> Vec<HashMap<Ino, T>> {
    (0..SHARDS).map(|_| HashMap::default()).collect()
}

fn remove_and_shrink<T>(table: &mut HashMap<Ino, T>, ino: Ino) -> Option<T> {
    let removed = table.remove(&ino);
    if table.capacity() > 4 * table.len().max(4) {
        table.shrink_to_fit();
    }
    removed
}

impl Inodes {
    pub fn new(logbook: Arc<Logbook>) -> Self {
        let (displaced, hasher) = (HashMap::default(), RandomState::default());
        let mut inodes =
            Self { shards: sharded(), displaced, at_desks: sharded(), hasher, spare: 0, count: 0, logbook };
        inodes.displaced.insert(inodes.hash_of(None, &Node::ROOT), ROOT_INO);
        inodes.remember(None, Node::ROOT);
        inodes
    }

    fn hash(&self, value: impl std::hash::Hash) -> Ino {
        (self.hasher.hash_one(value) >> 1).max(ROOT_INO + 1)
    }

    fn hash_of(&self, desk: Desk, node: &Node) -> Ino {
        self.hash((desk, node))
    }

    /// The number that `node` has, or would most likely get.
    pub fn number(&self, desk: Desk, node: &Node) -> Ino {
        let hash = self.hash_of(desk, node);
        self.displaced.get(&hash).copied().unwrap_or(hash)
    }

    /// The number of `node`, if the kernel knows it.
    pub fn find(&self, desk: Desk, node: &Node) -> Option<Ino> {
        Some(self.number(desk, node)).filter(|ino| self.get(*ino).is_some_and(|inode| inode.stands_for(desk, node)))
    }

    /// Every inode that stands for `node`, at the top or at a desk.
    pub fn find_all(&self, node: &Node) -> Aliases {
        let hash = self.hash_of(None, node);
        let mut all = self.at_desks[shard_of(hash)].get(&hash).cloned().unwrap_or_default();
        all.push(self.displaced.get(&hash).copied().unwrap_or(hash));
        all.retain(|ino| self.get(*ino).is_some_and(|inode| inode.stands_for(inode.desk.as_ref(), node)));
        all
    }

    pub fn get(&self, ino: Ino) -> Option<&Inode> {
        self.shards[shard_of(ino)].get(&ino).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, ino: Ino) -> Option<&mut Inode> {
        self.shards[shard_of(ino)].get_mut(&ino).map(Box::as_mut)
    }

    pub fn shard(&self, number: usize) -> impl ExactSizeIterator<Item = (Ino, &Node)> {
        self.shards[number].iter().map(|(ino, inode)| (*ino, &inode.node))
    }

    /// Counts one lookup of `node` by the kernel.
    pub fn remember(&mut self, desk: Desk, node: Node) -> Ino {
        let mut ino = self.number(desk, &node);
        while self.get(ino).is_some_and(|inode| !inode.stands_for(desk, &node)) {
            self.spare += 1;
            ino = self.hash(self.spare);
        }
        match self.get_mut(ino) {
            Some(inode) => inode.lookups += 1,
            None => {
                let desk = desk.cloned();
                let inode = Inode { desk, node, lookups: 1, open_handles: 0, cache: Cache::Cold, is_inherited: false };
                self.log(ino, &inode);
                self.insert(ino, inode);
            }
        }
        ino
    }

    /// Has a number that an earlier daemon gave out stand for `node`. What the kernel holds of it may be out of date.
    pub fn inherit(&mut self, ino: Ino, desk: Option<Agent>, node: Node) {
        self.remove(ino);
        self.insert(ino, Inode { desk, node, lookups: 0, open_handles: 0, cache: Cache::Stale, is_inherited: true });
    }

    fn insert(&mut self, ino: Ino, inode: Inode) {
        if inode.node != Node::Gone {
            self.link(ino, inode.desk.as_ref(), &inode.node);
        }
        self.shards[shard_of(ino)].insert(ino, Box::new(inode));
        self.count += 1;
    }

    pub fn log(&self, ino: Ino, inode: &Inode) {
        if inode.is_logged() {
            self.logbook.note(|| inode.entry(ino));
        }
    }

    /// Returns how many there were.
    pub fn log_shard(&self, number: usize) -> usize {
        self.shards[number].iter().for_each(|(ino, inode)| self.log(*ino, inode));
        self.shards[number].len()
    }

    /// Makes the way from `node` to its inode.
    fn link(&mut self, ino: Ino, desk: Desk, node: &Node) {
        let hash = self.hash_of(desk, node);
        _ = if ino == hash { self.displaced.remove(&hash) } else { self.displaced.insert(hash, ino) };
        if desk.is_some() {
            let hash = self.hash_of(None, node);
            self.at_desks[shard_of(hash)].entry(hash).or_default().push(ino);
        }
    }

    fn unlink(&mut self, ino: Ino, desk: Desk, node: &Node) {
        let hash = self.hash_of(desk, node);
        if self.displaced.get(&hash) == Some(&ino) {
            remove_and_shrink(&mut self.displaced, hash);
        }
        if desk.is_some() {
            let hash = self.hash_of(None, node);
            let shard = &mut self.at_desks[shard_of(hash)];
            if let Some(aliases) = shard.get_mut(&hash) {
                aliases.retain(|other| *other != ino);
                if aliases.is_empty() {
                    remove_and_shrink(shard, hash);
                }
            }
        }
    }

    /// Returns whether the kernel may know the inode still, from before it was last
    /// [retired](Self::retire).
    pub fn forget(&mut self, ino: Ino, lookups: u64) -> bool {
        let Some(inode) = self.get_mut(ino).filter(|_| ino != ROOT_INO) else { return false };
        // Nothing tells whether this is the last, and a working folder or a bind cannot be looked up again.
        // Nor can a draft whose writer has spent its one retry, but that is retired in time.
        if inode.is_inherited && (inode.node.may_be_held() || !inode.is_logged()) {
            return false;
        }
        let is_overdrawn = lookups > inode.lookups || inode.is_inherited;
        inode.lookups = inode.lookups.saturating_sub(lookups);
        if inode.lookups == 0 && inode.open_handles == 0 {
            self.remove(ino);
        }
        is_overdrawn
    }

    pub fn remove(&mut self, ino: Ino) {
        if let Some(inode) = remove_and_shrink(&mut self.shards[shard_of(ino)], ino) {
            self.unlink(ino, inode.desk.as_ref(), &inode.node);
            self.count -= 1;
            if inode.is_logged() {
                self.logbook.note(|| Entry::Forgotten(ino));
            }
        }
    }

    /// Parts an inode from its node. The kernel may hold on to it for ever, so we do not wait for it
    /// to forget: an unknown inode answers `ESTALE`.
    pub fn retire(&mut self, ino: Ino) {
        match self.get(ino) {
            Some(inode) if inode.open_handles > 0 => self.rename(ino, Node::Gone),
            _ => self.remove(ino),
        }
    }

    /// Has an inode stand for another node, as the kernel does after a rename.
    pub fn rename(&mut self, ino: Ino, node: Node) {
        let Some(inode) = self.get_mut(ino) else { return };
        let (desk, old) = (inode.desk.clone(), std::mem::replace(&mut inode.node, node.clone()));
        self.unlink(ino, desk.as_ref(), &old);
        if node != Node::Gone {
            self.link(ino, desk.as_ref(), &node);
        }
        self.logbook.note(|| Entry::Inode(ino, desk, node));
    }
}
