//! The repairs that destroy nothing.

use crate::{Agent, Error, FileName, Folder, Mail, MailKind, Mailbox, MessageId, Place, Result, Store};

/// What a repair did.
#[derive(Debug, Default)]
pub struct Repair {
    /// The twins and trimmed copies that were swept.
    pub swept: Vec<Mail>,
    /// The missing mailboxes that were made.
    pub created: Vec<Place>,
    /// The divergent inbox copies, each with its new name in the same inbox.
    pub redelivered: Vec<(Mail, FileName)>,
    /// What it could not do. It went on past each of these.
    pub errors: Vec<Error>,
}

impl Store {
    /// Sweeps, makes missing mailboxes, and gives each divergent inbox copy a fresh id.
    pub fn repair(&self) -> Result<Repair> {
        let sweep = self.sweep()?;
        let mut repair = Repair { swept: sweep.removed, errors: sweep.errors, ..Repair::default() };
        for agent in self.agents()? {
            for place in Mailbox::BOTH.map(|mailbox| Place::mailbox(&agent, mailbox)) {
                match self
                    .dir(&place)
                    .and_then(|dir| dir.map_or_else(|| self.make_dir(&place).map(|_| true), |_| Ok(false)))
                {
                    Ok(is_new) => repair.created.extend(is_new.then_some(place)),
                    Err(error) => repair.errors.push(error),
                }
            }
        }
        let same_family =
            |a: &Mail, b: &Mail| a.agent == b.agent && a.name.family().is_some() && a.name.family() == b.name.family();
        for family in sweep.conflicts.chunk_by(same_family) {
            if let Err(error) = self.redeliver(&family[0].agent, family, &mut repair) {
                repair.errors.push(error);
            }
        }
        Ok(repair)
    }

    /// Renames the files of one family to one fresh id, the message last.
    fn redeliver(&self, agent: &Agent, family: &[Mail], repair: &mut Repair) -> Result<()> {
        let inbox = self.make_dir(&Place::Folder(agent.clone(), Folder::Inbox))?;
        let id = MessageId::fresh()?;
        let (attachments, messages): (Vec<_>, Vec<_>) = family.iter().partition(|mail| mail.name.is_attachment());
        for mail in attachments.into_iter().chain(messages) {
            let name = match mail.name.mail_kind() {
                Some(MailKind::Attachment(_)) => id.attachment_name(&mail.name.as_bytes()[MessageId::LEN + 1..])?,
                Some(MailKind::Message(_)) => id.file_name(),
                // Under a bare id, whatever sender it claims would come to be believed.
                _ => FileName::new(format!("{id}-outside.md"))?,
            };
            inbox.rename_new(&mail.name, &inbox, &name)?;
            repair.redelivered.push((mail.clone(), name));
        }
        self.sync_dir(&inbox)
    }
}
