//! Opening, creating and releasing files.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::io::Errno;
use smalltalk_store::{FileName, Meta, Place, Role};

use super::Core;
use super::attributes::Found;
use super::holds::end_session;
use crate::delivery::LARGE;
use crate::drafts::{Origin, Reopened};
use crate::identity::Caller;
use crate::kernel_cache::Handle;
use crate::model::{
    Address, Attributes, Caching, Contents, DraftId, Fault, HandleId, Ino, Node, OpenFlags, OpenMode, Opened, Reply,
    STALE, Shape, Stat,
};
use crate::rules::Op;
use crate::sys::descriptors::check_spare;

impl Core {
    /// Opens a file that exists.
    pub fn open(&mut self, caller: &Caller, ino: Ino, mode: OpenMode) -> Reply<Opened> {
        self.open_with(caller, ino, OpenFlags { mode, ..OpenFlags::default() })
    }

    pub(crate) fn open_with(&mut self, caller: &Caller, ino: Ino, flags: OpenFlags) -> Reply<Opened> {
        let (node, mode) = (self.node(ino), flags.mode);
        if let Some(thread) = caller.thread() {
            self.cache.retries.set_late(thread, mode.truncates && matches!(node, Err(_) | Ok(Node::Gone)));
        }
        let node = node?;
        if !mode.writes && !mode.truncates {
            let opened = self.open_to_hold(caller, ino, &node, !flags.never_blocks)?;
            return opened.map_or_else(|| self.open_for_reading(caller, ino, node), Ok);
        }
        let op = if mode.appends && !mode.truncates { Op::Append } else { Op::Write };
        let handle = match &node {
            Node::Gone => return Err(STALE),
            Node::Draft(id) => self.reopen_draft(caller, *id, flags)?,
            Node::File(place, name) => {
                // The kernel's idea that it exists may be out of date, and then this is a create.
                if self.is_cached(&node) {
                    self.getattr(caller, ino)?;
                }
                self.reporter.permit_opening(caller, "open", op, &node)?;
                match node.role() {
                    Some(Role::Task) => {
                        let file = self.open_task(place, name, false)?;
                        if self.cache.file_replaced_by(ino, &Meta::of(&file)?).is_some() {
                            return Err(STALE);
                        }
                        task_handle(file, mode)?
                    }
                    Some(Role::Status) => Handle::word(node),
                    _ if mode.truncates => {
                        Handle::Draft(self.start_replacing(caller, place, name, Origin::Opened(flags))?)
                    }
                    _ => Handle::Untruncated(node),
                }
            }
            _ => self.permit(caller, "open", op, &node).map(|()| Handle::word(node))?,
        };
        Ok(self.opened_for_writing(ino, handle, mode))
    }

    /// Tasks go through the page cache, so that they can be mapped. An append does not: the kernel would
    /// split it, and put it where it wrongly takes the end to be.
    fn opened_for_writing(&mut self, ino: Ino, handle: Handle, mode: OpenMode) -> Opened {
        let is_task = matches!(handle, Handle::File(_));
        let caching = if is_task && !mode.appends { Caching::Fresh } else { Caching::Direct };
        Opened { handle: self.cache.open(ino, handle), caching, needs_flush: !is_task }
    }

    /// Starts a draft beside, or in place of, a file that is replaced whole.
    pub(super) fn start_replacing(
        &mut self,
        caller: &Caller,
        place: &Place,
        name: &FileName,
        origin: Origin,
    ) -> Reply<DraftId> {
        let address = Address::new(caller.desk(), place, name);
        self.drafts.start(caller, &address, self.target(caller, "open", &address)?, origin)
    }

    pub(super) fn open_task(&self, place: &Place, name: &FileName, create: bool) -> Reply<File> {
        let dir = self.tree.store.dir(place)?.ok_or(STALE)?;
        // Asked first, so that a refused create makes no file.
        check_spare(&dir)?;
        Ok(dir.open_for_editing(name, create)?.ok_or(if create { Fault(Errno::EXIST) } else { STALE })?.0)
    }

    /// Creates and opens a file. The kernel holds its inode as after a lookup.
    pub fn create(
        &mut self,
        caller: &Caller,
        parent: Ino,
        name: &FileName,
        mode: OpenMode,
    ) -> Reply<(Attributes, Opened)> {
        self.create_with(caller, parent, name, OpenFlags { mode, ..OpenFlags::default() })
    }

