//! Renaming: archiving mail, delivering drafts, and moving tasks about.

use std::io::Seek;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::Errno;
use smalltalk_store::holds::Item;
use smalltalk_store::mail::Archived;
use smalltalk_store::{Agent, Error, FileName, Place, Role};

use super::one_word::{MAX_LENGTH, status_in};
use super::{Core, Request};
use crate::delivery::Record;
use crate::drafts::Origin;
use crate::identity::Caller;
use crate::model::{Address, DraftId, Held, Ino, NOT_FOUND, Node, STALE, ViewNode};
use crate::rules::{Breach, Op};
use crate::slow::{Attempt, Stop};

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

impl<'a> Request<'a> {
    /// Renames `from` to `to`, each given as a folder and a name.
    pub fn rename(
        self,
        caller: &Caller,
        from: (Ino, &FileName),
        to: (Ino, &FileName),
        mode: RenameMode,
    ) -> Attempt<()> {
        let folder = self.node(to.0)?;
        let destination = self.prospective(to.0, to.1)?;
        let stays_at_desk = self.cache.desk(to.0) == caller.desk();
        if let Some(archived) = self.notes().archived.finished(&()) {
            let destination = stays_at_desk.then_some(destination);
            let source = self.prospective(from.0, from.1)?;
            return self.finish_archiving(caller, &source, destination, archived?);
        }
        if let Some(renamed) = self.notes().removed.finished(&()) {
            self.commit().cache.rename(caller.desk(), &renamed?, destination);
            return Ok(());
        }
        let (source, _) = self.find(caller, &self.node(from.0)?, from.1)?.ok_or(NOT_FOUND)?;
        // A status that this very request has set is not in its way.
        let has_set_status = self.notes().status_set.finished(&()).is_some();
        let replaced = self.find(caller, &folder, to.1)?.map(|(node, _)| node).filter(|_| !has_set_status);
        let is_mail = |node: &&Node| node.role() == Some(Role::Mail);
        match &source {
            Node::Swept(..) => return Err(NOT_FOUND.into()),
            Node::Draft(id) => {
                self.drafts.permit(caller, CALL, *id, &Breach::Move(folder.place().and_then(Place::agent).cloned()))?
            }
            _ => {}
        }
        if let (&Node::Draft(id), Some(Node::View(ViewNode::Held(claim @ Held::Job(..)))), RenameMode::Replace) =
            (&source, &replaced, mode)
        {
            self.drafts.check_sound(id)?;
            let text = self.drafts.outline(id).ok_or(STALE)?.contents.read(0, MAX_LENGTH)?;
            self.note(caller, CALL, claim, &text)?.drafts.delete(id, None);
            return Ok(());
        }
        if matches!(folder, Node::View(_)) {
            self.permit(caller, CALL, Op::Create, &destination)?;
        }
        if mode == RenameMode::Exchange {
            let mail = [&source].into_iter().chain(&replaced).find(is_mail).ok_or(Errno::INVAL)?;
            return self.refuse(caller, CALL, mail, &Breach::Move(None));
        }
        let ruling = self.reporter.rules(caller).check_rename(&source, &folder, to.1);
        ruling.or_else(|breach| self.refuse(caller, CALL, &source, &breach))?;
        if let Some(Node::File(Place::Folder(agent, _), name)) = Some(&source).filter(is_mail) {
            self.permit_taking(caller, CALL, agent, &source)?;
            self.permit_archiving_job(caller, agent, name)?;
            let archived = self.archive(caller, agent, name, replaced.is_some())?;
            return self.finish_archiving(caller, &source, stays_at_desk.then_some(destination), archived);
        }
        if !stays_at_desk {
            return Err(Errno::XDEV.into());
        }

        match &replaced {
            Some(_) if mode == RenameMode::NoReplace => return Err(Errno::EXIST.into()),
            Some(Node::Draft(id)) => self.drafts.permit_rewriting(caller, CALL, *id)?,
            Some(node) => self.permit(caller, CALL, Op::Write, node)?,
            None => {}
        }
        self.permit(caller, CALL, Op::Create, &destination)?;
        let address = Address::of(caller.desk(), &destination).ok_or(NOT_FOUND)?;
        let Address { place, name, .. } = &address;
        if address.is_at_top() {
            return self.refuse(caller, CALL, &Node::Placeholder(name.clone()), &Breach::Layout);
        }
        let overwritten = replaced.and_then(|node| if let Node::Draft(id) = node { Some(id) } else { None });
        let overwritten = overwritten.filter(|id| !self.drafts.must_stay(caller, *id));
        let core = match (&source, source.role()) {
            (Node::Draft(id), _) => self.rename_draft(caller, *id, &address)?,
            (Node::File(same, old_name), Some(Role::Task)) if same == place => {
                self.rename_task(caller, place, old_name, name)?
            }
            (Node::File(same, old_name), _) if same == place => self.back_up(caller, place, old_name, name)?,
            // `mv` then copies and deletes, and each of those follows its own rule.
            _ => return Err(Errno::XDEV.into()),
        };
        overwritten.inspect(|id| core.drafts.delete(*id, None));
        Ok(())
    }

