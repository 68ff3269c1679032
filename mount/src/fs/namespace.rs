//! Making and removing names.

use rustix::fs::{Mode, fchmod, fstat};
use rustix::io::Errno;
use smalltalk_store::audit::new_agent;
use smalltalk_store::violations::Violation;
use smalltalk_store::{Dir, FileName, Mailbox, Place};

use super::Request;
use crate::delivery::LARGE;
use crate::identity::Caller;
use crate::model::{Attributes, Held, Ino, NOT_FOUND, Node, Shape, Undelivered, Unsent, ViewNode};
use crate::report::Clue;
use crate::rules::{Breach, Op};
use crate::slow::Attempt;

impl Request<'_> {
    /// Makes an agent, or one of its folders. The kernel holds its inode as after a lookup.
    /// `permissions` are the caller's, less its umask.
    pub fn mkdir(self, caller: &Caller, parent: Ino, name: &FileName, permissions: Option<u32>) -> Attempt<Attributes> {
        let node = self.prospective(parent, name)?;
        self.permit(caller, "mkdir", Op::MakeFolder, &node)?;
        if node == Held::Locks.into() {
            return self.lock(caller, parent, name);
        }
        let Node::File(place, _) = &node else { return Err(NOT_FOUND.into()) };
        if *place == Place::Root && name.is_hidden() {
            return Ok(self.commit().make_placeholder(caller, "mkdir", name, Shape::Folder)?);
        }
        let store = self.tree.store.clone().with_durability(false);
        let agent = if let Some(Place::Agent(agent)) = place.child(name) { Some(agent) } else { None };
        let look_for_slip = |agent| {
            self.notes().slip.get((), {
                let store = store.clone();
                move || Ok(new_agent(&store, &agent))
            })
        };
        let notice = agent.clone().map(look_for_slip).transpose()?.flatten();

        let core = self.commit();
        let dir = if *place == Place::Root { store.make_dir(place)? } else { store.dir(place)?.ok_or(NOT_FOUND)? };
        core.reporter.tell_auditor(Clue::Vouched(place.clone(), name.clone()));
        if !dir.make_child(name)? {
            return Err(Errno::EXIST.into());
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
            core.reporter.log(Violation { agent: caller.agent().cloned(), pid: caller.pid(), ..notice });
        }
        core.reporter.remark(&caller.actor(), None);
        Ok(core.at_once(|request| request.lookup(caller, parent, name))?)
    }

    /// What the rules are asked about before `name` is made in `parent`.
    pub(super) fn prospective(&self, parent: Ino, name: &FileName) -> Attempt<Node> {
        match self.node(parent)? {
            Node::Gone => Err(NOT_FOUND.into()),
            folder => Ok(folder.file_in(name).unwrap_or(folder)),
        }
    }

    /// Refuses a link or a device. `call` names the request in the log.
    pub(crate) fn make_special(self, caller: &Caller, call: &str, parent: Ino, name: &FileName) -> Attempt<Attributes> {
        self.permit(caller, call, Op::MakeSpecial, &self.prospective(parent, name)?)?;
        Err(Errno::PERM.into())
    }

    /// Deletes a file or a folder. `call` names the request in the log.
    pub fn remove(self, caller: &Caller, call: &str, parent: Ino, name: &FileName) -> Attempt<()> {
        if let Some(removed) = self.notes().removed.finished(&()) {
            self.commit().cache.retire(&removed?);
            return Ok(());
        }
        let (node, _) = self.find(caller, &self.node(parent)?, name)?.ok_or(NOT_FOUND)?;
        self.permit(caller, call, Op::Remove, &node)?;
        if let Node::File(place, name) = node.clone()
            && self.tree.store.versioned(&place, &name).is_some()
        {
            // Its record takes a hash of the file.
            let store = self.tree.store.clone();
            let remove = move || store.remove_for_good(&place, &name)?.then_some(node).ok_or(NOT_FOUND);
            return self.notes().removed.get((), remove).map(drop);
        }
        if let Node::View(ViewNode::Held(held)) = &node {
            // `rm -r` removes a lock's `holder` first, which only renews it.
            self.change_hold(caller, call, held, matches!(held, Held::Holder(_)))?.cache.retire(&node);
            return Ok(());
        }
        let core = self.commit();
        let dir = match &node {
            Node::Draft(id) | Node::View(ViewNode::Unsent(Unsent::Draft(_, id))) => {
                core.drafts.permit(caller, call, *id, &Breach::Delete)?;
                // Whoever clears drafts away does not mean to send what a lock among them holds.
                if node == Node::Draft(*id) {
                    core.drafts.delete(*id, caller.pid())
                } else {
                    core.drafts.clear(*id)
                }
                return Ok(());
            }
            Node::Swept(agent, name) => {
                core.tree.sweeper.forget(agent, name);
                return Ok(());
            }
            Node::Placeholder(name) => {
                core.remove_placeholder(caller.desk(), name);
                return Ok(());
            }
            Node::Folder(place @ Place::Agent(agent)) => {
                let expects_mail = !core.courier.pending(|delivery, _| delivery.lands_within(place)).is_empty();
                if expects_mail || !core.tree.store.remove_agent(agent)? {
                    return Err(core.reporter.refuse(&caller.actor(), call, &node, &Breach::Delete).into());
                }
                // Or else a write through names that the kernel keeps at another desk, or the top, would make it again.
                let mailboxes = Mailbox::BOTH.map(|mailbox| Node::Folder(Place::mailbox(agent, mailbox)));
                for folder in mailboxes.iter().chain([&node]) {
                    core.cache.invalidate(folder);
                    core.cache.retire(folder);
                }
                core.catch_up();
                return Ok(());
            }
            Node::File(place, _) => core.tree.store.dir(place)?,
            Node::View(ViewNode::Undelivered(Undelivered(Some(_)))) => Dir::open(&core.views.state.undelivered())?,
            _ => None,
        };
        let dir = dir.ok_or(NOT_FOUND)?;
        // A file's blocks are freed when it is last closed, which takes long if there are many.
        let large = dir.open_file(name).ok().flatten().filter(|(_, meta)| meta.size > LARGE);
        if !dir.remove(name)? {
            return Err(NOT_FOUND.into());
        }
        large.into_iter().for_each(|file| core.pool.detach(|| drop(file)));
        core.cache.retire(&node);
        Ok(())
    }
}
