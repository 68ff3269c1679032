//! Claiming jobs, taking locks and holding sessions.
//!
//! A claim is made under the core's lock, by the very step that answers the read. So a reader that is
//! interrupted has either its job's name or no job.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::Errno;
use smalltalk_store::client::{Client, Session};
use smalltalk_store::header::decode_text;
use smalltalk_store::holds::{Item, LockName, Manner, Parting, Subject, Turn};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, Error, FileName, Mailbox, Place};

use super::{Core, Request};
use crate::identity::Caller;
use crate::kernel_cache::{Handle, OpenSession};
use crate::model::{Attributes, Claiming, Contents, HandleId, Held, Ino, Node, Reply, ViewNode};
use crate::rules::{Breach, Op};
use crate::slow::{Attempt, Stop};
use crate::sys::descriptors::check_spare;
use crate::sys::is_being_killed;
use crate::views::affected_by_mail;

impl Core {
    /// Takes in what has become of the claims, here or in any other process.
    pub(super) fn follow_claims(&mut self) {
        for (queue, name) in self.tree.queues.watch.catch_up() {
            let unread = affected_by_mail(&queue, Some(&name));
            self.cache.invalidate(&affected_by_mail(&queue, None));
            if self.cache.knows(&unread) && self.tree.queues.watch.is_withheld(&queue, &name) {
                self.cache.invalidate(&unread);
                self.retire_gone(&unread);
            }
            self.recheck_waits();
        }
        if self.tree.queues.watch.take_ask_changed() {
            self.recheck_waits();
        }
    }

    /// Marks the dead offline and reports failed jobs, and answers other machines, when there are any.
    pub(super) fn tidy_holds(&mut self) {
        if self.tree.queues.watch.take_tidy() && !self.reporter.options.read_only {
            let holds = self.tree.queues.patient();
            self.pool.detach(move || drop(holds.tidy()));
        }
        if let Some(exchange) = self.tree.queues.watch.take_exchange().filter(|_| !self.reporter.options.read_only) {
            let waker = self.tree.watcher().waker();
            self.pool.detach(move || {
                exchange.run();
                waker.wake();
            });
        }
    }

    /// Says why a reader that does not wait got no job of a queue whose home is elsewhere.
    pub(super) fn explain_asking(&self, caller: &Caller, queue: &Agent) {
        if let Some(home) = self.tree.store.home_elsewhere(queue) {
            let hint = Hint::new(home.advice(), home.take_command());
            self.reporter.explain(&caller.actor(), &format!("no job of {queue} yet"), &hint);
        }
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
}

impl<'a> Request<'a> {
    /// Has the request made again once no other process has a turn at `subjects`.
    pub(super) fn await_turn(&self, subjects: Vec<Subject>) -> Stop {
        let holds = self.tree.queues.patient();
        let wait = move || holds.turn_on(subjects).map(drop);
        let again = wait.clone();
        let waited = self.notes().turn_awaited.get((), move || Ok(wait()?));
        waited.err().unwrap_or_else(|| self.findings().retry_after(move || drop(again())))
    }

    /// Commits once it is our turn at `subjects`, and does `work` in that turn. It cannot wait for any other.
    pub(super) fn commit_in_turn<T>(
        self,
        subjects: Vec<Subject>,
        work: impl FnOnce(&mut Core, &Turn) -> T,
    ) -> Attempt<(&'a mut Core, T)> {
        let holds = self.tree.queues.holds.clone();
        let turn = match holds.turn_on(subjects.clone()) {
            Err(Error::Busy(_)) => return Err(self.await_turn(subjects)),
            turn => turn?,
        };
        let core = self.commit();
        let done = work(core, &turn);
        drop(turn);
        core.follow_claims();
        Ok((core, done))
    }

    /// The caller's agent, which must be one that may hold something.
    fn known(&self, caller: &Caller, call: &str, node: &Node) -> Attempt<Agent> {
        let breach = match caller.agent() {
            Some(agent) if self.tree.store.is_retired(agent) => Breach::Retired(agent.clone()),
            Some(agent) => return Ok(agent.clone()),
            None => Breach::UnknownHolder,
        };
        self.refuse(caller, call, node, &breach)
    }