    /// Archives it, or else gives the rule that this would break.
    fn archive(&self, caller: &Caller, agent: &Agent, name: &FileName, has_copy: bool) -> Attempt<Option<Breach>> {
        // No sync: a rename that a crash undoes only makes the message unread again.
        let store = self.tree.store.clone().with_durability(false);
        let holds = self.tree.queues.patient().with_patience(has_copy);
        let holder = caller.agent().cloned();
        let subjects = vec![(&Item::Job(agent.clone(), name.clone())).into()];
        let agent = agent.clone();
        let name = name.clone();
        let archive = move || match store.mailboxes(&agent)?.archive_as(&name, holder.as_ref(), Some(&holds)) {
            // An attachment is not swept before its message is archived, so its twin can still be moved.
            Ok(archived) => (archived == Archived::Moved || has_copy).then_some(None).ok_or(NOT_FOUND),
            Err(Error::Conflict(_)) => Ok(Some(Breach::DivergentTwin)),
            Err(Error::Refused(why)) => Ok(Some(Breach::JobState(why))),
            Err(Error::Held(_, hold)) => Ok(Some(Breach::Held(hold.holder))),
            Err(error) => Err(error.into()),
        };
        match has_copy {
            true => self.notes().archived.get((), archive),
            false => archive().map_err(|fault| {
                if fault.errno == Errno::BUSY { self.await_turn(subjects) } else { Stop::Failed(fault) }
            }),
        }
    }

    /// With no `destination` it went to another desk, where its inode cannot follow.
    fn finish_archiving(
        self,
        caller: &Caller,
        source: &Node,
        destination: Option<Node>,
        breach: Option<Breach>,
    ) -> Attempt<()> {
        if let Some(breach) = breach {
            return self.refuse(caller, CALL, source, &breach);
        }
        let core = self.commit();
        destination.into_iter().for_each(|destination| core.cache.rename(caller.desk(), source, destination));
        core.catch_up();
        Ok(())
    }

    fn rename_task(
        self,
        caller: &Caller,
        place: &Place,
        old_name: &FileName,
        name: &FileName,
    ) -> Attempt<&'a mut Core> {
        let dir = self.tree.store.dir(place)?.ok_or(NOT_FOUND)?;
        // This is how tools replace a file, and a power cut must not leave it empty.
        if let Some((file, _)) = dir.open_file(old_name).ok().flatten().filter(|_| self.tree.store.is_durable()) {
            self.notes().synced.get((), move || Ok(file.sync_data()?))?;
        }
        if [old_name, name].iter().any(|name| self.tree.store.versioned(place, name).is_some()) {
            // The old name's record takes a hash of the file.
            let store = self.tree.store.clone();
            let (dir, place, old_name, name) = (dir.clone(), place.clone(), old_name.clone(), name.clone());
            self.notes().removed.get((), move || {
                store.rename_for_good(&dir, &place, &old_name, &name)?;
                Ok(Node::File(place, old_name))
            })?;
        }
        let core = self.commit();
        dir.rename(old_name, &dir, name)?;
        core.cache.rename(caller.desk(), &Node::file(place, old_name), Node::file(place, name));
        Ok(core)
    }

    /// Takes vim's backup of a file that is replaced whole: a scratch copy, with the file left in place.
    fn back_up(self, caller: &Caller, place: &Place, old_name: &FileName, name: &FileName) -> Attempt<&'a mut Core> {
        let (mut file, _) = self.tree.open(place, old_name, false)?.ok_or(NOT_FOUND)?;
        let address = Address::new(caller.desk(), place, name);
        let target = self.target(caller, "open", &address)?;
        let record = Record::new(&address, caller.agent().cloned());
        let courier = self.courier.clone();
        let copy = self.notes().backup.get((), move || {
            let slot = courier.spool.take(&record)?;
            let mut spooled = &**slot.file();
            match spooled.rewind().and_then(|()| std::io::copy(&mut file, &mut spooled)) {
                Ok(size) => Ok(Arc::new(Mutex::new(Some(Origin::Copied(slot, size))))),
                Err(error) => {
                    courier.spool.release(slot, false);
                    Err(error.into())
                }
            }
        })?;
        let core = self.commit();
        core.drafts.start(caller, &address, target, copy.lock().take().ok_or(STALE)?)?;
        core.cache.retire(&Node::file(place, old_name));
        Ok(core)
    }

    fn rename_draft(self, caller: &Caller, id: DraftId, address: &Address) -> Attempt<&'a mut Core> {
        let node = address.node();
        self.drafts.check_sound(id)?;
        if let (Some(Role::Status), Some(agent)) = (node.role(), address.place.agent()) {
            let text = self.drafts.outline(id).ok_or(STALE)?.contents.read(0, MAX_LENGTH + 1)?;
            let Some(status) = status_in(&text) else { return self.refuse(caller, CALL, &node, &Breach::StatusValue) };
            self.set_status(agent, status)?;
            let core = self.commit();
            core.drafts.delete(id, None);
            return Ok(core);
        }
        if node.role() == Some(Role::Queues) {
            self.vet_list(caller, CALL, &node, self.text_of(id)?, true)?;
        }
        let target = self.target(caller, CALL, address)?;
        let resolution = self.resolve(self.drafts.awaiting_once_renamed(caller, id, &target)?)?;
        let core = self.commit_with(id, resolution);
        core.drafts.rename(caller, id, address, target)?;
        core.cache.retire(&node);
        Ok(core)
    }
}
