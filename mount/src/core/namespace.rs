//! Making and removing names.

use rustix::io::Errno;
use smalltalk_store::audit::new_agent;
use smalltalk_store::violations::Violation;
use smalltalk_store::{Dir, FileName, Place};

use super::attributes::Attributes;
use super::{Core, Fault, NOT_FOUND, Reply};
use crate::auditor::News;
use crate::caller::Caller;
use crate::drafts::Stage;
use crate::node::Node;
use crate::policy::{Breach, Op};
use crate::views::{Undelivered, ViewNode};
use crate::world::Ino;

impl Core {
    /// Makes an agent, or one of its folders. The kernel holds its inode as after a lookup.
    pub fn mkdir(&mut self, caller: &Caller, parent: Ino, name: &FileName) -> Reply<Attributes> {
        let node = self.prospective(parent, name)?;
        self.permit(caller, "mkdir", Op::MakeFolder, &node)?;
        let Node::File(place, _) = &node else { return Err(NOT_FOUND) };
        let store = self.store().clone().with_durability(false);
        let dir = if *place == Place::Root { store.make_dir(place)? } else { store.dir(place)?.ok_or(NOT_FOUND)? };
        self.sources.reporter.tell_auditor(News::Vouched(place.clone(), name.clone()));
        if !dir.make_child(name)? {
            return Err(Fault(Errno::EXIST));
        }
        if let Some(Place::Agent(agent)) = place.child(name) {
            store.create_agent(&agent)?;
            if let Some(notice) = new_agent(&store, &agent) {
                self.sources.reporter.log(Violation { agent: caller.agent().cloned(), pid: caller.pid(), ..notice });
            }
        }
        self.sources.reporter.set_aside(&caller.witness(), None);
        self.lookup(caller, parent, name)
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
            Node::Draft(id) if self.drafts.get(*id).is_some_and(|draft| draft.stage == Stage::Sent) => {
                return Err(self.refuse_sent(caller, call, *id, &Breach::Delete));
            }
            Node::Draft(id) => {
                self.permit_draft(caller, call, *id)?;
                self.unlink_draft(*id, caller.pid());
                return Ok(());
            }
            Node::Swept(agent, name) => {
                self.swept.remove(&(agent.clone(), name.clone()));
                return Ok(());
            }
            Node::File(place, _) => self.store().dir(place)?,
            Node::View(ViewNode::Undelivered(Undelivered(Some(_)))) => Dir::open(&self.sources.state.undelivered())?,
            _ => None,
        };
        if !dir.ok_or(NOT_FOUND)?.remove(name)? {
            return Err(NOT_FOUND);
        }
        self.retire(&node);
        Ok(())
    }

    /// Parts a node that is deleted or replaced from its inode.
    pub(super) fn retire(&mut self, node: &Node) {
        if let Some(ino) = self.inodes.find(node) {
            self.inodes.retire(ino);
        }
    }
}