    /// Opens `.st/claim/<queue>`, `.st/work` or `.st/session` for reading. `None` for any other node.
    pub(super) fn open_to_hold(&self, caller: &Caller, node: &Node, blocks: bool) -> Attempt<Option<Handle>> {
        Ok(Some(match node {
            Node::View(ViewNode::Held(Held::Claim(Some(queue)))) => {
                let agent = self.known(caller, "open", node)?;
                let inbox = Node::Folder(Place::mailbox(queue, Mailbox::Inbox));
                self.permit_taking(caller, "claim", queue, &inbox)?;
                Handle::Claiming(Claiming {
                    queue: queue.clone(),
                    by: self.tree.queues.holds.claimant(&agent, Manner { blocks, takes_one: false })?,
                    blocks,
                })
            }
            Node::View(ViewNode::Held(Held::Work(file))) => {
                self.open_work(caller, &self.known(caller, "open", node)?, *file, blocks)?
            }
            &Node::View(ViewNode::Held(Held::Session(run))) => {
                self.permit(caller, "open", Op::Touch, node)?;
                self.tree.store.dir(&Place::Root)?.map_or(Ok(()), check_spare)?;
                let session = Session::new(Client::new(self.tree.store.clone()), self.known(caller, "open", node)?);
                Handle::Session(
                    self.notes()
                        .session
                        .get((), move || Ok(session.begin(run).map(|()| Arc::new(Mutex::new(Some(session))))?))?,
                )
            }
            _ => return Ok(None),
        }))
    }

    /// Ends a session while its file is still open.
    pub(super) fn end_session(&self, handle: HandleId, session: &OpenSession, parting: Parting) -> Attempt<()> {
        self.logbook.note_closed(handle);
        let session = session.clone();
        self.notes().synced.get((), move || end_session(&session, parting))
    }

    /// Claims a job for a handle of `.st/claim/<queue>`, and gives the line that it is to read.
    pub(super) fn claim(self, caller: &Caller, claiming: &Claiming) -> Attempt<(&'a mut Core, Contents)> {
        let Claiming { queue, by, blocks } = claiming;
        let jobs = self.tree.free_jobs(self.findings(), queue, Some(by.agent()))?;
        // The kernel's word that it was killed may still be on its way.
        if caller.thread().is_some_and(is_being_killed) {
            return Err(Errno::INTR.into());
        }
        // Only the turn shows whether there is a job, so these are made ahead. A turn that finds none claims nothing.
        let try_others = self.findings().retry_after(|| {});
        let wait = self.findings().wait_again();
        let own = self.tree.queues.held_by(queue, by.agent()).map(|name| (&Item::Job(queue.clone(), name)).into());
        let subjects = own.chain([Subject::asking(by.agent())]).collect();
        let (core, claimed) = self.commit_in_turn(subjects, |core, turn| {
            core.follow_claims();
            let queues = &core.tree.queues;
            let own = match queues.watch.is_polling() {
                true => queues.holds.claims_in(queue)?.into_iter().map(|job| job.filename).collect(),
                false => Vec::from_iter(queues.held_by(queue, by.agent())),
            };
            turn.claim(queue, by, own, jobs)
        })?;
        if let Err(Error::Busy(_)) = claimed {
            return Err(try_others);
        }
        let paths = core.reporter.paths(caller.principal());
        let claimed = claimed.inspect_err(|error| {
            let hint = Hint::new("To try again", format!("cat {}", paths.view(Held::Claim(Some(queue.clone())))));
            core.reporter.explain(&caller.actor(), &error.to_string(), &hint);
        })?;
        let may_have_more = !(claimed.unfit.is_empty() && claimed.put_off.is_empty()) && claimed.awaits_home.is_none();
        for (name, pause) in claimed.put_off {
            core.tree.queues.watch.put_off(queue, name, by.agent(), pause);
        }
        for (name, reason) in claimed.unfit {
            let hint = Hint::new(reason.to_string(), paths.st("check"));
            core.reporter.remark(&caller.actor(), Some((&format!("{queue}/inbox/{name} was passed over"), &hint)));
            core.tree.queues.pass_over(queue, name);
        }
        match claimed.job {
            Some(job) => Ok((core, Contents::Memory(format!("{}\n", job.filename).as_bytes().into()))),
            None if may_have_more => Err(try_others),
            None if *blocks => Err(wait),
            None => {
                claimed.awaits_home.inspect(|_| core.explain_asking(caller, queue));
                Err(Errno::AGAIN.into())
            }
        }
    }

