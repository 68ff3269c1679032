//! The nodes that the kernel knows, by inode number.
//!
//! A node's number is its hash, so a listing can name inodes without remembering them, and one
//! table serves both directions. Only a node whose hash is taken, as after a rename, needs more.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::node::Node;
use crate::world::Ino;

/// The inode number of the top of the mount.
pub const ROOT_INO: Ino = 1;

pub(crate) struct Inode {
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
}

pub(crate) struct Inodes {
    table: HashMap<Ino, Box<Inode>>,
    displaced: HashMap<Node, Ino>,
    hasher: RandomState,
    spare: u64,
}

impl Inodes {
    pub fn new() -> Self {
        let mut inodes =
            Self { table: HashMap::default(), displaced: HashMap::default(), hasher: RandomState::default(), spare: 0 };
        inodes.displaced.insert(Node::ROOT, ROOT_INO);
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
        Some(self.number(node)).filter(|ino| self.table.get(ino).is_some_and(|inode| inode.node == *node))
    }

    pub fn get(&self, ino: Ino) -> Option<&Inode> {
        self.table.get(&ino).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, ino: Ino) -> Option<&mut Inode> {
        self.table.get_mut(&ino).map(Box::as_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ino, &Node)> {
        self.table.iter().map(|(ino, inode)| (*ino, &inode.node))
    }

    /// Counts one lookup of `node` by the kernel.
    pub fn remember(&mut self, node: Node) -> Ino {
        let mut ino = self.number(&node);
        while self.table.get(&ino).is_some_and(|inode| inode.node != node) {
            self.spare += 1;
            ino = self.hash(self.spare);
            self.displaced.insert(node.clone(), ino);
        }
        self.table
            .entry(ino)
            .or_insert_with(|| Box::new(Inode { node, lookups: 0, open_handles: 0, cache: Cache::Cold }))
            .lookups += 1;
        ino
    }

    /// Returns whether the kernel may know the inode still, from before it was last
    /// [retired](Self::retire).
    pub fn forget(&mut self, ino: Ino, lookups: u64) -> bool {
        let Some(inode) = self.table.get_mut(&ino).filter(|_| ino != ROOT_INO) else { return false };
        let is_overdrawn = lookups > inode.lookups;
        inode.lookups = inode.lookups.saturating_sub(lookups);
        if inode.lookups == 0 && inode.open_handles == 0 {
            self.remove(ino);
        }
        is_overdrawn
    }

    fn remove(&mut self, ino: Ino) {
        if let Some(inode) = self.table.remove(&ino) {
            self.displaced.remove(&inode.node);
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
        let Some(inode) = self.table.get_mut(&ino) else { return };
        self.displaced.remove(&std::mem::replace(&mut inode.node, node.clone()));
        if node != Node::Gone {
            self.displaced.insert(node, ino);
        }
    }

    /// Gives back the room of forgotten inodes. Says whether there was much of it.
    pub fn shrink(&mut self) -> bool {
        let is_sparse = self.table.capacity() > 4096 && self.table.capacity() > 4 * self.table.len();
        if is_sparse {
            self.table.shrink_to_fit();
            self.displaced.shrink_to_fit();
        }
        is_sparse
    }
}
