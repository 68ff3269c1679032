//! Reading files.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use smalltalk_store::{FileName, Folder, Mailbox, Meta, Place, Role};

use super::handles::{Handle, HandleId};
use super::opening::{Caching, Opened};
use super::words::Word;
use super::{Core, Fault, Reply, STALE};
use crate::caller::Caller;
use crate::descriptors::check_spare;
use crate::drafts::{Contents, read_at, slice};
use crate::inodes::Cache;
use crate::node::Node;
use crate::views::{Content, Unread, ViewNode};
use crate::world::Ino;

/// A file up to this size goes into the page cache as it is opened, which saves the read's round trip.
const SMALL: u16 = 32 << 10;

impl Core {
    pub(super) fn open_for_reading(&mut self, caller: &Caller, ino: Ino, node: Node) -> Reply<Opened> {
        self.read_ahead.note_opened(ino);
        let (handle, caching) = match &node {
            _ if self.is_cached(&node) => self.open_cached(caller, ino, node)?,
            Node::Draft(id) => (Handle::Bytes(self.drafts.get(*id).ok_or(STALE)?.contents.share()), Caching::Direct),
            Node::View(ViewNode::Waits(_)) => (Handle::Waiting(node), Caching::Direct),
            Node::Foreign(place, names) => {
                let (dir, name) = self.foreign_parent(place, names)?.ok_or(STALE)?;
                (Handle::File(dir.open_file(name)?.ok_or(STALE)?.0.into()), Caching::Fresh)
            }
            _ => {
                // An open with `O_TRUNC` empties the kernel's copy of a file that we keep whole.
                let is_replaced = matches!(&node, Node::File(place, name) if matches!(place.role(name), Role::Status | Role::DisplayName | Role::Now));
                let content = self.content(caller, &node)?;
                let handle = self.handle_for(content)?;
                let is_mappable = matches!(handle, Handle::File(_)) && !is_replaced;
                (handle, if is_mappable { Caching::Fresh } else { Caching::Direct })
            }
        };
        if let Handle::File(file) = &handle {
            check_spare(file)?;
        }
        Ok(Opened { handle: self.add_handle(ino, handle), caching, needs_flush: false })
    }

    fn handle_for(&mut self, content: Option<Content>) -> Reply<Handle> {
        match content.ok_or(STALE)? {
            Content::Plain(place, name) => Ok(Handle::File(self.open_plain(&place, &name)?.ok_or(STALE)?.0.into())),
            Content::Text(text) => Ok(Handle::Bytes(Contents::Memory(text))),
            Content::Local(paths) => Ok(Handle::Local(paths)),
            Content::Folder | Content::Link(_) => Err(Fault(Errno::ISDIR)),
        }
    }

    fn open_plain(&mut self, place: &Place, name: &FileName) -> Reply<Option<(File, Meta)>> {
        Ok(self.dir_for_reading(place)?.map_or(Ok(None), |dir| dir.open_listed(name))?)
    }

    /// Opens a file, following mail that has been archived meanwhile.
    fn open_wherever(&mut self, place: &Place, name: &FileName) -> Reply<(File, Meta)> {
        match (self.open_plain(place, name)?, place) {
            (None, Place::Folder(agent, Folder::Inbox)) => {
                self.open_plain(&Place::mailbox(agent, Mailbox::Archive), name)?
            }
            (opened, _) => opened,
        }
        .ok_or(STALE)
    }

