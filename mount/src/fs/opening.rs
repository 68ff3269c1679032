//! Opening, creating and releasing files.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::io::Errno;
use smalltalk_store::holds::Parting;
use smalltalk_store::{FileName, Meta, Place, Role};

use super::attributes::Found;
use super::holds::end_session;
use super::listing::MANY_ENTRIES;
use super::{Core, Request};
use crate::delivery::LARGE;
use crate::drafts::{Origin, Reopened};
use crate::identity::Caller;
use crate::kernel_cache::Handle;
use crate::model::{
    Address, Attributes, Caching, Contents, DraftId, HandleId, Held, Ino, Node, OpenFlags, Opened, Reply, STALE, Shape,
    Stat, Target, ViewNode,
};
use crate::rules::Op;
use crate::slow::Attempt;
use crate::sys::descriptors::check_spare;

impl Request<'_> {
    /// Opens a file that exists.
    pub fn open(self, caller: &Caller, ino: Ino, flags: OpenFlags) -> Attempt<Opened> {
        let node = self.node(ino);
        if let (true, Err(_) | Ok(Node::Gone), Some(thread)) = (flags.truncates, &node, caller.thread()) {
            self.commit().cache.retries.set_late(thread, true);
            return Err(STALE.into());
        }
        let node = node?;
        if !flags.truncates && (!flags.writes || matches!(node, Node::View(ViewNode::Held(Held::Session(_))))) {
            let Some(handle) = self.open_to_hold(caller, &node, !flags.never_blocks)? else {
                return self.open_for_reading(caller, ino, node);
            };
            return Ok(Opened {
                handle: self.commit().cache.open(ino, handle),
                caching: Caching::Direct,
                needs_flush: false,
            });
        }
        let op = if flags.appends && !flags.truncates { Op::Append } else { Op::Write };
        let mut replaced = None;
        let mut readdressed = None;
        match &node {
            Node::Gone => return Err(STALE.into()),
            // The name may stand for another job by now, or for one that has ended, so this must be a create.
            Node::Draft(id) if self.drafts.has_ended_a_job(*id) => {
                self.commit().drafts.forget_receipt(*id);
                return Err(STALE.into());
            }
            // Since the last reply of this name, the job may have changed hands, ended, or been retried.
            Node::Draft(id) => {
                let address = self.drafts.sent_reply(*id).filter(|_| flags.truncates);
                readdressed = address.map(|address| self.target(caller, "open", address)).transpose()?;
            }
            Node::File(place, name) => {
                // The kernel's idea that it exists may be out of date, and then this is a create.
                if self.is_cached(&node) {
                    self.stat_inode(caller, ino, &node)?;
                }
                self.reporter.permit_opening(caller, "open", op, &node)?;
                if flags.truncates && !matches!(node.role(), Some(Role::Task | Role::Status)) {
                    let address = Address::new(caller.desk(), place, name);
                    replaced = Some((self.target(caller, "open", &address)?, address));
                }
            }
            _ => self.permit(caller, "open", op, &node)?,
        }
        let core = self.commit();
        let handle = match (&node, node.role(), replaced) {
            (.., Some((target, address))) => {
                Handle::Draft(core.drafts.start(caller, &address, target, Origin::Opened(flags))?)
            }
            (Node::Draft(id), ..) => core.reopen_draft(caller, *id, flags, readdressed)?,
            (Node::File(place, name), Some(Role::Task), _) => {
                let file = core.open_task(place, name, false)?;
                if core.cache.file_replaced_by(ino, &Meta::of(&file)?).is_some() {
                    return Err(STALE.into());
                }
                task_handle(file, flags)?
            }
            (Node::File(..), role, _) if role != Some(Role::Status) => Handle::Untruncated(node),
            _ => Handle::word(node),
        };
        Ok(core.opened_for_writing(ino, handle, flags))
    }

    /// Creates and opens a file. The kernel holds its inode as after a lookup.
    pub fn create(
        self,
        caller: &Caller,
        parent: Ino,
        name: &FileName,
        flags: OpenFlags,
    ) -> Attempt<(Attributes, Opened)> {
        let node = self.prospective(parent, name)?;
        let Some(address) = Address::of(caller.desk(), &node) else {
            return self.permit(caller, "create", Op::Create, &node).and(Err(STALE.into()));
        };
        self.reporter.permit_opening(caller, "create", Op::Create, &node)?;
        let place = &address.place;
        if address.is_at_top() {
            let core = self.commit();
            let made = core.make_placeholder(caller, "create", name, Shape::File)?;
            return Ok((made, core.opened_for_writing(made.ino, Handle::word(Node::Placeholder(name.clone())), flags)));
        }
        let is_draft = !matches!(node.role(), Some(Role::Task | Role::Status));
        let target = is_draft.then(|| self.target(caller, "create", &address)).transpose()?;
        let core = self.commit();
        let empty = Found::MadeUp(Stat::made_up(Shape::File, 0, core.clock.wall()));
        let (node, handle, found) = match target {
            Some(target) => {
                let id = core.drafts.create(caller, &address, target, flags)?;
                (Node::Draft(id), Handle::Draft(id), empty)
            }
            None if node.role() == Some(Role::Status) => (node.clone(), Handle::word(node), empty),
            None => {
                // Someone may have made it from below since the kernel looked.
                let is_new = core.tree.stat(place, name)?.is_none();
                if flags.is_exclusive && !is_new {
                    return Err(Errno::EXIST.into());
                }
                let file = core.open_task(place, name, true)?;
                if let Some(permissions) = flags.permissions.filter(|_| is_new) {
                    // Not every filesystem has modes.
                    let _ = file.set_permissions(Permissions::from_mode(permissions & 0o777));
                }
                let meta = Meta::of(&file)?;
                let found = Found::Plain(Meta { size: if flags.truncates { 0 } else { meta.size }, ..meta });
                (node, task_handle(file, flags)?, found)
            }
        };
        let attributes = core.announce(caller.desk(), node, found, true);
        Ok((attributes, core.opened_for_writing(attributes.ino, handle, flags)))
    }

    /// The last close of a file or folder. For a draft's last handle, that is the send.
    pub fn release(self, id: HandleId) -> Attempt<()> {
        self.commit().release(id);
        Ok(())
    }
}

