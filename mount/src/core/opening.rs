//! Opening and creating files.

use std::sync::Arc;

use rustix::io::Errno;
use smalltalk_store::{FileName, Role};

use super::attributes::{Attributes, Shape, Stat};
use super::handles::{Handle, HandleId};
use super::words::Word;
use super::{Core, Fault, Reply, STALE};
use crate::caller::Caller;
use crate::drafts::spool::Record;
use crate::drafts::target::Target;
use crate::drafts::{DraftId, Pause, Stage};
use crate::node::Node;
use crate::policy::{Breach, Op};
use crate::world::Ino;

/// The flags of an open that matter here.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenMode {
    /// `O_WRONLY` or `O_RDWR`.
    pub writes: bool,
    /// `O_TRUNC`.
    pub truncates: bool,
    /// `O_APPEND`.
    pub appends: bool,
}

/// How the kernel is to treat an open file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// Use what is cached.
    Keep,
    /// Use nothing that was cached before.
    Fresh,
    /// Pass every read and write on.
    Direct,
}

/// A successful open.
#[derive(Clone, Copy, Debug)]
pub struct Opened {
    /// For the requests that follow.
    pub handle: HandleId,
    /// How it may be cached.
    pub caching: Caching,
    /// Whether we must hear of each `close`.
    pub needs_flush: bool,
}

impl Core {
    /// Opens a file that exists.
    pub fn open(&mut self, caller: &Caller, ino: Ino, mode: OpenMode) -> Reply<Opened> {
        let node = self.node(ino);
        self.drafts.set_late(caller, mode.truncates && matches!(node, Err(_) | Ok(Node::Gone)));
        let node = node?;
        if !mode.writes && !mode.truncates {
            return self.open_for_reading(caller, ino, node);
        }
        let op = if mode.appends && !mode.truncates { Op::Append } else { Op::Write };
        let handle = match &node {
            Node::Gone => return Err(STALE),
            Node::Draft(id) => self.reopen_draft(caller, *id, mode)?,
            Node::File(place, name) => {
                // The kernel's idea that it exists may be out of date, and then this is a create.
                if self.is_cached(&node) {
                    self.getattr(caller, ino)?;
                }
                self.permit_opening(caller, "open", op, &node)?;
                match place.role(name) {
                    Role::Task => {
                        let file = self.open_task(place, name, false)?;
                        if mode.truncates {
                            file.set_len(0)?;
                        }
                        Handle::File(file)
                    }
                    Role::Status => Handle::Word(Word::new(node)),
                    _ if mode.truncates => {
                        Handle::Draft(self.start_draft(caller, place, name, Stage::Open { handles: 1 })?)
                    }
                    _ => Handle::Untruncated(node),
                }
            }
            _ => {
                self.permit(caller, "open", op, &node)?;
                Handle::Word(Word::new(node))
            }
        };
        Ok(self.opened_for_writing(ino, handle))
    }

    fn opened_for_writing(&mut self, ino: Ino, handle: Handle) -> Opened {
        // Tasks go through the page cache, so that they can be mapped.
        let caching = if matches!(handle, Handle::File(_)) { Caching::Fresh } else { Caching::Direct };
        Opened { handle: self.add_handle(ino, handle), caching, needs_flush: caching == Caching::Direct }
    }

    /// Like `permit`, but who a forked shell will turn out to be is left for its first write to show.
    /// A task is changed by the open itself, so that cannot wait.
    fn permit_opening(&mut self, caller: &Caller, call: &str, op: Op, node: &Node) -> Reply<()> {
        let is_task = matches!(node, Node::File(place, name) if place.role(name) == Role::Task);
        match self.policy(caller).check(op, node) {
            Err(breach)
                if breach.is_about_the_caller() && !is_task && op != Op::Append && caller.may_become_another() =>
            {
                Ok(())
            }
            ruling => ruling.map_err(|breach| self.refuse(caller, call, node, &breach)),
        }
    }