    /// `mkdir .st/locks/<name>`.
    pub(super) fn lock(self, caller: &Caller, parent: Ino, name: &FileName) -> Attempt<Attributes> {
        let node = Node::from(Held::Lock(name.clone()));
        let agent = self.known(caller, "mkdir", &node)?;
        let lock = LockName::of_file(name.clone());
        let folders = caller.working_folders(&agent);
        let placed = move || {
            let place = |folder: &PathBuf| lock.taken_in(folder).map(|taken| lock.respelled(folder).unwrap_or(taken));
            Ok(folders().iter().find_map(place).unwrap_or(lock))
        };
        let lock = self.notes().lock.get((), placed)?;
        if lock.file_name() != name {
            let path = self.reporter.paths(caller.principal()).view(Held::Lock(lock.file_name().clone()));
            let hint = Hint::new("A file's lock is named from the top of its repository", format!("mkdir {path}"));
            self.reporter.explain(&caller.actor(), &format!("that is another name for the lock {lock}"), &hint);
            return Err(Errno::INVAL.into());
        }
        let subjects = vec![(&Item::Lock(lock.clone())).into()];
        let (core, is_new) = self.commit_in_turn(subjects, |_, turn| turn.lock_if_free(lock, &agent))?;
        if let Err(error @ Error::Held(_, hold)) = &is_new {
            let ask = core.reporter.paths(caller.principal()).send(&hold.holder, "note.md");
            let hint = Hint::new("That lock overlaps this one. Wait until it is free, or ask for it", ask);
            core.reporter.explain(&caller.actor(), &error.to_string(), &hint);
        }
        if !is_new? {
            core.explain_if_locked(caller, &node);
            return Err(Errno::EXIST.into());
        }
        // The kernel may still know the folder of an earlier holder.
        core.cache.retire(&node);
        let made = core.at_once(|request| request.lookup(caller, parent, name))?;
        core.reporter.remark(&caller.actor(), None);
        Ok(made)
    }

    /// A write to `.st/locks/<name>/repository`.
    pub(super) fn place_lock(self, caller: &Caller, name: &FileName, line: &[u8]) -> Attempt<()> {
        let repository = String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(line));
        let lock = LockName::of_file(name.clone());
        let subjects = vec![(&Item::Lock(lock.clone())).into()];
        Ok(self.commit_in_turn(subjects, |_, turn| turn.set_repository(lock, caller.agent(), &repository))?.1?)
    }

    /// Renews a claim or a lock, or else gives it up.
    pub(super) fn change_hold(self, caller: &Caller, call: &str, held: &Held, renews: bool) -> Attempt<&'a mut Core> {
        self.change_by(caller, call, held, |turn, item| match renews {
            true => turn.renew(item, caller.agent()),
            false => turn.release_or_take_back(item, caller.agent()),
        })
    }

    /// Keeps what was written to a claim's file as its note.
    pub(super) fn note(self, caller: &Caller, call: &str, held: &Held, bytes: &[u8]) -> Attempt<&'a mut Core> {
        self.change_by(caller, call, held, |turn, item| turn.note(item, caller.agent(), &decode_text(bytes)))
    }

    fn change_by(
        self,
        caller: &Caller,
        call: &str,
        held: &Held,
        change: impl FnOnce(&Turn, &Item) -> smalltalk_store::Result<()>,
    ) -> Attempt<&'a mut Core> {
        let Some(item) = held.item() else { return Ok(self.commit()) };
        let (core, changed) = self.commit_in_turn(vec![(&item).into()], |_, turn| change(turn, &item))?;
        let by = caller.actor();
        if let Err(Error::Held(_, hold)) = changed {
            return Err(core.reporter.refuse(&by, call, &held.clone().into(), &Breach::Held(hold.holder)).into());
        }
        changed?;
        core.reporter.remark(&by, None);
        Ok(core)
    }
}

/// Ends a session that was opened through the mount, once.
pub(super) fn end_session(session: &OpenSession, parting: Parting) -> Reply<()> {
    Ok(session.lock().take().map_or(Ok(()), |session| session.end(parting))?)
}