    pub(crate) fn create_with(
        &mut self,
        caller: &Caller,
        parent: Ino,
        name: &FileName,
        flags: OpenFlags,
    ) -> Reply<(Attributes, Opened)> {
        caller.thread().inspect(|thread| self.cache.retries.set_late(*thread, false));
        let node = self.prospective(parent, name)?;
        let Some(address) = Address::of(caller.desk(), &node) else {
            return self.permit(caller, "create", Op::Create, &node).and(Err(STALE));
        };
        self.reporter.permit_opening(caller, "create", Op::Create, &node)?;
        let place = &address.place;
        if *place == Place::Root {
            let (made, handle) =
                (self.make_placeholder(caller, "create", name, Shape::File)?, Node::Placeholder(name.clone()));
            return Ok((made, self.opened_for_writing(made.ino, Handle::word(handle), flags.mode)));
        }
        let empty = Found::MadeUp(Stat::made_up(Shape::File, 0, self.clock.wall()));
        let (node, handle, found) = match node.role() {
            Some(Role::Task) => {
                // Someone may have made it from below since the kernel looked.
                let is_new = self.tree.stat(place, name)?.is_none();
                if flags.is_exclusive && !is_new {
                    return Err(Fault(Errno::EXIST));
                }
                let file = self.open_task(place, name, true)?;
                if let Some(permissions) = flags.permissions.filter(|_| is_new) {
                    // Not every filesystem has modes.
                    let _ = file.set_permissions(Permissions::from_mode(permissions & 0o777));
                }
                let meta = Meta::of(&file)?;
                let found = Found::Plain(Meta { size: if flags.mode.truncates { 0 } else { meta.size }, ..meta });
                (node, task_handle(file, flags.mode)?, found)
            }
            Some(Role::Status) => (node.clone(), Handle::word(node), empty),
            _ => {
                let id = self.drafts.create(caller, &address, self.target(caller, "create", &address)?, flags)?;
                (Node::Draft(id), Handle::Draft(id), empty)
            }
        };
        let attributes = self.announce(caller.desk(), node, found);
        Ok((attributes, self.opened_for_writing(attributes.ino, handle, flags.mode)))
    }

    fn reopen_draft(&mut self, caller: &Caller, id: DraftId, flags: OpenFlags) -> Reply<Handle> {
        let by_name = caller.thread().filter(|thread| self.cache.retries.note_open(*thread, id));
        let reopened = self.drafts.reopen(caller, id, flags, by_name.is_some());
        self.follow_drafts();
        match (reopened?, by_name) {
            (Reopened::Done, _) => return Ok(Handle::Draft(id)),
            // One file written is one message.
            (Reopened::NotThisOne(address, target), Some(thread)) => {
                self.reporter.permit_opening(caller, "create", Op::Create, &address.node())?;
                self.cache.retries.reserve(thread, self.drafts.start(caller, &address, target, Origin::Reserved)?);
            }
            _ => {}
        }
        Err(STALE)
    }

    /// The last close of a file or folder. For a draft's last handle, that is the send.
    pub fn release(&mut self, id: HandleId) {
        let Some(handle) = self.cache.release(id) else { return };
        let is_slow_to_free = match &handle {
            Handle::Draft(draft) => {
                self.drafts.release(*draft);
                self.follow_drafts();
                return self.recheck_waits();
            }
            Handle::Session(session) => {
                let session = session.clone();
                return self.jobs.detach(move || _ = end_session(&session));
            }
            Handle::Folder(listing) => listing.entries.as_ref().is_some_and(|entries| entries.len() > 4096),
            Handle::File(file) | Handle::Bytes(Contents::File(file)) => {
                Meta::of(&**file).is_ok_and(|meta| meta.size > LARGE)
            }
            _ => false,
        };
        if is_slow_to_free {
            self.jobs.detach(|| drop(handle));
        }
    }
}

fn task_handle(file: File, mode: OpenMode) -> Reply<Handle> {
    if mode.truncates {
        file.set_len(0)?;
    }
    Ok(Handle::File(file.into()))
}
