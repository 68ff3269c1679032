//! Blocking until there is a reply, or a message is archived.

use std::cell::RefCell;
use std::time::Duration;

use crate::claims::Tending;
use crate::mail::MailboxCache;
use crate::threads::Backlog;
use crate::watch::{Change, Deadline, Scope, Watcher};
use crate::{Agent, Error, FileName, Mail, Mailbox, Message, MessageId, Result, Store};

impl Store {
    /// Where the message `name` is, as soon as `owner` has archived it, or else every agent that holds
    /// it. `None` if `timeout` passes first. It fails if there is no such message, or no longer.
    pub fn wait_until_archived(
        &self,
        name: &FileName,
        owner: Option<&Agent>,
        timeout: Option<Duration>,
    ) -> Result<Option<Mail>> {
        let deadline = Deadline::after(timeout);
        let mut recipients = owner.map_or_else(|| self.possible_recipients(name), |agent| Ok(vec![agent.clone()]))?;
        let mut watching = None;
        loop {
            let copies: Vec<_> = recipients
                .iter()
                .filter_map(|agent| self.copy_held_by(agent, name).transpose())
                .collect::<Result<_>>()?;
            recipients = copies.iter().map(|mail| mail.agent.clone()).collect();
            if copies.iter().all(|mail| mail.mailbox == Mailbox::Archive) {
                return copies.into_iter().next().map(Some).ok_or_else(|| Error::NotFound(name.clone()));
            }
            let Some((tending, watcher)) = &mut watching else {
                // Only a wait that blocks pays for this. Then it looks again, for what changed meanwhile.
                let scope = if let [only] = &recipients[..] { Scope::MailOf(only.clone()) } else { Scope::AllMail };
                let watcher = Watcher::new(self, scope)?;
                watching = Some((Tending::new(self, &watcher.waker())?, watcher));
                continue;
            };
            let may_matter = |change: &Change| !matches!(change, Change::Entry { name: other, .. } if other != name);
            while !watcher.wait(tending.limit(deadline.left())).iter().any(may_matter) {
                tending.catch_up();
                if deadline.has_passed() {
                    return Ok(None);
                }
            }
        }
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
        loop {
            let reply = index.first_answer(id).filter(|reply| !watcher.is_unfinished(&reply.place(), &reply.name));
            let reply = reply.map_or(Ok(None), |reply| self.open(&reply))?;
            if reply.is_some() || deadline.has_passed() {
                return Ok(reply);
            }
            let mut backlog = Backlog::default();
            for change in watcher.wait(tending.limit(deadline.left())) {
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
