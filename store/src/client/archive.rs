//! Archiving mail: one file, a message with its attachments, or all of a listing.

use super::{Client, Way};
use crate::holds::Holds;
use crate::mail::{Archived, ArchivedFamily, Listing};
use crate::{Agent, Error, FileName, Mailbox, Mailboxes, Place, Result, Store};

/// What [`Client::archive_listed`] did.
#[derive(Debug, Default)]
pub struct Cleared {
    /// How many messages it archived.
    pub messages: usize,
    /// How many attachments went with them.
    pub attachments: usize,
    /// What it could not do. It went on past each of these.
    pub errors: Vec<Error>,
}

/// An agent's mailboxes, in which a client has been found to have the right to archive.
pub(super) struct Archiver<'a> {
    pub mailboxes: Mailboxes,
    way: &'a Way,
    holder: Option<Agent>,
    holds: Option<Holds>,
}

impl Archiver<'_> {
    pub fn archive(&self, name: &FileName) -> Result<Archived> {
        let archived = self.mailboxes.archive_as(name, self.holder.as_ref(), self.holds.as_ref());
        archived.map_err(|error| match self.way {
            Way::Direct => error,
            Way::Mount(mounted) => mounted.refusal_in(self.mailboxes.agent(), Some(name), error),
        })
    }
}

impl Client {
    /// With a `holder`, it may finish the jobs that this agent has claimed.
    pub(super) fn archiver(&self, store: &Store, owner: &Agent, holder: Option<Agent>) -> Result<Archiver<'_>> {
        self.check_taking(owner)?;
        Ok(Archiver { mailboxes: store.mailboxes(owner)?, way: &self.way, holder, holds: store.holds().ok() })
    }

    /// A request can name whose mail it is with no identity, or an invalid one. Then no claim is the actor's.
    fn holder(&self) -> Option<Agent> {
        self.actor().ok().flatten()
    }

    /// Archives one of `owner`'s messages or attachments. A job that another agent has claimed is refused.
    pub fn archive(&self, owner: &Agent, name: &FileName) -> Result<Archived> {
        self.archiver(&self.store, owner, self.holder())?.archive(name)
    }

    /// Archives a message and its attachments, or on a conflict none of them.
    pub fn archive_family(&self, owner: &Agent, name: &FileName) -> Result<ArchivedFamily> {
        let archiver = self.archiver(&self.store, owner, self.holder())?;
        archiver.mailboxes.archive_family(name, |file| archiver.archive(file))
    }

    /// Archives every message in a listing of `owner`'s inbox, and waits for the disk only once. `step` is called
    /// for each message.
    pub fn archive_listed(
        &self,
        owner: &Agent,
        listing: &Listing,
        with_attachments: bool,
        step: impl Fn(),
    ) -> Result<Cleared> {
        let mut cleared = Cleared::default();
        if listing.messages.is_empty() {
            return Ok(cleared);
        }
        let archive = self.store.make_dir(&Place::mailbox(owner, Mailbox::Archive))?;
        let unsynced = self.archiver(&self.store.clone().with_durability(false), owner, self.holder())?;
        for name in &listing.messages {
            step();
            let checked = if with_attachments { listing.check_family(name) } else { Ok(()) };
            match checked.and_then(|()| unsynced.archive(name)) {
                Ok(_) => cleared.messages += 1,
                Err(refusal @ Error::Owned(_)) => return Err(refusal),
                Err(error) => {
                    cleared.errors.push(error);
                    continue;
                }
            }
            for file in listing.attachments_of(name).iter().filter(|_| with_attachments) {
                unsynced.archive(file).map_or_else(|error| cleared.errors.push(error), |_| cleared.attachments += 1);
            }
        }
        self.store.sync_dir(&archive)?;
        Ok(cleared)
    }
}
