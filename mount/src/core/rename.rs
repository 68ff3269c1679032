//! Renaming: archiving mail, delivering drafts, and moving tasks about.

use std::io::Seek;

use rustix::io::Errno;
use smalltalk_store::mail::Archived;
use smalltalk_store::{Agent, Error, FileName, Mailbox, Place, Role};

use super::handles::Handle;
use super::words::{MAX_LENGTH, status_in};
use super::{Core, Fault, NOT_FOUND, Reply, STALE};
use crate::caller::Caller;
use crate::drafts::compose::Verdict;
use crate::drafts::spool::Record;
use crate::drafts::target::Target;
use crate::drafts::{DraftId, Pause, Stage, Step};
use crate::node::Node;
use crate::policy::{Breach, Op};
use crate::world::Ino;

const CALL: &str = "rename";

/// The flags of a rename.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RenameMode {
    /// None.
    #[default]
    Replace,
    /// `RENAME_NOREPLACE`.
    NoReplace,
    /// `RENAME_EXCHANGE`, which is never carried out.
    Exchange,
}

impl Core {
    /// Renames `from` to `to`, each given as a folder and a name.
    pub fn rename(
        &mut self,
        caller: &Caller,
        from: (Ino, &FileName),
        to: (Ino, &FileName),
        mode: RenameMode,
    ) -> Reply<()> {
        let (source, _) = self.find(caller, &self.node(from.0)?, from.1)?.ok_or(NOT_FOUND)?;
        let (folder, destination) = (self.node(to.0)?, self.prospective(to.0, to.1)?);
        let replaced = self.find(caller, &folder, to.1)?.map(|(node, _)| node);
        match &source {
            Node::Swept(..) => return Err(NOT_FOUND),
            Node::Draft(id) if self.drafts.get(*id).is_some_and(|draft| draft.stage == Stage::Sent) => {
                return Err(self.refuse_sent(
                    caller,
                    CALL,
                    *id,
                    &Breach::Move(folder.place().and_then(Place::agent).cloned()),
                ));
            }
            _ if matches!(folder, Node::View(_)) => self.permit(caller, CALL, Op::Create, &destination)?,
            _ => {}
        }
        let is_mail = |node: &Node| matches!(node, Node::File(place, name) if place.role(name) == Role::Mail);
        if mode == RenameMode::Exchange {
            return Err(match [Some(source), replaced].into_iter().flatten().find(is_mail) {
                Some(mail) => self.refuse(caller, CALL, &mail, &Breach::Move(None)),
                None => Fault(Errno::INVAL),
            });
        }
        if let Node::Draft(id) = source {
            self.permit_draft(caller, CALL, id)?;
        } else {
            self.policy(caller)
                .check_rename(&source, &folder, to.1)
                .map_err(|breach| self.refuse(caller, CALL, &source, &breach))?;
        }
        if let (true, Node::File(Place::Folder(agent, _), name)) = (is_mail(&source), &source) {
            return self.archive(caller, agent, name, destination, replaced.is_some());
        }

        match &replaced {
            Some(_) if mode == RenameMode::NoReplace => return Err(Fault(Errno::EXIST)),
            Some(node) => self.permit(caller, CALL, Op::Write, node)?,
            None => {}
        }
        self.permit(caller, CALL, Op::Create, &destination)?;
        let Node::File(place, name) = &destination else { return Err(NOT_FOUND) };
        let overwritten = match replaced {
            Some(Node::Draft(id)) => {
                self.drafts.get(id).filter(|old| !self.drafts.is_on_its_way(old, caller)).map(|_| id)
            }
            _ => None,
        };
        match &source {
            Node::Draft(id) => self.rename_draft(caller, *id, place, name)?,
            Node::File(same, old_name) if same == place => self.rename_within(caller, place, old_name, name)?,
            // `mv` then copies and deletes, and each of those follows its own rule.
            _ => return Err(Fault(Errno::XDEV)),
        }
        if let Some(id) = overwritten {
            self.unlink_draft(id, None);
        }
        Ok(())
    }

    fn archive(
        &mut self,
        caller: &Caller,
        agent: &Agent,
        name: &FileName,
        destination: Node,
        had_copy: bool,
    ) -> Reply<()> {
        let source = &Node::File(Place::mailbox(agent, Mailbox::Inbox), name.clone());
        // No sync: a rename that a crash undoes only makes the message unread again.
        match self.store().clone().with_durability(false).mailboxes(agent)?.archive(name) {
            Ok(Archived::Moved) => self.move_inode(source, destination),
            // An attachment is not swept before its message is archived, so its twin can still be moved.
            Ok(Archived::Idempotent) if had_copy => self.move_inode(source, destination),
            Ok(Archived::Idempotent) => return Err(NOT_FOUND),
            Err(Error::Conflict(_)) => return Err(self.refuse(caller, CALL, source, &Breach::DivergentTwin)),
            Err(error) => return Err(error.into()),
        }
        self.catch_up();
        Ok(())
    }

