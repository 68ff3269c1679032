//! Archiving a message together with its attachments, and claiming the next one.

use super::{Archived, Listing, Mail, Mailboxes, Message, Standing};
use crate::mounts::{CLAIMS_FOLDER, CONTROL_FOLDER};
use crate::{Error, FileName, Kind, MailKind, Mailbox, Place, Result};

/// What archiving a family did.
#[derive(Clone, Debug)]
pub struct ArchivedFamily {
    /// What became of the message.
    pub message: Archived,
    /// What became of each attachment, in name order.
    pub attachments: Vec<(FileName, Archived)>,
}

/// What [`Mailboxes::claim_next`] did.
#[derive(Debug, Default)]
pub struct Claim {
    /// The message that this caller alone has won, now in the archive.
    pub message: Option<Message>,
    /// Its attachments that were archived with it.
    pub attachments: Vec<FileName>,
    /// Why older messages were passed over, or attachments left behind.
    pub problems: Vec<Error>,
}

/// What [`Mailboxes::archive_listed`] did.
#[derive(Debug, Default)]
pub struct Cleared {
    /// How many messages it archived.
    pub messages: usize,
    /// How many attachments went with them.
    pub attachments: usize,
    /// What it could not do. It went on past each of these.
    pub errors: Vec<Error>,
}

impl Listing {
    /// Fails if the message `name`, or one of its attachments, is divergent.
    fn check_family(&self, name: &FileName) -> Result<()> {
        let is_in_family =
            |other: &&FileName| *other == name || other.family().is_some_and(|id| id.file_name() == *name);
        self.divergent.iter().find(is_in_family).map_or(Ok(()), |file| Err(Error::Conflict(file.clone())))
    }

    fn attachments_of(&self, name: &FileName) -> &[FileName] {
        let before = self.attachments.partition_point(|file| file.family() < name.message_id());
        let through = self.attachments.partition_point(|file| file.family() <= name.message_id());
        &self.attachments[before..through]
    }
}

impl Mailboxes {
    /// The attachments of the message `name` in one mailbox, in order.
    pub fn attachments(&self, mailbox: Mailbox, name: &FileName) -> Result<Vec<FileName>> {
        let mut found = Vec::new();
        if let (Some(dir), Some(id)) = (self.dir(mailbox), name.message_id()) {
            dir.for_each(|other, kind| {
                found.extend(
                    (kind == Kind::File && other.mail_kind() == Some(MailKind::Attachment(id))).then_some(other),
                );
            })?;
        }
        found.sort_unstable();
        Ok(found)
    }

    /// Where each attachment of the message `name` is, in name order. Archiving a message alone leaves
    /// them in the inbox.
    pub fn locate_attachments(&self, name: &FileName) -> Result<Vec<Mail>> {
        let mut found = Vec::new();
        for mailbox in Mailbox::BOTH {
            let files = self.attachments(mailbox, name)?.into_iter().filter(|file| !self.is_redundant(mailbox, file));
            found.extend(files.map(|name| Mail { agent: self.agent.clone(), mailbox, name }));
        }
        found.sort_by(|one, other| one.name.cmp(&other.name));
        found.dedup_by(|one, other| one.name == other.name);
        Ok(found)
    }

    /// Archives a message and its attachments, or on a conflict none of them.
    pub fn archive_family(&self, name: &FileName) -> Result<ArchivedFamily> {
        let mut attachments =
            [self.attachments(Mailbox::Inbox, name)?, self.attachments(Mailbox::Archive, name)?].concat();
        attachments.sort_unstable();
        attachments.dedup();
        for file in [name].into_iter().chain(&attachments) {
            if self.standing(Mailbox::Inbox, file)? == Standing::Divergent {
                return Err(Error::Conflict(file.clone()));
            }
        }
        let message = self.archive(name)?;
        let attachments = attachments.into_iter().map(|file| self.archive(&file).map(|outcome| (file, outcome)));
        Ok(ArchivedFamily { message, attachments: attachments.collect::<Result<_>>()? })
    }

    /// Archives every message in a listing of the inbox, waiting for the disk only once. `step` is
    /// called for each.
    pub fn archive_listed(&self, listing: &Listing, with_attachments: bool, step: impl Fn()) -> Result<Cleared> {
        let mut cleared = Cleared::default();
        if listing.messages.is_empty() {
            return Ok(cleared);
        }
        let archive = self.store.make_dir(&Place::mailbox(&self.agent, Mailbox::Archive))?;
        let unsynced = self.store.clone().with_durability(false).mailboxes(&self.agent)?;
        for name in &listing.messages {
            step();
            let checked = if with_attachments { listing.check_family(name) } else { Ok(()) };
            if let Err(error) = checked.and_then(|()| unsynced.archive(name)) {
                cleared.errors.push(error);
                continue;
            }
            cleared.messages += 1;
            for file in listing.attachments_of(name).iter().filter(|_| with_attachments) {
                unsynced.archive(file).map_or_else(|error| cleared.errors.push(error), |_| cleared.attachments += 1);
            }
        }
        self.store.sync_dir(&archive)?;
        Ok(cleared)
    }

    /// Archives the oldest message that can be read and moved, with its attachments. However many
    /// callers race, each message goes to exactly one. Jobs that others have claimed are passed over.
    pub fn claim_next(&self) -> Result<Claim> {
        let mut listing = self.list_and_sweep(Mailbox::Inbox)?;
        listing.messages.sort_by_cached_key(|name| self.millis(Mailbox::Inbox, name));
        let (mut claim, mut was_beaten) = (Claim::default(), false);
        for name in &listing.messages {
            match listing.check_family(name).and_then(|()| self.take(name)) {
                Ok(Some(message)) => {
                    self.bring_attachments(name, &mut claim);
                    return Ok(Claim { message: Some(message), ..claim });
                }
                Ok(None) | Err(Error::NotFound(_)) => was_beaten = true,
                Err(Error::Held(..)) => {}
                Err(_) if self.is_claimed_at_mount(name) => {}
                Err(problem) => claim.problems.push(problem),
            }
        }
        // Mail may have come while others took all that was listed.
        if was_beaten && self.list(Mailbox::Inbox)?.messages.iter().any(|name| !listing.messages.contains(name)) {
            return self.store.mailboxes(&self.agent)?.claim_next();
        }
        Ok(claim)
    }

    fn is_claimed_at_mount(&self, name: &FileName) -> bool {
        let claims = self.store.root().join(CONTROL_FOLDER).join(CLAIMS_FOLDER);
        self.store.is_through_mount() && claims.join(self.agent.as_str()).join(name).exists()
    }

    /// Opened first, so that a message is never claimed by someone who cannot read it.
    fn take(&self, name: &FileName) -> Result<Option<Message>> {
        let Some(message) = self.open(Mailbox::Inbox, name)? else { return Ok(None) };
        let is_ours = self.archive(name)? == Archived::Moved;
        Ok(is_ours.then_some(Message { mail: Mail { mailbox: Mailbox::Archive, ..message.mail }, ..message }))
    }

    /// Listed anew: a listing made while the family arrived may have had the message alone.
    fn bring_attachments(&self, name: &FileName, claim: &mut Claim) {
        match self.attachments(Mailbox::Inbox, name) {
            Ok(files) => files.into_iter().for_each(|file| match self.archive(&file) {
                Ok(_) => claim.attachments.push(file),
                Err(problem) => claim.problems.push(problem),
            }),
            Err(problem) => claim.problems.push(problem),
        }
    }
}
