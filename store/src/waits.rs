//! Blocking until there is a reply, or a message is archived.

use std::time::Duration;

use crate::claims::Tending;
use crate::threads::Index;
use crate::watch::{Change, Deadline, Event, Scope, Watcher};
use crate::{Agent, Error, FileName, Folder, Mail, Mailbox, Message, MessageId, Place, Result, Store};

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
        let mut watcher = Watcher::new(self, Scope::AllMail)?;
        let mut tending = Tending::new(self, &watcher.waker())?;
        let mut holders = owner.map_or_else(|| self.agent_folders(), |agent| Ok(vec![agent.clone()]))?;
        loop {
            let copies: Vec<_> =
                holders.iter().filter_map(|agent| self.copy_held_by(agent, name).transpose()).collect::<Result<_>>()?;
            holders = copies.iter().map(|mail| mail.agent.clone()).collect();
            if copies.iter().all(|mail| mail.mailbox == Mailbox::Archive) {
                return copies.into_iter().next().map(Some).ok_or_else(|| Error::NotFound(name.clone()));
            }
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

    /// The oldest reply to message `id`, in any mailbox, as soon as there is one.
    pub fn wait_for_reply(&self, id: MessageId, timeout: Option<Duration>) -> Result<Option<Message>> {
        let deadline = Deadline::after(timeout);
        let mut watcher = Watcher::new(self, Scope::AllMail)?;
        let mut tending = Tending::new(self, &watcher.waker())?;
        let mut index = Index::build(self)?;
        loop {
            let reply = index.first_reply(id).filter(|reply| !watcher.is_unfinished(&reply.place(), &reply.name));
            let reply = reply.map_or(Ok(None), |reply| self.open(&reply))?;
            if reply.is_some() || deadline.has_passed() {
                return Ok(reply);
            }
            let changes = watcher.wait(tending.limit(deadline.left()));
            tending.catch_up();
            if changes.iter().any(|change| matches!(change, Change::Rescan(_))) {
                index = Index::build(self)?;
                continue;
            }
            for change in changes {
                if let Change::Entry { place: Place::Folder(agent, Folder::Inbox | Folder::Archive), name, event } =
                    change
                    && event != Event::Begun
                {
                    index.update(&self.mailboxes(&agent)?, &name);
                }
            }
        }
    }
}