    pub(super) fn open_cached(&mut self, caller: &Caller, ino: Ino, node: Node) -> Reply<(Handle, Caching)> {
        let inode = self.inodes.get(ino).ok_or(STALE)?;
        if let Cache::Primed(size) = inode.cache {
            return Ok((Handle::Cached(node, size.into()), Caching::Keep));
        }
        let (was, is_alone) = (inode.cache, inode.open_handles == 0);
        let can_prime = |size: u64| was == Cache::Cold && is_alone && (1..=SMALL.into()).contains(&size);
        let is_in_a_thread = matches!(node, Node::View(ViewNode::Threads(_) | ViewNode::Sent(_)));
        let (handle, bytes) = match self.content(caller, &node)?.ok_or(STALE)? {
            Content::Plain(place, name) => {
                let (file, meta) = if is_in_a_thread {
                    self.open_wherever(&place, &name)?
                } else {
                    self.open_plain(&place, &name)?.ok_or(STALE)?
                };
                let bytes = can_prime(meta.size).then(|| read_at(&file, 0, meta.size as usize)).transpose()?;
                (Handle::File(file.into()), bytes)
            }
            // The page cache is shared, so every reader must be given the present text.
            Content::Text(text) => {
                (Handle::Cached(node, text.len() as u64), can_prime(text.len() as u64).then(|| text.to_vec()))
            }
            _ => return Err(Fault(Errno::ISDIR)),
        };
        let primed = bytes.filter(|bytes| self.kernel.as_ref().is_some_and(|kernel| kernel.prime(ino, bytes)));
        let caching = if was == Cache::Valid || primed.is_some() { Caching::Keep } else { Caching::Fresh };
        self.inodes.get_mut(ino).ok_or(STALE)?.cache =
            primed.map_or(Cache::Valid, |bytes| Cache::Primed(bytes.len() as u16));
        Ok((handle, caching))
    }

    /// Reads up to `length` bytes; fewer only at the end.
    pub fn read(&mut self, caller: &Caller, handle: HandleId, offset: u64, length: usize) -> Reply<Vec<u8>> {
        let replacement = match self.handles.get(handle)? {
            Handle::File(file) => return Ok(read_at(file, offset, length)?),
            Handle::Bytes(contents) => return Ok(contents.read(offset, length)?),
            Handle::Local(paths) => return read_local(paths, offset, length),
            Handle::Draft(id) => return Ok(self.drafts.get(*id).ok_or(STALE)?.contents.read(offset, length)?),
            Handle::Folder(_) => return Err(Fault(Errno::ISDIR)),
            Handle::Word(Word { node, .. }) | Handle::Untruncated(node) | Handle::Cached(node, _) => {
                let node = node.clone();
                return self.read_node(caller, &node, offset, length);
            }
            Handle::Waiting(_) if self.are_waits_ended() => return Err(Fault(Errno::NOTCONN)),
            Handle::Waiting(Node::View(ViewNode::Waits(wait))) => match wait.clone().answer(&mut self.sources)? {
                Some(Content::Plain(place, name)) => Handle::File(Arc::new(self.open_wherever(&place, &name)?.0)),
                content => self.handle_for(content)?,
            },
            Handle::Waiting(_) => return Err(STALE),
        };
        *self.handles.get_mut(handle)? = replacement;
        self.read(caller, handle, offset, length)
    }

    fn read_node(&mut self, caller: &Caller, node: &Node, offset: u64, length: usize) -> Reply<Vec<u8>> {
        let content = match node {
            // Its view may have dropped it since it was opened.
            Node::View(ViewNode::Unread(Unread::Message(agent, name))) => {
                Some(Content::Plain(Place::mailbox(agent, Mailbox::Inbox), name.clone()))
            }
            _ => self.content(caller, node)?,
        };
        match content {
            Some(Content::Plain(place, name)) => Ok(read_at(&self.open_wherever(&place, &name)?.0, offset, length)?),
            Some(Content::Text(text)) => Ok(slice(&text, offset, length).to_vec()),
            _ => Err(STALE),
        }
    }
}

fn read_local(paths: &[PathBuf], mut offset: u64, length: usize) -> Reply<Vec<u8>> {
    let mut bytes = Vec::new();
    for file in paths.iter().filter_map(|path| File::open(path).ok()) {
        let size = file.metadata()?.len();
        bytes.extend(read_at(&file, offset, (length - bytes.len()).min(size.saturating_sub(offset) as usize))?);
        offset = offset.saturating_sub(size);
    }
    Ok(bytes)
}
