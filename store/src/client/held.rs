//! Finding a job that the actor holds or has sent, with no queue named.

use super::Client;
use crate::mail::Reference;
use crate::{Agent, Error, FileName, Mail, Mailbox, Result};

impl Client {
    /// Whose mail `reference` is, and its name. It is the actor's own, unless only a job that it holds is so named.
    pub fn own_or_held(&self, reference: &Reference) -> Result<(Agent, FileName)> {
        let me = self.me()?;
        let own = self.store.resolve(reference, Some(&me));
        let mailboxes = self.store.mailboxes(&me)?;
        let is_in = |mailbox, name| mailboxes.standing(mailbox, name).is_ok_and(|standing| standing.counts());
        let is_own = own.as_ref().is_ok_and(|name| Mailbox::BOTH.into_iter().any(|mailbox| is_in(mailbox, name)));
        match (!is_own).then(|| self.only_held(|job| is_named(job, reference))).flatten() {
            Some(job) => Ok((job.agent, job.name)),
            None => Ok((me, own?)),
        }
    }

    /// The one job that the actor holds of which `word` is the file name, the id, its end, a path or the `job`.
    pub fn held_as(&self, word: &str) -> Option<Mail> {
        let reference = Reference::parse(word).ok();
        let name_of = |job: &Mail| Some(self.store.open(job).ok()??.header()?.job()?.to_owned());
        self.only_held(|job| {
            reference.as_ref().is_some_and(|reference| is_named(job, reference))
                || name_of(job).as_deref() == Some(word)
        })
    }

    /// The newest job of this name that the actor has sent. A group's copies end one by one, so no name stands for them.
    pub fn sent_as(&self, name: &str) -> Result<Option<Mail>> {
        let Ok(Some(me)) = self.actor() else { return Ok(None) };
        let mut jobs = self.store.jobs_named(name)?.into_iter();
        let Some(job) = jobs.rfind(|job| job.sender.as_ref() == Some(&me)) else { return Ok(None) };
        if self.store.open(&job.mail)?.is_some_and(|job| job.header().is_some_and(|header| header.cc().len() > 1)) {
            return Err(Error::Invalid(format!("{name} went to a group; name one copy, such as {}", job.mail.name)));
        }
        Ok(Some(job.mail))
    }

    fn only_held(&self, is_meant: impl Fn(&Mail) -> bool) -> Option<Mail> {
        let held = self.store.held_by(&self.actor().ok()??).into_iter();
        let mut meant =
            held.map(|job| Mail { agent: job.queue, mailbox: Mailbox::Inbox, name: job.filename }).filter(is_meant);
        meant.next().filter(|_| meant.next().is_none())
    }
}

fn is_named(job: &Mail, reference: &Reference) -> bool {
    match reference {
        Reference::Name(name) => job.name == *name,
        Reference::Path { name, owner } => job.name == *name && owner.as_ref().is_none_or(|owner| job.agent == *owner),
        Reference::Rand6(rand6) => job.name.message_id().is_some_and(|id| id.rand6() == *rand6),
    }
}
