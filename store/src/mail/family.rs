//! Archiving a message together with its attachments.

use super::{Archived, Listing, Mail, Mailboxes, Standing};
use crate::{Error, FileName, Mailbox, Result};

/// What archiving a family did.
#[derive(Clone, Debug)]
pub struct ArchivedFamily {
    /// What became of the message.
    pub message: Archived,
    /// What became of each attachment, in name order.
    pub attachments: Vec<(FileName, Archived)>,
}

impl Listing {
    /// Fails if the message `name`, or one of its attachments, is divergent.
    pub(crate) fn check_family(&self, name: &FileName) -> Result<()> {
        let is_in_family =
            |other: &&FileName| *other == name || other.family().is_some_and(|id| id.file_name() == *name);
        self.divergent.iter().find(is_in_family).map_or(Ok(()), |file| Err(Error::Conflict(file.clone())))
    }

    pub(crate) fn attachments_of(&self, name: &FileName) -> &[FileName] {
        let before = self.attachments.partition_point(|file| file.family() < name.message_id());
        let through = self.attachments.partition_point(|file| file.family() <= name.message_id());
        &self.attachments[before..through]
    }
}

impl Mailboxes {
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

    /// Calls `archive` for a message and then for its attachments, or on a conflict for none of them.
    pub(crate) fn archive_family(
        &self,
        name: &FileName,
        archive: impl Fn(&FileName) -> Result<Archived>,
    ) -> Result<ArchivedFamily> {
        let mut attachments =
            [self.attachments(Mailbox::Inbox, name)?, self.attachments(Mailbox::Archive, name)?].concat();
        attachments.sort_unstable();
        attachments.dedup();
        for file in [name].into_iter().chain(&attachments) {
            if self.standing(Mailbox::Inbox, file)? == Standing::Divergent {
                return Err(Error::Conflict(file.clone()));
            }
        }
        let message = archive(name)?;
        let attachments = attachments.into_iter().map(|file| archive(&file).map(|outcome| (file, outcome)));
        Ok(ArchivedFamily { message, attachments: attachments.collect::<Result<_>>()? })
    }
}
