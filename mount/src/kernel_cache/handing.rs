//! Taking over what the kernel holds from an earlier daemon, and leaving it to a later one.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smalltalk_store::Agent;

use super::inodes::SHARDS;
use super::invalidation::STEP;
use super::retry::Retries;
use super::{Handle, KernelCache};
use crate::logbook::Entry;
use crate::model::{DraftId, HandleId, Ino, Node};

/// What [`KernelCache::legacy`] is unpacked as.
#[derive(Deserialize)]
pub(crate) struct Inheritance(HashMap<HandleId, (Ino, Handle)>, Vec<(Ino, Option<Agent>, DraftId)>, Retries);

impl KernelCache {
    /// What the logbook leaves out: most handles, and the inodes of these drafts.
    pub fn legacy(&self, drafts: impl Iterator<Item = DraftId>) -> impl Serialize {
        let inodes_of =
            |id| self.inodes.find_all(&Node::Draft(id)).into_iter().map(move |ino| (ino, self.desk(ino), id));
        (&self.handles, drafts.flat_map(inodes_of).collect::<Vec<_>>(), &self.retries)
    }

    pub fn inherit(&mut self, Inheritance(handles, drafts, retries): Inheritance) {
        drafts.into_iter().for_each(|(ino, desk, id)| self.inodes.inherit(ino, desk, Node::Draft(id)));
        handles.into_iter().for_each(|(id, (ino, handle))| self.insert_handle(id, ino, handle));
        self.retries = retries;
    }

    /// Takes in an entry of an earlier daemon's about an inode.
    pub fn inherit_inode(&mut self, entry: Entry) {
        match entry {
            Entry::Inode(ino, desk, node) => self.inodes.inherit(ino, desk, node),
            Entry::Forgotten(ino) => self.inodes.remove(ino),
            _ => {}
        }
    }

    /// Parts an inode from its node, so that the kernel looks its name up again, and gets another.
    pub fn disown(&mut self, ino: Ino) {
        self.inodes.rename(ino, Node::Gone);
        self.invalidate_inode(ino);
    }

    /// A number that an earlier daemon gave out would put one writer's bytes into another's file.
    pub fn count_handles_from(&mut self, id: HandleId) {
        (self.first_handle, self.last_handle) = (id, id);
    }

    pub fn all_handles(&self) -> impl Iterator<Item = &Handle> {
        self.handles.values().map(|(_, handle)| handle)
    }

    /// Takes a rewrite of the logbook one step on, or begins one that is due.
    pub(super) fn continue_rewriting(&mut self) {
        if self.rewriting.is_none() && self.logbook.needs_rewriting(self.inodes.count) {
            self.logbook.begin_rewriting();
            self.rewriting = Some(0);
        }
        let mut seen = 0;
        while let Some(shard) = self.rewriting.filter(|_| seen < STEP) {
            seen += self.inodes.log_shard(shard);
            self.rewriting = Some(shard + 1).filter(|next| *next < SHARDS);
            if self.rewriting.is_none() {
                self.logbook.end_rewriting();
            }
        }
    }
}
