//! `.st/work`: whatever is next for the caller.
//!
//! Slow work makes the text, and the step that answers the read then makes the claim, if that message is still the
//! next. So a reader that is interrupted takes nothing.

use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use smalltalk_store::claims::Claimed;
use smalltalk_store::holds::{Item, Manner, Subject};
use smalltalk_store::violations::Hint;
use smalltalk_store::work::{Work, unservable};
use smalltalk_store::{Agent, Error, Mail, Mailbox, Place};

use super::{Core, Request};
use crate::identity::Caller;
use crate::kernel_cache::Handle;
use crate::model::{Contents, Held, Node, WorkFile, Working};
use crate::rules::Breach;
use crate::slow::Attempt;
use crate::sys::is_being_killed;

/// What `st` itself reads: the work, if any came in time, or the words of an error.
fn json(outcome: Result<Option<&Work>, String>) -> Arc<[u8]> {
    serde_json::to_vec(&outcome).unwrap_or_default().into()
}

impl<'a> Request<'a> {
    pub(super) fn open_work(&self, caller: &Caller, agent: &Agent, file: WorkFile, blocks: bool) -> Attempt<Handle> {
        self.permit_taking(caller, "claim", agent, &Node::Folder(Place::mailbox(agent, Mailbox::Inbox)))?;
        let limit = match file {
            _ if !blocks => Some(Duration::ZERO),
            WorkFile::Json(limit) => limit,
            WorkFile::Text => None,
        };
        let until = limit.and_then(|limit| self.now().checked_add(limit));
        Ok(Handle::Working(Working {
            by: self.tree.queues.holds.claimant(agent, Manner { blocks: limit.is_none(), takes_one: true })?,
            file,
            until,
        }))
    }

    /// Claims what is next for a handle of `.st/work`, and gives what it is to read.
    pub(super) fn take_work(self, caller: &Caller, working: &Working) -> Attempt<(&'a mut Core, Contents)> {
        let Working { by, file, .. } = working;
        let agent = by.agent();
        let served = self.tree.listed.served_by(agent).iter();
        let (open, closed): (Vec<_>, Vec<_>) = served.cloned().partition(|queue| self.may_serve(caller, queue));
        let Some(mail) = self.tree.next_work(self.findings(), agent, &open, true)? else {
            open.iter().for_each(|queue| self.tree.queues.holds.enlist(by, queue));
            return self.without_work(caller, working, closed.first());
        };
        let text = self.work_text(caller, agent, &mail, *file)?;
        // The kernel's word that it was killed may still be on its way.
        if caller.thread().is_some_and(is_being_killed) {
            return Err(Errno::INTR.into());
        }
        let choose_again = self.findings().wait_again();
        let item = Item::Job(mail.agent.clone(), mail.name.clone());
        let mut subjects = vec![Subject::asking(agent)];
        // A free job that another process is changing is put off instead.
        if self.tree.queues.watch.holder(&mail.agent, &mail.name) == Some(agent) {
            subjects.push(Subject::from(&item));
        }
        let (core, claimed) = self.commit_in_turn(subjects, |_, turn| match &text {
            Ok(_) => turn.claim_named(&mail.agent, by, &mail.name),
            Err(_) => turn.release(&item, Some(agent)).or(Ok(())).map(|()| Claimed::default()),
        })?;
        let Claimed { job, mut unfit, put_off, awaits_home, .. } = match claimed {
            Err(Error::Busy(_)) => Claimed::default(),
            Err(error) => return core.fail_work(caller, *file, error),
            Ok(claimed) => claimed,
        };
        let reason = match text {
            Ok(text) if job.is_some() => return Ok((core, Contents::Memory(text))),
            text => text.err().or_else(|| Some(unfit.pop()?.1.to_string())),
        };
        for (name, pause) in put_off {
            core.tree.queues.watch.put_off(&mail.agent, name, agent, pause);
        }
        if let Some(reason) = reason {
            let hint = Hint::new(reason, core.reporter.paths(caller.principal()).st("check"));
            core.reporter.remark(&caller.actor(), Some((&format!("{mail} was passed over"), &hint)));
            core.tree.queues.pass_over(&mail.agent, mail.name);
        }
        if awaits_home.is_some() {
            core.recheck_waits();
        }
        // Another worker may have come first, or the message may be gone.
        core.catch_up();
        Err(choose_again)
    }

    /// Listing a queue is enough to take from it, except on a strict mount.
    fn may_serve(&self, caller: &Caller, queue: &Agent) -> bool {
        let store = &self.tree.store;
        let is_private = self.reporter.rules(caller).check_archiving(queue) == Err(Breach::PrivateInbox);
        store.has_agent(queue) && (!is_private || store.is_shared(queue))
    }

    /// What the caller would read, or why the message cannot be read.
    fn work_text(
        &self,
        caller: &Caller,
        agent: &Agent,
        mail: &Mail,
        file: WorkFile,
    ) -> Attempt<Result<Arc<[u8]>, String>> {
        let read = self.tree.work_reader(self.findings(), agent, mail)?;
        let user = caller.other_user.clone();
        let root = self.tree.store.root().to_owned();
        self.findings().work.get(mail.clone(), move || {
            let work = match read() {
                Err(error) if !error.is_shortage() => return Ok(Err(error.to_string())),
                work => work?,
            };
            if user.is_some_and(|user| !work.quoted().all(|path| user.may_read(&root.join(path)))) {
                return Err(Errno::ACCESS.into());
            }
            Ok(Ok(if file == WorkFile::Text { work.to_string().as_bytes().into() } else { json(Ok(Some(&work))) }))
        })
    }

    fn without_work(
        self,
        caller: &Caller,
        working: &Working,
        closed: Option<&Agent>,
    ) -> Attempt<(&'a mut Core, Contents)> {
        let Working { by, file, until } = working;
        if let Err(error) = self.tree.store.check_active(by.agent()) {
            return self.commit().fail_work(caller, *file, error);
        }
        if let Some(queue) = closed {
            let error = unservable(by.agent(), queue, self.tree.store.has_agent(queue));
            return self.commit().fail_work(caller, *file, error);
        }
        match file {
            _ if until.is_none_or(|until| self.now() < until) => Err(self.findings().wait_again()),
            WorkFile::Text => {
                let mut served = self.tree.listed.served_by(by.agent()).iter();
                let asked = served.find(|queue| self.tree.queues.watch.is_asking(queue, by.agent()));
                asked.inspect(|queue| self.explain_asking(caller, queue));
                Err(Errno::AGAIN.into())
            }
            WorkFile::Json(_) => Ok((self.commit(), Contents::Memory(json(Ok(None))))),
        }
    }
}

impl Core {
    fn fail_work(&mut self, caller: &Caller, file: WorkFile, error: Error) -> Attempt<(&mut Self, Contents)> {
        if file != WorkFile::Text {
            return Ok((self, Contents::Memory(json(Err(error.to_string())))));
        }
        let again = format!("cat {}", self.reporter.paths(caller.principal()).view(Held::Work(file)));
        self.reporter.explain(&caller.actor(), &error.to_string(), &Hint::new("To try again", again));
        Err(error.into())
    }
}
