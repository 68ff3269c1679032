//! Turning a name into a node, sweeping the twins that it meets.

use smalltalk_store::text::shell_path;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Folder, Place};

use super::attributes::Found;
use super::{Core, Request};
use crate::identity::Caller;
use crate::model::{
    Address, Attributes, Desk, DraftId, Held, InGroup, Ino, NOT_FOUND, Node, Shape, Stat, ViewNode, Waits,
};
use crate::slow::Attempt;
use crate::views::view;

impl Request<'_> {
    /// Finds `name` in a folder. The kernel holds the inode until it forgets it.
    pub fn lookup(self, caller: &Caller, parent: Ino, name: &FileName) -> Attempt<Attributes> {
        let parent = self.node(parent)?;
        if let Some(agent) = name.to_str().and_then(Agent::of_desk).filter(|_| parent == Node::ROOT) {
            let found = if caller.desk().is_none() { self.stat_folder(Some(&agent), &Place::Root)? } else { None };
            return Ok(self.commit().announce(Some(&agent), Node::ROOT, found.ok_or(NOT_FOUND)?, true));
        }
        let Some((node, found)) = self.find(caller, &parent, name)? else {
            address_in(caller, &parent, name).inspect(|address| self.explain_if_sent(caller, address));
            self.explain_if_unmade(caller, &parent, name)?;
            return Err(NOT_FOUND.into());
        };
        let is_current = self.is_current();
        let core = self.commit();
        if let (Node::Draft(id), Some(thread)) = (&node, caller.thread()) {
            core.cache.retries.note_lookup(thread, *id);
        }
        core.explain_if_locked(caller, &node);
        Ok(core.announce(caller.desk(), node, found, is_current))
    }

    /// What `name` would be at the top, in a foreign folder or in a view.
    pub(super) fn child(&self, desk: Desk, parent: &Node, name: &FileName) -> Attempt<Option<Node>> {
        Ok(match parent {
            Node::Folder(Place::Root) => Node::at_top(desk, name),
            Node::Foreign(place, names) => {
                Some(Node::Foreign(place.clone(), [&names[..], std::slice::from_ref(name)].concat()))
            }
            Node::Group(group, InGroup::Top) if *name == Folder::Inbox.name() => {
                Some(Node::Group(group.clone(), InGroup::Inbox))
            }
            Node::View(shown) => view(shown).child(name, &self.sources())?.map(Node::View),
            _ => None,
        })
    }

    /// What `caller` means by `name` in `parent`.
    pub(super) fn find(&self, caller: &Caller, parent: &Node, name: &FileName) -> Attempt<Option<(Node, Found)>> {
        let draft = address_in(caller, parent, name).and_then(|address| self.find_draft(caller, &address));
        let node = match parent {
            _ if draft.is_some() => draft.map(Node::Draft),
            Node::Folder(place) if *place != Place::Root => match place.child(name) {
                Some(mailbox @ Place::Folder(_, Folder::Inbox | Folder::Archive)) => Some(Node::Folder(mailbox)),
                _ => match (self.tree.stat(place, name)?, place) {
                    (Some(meta), _) if !self.tree.is_redundant(self.findings(), place, name, &meta, true)? => {
                        return Ok(Node::plain(place, name, meta.kind).map(|node| (node, Found::Plain(meta))));
                    }
                    (_, Place::Folder(agent, Folder::Inbox)) if self.tree.sweeper.has_just_swept(agent, name) => {
                        Some(Node::Swept(agent.clone(), name.clone()))
                    }
                    _ => None,
                },
            },
            Node::View(ViewNode::Waits(waits)) => match (self.child(caller.desk(), parent, name)?, caller.agent()) {
                (None, Some(sender)) => waits.job_of(sender, name, &self.sources())?.map(Node::View),
                (found, _) => found,
            },
            _ => self.child(caller.desk(), parent, name)?,
        };
        let Some(node) = node else { return Ok(None) };
        Ok(self.first_stat(caller, &node)?.map(|found| (node, found)))
    }

    fn find_draft(&self, caller: &Caller, address: &Address) -> Option<DraftId> {
        let retries = &self.cache.retries;
        let thread = caller.thread();
        let reserved =
            thread.and_then(|_| self.drafts.meant_by(caller, address, |id| retries.reserved_for(id) == thread, false));
        let id = reserved
            .or_else(|| self.drafts.meant_by(caller, address, |id| retries.reserved_for(id).is_none(), true))?;
        (!thread.is_some_and(|thread| retries.is_late(thread)) || !self.drafts.must_stay(caller, id)).then_some(id)
    }

    /// What to announce a node with. The kernel locks the top folder during a lookup, so the overview
    /// is not made for one; nothing of it is cached, so a `stat` asks again.
    pub(super) fn first_stat(&self, caller: &Caller, node: &Node) -> Attempt<Option<Found>> {
        match node {
            Node::View(ViewNode::Overview(_)) => Ok(Some(Found::MadeUp(Stat::made_up(Shape::File, 0, self.started)))),
            Node::View(shown) if view(shown).is_made_at_open() => {
                Ok(Some(Found::MadeUp(Stat::made_up(Shape::File, 0, self.started))))
            }
            _ => self.stat(caller, node),
        }
    }

    /// Tells someone who uses an agent or a folder that does not exist what to do.
    fn explain_if_unmade(&self, caller: &Caller, parent: &Node, name: &FileName) -> Attempt<()> {
        // Shell prompts look for `package.json`, `HEAD` and the like wherever they are.
        let is_meant =
            !name.contains(b".") && !name.contains(b"_") && name.as_bytes().iter().any(u8::is_ascii_lowercase)
                || name.contains(b",");
        let paths = self.reporter.paths(caller.principal());
        let (path, hint) = match (parent, parent.place().and_then(|place| place.child(name))) {
            (_, Some(folder @ Place::Folder(..))) => {
                let path = Node::Folder(folder).path();
                let command = format!("mkdir {}", paths.word(&path));
                (path, Hint::new("An agent makes its own folders before it uses them", command))
            }
            (Node::View(ViewNode::Waits(Waits::Reply(_) | Waits::Done(_))), _) => {
                let list = match caller.desk() {
                    Some(_) => paths.read("SENT"),
                    None => format!("ls {}", paths.word("by-thread")),
                };
                (parent.path().join(name), Hint::new("No one message has that name. Find its whole id", list))
            }
            (Node::Folder(Place::Root) | Node::View(ViewNode::Waits(_) | ViewNode::Held(Held::Claim(_))), _)
                if is_meant =>
            {
                (parent.path().join(name), self.no_such_agent(caller, &name.to_string())?)
            }
            _ => return Ok(()),
        };
        self.reporter.remark(&caller.actor(), Some((&format!("{} does not exist", shell_path(path)), &hint)));
        Ok(())
    }
}

impl Core {
    /// Counts a lookup of `node`. The kernel may keep it only if `found` is current.
    pub(super) fn announce(&mut self, desk: Desk, node: Node, found: Found, is_current: bool) -> Attributes {
        if let Some(ino) = self.cache.find(desk, &node) {
            self.was_replaced(ino, &node, &found);
        }
        let attributes = self.attributes(0, &node, found, is_current);
        Attributes { ino: self.cache.remember(desk, node), ..attributes }
    }

    /// Tells someone who looks for a file that they have sent where it went.
    pub(super) fn explain_if_sent(&self, caller: &Caller, address: &Address) {
        let Some(delivery) = self.drafts.sent_as(caller, address) else { return };
        let hint = Hint::new(
            "A file is delivered when it is closed, and its typed name disappears. Do not write it again. To read it",
            self.reporter.paths(caller.principal()).read(delivery.path()),
        );
        let [typed, sent] = [address.node().path(), delivery.path()].map(shell_path);
        self.reporter.remark(&caller.actor(), Some((&format!("{typed} was already sent as {sent}"), &hint)));
    }
}

fn address_in(caller: &Caller, folder: &Node, name: &FileName) -> Option<Address> {
    Address::of(caller.desk(), &folder.file_in(name)?)
}
