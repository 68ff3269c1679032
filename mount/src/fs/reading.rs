//! Reading files.

use std::fs::File;
use std::path::PathBuf;

use rustix::io::Errno;
use smalltalk_store::{Mailbox, Meta, Place, Role, read_at};

use super::{Core, Request};
use crate::delivery::LARGE;
use crate::identity::Caller;
use crate::kernel_cache::{Cache, Handle, Word};
use crate::logbook::{Entry, Lasting};
use crate::model::{Caching, Contents, HandleId, Ino, NOT_FOUND, Node, Opened, Reply, STALE, Unread, ViewNode};
use crate::slow::Attempt;
use crate::sys::descriptors::check_spare;
use crate::views::{Content, Upkeep, view};

/// A file up to this size goes into the page cache as it is opened, which saves the read's round trip.
const SMALL: u16 = 32 << 10;

impl Request<'_> {
    pub(super) fn open_for_reading(self, caller: &Caller, ino: Ino, node: Node) -> Attempt<Opened> {
        let is_cached = self.is_cached(&node);
        let is_primed = is_cached && matches!(self.cache.peek_at_cache(ino), Cache::Primed(_));
        let is_wait = matches!(node, Node::View(ViewNode::Waits(_)));
        let content = if is_primed || is_wait { None } else { self.content(caller, &node)? };
        let is_current = self.is_current();
        let core = self.commit();
        core.cache.read_ahead.note_opened(ino);
        if let (Node::Draft(id), Some(_)) = (&node, caller.desk())
            && let Some(address) = core.drafts.deny_reading(*id)
        {
            core.explain_if_sent(caller, &address);
            return Err(NOT_FOUND.into());
        }
        let (handle, caching) = match (&node, content) {
            (_, content) if is_cached => core.open_cached(ino, node, content, is_current)?,
            (Node::Draft(id), _) => (Handle::Bytes(core.drafts.outline(*id).ok_or(STALE)?.contents), Caching::Direct),
            _ if is_wait => (Handle::Waiting(node), Caching::Direct),
            (Node::Foreign(place, names), _) => {
                let (dir, name) = core.foreign_parent(place, names)?.ok_or(STALE)?;
                (core.file_handle(ino, dir.open_file(name)?)?, Caching::Fresh)
            }
            (_, Some(Content::Plain(place, name))) => {
                // An open with `O_TRUNC` empties the kernel's copy of a file that we keep whole.
                let caching =
                    if node.role().is_some_and(Role::is_replaced_whole) { Caching::Direct } else { Caching::Fresh };
                (core.file_handle(ino, core.tree.open(&place, &name, false)?)?, caching)
            }
            (_, content) => (core.handle_for(content.ok_or(STALE)?)?, Caching::Direct),
        };
        if let Handle::File(file) = &handle {
            check_spare(file)?;
        }
        Ok(Opened { handle: core.cache.open(ino, handle), caching, needs_flush: false })
    }

    /// Reads up to `length` bytes; fewer only at the end.
    pub fn read(self, caller: &Caller, handle: HandleId, offset: u64, length: usize) -> Attempt<Vec<u8>> {
        let content = match self.cache.handle(handle)? {
            Handle::Draft(id) => self.drafts.outline(*id).map(|draft| Content::Draft(draft.contents, draft.size)),
            // Its view may have dropped it since it was opened.
            Handle::Cached(Node::View(ViewNode::Unread(Unread::Message(agent, name))), _) => {
                Some(Content::Plain(Place::mailbox(agent, Mailbox::Inbox), name.clone()))
            }
            Handle::Word(Word { node, .. })
            | Handle::Untruncated(node)
            | Handle::Refused(node, _)
            | Handle::Cached(node, _) => self.content(caller, node)?,
            handle if handle.blocks() && self.are_waits_ended() => {
                return Err(Errno::NOTCONN.into());
            }
            Handle::Claiming(claiming) => {
                let claiming = claiming.clone();
                let (core, line) = self.claim(caller, &claiming)?;
                return Ok(core.fix_and_read(handle, Handle::Bytes(line), offset, length)?);
            }
            Handle::Working(working) => {
                let working = working.clone();
                let (core, text) = self.take_work(caller, &working)?;
                return Ok(core.fix_and_read(handle, Handle::Bytes(text), offset, length)?);
            }
            Handle::Session(_) => return Ok(Vec::new()),
            Handle::Waiting(Node::View(ViewNode::Waits(wait))) => {
                let Some(answer) = self.sources().answer(wait)? else {
                    self.permit_waiting(caller, wait)?;
                    return Err(self.findings().wait_again());
                };
                self.admit_to(caller, Some(&answer))?;
                let fixed = self.handle_for(answer)?;
                return Ok(self.commit().fix_and_read(handle, fixed, offset, length)?);
            }
            fixed => return Ok(read_fixed(fixed, offset, length)?),
        };
        Ok(read_fixed(&self.handle_for(content.ok_or(STALE)?)?, offset, length)?)
    }
}

