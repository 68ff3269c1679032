//! Turning a name into a node, sweeping the twins that it meets.

use smalltalk_store::text::shell_path;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Folder, Place};

use super::Core;
use super::attributes::Found;
use crate::identity::Caller;
use crate::model::{Attributes, Desk, DraftId, Ino, NOT_FOUND, Node, Reply, Shape, Stat, ViewNode};
use crate::views::view;

impl Core {
    /// Finds `name` in a folder. The kernel holds the inode until it says [`forget`](Self::forget).
    pub fn lookup(&mut self, caller: &Caller, parent: Ino, name: &FileName) -> Reply<Attributes> {
        let parent = self.node(parent)?;
        if let Some(agent) = name.to_str().and_then(Agent::of_desk).filter(|_| parent == Node::ROOT) {
            let found = if caller.desk().is_none() { self.stat_folder(Some(&agent), &Place::Root)? } else { None };
            return Ok(self.announce(Some(&agent), Node::ROOT, found.ok_or(NOT_FOUND)?));
        }
        let Some((node, found)) = self.find(caller, &parent, name)? else {
            self.explain_if_sent(caller, &parent, name);
            self.explain_if_unmade(caller, &parent, name);
            return Err(NOT_FOUND);
        };
        if let (Node::Draft(id), Some(thread)) = (&node, caller.thread()) {
            self.cache.retries.note_lookup(thread, *id);
        }
        Ok(self.announce(caller.desk(), node, found))
    }

    /// Counts a lookup of `node`.
    pub(super) fn announce(&mut self, desk: Desk, node: Node, found: Found) -> Attributes {
        if let Some(ino) = self.cache.find(desk, &node) {
            self.was_replaced(ino, &node, &found);
        }
        let attributes = self.attributes(0, &node, found);
        Attributes { ino: self.cache.remember(desk, node), ..attributes }
    }

    /// The kernel has let go of an inode this many times.
    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        self.cache.forget(ino, lookups);
    }

    /// What `name` would be at the top, in a foreign folder or in a view.
    pub(super) fn child(&self, desk: Desk, parent: &Node, name: &FileName) -> Reply<Option<Node>> {
        Ok(match parent {
            Node::Folder(Place::Root) => Node::at_top(desk, name),
            Node::Foreign(place, names) => {
                Some(Node::Foreign(place.clone(), [&names[..], std::slice::from_ref(name)].concat()))
            }
            Node::View(shown) => view(shown).child(name, &self.sources())?.map(Node::View),
            _ => None,
        })
    }

    /// What `caller` means by `name` in `parent`.
    pub(super) fn find(&self, caller: &Caller, parent: &Node, name: &FileName) -> Reply<Option<(Node, Found)>> {
        let node = match parent {
            Node::Folder(place) if *place != Place::Root => {
                match (self.find_draft(caller, place, name), place.child(name)) {
                    (Some(id), _) => Some(Node::Draft(id)),
                    (_, Some(mailbox @ Place::Folder(_, Folder::Inbox | Folder::Archive))) => {
                        Some(Node::Folder(mailbox))
                    }
                    _ => match (self.tree.stat(place, name)?, place) {
                        (Some(meta), _) if !self.tree.is_redundant(&self.jobs, place, name, &meta, true)? => {
                            return Ok(Node::plain(place, name, meta.kind).map(|node| (node, Found::Plain(meta))));
                        }
                        (_, Place::Folder(agent, Folder::Inbox)) if self.tree.sweeper.has_just_swept(agent, name) => {
                            Some(Node::Swept(agent.clone(), name.clone()))
                        }
                        _ => None,
                    },
                }
            }
            _ => self.child(caller.desk(), parent, name)?,
        };
        let Some(node) = node else { return Ok(None) };
        Ok(self.first_stat(caller, &node)?.map(|found| (node, found)))
    }

    fn find_draft(&self, caller: &Caller, place: &Place, name: &FileName) -> Option<DraftId> {
        let (retries, thread) = (&self.cache.retries, caller.thread());
        let reserved = thread
            .and_then(|_| self.drafts.meant_by(caller, place, name, |id| retries.reserved_for(id) == thread, false));
        let id = reserved
            .or_else(|| self.drafts.meant_by(caller, place, name, |id| retries.reserved_for(id).is_none(), true))?;
        (!thread.is_some_and(|thread| retries.is_late(thread)) || !self.drafts.must_stay(caller, id)).then_some(id)
    }

    /// What to announce a node with. The kernel locks the top folder during a lookup, so the overview
    /// is not made for one; nothing of it is cached, so a `stat` asks again.
    pub(super) fn first_stat(&self, caller: &Caller, node: &Node) -> Reply<Option<Found>> {
        match node {
            Node::View(ViewNode::Overview(_)) => Ok(Some(Found::MadeUp(Stat::made_up(Shape::File, 0, self.started)))),
            Node::View(shown) if view(shown).is_made_at_open() => {
                Ok(Some(Found::MadeUp(Stat::made_up(Shape::File, 0, self.started))))
            }
            _ => self.stat(caller, node),
        }
    }

    /// Tells someone who uses an agent or a folder that does not exist yet how to make it.
    fn explain_if_unmade(&self, caller: &Caller, parent: &Node, name: &FileName) {
        let place = match parent {
            // Shell prompts look for `package.json` and the like wherever they are.
            Node::Folder(place) if !name.contains(b".") => place.child(name),
            Node::View(ViewNode::Waits(_)) => Place::Root.child(name),
            _ => None,
        };
        let Some(place) = place else { return };
        let advice = match place {
            Place::Agent(_) => "No agent has that name; `ls members` shows those that exist. To make it",
            _ => "An agent makes its own folders before it uses them",
        };
        let path = Node::Folder(place).path();
        let hint = Hint::new(advice, format!("mkdir {}", self.reporter.paths(caller.principal()).word(&path)));
        self.reporter.remark(&caller.actor(), Some((&format!("{} does not exist", shell_path(path)), &hint)));
    }

    /// Tells someone who looks for a file that they have sent where it went.
    fn explain_if_sent(&self, caller: &Caller, parent: &Node, name: &FileName) {
        let Node::Folder(place) = parent else { return };
        let Some(delivery) = self.drafts.sent_as(caller, place, name) else { return };
        let hint = Hint::new(
            "A file is delivered when it is closed, and its typed name disappears. Do not write it again. To read it",
            self.reporter.paths(caller.principal()).read(delivery.path()),
        );
        let headline = format!(
            "{} was already sent as {}",
            shell_path(Node::file(place, name).path()),
            shell_path(delivery.path())
        );
        self.reporter.remark(&caller.actor(), Some((&headline, &hint)));
    }
}
