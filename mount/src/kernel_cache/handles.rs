//! Open files and folders.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use smalltalk_store::client::Session;
use smalltalk_store::{FileName, Kind, Meta, Role, Status};

use super::{Cache, KernelCache};
use crate::identity::Principal;
use crate::logbook::{FileVersion, Lasting};
use crate::model::{Claiming, Contents, DraftId, Fault, HandleId, Ino, Node, Reply, ViewNode, Working};
use crate::wire::packing;

#[derive(Serialize, Deserialize)]
pub(crate) enum Handle {
    Folder(Listing),
    /// A file of the plain tree. Only a task's is open for writing.
    File(#[serde(with = "packing")] Arc<File>),
    /// A node of this size that the kernel has in its cache, and so will probably never read.
    Cached(Node, u64),
    /// Bytes that were fixed at the open, or a draft's.
    Bytes(Contents),
    /// Files of local state, as they are at each read.
    Local(#[serde(with = "packing")] Vec<PathBuf>),
    /// A blocking file that has not been read yet.
    Waiting(Node),
    /// `.st/claim/<queue>`, before it is read.
    Claiming(Claiming),
    /// `.st/work`, before it is read.
    Working(Working),
    /// One of those three that had read so many bytes when a daemon died.
    Spent(u64),
    /// Its file is handed over by itself.
    Session(#[serde(skip)] OpenSession),
    Draft(DraftId),
    /// `status`, or a control file, open for writing.
    Word(Word),
    /// A file that is replaced whole, open for writing but not yet changed.
    Untruncated(Node),
    /// A file whose replacing was refused. Its writer's tidying up must not empty the file.
    Refused(Node, Fault),
}

/// `None` once it has ended.
pub(crate) type OpenSession = Arc<Mutex<Option<Session>>>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    /// Taken at each read from the start, in order of position.
    #[serde(skip)]
    pub entries: Option<Arc<Vec<Entry>>>,
    pub feeds_cache: bool,
    /// How often the folder has changed since it was opened, and how often it had when the entries were asked for.
    pub changes: u64,
    pub changes_listed: u64,
}

impl Listing {
    pub fn is_outdated(&self) -> bool {
        self.changes != self.changes_listed
    }
}

pub(crate) struct Entry {
    pub position: u64,
    pub name: FileName,
    pub kind: Kind,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Word {
    pub node: Node,
    pub bytes: Vec<u8>,
    pub progress: Progress,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Progress {
    /// Nothing yet, or the start of a word by this principal.
    Partial(Principal),
    /// In effect. A later write may spoil a status, which is then undone: here it is, with the one before.
    Set(Option<(Status, Option<Status>)>),
    Refused,
}

impl Handle {
    pub fn word(node: Node) -> Self {
        Self::Word(Word { node, bytes: Vec::new(), progress: Progress::Partial(Principal::default()) })
    }

    /// Whether a read of it may wait for ever.
    pub fn blocks(&self) -> bool {
        matches!(self, Self::Waiting(_) | Self::Claiming(_) | Self::Working(_))
    }

    /// What is kept of it for after a crash, and the file that must stay open for that.
    fn lasting(&self, node: &Node) -> Option<(Lasting, Option<File>)> {
        Some(match self {
            Self::File(file)
                if node.role() == Some(Role::Task)
                    || matches!(node, Node::Foreign(..) | Node::View(ViewNode::Board(_))) =>
            {
                let writes = fcntl_getfl(file).ok()?.intersects(OFlags::WRONLY | OFlags::RDWR);
                (Lasting::File { version: version_of(file)?, writes }, None)
            }
            Self::Waiting(node) => (Lasting::Waiting(node.clone()), None),
            Self::Claiming(claiming) => (Lasting::Claiming(claiming.clone()), None),
            Self::Working(working) => (Lasting::Working(working.clone()), None),
            Self::Session(session) => {
                session.lock().as_ref().map(|session| (Lasting::Session(session.agent().clone()), session.share()))?
            }
            _ => return None,
        })
    }
}

impl KernelCache {
    pub fn open(&mut self, ino: Ino, handle: Handle) -> HandleId {
        self.last_handle += 1;
        if let Some((lasting, file)) = self.node(ino).ok().and_then(|node| handle.lasting(node)) {
            self.logbook.note_opened(self.last_handle, ino, lasting, file);
        }
        self.insert_handle(self.last_handle, ino, handle);
        self.last_handle
    }

    /// Gives a handle a number that the kernel has, or is about to get.
    pub fn insert_handle(&mut self, id: HandleId, ino: Ino, handle: Handle) {
        if let (None, Some(inode)) = (self.handles.insert(id, (ino, handle)), self.inodes.get_mut(ino)) {
            inode.open_handles += 1;
        }
    }

    /// Whether this was open in a daemon that died, and is unknown here.
    pub fn is_lost(&self, id: HandleId) -> bool {
        id < self.first_handle && !self.handles.contains_key(&id)
    }

    pub fn release(&mut self, id: HandleId) -> Option<Handle> {
        self.logbook.note_closed(id);
        let (ino, handle) = self.handles.remove(&id)?;
        if let Some(inode) = self.inodes.get_mut(ino) {
            inode.open_handles = inode.open_handles.saturating_sub(1);
            if inode.node == Node::Gone {
                self.inodes.retire(ino);
            }
        }
        Some(handle)
    }

    pub fn handle(&self, id: HandleId) -> Reply<&Handle> {
        self.handles.get(&id).map(|(_, handle)| handle).ok_or_else(|| unknown_handle(id))
    }

    pub fn handle_mut(&mut self, id: HandleId) -> Reply<&mut Handle> {
        self.handles.get_mut(&id).map(|(_, handle)| handle).ok_or_else(|| unknown_handle(id))
    }

    pub fn ino_of(&self, id: HandleId) -> Reply<Ino> {
        self.handles.get(&id).map(|(ino, _)| *ino).ok_or_else(|| unknown_handle(id))
    }

    pub fn is_open(&self, ino: Ino) -> bool {
        self.inodes.get(ino).is_some_and(|inode| inode.open_handles > 0)
    }

    pub fn handles_on(&self, ino: Ino) -> impl Iterator<Item = &Handle> {
        let all = self.is_open(ino).then(|| self.handles.values()).into_iter().flatten();
        all.filter(move |(other, _)| *other == ino).map(|(_, handle)| handle)
    }

    /// The inodes through which a draft is open.
    pub fn inodes_of(&self, draft: DraftId) -> impl Iterator<Item = Ino> {
        let open = self.handles.values().filter(move |(_, handle)| matches!(handle, Handle::Draft(id) if *id == draft));
        open.map(|(ino, _)| *ino)
    }

    /// The file that an inode has open, if its name has come to stand for `current` instead. Size and
    /// pages belong to the inode, so it stays with that file, and the name gets another.
    pub fn file_replaced_by(&mut self, ino: Ino, current: &Meta) -> Option<Arc<File>> {
        let mut files =
            self.handles_on(ino).filter_map(|handle| if let Handle::File(file) = handle { Some(file) } else { None });
        let old =
            files.next().filter(|file| Meta::of(&***file).is_ok_and(|meta| meta.identity != current.identity))?.clone();
        drop(files);
        self.set_cache(ino, Cache::Superseded);
        Some(old)
    }
}

/// The kernel makes up no handles, so this one was lost in a crash.
fn unknown_handle(id: HandleId) -> Fault {
    Fault::because(Errno::IO, format!("handle {id} was opened before the daemon died"))
}

pub(crate) fn version_of(file: &File) -> Option<FileVersion> {
    file.metadata().ok().map(|meta| (meta.dev(), meta.ino(), meta.created().ok()))
}
