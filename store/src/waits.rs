//! Blocking until there is a reply, or a message is archived.

use std::cell::RefCell;
use std::time::Duration;

use crate::claims::Tending;
use crate::gate::Following;
use crate::mail::MailboxCache;
use crate::threads::Backlog;
use crate::watch::{Change, Deadline, Scope, Watcher};
use crate::{Agent, Error, FileName, Mail, Mailbox, Message, MessageId, Result, Store};

impl Store {
    /// Where the message `name` is, as soon as `owner` has archived it, or else every agent that holds
    /// it. `None` if `timeout` passes first. It fails if there is no such message, or no longer, and if it is
    /// a job that is blocked.
    pub fn wait_until_archived(
        &self,
        name: &FileName,
        owner: Option<&Agent>,
        timeout: Option<Duration>,
    ) -> Result<Option<Mail>> {
        let deadline = Deadline::after(timeout);
        let mut recipients = owner.map_or_else(|| self.possible_recipients(name), |agent| Ok(vec![agent.clone()]))?;
        let mut watching = None;
        let mut has_slept = false;
        loop {
            let copies: Vec<_> = recipients
                .iter()
                .filter_map(|agent| self.copy_held_by(agent, name).transpose())
                .collect::<Result<_>>()?;
            recipients = copies.iter().map(|mail| mail.agent.clone()).collect();
            if copies.iter().all(|mail| mail.mailbox == Mailbox::Archive) {
                return copies.into_iter().next().map(Some).ok_or_else(|| Error::NotFound(name.clone()));
            }
            let Some((tending, watcher, following)) = &mut watching else {
                // Only a wait that blocks pays for this. Then it looks again, for what changed meanwhile.
                let scope = if let [only] = &recipients[..] { Scope::MailOf(only.clone()) } else { Scope::AllMail };
                let watcher = Watcher::new(self, scope)?;
                watching = Some((Tending::new(self, &watcher.waker())?, watcher, Following::new(self)));
                continue;
            };
            self.check_unblocked(copies, following, watcher)?;
            let may_matter = |change: &Change| !matches!(change, Change::Entry { name: other, .. } if other != name);
            let mut is_in_doubt = false;
            while !is_in_doubt {
                if std::mem::replace(&mut has_slept, true) && deadline.has_passed() {
                    return Ok(None);
                }
                let limit = following.tend(watcher, tending.limit(deadline.left()));
                let changes = watcher.wait(limit);
                is_in_doubt = following.take_in(&changes) && following.is_asked() || changes.iter().any(may_matter);
                tending.catch_up();
            }
        }
    }

    /// Fails if these are the copies of a job that is blocked. Only one that has `after` takes a look at the graph.
    fn check_unblocked(
        &self,
        copies: impl IntoIterator<Item = Mail>,
        following: &mut Following,
        watcher: &mut Watcher,
    ) -> Result<()> {
        for mail in copies.into_iter().filter(|mail| mail.mailbox == Mailbox::Inbox) {
            if let Some(id) = mail.name.message_id()
                && self.mailboxes(&mail.agent)?.has_after(&mail.name)?
            {
                return following.states(watcher).held_back(id)?.and_then(|job| job.dead_end()).map_or(Ok(()), Err);
            }
        }
        Ok(())
    }

    fn copy_held_by(&self, agent: &Agent, name: &FileName) -> Result<Option<Mail>> {
        // The archive is opened and asked again last, in case the message moves there meanwhile.
        for mailbox in [Mailbox::Archive, Mailbox::Inbox, Mailbox::Archive] {
            if self.mailboxes(agent)?.standing(mailbox, name)?.counts() {
                return Ok(Some(Mail { agent: agent.clone(), mailbox, name: name.clone() }));
            }
        }
        Ok(None)
    }

    /// The oldest [answer](crate::threads::Index::answers) to message `id`, in any mailbox, as soon as there is one.
    /// It fails if that is a job that is blocked.
    pub fn wait_for_reply(&self, id: MessageId, timeout: Option<Duration>) -> Result<Option<Message>> {
        let deadline = Deadline::after(timeout);
        // Only a wait that blocks has to watch every mailbox.
        if let Some(reply) = self.hinted_answer(id)?.map_or(Ok(None), |reply| self.open(&reply))? {
            return Ok(Some(reply));
        }
        let mut watcher = Watcher::new(self, Scope::AllMail)?;
        let mut tending = Tending::new(self, &watcher.waker())?;
        let mut index = self.index_replies(id)?;
        let cache = MailboxCache::new(self);
        let mut following = Following::new(self);
        let mut is_in_doubt = true;
        loop {
            let reply = index.first_answer(id).filter(|reply| !watcher.is_unfinished(&reply.place(), &reply.name));
            let reply = reply.map_or(Ok(None), |reply| self.open(&reply))?;
            if reply.is_none() && is_in_doubt && index.has_after(id) {
                self.check_unblocked(index.copies(&id.file_name()), &mut following, &mut watcher)?;
            }
            if reply.is_some() || deadline.has_passed() {
                return Ok(reply);
            }
            let mut backlog = Backlog::default();
            let limit = following.tend(&mut watcher, tending.limit(deadline.left()));
            let changes = watcher.wait(limit);
            is_in_doubt = following.take_in(&changes);
            for change in changes {
                change.stale_mail().inspect(|place| cache.reset(place));
                backlog.note(&change);
            }
            tending.catch_up();
            if backlog.is_everything() {
                index = self.index_replies(id)?;
            } else {
                let index = RefCell::new(&mut index);
                let indexed = |agent: &Agent| index.borrow().names_of(agent);
                backlog.work_off(&cache, indexed, |mailboxes, name| _ = index.borrow_mut().update(mailboxes, name));
            }
        }
    }
}
