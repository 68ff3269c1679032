//! The nodes that the kernel knows, by inode number.
//!
//! A node's number is its hash, so a listing can name inodes without remembering them, and one
//! table serves both directions. Only a node whose hash is taken, as after a rename, needs more.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::model::{Ino, Node, ROOT_INO};

/// The table is in pieces, so that neither growing it nor going through it is ever one long step.
pub(super) const SHARDS: usize = 512;

pub(super) struct Inode {
    pub node: Node,
    lookups: u64,
    pub open_handles: u32,
    pub cache: Cache,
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

pub(super) struct Inodes {
    shards: Vec<HashMap<Ino, Box<Inode>>>,
    displaced: HashMap<Node, Ino>,
    hasher: RandomState,
    spare: u64,
}

impl Inode {
    fn stands_for(&self, node: &Node) -> bool {
        self.node == *node && self.cache != Cache::Superseded
    }
}

fn shard_of(ino: Ino) -> usize {
    ino as usize % SHARDS
}

impl Inodes {
    pub fn new() -> Self {
        let (shards, displaced) = ((0..SHARDS).map(|_| HashMap::default()).collect(), [(Node::ROOT, ROOT_INO)]);
        let mut inodes =
            Self { shards, displaced: displaced.into_iter().collect(), hasher: RandomState::default(), spare: 0 };
        inodes.remember(Node::ROOT);
        inodes
    }

    fn hash(&self, value: impl std::hash::Hash) -> Ino {
        (self.hasher.hash_one(value) >> 1).max(ROOT_INO + 1)
    }

    /// The number that `node` has, or would most likely get.
    pub fn number(&self, node: &Node) -> Ino {
        self.displaced.get(node).copied().unwrap_or_else(|| self.hash(node))
    }

    /// The number of `node`, if the kernel knows it.
    pub fn find(&self, node: &Node) -> Option<Ino> {
        Some(self.number(node)).filter(|ino| self.get(*ino).is_some_and(|inode| inode.stands_for(node)))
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
    pub fn remember(&mut self, node: Node) -> Ino {
        let mut ino = self.number(&node);
        while self.get(ino).is_some_and(|inode| !inode.stands_for(&node)) {
            self.spare += 1;
            ino = self.hash(self.spare);
            self.displaced.insert(node.clone(), ino);
        }
        let new = || Box::new(Inode { node, lookups: 0, open_handles: 0, cache: Cache::Cold });
        self.shards[shard_of(ino)].entry(ino).or_insert_with(new).lookups += 1;
        ino
    }

    /// Returns whether the kernel may know the inode still, from before it was last
    /// [retired](Self::retire).
    pub fn forget(&mut self, ino: Ino, lookups: u64) -> bool {
        let Some(inode) = self.get_mut(ino).filter(|_| ino != ROOT_INO) else { return false };
        let is_overdrawn = lookups > inode.lookups;
        inode.lookups = inode.lookups.saturating_sub(lookups);
        if inode.lookups == 0 && inode.open_handles == 0 {
            self.remove(ino);
        }
        is_overdrawn
    }

    fn remove(&mut self, ino: Ino) {
        let shard = &mut self.shards[shard_of(ino)];
        let Some(inode) = shard.remove(&ino) else { return };
        if shard.capacity() > 4 * shard.len().max(4) {
            shard.shrink_to_fit();
        }
        self.undisplace(ino, &inode.node);
    }

    fn undisplace(&mut self, ino: Ino, node: &Node) {
        if self.displaced.get(node) == Some(&ino) {
            self.displaced.remove(node);
        }
        if self.displaced.capacity() > 4 * self.displaced.len().max(256) {
            self.displaced.shrink_to_fit();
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
        let old = std::mem::replace(&mut inode.node, node.clone());
        self.undisplace(ino, &old);
        if node != Node::Gone {
            self.displaced.insert(node, ino);
        }
    }
}
