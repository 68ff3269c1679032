//! Claiming jobs, taking locks and holding sessions.
//!
//! A claim is made under the core's lock, by the very step that answers the read. So a reader that is
//! interrupted has either its job's name or no job.

use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::Errno;
use smalltalk_store::client::{Client, Session};
use smalltalk_store::holds::{Item, LockName, Turn};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, Error, FileName, Mailbox, Place};

use super::Core;
use crate::identity::Caller;
use crate::jobs::DEFERRED;
use crate::kernel_cache::{Claiming, Handle, OpenSession};
use crate::model::{Attributes, Caching, Contents, Fault, HandleId, Held, Ino, Node, Opened, Reply, ViewNode};
use crate::rules::{Breach, Op};
use crate::sys::is_being_killed;
use crate::views::affected_by_mail;

impl Core {
    /// Takes in what has become of the claims, here or in any other process.
    pub(super) fn follow_claims(&mut self) {
        for (queue, name) in self.tree.queues.watch.catch_up() {
            let unread = affected_by_mail(&queue, Some(&name));
            self.cache.invalidate(&affected_by_mail(&queue, None));
            if self.cache.knows(&unread) && self.tree.queues.watch.holder(&queue, &name).is_some() {
                self.cache.invalidate(&unread);
                self.retire_gone(&unread);
            }
            self.recheck_waits();
        }
    }

    /// Marks the dead offline and reports failed jobs, when there are any.
    pub(super) fn tidy_holds(&mut self) {
        if self.tree.queues.watch.take_tidy() && !self.reporter.options.read_only {
            let holds = self.tree.queues.patient();
            self.jobs.detach(move || drop(holds.tidy()));
        }
    }

    /// Has the request made again once another process's turn is over.
    pub(super) fn await_turn(&self) -> Fault {
        let [first, again] = [(); 2].map(|()| self.tree.queues.patient());
        let waited = self.jobs.run("turn", move || Ok(first.turn().map(drop)?));
        waited.err().unwrap_or_else(|| self.jobs.retry_after(move || drop(again.turn())))
    }

    fn in_turn<T>(&mut self, work: impl FnOnce(&mut Self, &Turn) -> T) -> Reply<T> {
        let holds = self.tree.queues.holds.clone();
        let done = match holds.turn() {
            Err(Error::Busy(_)) => return Err(self.await_turn()),
            turn => work(self, &turn?),
        };
        self.follow_claims();
        Ok(done)
    }

    fn known(&self, caller: &Caller, call: &str, node: &Node) -> Reply<Agent> {
        caller.agent().cloned().map_or_else(|| self.refuse(caller, call, node, &Breach::UnknownHolder), Ok)
    }

    /// Opens `.st/claim/<queue>` or `.st/session` for reading. `None` for any other node.
    pub(super) fn open_to_hold(
        &mut self,
        caller: &Caller,
        ino: Ino,
        node: &Node,
        blocks: bool,
    ) -> Reply<Option<Opened>> {
        let handle = match node {
            Node::View(ViewNode::Held(Held::Claim(Some(queue)))) => {
                let agent = self.known(caller, "open", node)?;
                let inbox = Node::Folder(Place::mailbox(queue, Mailbox::Inbox));
                self.permit_taking(caller, "claim", queue, &inbox)?;
                Handle::Claiming(Claiming {
                    queue: queue.clone(),
                    by: self.tree.queues.holds.claimant(&agent)?,
                    blocks,
                })
            }
            Node::View(ViewNode::Held(Held::Session)) => {
                self.permit(caller, "open", Op::Touch, node)?;
                let session = Session::new(Client::new(self.tree.store.clone()), self.known(caller, "open", node)?);
                Handle::Session(
                    self.jobs
                        .run("session", move || Ok(session.begin().map(|()| Arc::new(Mutex::new(Some(session))))?))?,
                )
            }
            _ => return Ok(None),
        };
        Ok(Some(Opened { handle: self.cache.open(ino, handle), caching: Caching::Direct, needs_flush: false }))
    }

