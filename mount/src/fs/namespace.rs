//! Making and removing names.

use rustix::fs::{Mode, fchmod, fstat};
use rustix::io::Errno;
use smalltalk_store::audit::new_agent;
use smalltalk_store::violations::Violation;
use smalltalk_store::{Dir, FileName, Mailbox, Place};

use super::Core;
use crate::delivery::LARGE;
use crate::identity::Caller;
use crate::model::{Attributes, Fault, Held, Ino, NOT_FOUND, Node, Reply, Shape, Undelivered, Unsent, ViewNode};
use crate::report::News;
use crate::rules::{Breach, Op};

impl Core {
    /// Makes an agent, or one of its folders. The kernel holds its inode as after a lookup.
    pub fn mkdir(&mut self, caller: &Caller, parent: Ino, name: &FileName) -> Reply<Attributes> {
        self.mkdir_with(caller, parent, name, None)
    }

    /// `permissions` are the caller's, less its umask.
    pub(crate) fn mkdir_with(
        &mut self,
        caller: &Caller,
        parent: Ino,
        name: &FileName,
        permissions: Option<u32>,
    ) -> Reply<Attributes> {
        let node = self.prospective(parent, name)?;
        self.permit(caller, "mkdir", Op::MakeFolder, &node)?;
        if node == Held::Locks.into() {
            return self.lock(caller, parent, name);
        }
        let Node::File(place, _) = &node else { return Err(NOT_FOUND) };
        if *place == Place::Root && name.is_hidden() {
            return self.make_placeholder(caller, "mkdir", name, Shape::Folder);
        }
        let store = self.tree.store.clone().with_durability(false);
        let agent = if let Some(Place::Agent(agent)) = place.child(name) { Some(agent) } else { None };
        let look_for_slip = |agent| {
            self.jobs.run("slip", {
                let store = store.clone();
                move || Ok(new_agent(&store, &agent))
            })
        };
        let notice = agent.clone().map(look_for_slip).transpose()?.flatten();

        let dir = if *place == Place::Root { store.make_dir(place)? } else { store.dir(place)?.ok_or(NOT_FOUND)? };
        self.reporter.tell_auditor(News::Vouched(place.clone(), name.clone()));
        if !dir.make_child(name)? {
            return Err(Fault(Errno::EXIST));
        }
        agent.as_ref().map_or(Ok(()), |agent| store.create_agent(agent))?;
        let mailboxes = agent.iter().flat_map(|agent| Mailbox::BOTH.map(|mailbox| Place::mailbox(agent, mailbox)));
        for (made, mode) in
            mailboxes.chain(place.child(name)).filter_map(|made| store.dir(&made).ok()?.zip(permissions))
        {
            // Not every filesystem has modes. A setgid bit that it inherited stays.
            let _ =
                fstat(&made).and_then(|stat| fchmod(&made, Mode::from_raw_mode(stat.st_mode & 0o7000 | mode & 0o777)));
        }
        if let Some(notice) = notice {
            self.reporter.log(Violation { agent: caller.agent().cloned(), pid: caller.pid(), ..notice });
        }
        self.reporter.remark(&caller.actor(), None);
        self.lookup(caller, parent, name)
    }

    /// What the rules are asked about before `name` is made in `parent`.
    pub(super) fn prospective(&self, parent: Ino, name: &FileName) -> Reply<Node> {
        match self.node(parent)? {
            Node::Gone => Err(NOT_FOUND),
            folder => Ok(folder.file_in(name).unwrap_or(folder)),
        }
    }

    /// Refuses a link or a device. `call` names the request in the log.
    pub fn make_special(&mut self, caller: &Caller, call: &str, parent: Ino, name: &FileName) -> Fault {
        let refused = self.prospective(parent, name).and_then(|node| self.permit(caller, call, Op::MakeSpecial, &node));
        refused.err().unwrap_or(Fault(Errno::PERM))
    }

    /// Deletes a file or a folder. `call` names the request in the log.
    pub fn remove(&mut self, caller: &Caller, call: &str, parent: Ino, name: &FileName) -> Reply<()> {
        let (node, _) = self.find(caller, &self.node(parent)?, name)?.ok_or(NOT_FOUND)?;
        self.permit(caller, call, Op::Remove, &node)?;
        let dir = match &node {
            Node::Draft(id) | Node::View(ViewNode::Unsent(Unsent::Draft(_, id))) => {
                self.drafts.permit(caller, call, *id, &Breach::Delete)?;
                // Whoever clears drafts away does not mean to send what a lock among them holds.
                if node == Node::Draft(*id) {
                    self.drafts.delete(*id, caller.pid())
                } else {
                    self.drafts.clear(*id)
                }
                self.follow_drafts();
                return Ok(());
            }
            Node::Swept(agent, name) => {
                self.tree.sweeper.forget(agent, name);
                return Ok(());
            }
            Node::Placeholder(name) => {
                self.placeholders.remove(caller.desk(), name);
                self.cache.retire_at(caller.desk(), &node);
                return Ok(());
            }
            Node::Folder(place @ Place::Agent(agent)) => {
                let expects_mail = !self.courier.pending(|delivery, _| delivery.lands_within(place)).is_empty();
                if expects_mail || !self.tree.store.remove_agent(agent)? {
                    return self.refuse(caller, call, &node, &Breach::Delete);
                }
                // Or else a write through names that the kernel keeps at another desk, or the top, would make it again.
                let mailboxes = Mailbox::BOTH.map(|mailbox| Node::Folder(Place::mailbox(agent, mailbox)));
                for folder in mailboxes.iter().chain([&node]) {
                    self.cache.invalidate(folder);
                    self.cache.retire(folder);
                }
                self.catch_up();
                return Ok(());
            }
            Node::View(ViewNode::Held(held)) => return self.give_up(caller, call, held),
            Node::File(place, _) => self.tree.store.dir(place)?,
            Node::View(ViewNode::Undelivered(Undelivered(Some(_)))) => Dir::open(&self.views.state.undelivered())?,
            _ => None,
        };
        let dir = dir.ok_or(NOT_FOUND)?;
        // A file's blocks are freed when it is last closed, which takes long if there are many.
        let large = dir.open_file(name).ok().flatten().filter(|(_, meta)| meta.size > LARGE);
        if !dir.remove(name)? {
            return Err(NOT_FOUND);
        }
        large.into_iter().for_each(|file| self.jobs.detach(|| drop(file)));
        self.cache.retire(&node);
        Ok(())
    }
}