    /// The kernel carries an inode over to its new name, and so must we.
    fn move_inode(&mut self, from: &Node, to: Node) {
        self.retire(&to);
        if let Some(ino) = self.inodes.find(from) {
            self.inodes.rename(ino, to);
        }
    }

    /// Renames a task, or takes vim's backup of a file that is replaced whole.
    fn rename_within(&mut self, caller: &Caller, place: &Place, old_name: &FileName, name: &FileName) -> Reply<()> {
        let (source, dir) = (Node::File(place.clone(), old_name.clone()), self.store().dir(place)?.ok_or(NOT_FOUND)?);
        if Target::of(place, name) != Some(Target::Scratch) {
            dir.rename(old_name, &dir, name)?;
            self.move_inode(&source, Node::File(place.clone(), name.clone()));
            return Ok(());
        }
        // Scratch names stay out of the plain tree, so the file becomes a draft.
        let (mut file, _) = dir.open_file(old_name)?.ok_or(NOT_FOUND)?;
        let is_task = place.role(old_name) == Role::Task;
        let id = self.start_draft(caller, place, name, Stage::Paused(Pause::Scratch))?;
        let draft = self.drafts.get_mut(id).ok_or(STALE)?;
        draft.is_precious = is_task;
        let slot = draft.slot().ok_or(STALE)?;
        let mut spooled: &std::fs::File = slot.file();
        let copied = (self.courier.spool.describe(slot, &draft.record()))
            .and_then(|()| spooled.rewind())
            .and_then(|()| std::io::copy(&mut file, &mut spooled));
        match copied.map_err(Fault::from).and_then(|size| Ok((size, is_task && dir.remove(old_name)?))) {
            Ok((size, _)) => draft.size = size,
            Err(fault) => {
                self.take_step(id, Step::Drop, None);
                return Err(fault);
            }
        }
        if let Some(ino) = self.inodes.find(&source).filter(|_| is_task) {
            // Whoever has the task open for writing goes on in the draft, not in the deleted file.
            let writers = self.handles.on(ino).filter(|handle| handle.writes_a_task());
            if let handles @ 1.. = writers.map(|handle| *handle = Handle::Draft(id)).count() {
                draft.stage = Stage::Open { handles: handles as u32 };
            }
        }
        self.retire(&source);
        Ok(())
    }

    fn rename_draft(&mut self, caller: &Caller, id: DraftId, place: &Place, name: &FileName) -> Reply<()> {
        let node = Node::File(place.clone(), name.clone());
        let target = Target::of(place, name).ok_or(Fault(Errno::PERM))?;
        let draft = self.drafts.get(id).ok_or(STALE)?;
        let is_closed = matches!(draft.stage, Stage::Paused(_));
        if let Some(doom) = draft.doom {
            return Err(Fault(doom.errno()));
        }
        if let (Some(Role::Status), Some(agent)) = (target.role(), place.agent()) {
            let status = status_in(&draft.contents.read(0, MAX_LENGTH + 1)?);
            let status = status.ok_or_else(|| self.refuse(caller, CALL, &node, &Breach::StatusValue))?;
            self.set_status(agent, status)?;
            self.unlink_draft(id, None);
            return Ok(());
        }
        if target.limit().check(draft.size).is_err() {
            return Err(self.refuse(caller, CALL, &node, &Breach::TooLarge(target.limit())));
        }
        if let (Verdict::Bad, breach) = self.vet(draft, &target, is_closed)? {
            return Err(self.refuse(caller, CALL, &node, &breach));
        }

        let author = draft.author.agent.clone().or_else(|| caller.agent().cloned());
        let record = Record { is_precious: draft.is_precious, ..Record::new(place, name, author) };
        self.courier.spool.describe(draft.slot().ok_or(STALE)?, &record)?;
        let mut draft = self.drafts.remove(id).ok_or(STALE)?;
        (draft.place, draft.name, draft.author.agent) = (record.place, record.typed, record.author);
        (draft.target, draft.is_vetted, draft.since) = (target, false, self.now());
        (draft.is_on_trust, draft.predecessor) = (false, self.version_replaced_by(place, &draft.target));
        draft.sought_by.clear();
        draft.add_writer(caller.pid());
        self.drafts.insert(draft);
        self.sources.reporter.set_aside(&caller.witness(), None);
        self.retire(&node);
        if is_closed {
            self.decide(id);
        }
        Ok(())
    }
}