    /// Gives a handle of `.st/claim/<queue>` the name of its job.
    pub(super) fn claim(&mut self, caller: &Caller, handle: HandleId, claiming: &Claiming) -> Reply<()> {
        let Claiming { queue, by, blocks } = claiming;
        let jobs = self.tree.free_jobs(&self.jobs, queue)?;
        // The kernel's word that it was killed may still be on its way.
        if caller.thread().is_some_and(is_being_killed) {
            return Err(Fault(Errno::INTR));
        }
        let claimed = self.in_turn(|core, turn| {
            core.follow_claims();
            let queues = &core.tree.queues;
            let own = match queues.watch.is_polling() {
                true => queues.holds.claims_in(queue)?.into_iter().map(|job| job.filename).collect(),
                false => Vec::from_iter(queues.held_by(queue, by.agent())),
            };
            turn.claim(queue, by, own, jobs)
        })?;
        let paths = self.reporter.paths(caller.principal());
        let claimed = claimed.inspect_err(|error| {
            let hint = Hint::new("To try again", format!("cat {}", paths.view(Held::Claim(Some(queue.clone())))));
            self.reporter.explain(&caller.actor(), &error.to_string(), &hint);
        })?;
        let may_have_more = !claimed.unfit.is_empty();
        for (name, reason) in claimed.unfit {
            let hint = Hint::new(reason.to_string(), paths.st("check"));
            self.reporter.remark(&caller.actor(), Some((&format!("{queue}/inbox/{name} was passed over"), &hint)));
            self.tree.queues.pass_over(queue, name);
        }
        match claimed.job {
            Some(job) => {
                let line = Contents::Memory(format!("{}\n", job.filename).as_bytes().into());
                self.cache.handle_mut(handle).map(|handle| *handle = Handle::Bytes(line))
            }
            None if may_have_more && self.jobs.can_defer() => Err(self.jobs.retry_after(|| {})),
            None if *blocks && self.jobs.can_defer() => Err(DEFERRED),
            None => Err(Fault(Errno::AGAIN)),
        }
    }

    /// `mkdir .st/locks/<name>`.
    pub(super) fn lock(&mut self, caller: &Caller, parent: Ino, name: &FileName) -> Reply<Attributes> {
        let node = Node::from(Held::Lock(name.clone()));
        let (agent, lock) = (self.known(caller, "mkdir", &node)?, LockName::of_file(name.clone()));
        let is_new = self.in_turn(|core, turn| match core.tree.queues.holds.hold(&Item::Lock(lock.clone()))? {
            None => turn.lock(&[lock], &agent).map(|_| true),
            Some(_) => Ok(false),
        })??;
        if !is_new {
            self.explain_if_locked(caller, &node);
            return Err(Fault(Errno::EXIST));
        }
        // The kernel may still know the folder of an earlier holder.
        self.cache.retire(&node);
        let made = self.lookup(caller, parent, name)?;
        self.reporter.remark(&caller.actor(), None);
        Ok(made)
    }

    /// The kernel refuses a `mkdir` by itself once a lookup has found the name, so that is when to say why.
    pub(super) fn explain_if_locked(&self, caller: &Caller, node: &Node) {
        let Node::View(ViewNode::Held(held @ Held::Lock(_))) = node else { return };
        let Some((item, Ok(Some(hold)))) = held.item().map(|item| (item.clone(), self.tree.queues.holds.hold(&item)))
        else {
            return;
        };
        let paths = self.reporter.paths(caller.principal());
        let hint = match caller.agent() == Some(&hold.holder) {
            true => Hint::new("That is you. To free it", format!("rmdir {}", paths.view(held.clone()))),
            false => Hint::new("Leave it alone until it is free, or ask for it", paths.send(&hold.holder, "note.md")),
        };
        let headline = format!("{item} is held by {}, and {}", hold.holder, hold.end());
        self.reporter.remark(&caller.actor(), Some((&headline, &hint)));
    }

    /// `touch` of a claim or a lock.
    pub(super) fn renew(&mut self, caller: &Caller, held: &Held) -> Reply<()> {
        self.change_hold(caller, "setattr", held, |turn, item| turn.renew(item, caller.agent()))
    }

    /// `rm` of a claim, or `rmdir` of a lock. `rm -r` removes a lock's `holder` first, which only renews it.
    pub(super) fn give_up(&mut self, caller: &Caller, call: &str, held: &Held) -> Reply<()> {
        self.change_hold(caller, call, held, |turn, item| match held {
            Held::Holder(_) => turn.renew(item, caller.agent()),
            _ => turn.release(item, caller.agent()),
        })?;
        self.cache.retire(&held.clone().into());
        Ok(())
    }

    fn change_hold(
        &mut self,
        caller: &Caller,
        call: &str,
        held: &Held,
        change: impl FnOnce(&Turn, &Item) -> smalltalk_store::Result<()>,
    ) -> Reply<()> {
        let Some(item) = held.item() else { return Ok(()) };
        match self.in_turn(|_, turn| change(turn, &item))? {
            Err(Error::Held(_, hold)) => self.refuse(caller, call, &held.clone().into(), &Breach::Held(hold.holder)),
            changed => Ok(changed.map(|()| self.reporter.remark(&caller.actor(), None))?),
        }
    }
}

/// Ends a session that was opened through the mount, once.
pub(super) fn end_session(session: &OpenSession) -> Reply<()> {
    Ok(session.lock().take().map_or(Ok(()), |session| session.end())?)
}
