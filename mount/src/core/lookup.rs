//! Turning a name into a node, sweeping the twins that it meets.

use std::time::Duration;

use smalltalk_store::text::shell_path;
use smalltalk_store::violations::Hint;
use smalltalk_store::{FileName, Folder, Mailbox, Mailboxes, Place, Standing};

use super::attributes::{Attributes, Shape, Stat};
use super::{Core, NOT_FOUND, Reply};
use crate::caller::Caller;
use crate::node::{Node, agent_shown_as};
use crate::views::{self, Need, ViewNode};
use crate::world::Ino;

/// How long a swept name still reads.
const SWEPT_LINGER: Duration = Duration::from_secs(2);
const MAX_SWEPT: usize = 4096;
const MAX_SEEKERS: usize = 64;

impl Core {
    /// Finds `name` in a folder. The kernel holds the inode until it says [`forget`](Self::forget).
    pub fn lookup(&mut self, caller: &Caller, parent: Ino, name: &FileName) -> Reply<Attributes> {
        let parent = self.node(parent)?;
        let Some((node, stat)) = self.find(caller, &parent, name)? else {
            self.explain_if_sent(caller, &parent, name);
            self.explain_if_unmade(caller, &parent, name);
            return Err(NOT_FOUND);
        };
        if let Node::Draft(id) = node
            && let Some((draft, thread)) = self.drafts.get_mut(id).zip(caller.thread())
            && !draft.sought_by.contains(&thread)
        {
            draft.sought_by.truncate(MAX_SEEKERS - 1);
            draft.sought_by.insert(0, thread);
        }
        Ok(self.announce(node, stat))
    }

    /// Counts a lookup of `node`.
    pub(super) fn announce(&mut self, node: Node, stat: Stat) -> Attributes {
        let attributes = self.attributes(0, &node, stat);
        Attributes { ino: self.inodes.remember(node), ..attributes }
    }

    /// The kernel has let go of an inode this many times.
    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        if self.inodes.forget(ino, lookups) {
            self.kernel.iter().for_each(|kernel| kernel.forget_attributes(ino));
        }
        self.tick_within(Duration::from_secs(1));
    }

    /// What `caller` means by `name` in `parent`.
    pub(super) fn find(&mut self, caller: &Caller, parent: &Node, name: &FileName) -> Reply<Option<(Node, Stat)>> {
        let node = match parent {
            Node::Folder(Place::Root) => views::top(name)
                .cloned()
                .map(Node::View)
                .or_else(|| Some(Node::Folder(Place::Agent(agent_shown_as(name)?)))),
            Node::Folder(place) => match (self.drafts.visible(place, name, caller, self.now()), place.child(name)) {
                (Some(id), _) => Some(Node::Draft(id)),
                (_, Some(mailbox @ Place::Folder(_, Folder::Inbox | Folder::Archive))) => Some(Node::Folder(mailbox)),
                _ => return self.find_plain(caller, place, name),
            },
            Node::Foreign(place, names) => {
                Some(Node::Foreign(place.clone(), [&names[..], std::slice::from_ref(name)].concat()))
            }
            Node::View(view) => view.child(name, &mut self.sources).map(Node::View),
            _ => None,
        };
        let Some(node) = node else { return Ok(None) };
        Ok(self.first_stat(caller, &node)?.map(|stat| (node, stat)))
    }

    /// The attributes to announce a node with. The overview is too costly to make for a mere lookup;
    /// nothing of it is cached, so a `stat` asks again.
    pub(super) fn first_stat(&mut self, caller: &Caller, node: &Node) -> Reply<Option<Stat>> {
        match node {
            Node::View(view) if view.need() == Need::Overview => Ok(Some(Stat::made_up(Shape::File, 0, self.started))),
            _ => self.stat(caller, node),
        }
    }

    fn find_plain(&mut self, caller: &Caller, place: &Place, name: &FileName) -> Reply<Option<(Node, Stat)>> {
        let mut meta = self.dir_for_reading(place)?.map_or(Ok(None), |dir| dir.stat(name))?;
        if let (Some(_), Some(agent), Some(mailbox)) = (meta, place.agent(), place.folder().and_then(Folder::mailbox))
            && self.is_redundant(&Node::File(place.clone(), name.clone()))?
        {
            self.sweep(&self.sources.inboxes.mailrooms.open(agent)?, mailbox, name);
            meta = None;
        }
        match (meta, place) {
            (Some(meta), _) => Ok(Node::plain(place, name, meta.kind).map(|node| (node, meta.into()))),
            (None, Place::Folder(agent, Folder::Inbox))
                if self.swept.get(&(agent.clone(), name.clone())).is_some_and(|until| self.now() < *until) =>
            {
                let node = Node::Swept(agent.clone(), name.clone());
                Ok(self.stat(caller, &node)?.map(|stat| (node, stat)))
            }
            (None, _) => Ok(None),
        }
    }

    /// Deletes a twin or a trimmed copy. It is hidden whether or not that works.
    pub(super) fn sweep(&mut self, mailboxes: &Mailboxes, mailbox: Mailbox, name: &FileName) {
        if self.options.read_only {
            return;
        }
        let is_twin = matches!(mailboxes.standing(mailbox, name), Ok(Standing::Twin));
        let _ = mailboxes.discard(mailbox, name);
        if is_twin && self.swept.len() < MAX_SWEPT {
            self.swept.insert((mailboxes.agent().clone(), name.clone()), self.now() + SWEPT_LINGER);
            self.tick_within(SWEPT_LINGER);
        }
    }

    /// Whether this is a twin or a trimmed copy.
    pub(super) fn is_redundant(&mut self, node: &Node) -> Reply<bool> {
        let Node::File(Place::Folder(agent, folder), name) = node else { return Ok(false) };
        let Some(mailbox) = folder.mailbox() else { return Ok(false) };
        Ok(self.mailboxes_for_reading(agent)?.is_redundant(mailbox, name))
    }

    /// Tells someone who uses an agent or a folder that does not exist yet how to make it.
    fn explain_if_unmade(&mut self, caller: &Caller, parent: &Node, name: &FileName) {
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
        let hint = Hint::new(advice, format!("mkdir {}", shell_path(self.sources.paths.of(&place))));
        let headline = format!("{} does not exist", shell_path(Node::Folder(place).path()));
        self.sources.reporter.set_aside(&caller.witness(), Some((&headline, &hint)));
    }

    /// Tells someone who looks for a file that they have sent where it went.
    fn explain_if_sent(&mut self, caller: &Caller, parent: &Node, name: &FileName) {
        let Node::Folder(place) = parent else { return };
        let Some(delivery) = self.drafts.sent_as(place, name, caller, self.now()) else { return };
        let typed = shell_path(Node::File(place.clone(), name.clone()).path());
        let hint = Hint::new(
            "A file is delivered when it is closed, and its typed name disappears. Do not write it again. To read it",
            format!("cat {}", shell_path(self.options.mountpoint.join(delivery.path()))),
        );
        let headline = format!("{typed} was already sent as {}", shell_path(delivery.path()));
        self.sources.reporter.set_aside(&caller.witness(), Some((&headline, &hint)));
    }
}