    /// Creates and opens a file. The kernel holds its inode as after a lookup.
    pub fn create(
        &mut self,
        caller: &Caller,
        parent: Ino,
        name: &FileName,
        mode: OpenMode,
    ) -> Reply<(Attributes, Opened)> {
        self.drafts.set_late(caller, false);
        let node = self.prospective(parent, name)?;
        self.permit_opening(caller, "create", Op::Create, &node)?;
        let Node::File(place, _) = &node else { return Err(STALE) };
        let (node, handle) = match Target::of(place, name) {
            Some(Target::Named(Role::Task, _)) => (node.clone(), Handle::File(self.open_task(place, name, true)?)),
            Some(Target::Named(Role::Status, _)) => (node.clone(), Handle::Word(Word::new(node))),
            _ => {
                if self.drafts.was_ever_sent(place, name) {
                    self.sources.reporter.set_aside(&caller.witness(), None);
                    if let Some(sent) = self.drafts.sent_as(place, name, caller, self.now()).filter(|_| mode.appends) {
                        let sent = Node::File(place.clone(), sent.name.clone());
                        return Err(self.refuse(caller, "open", &sent, &Breach::Edit));
                    }
                }
                let id = self.start_draft(caller, place, name, Stage::Open { handles: 1 })?;
                (Node::Draft(id), Handle::Draft(id))
            }
        };
        let stat = match &handle {
            Handle::File(file) => smalltalk_store::Meta::of(Arc::as_ref(file))?.into(),
            _ => Stat::made_up(Shape::File, 0, self.sources.clock.wall()),
        };
        let attributes = self.announce(node, stat);
        Ok((attributes, self.opened_for_writing(attributes.ino, handle)))
    }

    /// What the policy is asked about before `name` is made in `parent`.
    pub(super) fn prospective(&self, parent: Ino, name: &FileName) -> Reply<Node> {
        Ok(match self.node(parent)? {
            Node::Folder(place) => Node::File(place, name.clone()),
            Node::Gone => return Err(Fault(Errno::NOENT)),
            other => other,
        })
    }

    fn reopen_draft(&mut self, caller: &Caller, id: DraftId, mode: OpenMode) -> Reply<Handle> {
        let draft = self.drafts.get(id).ok_or(STALE)?;
        let came_by_name = caller.thread().is_some_and(|thread| draft.sought_by.contains(&thread));
        if mode.truncates && came_by_name && self.drafts.is_on_its_way(draft, caller) {
            // One file written is one message. On `ESTALE` the kernel looks the name up once more,
            // and then finds a draft of its own.
            let (place, name) = (draft.place.clone(), draft.name.clone());
            self.permit_opening(caller, "create", Op::Create, &Node::File(place.clone(), name.clone()))?;
            let fresh = self.start_draft(caller, &place, &name, Stage::Paused(Pause::Empty))?;
            self.drafts.get_mut(fresh).ok_or(STALE)?.reserved_for = caller.thread();
            return Err(STALE);
        }
        if draft.stage == Stage::Sent {
            return Err(self.refuse_sent(caller, "open", id, &Breach::Edit));
        }
        let (node, starts_over) = (draft.typed_node(), mode.truncates || draft.size == 0);
        let is_taken_over = starts_over && (came_by_name || matches!(draft.stage, Stage::Paused(_)));
        if starts_over {
            self.permit_opening(caller, "open", Op::Create, &node)?;
        } else {
            self.permit_draft(caller, "open", id)?;
        }
        let now = self.now();
        let draft = self.drafts.get_mut(id).ok_or(STALE)?;
        if is_taken_over {
            let author = caller.witness();
            let record = Record { author: author.agent.clone(), ..draft.record() };
            self.courier.spool.describe(draft.slot().ok_or(STALE)?, &record)?;
            (draft.author, draft.is_author_sure) = (author, false);
        }
        draft.sought_by.retain(|thread| Some(*thread) != caller.thread());
        draft.reserved_for = None;
        draft.add_writer(caller.pid());
        match &mut draft.stage {
            Stage::Open { handles } => *handles += 1,
            stage => (*stage, draft.since) = (Stage::Open { handles: 1 }, now),
        }
        if mode.truncates
            && let Err(fault) = self.resize_draft(caller, id, 0)
        {
            self.close_draft(id);
            return Err(fault);
        }
        Ok(Handle::Draft(id))
    }

    /// Refuses something done to a sent draft, with a hint about the file that it became.
    pub(super) fn refuse_sent(&mut self, caller: &Caller, call: &str, id: DraftId, breach: &Breach) -> Fault {
        let Some(draft) = self.drafts.get(id) else { return STALE };
        let name = draft.sent_as.as_ref().unwrap_or(&draft.name);
        self.refuse(caller, call, &Node::File(draft.place.clone(), name.clone()), breach)
    }
}
