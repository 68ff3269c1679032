//! Filling the page cache with a listing's next file while its reader is busy with the last.

use super::{Caching, Core};
use crate::inodes::Cache;
use crate::world::Ino;

/// The files that the kernel was last told of in a listing, and which of them is due.
#[derive(Default)]
pub(super) struct ReadAhead {
    listed: Vec<Ino>,
    due: Option<Ino>,
}

impl ReadAhead {
    pub fn note_listed(&mut self, files: Vec<Ino>) {
        if !files.is_empty() {
            self.listed = files;
        }
    }

    /// Expects the file after this one next.
    pub fn note_opened(&mut self, ino: Ino) {
        if let Some(position) = self.listed.iter().position(|listed| *listed == ino) {
            self.listed.drain(..=position);
            self.due = self.listed.first().copied();
        } else {
            self.listed.clear();
        }
    }
}

impl Core {
    /// Does what the next open is likely to need. Call it once a request has been answered.
    pub(crate) fn read_ahead(&mut self) {
        if let Some(ino) = self.read_ahead.due.take()
            && let Some(inode) = self.inodes.get(ino).filter(|inode| inode.cache == Cache::Cold)
            && self.is_cached(&inode.node)
        {
            let opened = self.open_cached(&self.identities.caller(0), ino, inode.node.clone());
            // With no open to tell it so, the kernel has not dropped what it may hold from before.
            if let (Ok((_, Caching::Fresh)), Some(inode)) = (opened, self.inodes.get_mut(ino)) {
                inode.cache = Cache::Cold;
            }
        }
    }
}
