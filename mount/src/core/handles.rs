//! Open files and folders.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Errno;

use super::listing::Listing;
use super::words::Word;
use super::{Core, Fault, Reply};
use crate::drafts::{Contents, DraftId};
use crate::node::Node;
use crate::world::Ino;

/// The number of an open file or folder.
pub type HandleId = u64;

pub(super) enum Handle {
    Folder(Listing),
    /// A file of the plain tree. Only a task's is open for writing.
    File(Arc<File>),
    /// A node of this size that the kernel has in its cache, and so will probably never read.
    Cached(Node, u64),
    /// Bytes that were fixed at the open, or a draft's.
    Bytes(Contents),
    /// Files of local state, as they are at each read.
    Local(Vec<PathBuf>),
    /// A blocking file that has not been read yet.
    Waiting(Node),
    Draft(DraftId),
    /// `status`, or a control file, open for writing.
    Word(Word),
    /// A file that is replaced whole, open for writing but not yet truncated.
    Untruncated(Node),
}

impl Handle {
    pub fn writes_a_task(&self) -> bool {
        matches!(self, Self::File(file) if fcntl_getfl(&**file).is_ok_and(|flags| flags.intersects(OFlags::RWMODE)))
    }
}

#[derive(Default)]
pub(super) struct Handles {
    open: HashMap<HandleId, (Ino, Handle)>,
    last_id: HandleId,
}

impl Handles {
    pub fn get(&self, id: HandleId) -> Reply<&Handle> {
        self.open.get(&id).map(|(_, handle)| handle).ok_or(Fault(Errno::BADF))
    }

    pub fn get_mut(&mut self, id: HandleId) -> Reply<&mut Handle> {
        self.open.get_mut(&id).map(|(_, handle)| handle).ok_or(Fault(Errno::BADF))
    }

    pub fn ino(&self, id: HandleId) -> Reply<Ino> {
        self.open.get(&id).map(|(ino, _)| *ino).ok_or(Fault(Errno::BADF))
    }

    /// The inodes through which a draft is open.
    pub fn of_draft(&self, draft: DraftId) -> impl Iterator<Item = Ino> {
        self.open
            .values()
            .filter(move |(_, handle)| matches!(handle, Handle::Draft(id) if *id == draft))
            .map(|(ino, _)| *ino)
    }

    pub fn on(&mut self, ino: Ino) -> impl Iterator<Item = &mut Handle> {
        self.open.values_mut().filter(move |(other, _)| *other == ino).map(|(_, handle)| handle)
    }
}

impl Core {
    pub(super) fn add_handle(&mut self, ino: Ino, handle: Handle) -> HandleId {
        if let Some(inode) = self.inodes.get_mut(ino) {
            inode.open_handles += 1;
        }
        self.handles.last_id += 1;
        self.handles.open.insert(self.handles.last_id, (ino, handle));
        self.handles.last_id
    }

    /// The last close of a file or folder. For a draft's last handle, that is the send.
    pub fn release(&mut self, id: HandleId) {
        let Some((ino, handle)) = self.handles.open.remove(&id) else { return };
        if let Some(inode) = self.inodes.get_mut(ino) {
            inode.open_handles = inode.open_handles.saturating_sub(1);
            if inode.node == Node::Gone {
                self.inodes.retire(ino);
            }
        }
        if let Handle::Draft(draft) = handle {
            self.close_draft(draft);
        }
    }
}