impl Core {
    /// Tasks go through the page cache, so that they can be mapped. An append does not: the kernel would
    /// split it, and put it where it wrongly takes the end to be.
    fn opened_for_writing(&mut self, ino: Ino, handle: Handle, flags: OpenFlags) -> Opened {
        let is_task = matches!(handle, Handle::File(_));
        let caching = if is_task && !flags.appends { Caching::Fresh } else { Caching::Direct };
        Opened { handle: self.cache.open(ino, handle), caching, needs_flush: !is_task }
    }

    pub(super) fn open_task(&self, place: &Place, name: &FileName, create: bool) -> Reply<File> {
        let dir = self.tree.store.dir(place)?.ok_or(STALE)?;
        // Asked first, so that a refused create makes no file.
        check_spare(&dir)?;
        Ok(dir.open_for_editing(name, create)?.ok_or(if create { Errno::EXIST.into() } else { STALE })?.0)
    }

    fn reopen_draft(
        &mut self,
        caller: &Caller,
        id: DraftId,
        flags: OpenFlags,
        readdressed: Option<Target>,
    ) -> Reply<Handle> {
        let by_name = caller.thread().filter(|thread| self.cache.retries.note_open(*thread, id));
        match (self.drafts.reopen(caller, id, flags, by_name.is_some())?, by_name) {
            (Reopened::Done, _) => return Ok(Handle::Draft(id)),
            // One file written is one message.
            (Reopened::NotThisOne(address, target), Some(thread)) => {
                self.reporter.permit_opening(caller, "create", Op::Create, &address.node())?;
                let target = readdressed.unwrap_or(*target);
                self.cache.retries.reserve(thread, self.drafts.start(caller, &address, target, Origin::Reserved)?);
            }
            _ => {}
        }
        Err(STALE)
    }

    pub(super) fn release(&mut self, id: HandleId) {
        let Some(handle) = self.cache.release(id) else { return };
        let is_slow_to_free = match &handle {
            Handle::Draft(draft) => {
                self.drafts.release(*draft);
                return self.recheck_waits();
            }
            Handle::Session(session) => {
                let session = session.clone();
                return self.pool.detach(move || _ = end_session(&session, Parting::Crashed));
            }
            Handle::Folder(listing) => listing.entries.as_ref().is_some_and(|entries| entries.len() > MANY_ENTRIES),
            Handle::File(file) | Handle::Bytes(Contents::File(file)) => {
                Meta::of(&**file).is_ok_and(|meta| meta.size > LARGE)
            }
            _ => false,
        };
        if is_slow_to_free {
            self.pool.detach(|| drop(handle));
        }
    }
}

fn task_handle(file: File, flags: OpenFlags) -> Reply<Handle> {
    if flags.truncates {
        file.set_len(0)?;
    }
    Ok(Handle::File(file.into()))
}
