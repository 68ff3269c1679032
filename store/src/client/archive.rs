//! Archiving mail: one file, a message with its attachments, or all of a listing.

use std::cell::RefCell;

use foldhash::HashSet;
use rustix::io::Errno;

use super::{Client, Way};
use crate::gate::States;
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
    /// How many jobs it passed over, because they are waiting or blocked.
    pub held_back: usize,
    /// What it could not do. It went on past each of these.
    pub errors: Vec<Error>,
}

/// An agent's mailboxes, in which a client has been found to have the right to archive.
pub(super) struct Archiver<'a> {
    pub mailboxes: Mailboxes,
    way: &'a Way,
    holder: Option<Agent>,
    holds: Option<Holds>,
    states: RefCell<States>,
}

impl Archiver<'_> {
    /// A job that is held back is refused, and so are its attachments.
    pub fn archive(&self, name: &FileName) -> Result<Archived> {
        match self.way {
            Way::Direct => self.check_not_held_back(name).and_then(|()| self.archive_unchecked(name)),
            // The mount decides, and the graph is asked only to word its refusal.
            Way::Mount(_) => self.archive_unchecked(name).map_err(|error| {
                let reason = (error.errno() == Errno::ACCESS).then(|| self.check_not_held_back(name).err());
                reason.flatten().unwrap_or(error)
            }),
        }
    }

    fn check_not_held_back(&self, name: &FileName) -> Result<()> {
        let Some(id) = name.family() else { return Ok(()) };
        if !self.mailboxes.has_after(&id.file_name())? {
            return Ok(());
        }
        self.states.borrow_mut().held_back(id)?.map_or(Ok(()), |job| Err(job.refusal()))
    }

    /// Those of the messages `names` that are held back.
    pub fn held_back(&self, names: &[FileName]) -> Result<HashSet<FileName>> {
        self.mailboxes.held_back_by(&mut self.states.borrow_mut(), names)
    }

    fn archive_unchecked(&self, name: &FileName) -> Result<Archived> {
        let archived = self.mailboxes.archive_as(name, self.holder.as_ref(), self.holds.as_ref());
        if name.is_message() && matches!(archived, Ok(Archived::Moved)) {
            self.mailboxes.store().note_archived();
        }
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
        let states = States::new(store).into();
        Ok(Archiver { states, mailboxes: store.mailboxes(owner)?, way: &self.way, holder, holds: store.holds().ok() })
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

    /// Archives every message in a listing of `owner`'s inbox, but for the jobs that are held back, and waits for the
    /// disk only once. `step` is called for each message.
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
        let held = unsynced.held_back(&listing.messages)?;
        cleared.held_back = held.len();
        for name in listing.messages.iter().inspect(|_| step()).filter(|name| !held.contains(*name)) {
            let checked = if with_attachments { listing.check_family(name) } else { Ok(()) };
            match checked.and_then(|()| unsynced.archive_unchecked(name)) {
                Ok(_) => cleared.messages += 1,
                Err(refusal @ Error::Owned(_)) => return Err(refusal),
                Err(error) => {
                    cleared.errors.push(error);
                    continue;
                }
            }
            for file in listing.attachments_of(name).iter().filter(|_| with_attachments) {
                unsynced
                    .archive_unchecked(file)
                    .map_or_else(|error| cleared.errors.push(error), |_| cleared.attachments += 1);
            }
        }
        self.store.sync_dir(&archive)?;
        Ok(cleared)
    }
}