impl Core {
    /// Gives the handle of a blocking file what it has waited for, and reads from that.
    fn fix_and_read(&mut self, id: HandleId, fixed: Handle, offset: u64, length: usize) -> Reply<Vec<u8>> {
        let size = match &fixed {
            Handle::Bytes(Contents::Memory(bytes)) => bytes.len() as u64,
            Handle::File(file) => Meta::of(&**file)?.size,
            _ => u64::MAX,
        };
        let ino = self.cache.ino_of(id)?;
        self.logbook.note(|| Entry::Opened(id, ino, Lasting::Spent(size)));
        let handle = self.cache.handle_mut(id)?;
        *handle = fixed;
        read_fixed(handle, offset, length)
    }

    /// If the file was replaced since the caller looked it up, the open is taken to have come first.
    fn file_handle(&mut self, ino: Ino, opened: Option<(File, Meta)>) -> Reply<Handle> {
        let (file, meta) = opened.ok_or(STALE)?;
        Ok(Handle::File(self.cache.file_replaced_by(ino, &meta).unwrap_or_else(|| file.into())))
    }

    /// A handle that reads what this is now, whatever becomes of it.
    fn handle_for(&self, content: Content) -> Reply<Handle> {
        match content {
            Content::Plain(place, name) => {
                Ok(Handle::File(self.tree.open(&place, &name, true)?.ok_or(STALE)?.0.into()))
            }
            Content::Text(text) => Ok(Handle::Bytes(Contents::Memory(text))),
            Content::Draft(contents, _) => Ok(Handle::Bytes(contents)),
            Content::Local(paths) => Ok(Handle::Local(paths)),
            Content::Folder | Content::Link(_) => Err(Errno::ISDIR.into()),
        }
    }

    /// A primed inode needs no `content`.
    fn open_cached(
        &mut self,
        ino: Ino,
        node: Node,
        content: Option<Content>,
        is_current: bool,
    ) -> Reply<(Handle, Caching)> {
        let was = self.cache.cache(ino);
        if let Cache::Primed(size) = was {
            return Ok((Handle::Cached(node, size.into()), Caching::Keep));
        }
        let can_prime =
            |size: u64| was == Cache::Cold && !self.cache.is_open(ino) && (1..=SMALL.into()).contains(&size);
        let (handle, bytes) = match content.ok_or(STALE)? {
            Content::Plain(place, name) if is_current => {
                let follows = matches!(&node, Node::View(shown) if view(shown).upkeep() == Some(Upkeep::Index));
                let (file, meta) = self.tree.open(&place, &name, follows)?.ok_or(STALE)?;
                let bytes = can_prime(meta.size).then(|| read_at(&file, 0, meta.size as usize)).transpose()?;
                (Handle::File(file.into()), bytes)
            }
            // The page cache is shared, so every reader must be given the present text.
            Content::Text(text) if is_current && text.len() as u64 <= LARGE => {
                (Handle::Cached(node, text.len() as u64), can_prime(text.len() as u64).then(|| text.to_vec()))
            }
            content => return Ok((self.handle_for(content)?, Caching::Direct)),
        };
        let primed = bytes.filter(|bytes| self.cache.prime(ino, bytes));
        self.cache.set_cache(ino, primed.as_ref().map_or(Cache::Valid, |bytes| Cache::Primed(bytes.len() as u16)));
        Ok((handle, if was == Cache::Valid || primed.is_some() { Caching::Keep } else { Caching::Fresh }))
    }

    /// Does what the next open is likely to need. Call it once a request has been answered.
    pub(crate) fn read_ahead(&mut self) {
        if let Some(ino) = self.cache.read_ahead.take_due()
            && let Ok(node) = self.node(ino)
            && self.is_cached(&node)
            && self.cache.cache(ino) == Cache::Cold
            && let Ok(content) = self.at_once(|request| request.content(&request.identities.caller(0), &node))
            // With no open to tell it so, the kernel has not dropped what it may hold from before.
            && let Ok((_, Caching::Fresh)) = self.open_cached(ino, node, content, true)
        {
            self.cache.set_cache(ino, Cache::Cold);
        }
    }
}

fn read_fixed(handle: &Handle, offset: u64, length: usize) -> Reply<Vec<u8>> {
    match handle {
        Handle::File(file) => Ok(read_at(file, offset, length)?),
        Handle::Bytes(contents) => Ok(contents.read(offset, length)?),
        Handle::Spent(size) => (offset >= *size).then(Vec::new).ok_or(Errno::IO.into()),
        Handle::Local(paths) => read_local(paths, offset, length),
        _ => Err(Errno::ISDIR.into()),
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
