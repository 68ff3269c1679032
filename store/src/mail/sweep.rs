//! Deleting the copies that sync brings back.

use super::{Mail, Mailboxes, Mended, Standing};
use crate::{Error, FileName, Mailbox, Result, Store};

/// What a sweep did.
#[derive(Debug, Default)]
pub struct Sweep {
    /// The twins and trimmed copies that it deleted.
    pub removed: Vec<Mail>,
    /// The inbox files that differ from their archive copies. Both were kept.
    pub conflicts: Vec<Mail>,
    /// The copies that were only the start of the other.
    pub mended: Vec<Mended>,
    /// What it could not do. It went on past each of these.
    pub errors: Vec<Error>,
}

impl Mailboxes {
    /// Deletes `name` if it is a twin or a trimmed copy at this moment, and says whether it did.
    pub fn discard(&self, mailbox: Mailbox, name: &FileName) -> Result<bool> {
        match (self.dir(mailbox), self.standing(mailbox, name)?) {
            (_, Standing::Trimmed) if mailbox == Mailbox::Inbox && self.keep_awaited(name)? => Ok(true),
            (Some(dir), standing) if standing.is_redundant() => dir.remove(name),
            _ => Ok(false),
        }
    }

    pub(crate) fn sweep(&self, sweep: &mut Sweep) -> Result<()> {
        for mailbox in Mailbox::BOTH {
            if mailbox == Mailbox::Archive && self.trimmed().is_empty() {
                break;
            }
            let mail = |name| Mail { agent: self.agent.clone(), mailbox, name };
            let listing = self.list(mailbox)?;
            sweep.conflicts.extend(listing.divergent.into_iter().map(mail));
            for name in listing.redundant {
                match self.discard(mailbox, &name) {
                    Ok(removed) => sweep.removed.extend(removed.then(|| mail(name))),
                    Err(error) => sweep.errors.push(error),
                }
            }
        }
        Ok(())
    }
}

impl Store {
    /// Deletes every agent's twins and trimmed copies, and the records that newer ones supersede. Undoes the return of
    /// versions that were replaced or removed.
    pub fn sweep(&self) -> Result<Sweep> {
        let mut sweep = Sweep { errors: self.settle_all(), ..Sweep::default() };
        sweep.errors.extend(self.sweep_series().err());
        for agent in self.agent_folders()? {
            if let Err(error) = self.mailboxes(&agent).and_then(|mailboxes| mailboxes.sweep(&mut sweep)) {
                sweep.errors.push(error);
            }
        }
        self.mend_conflicts(&mut sweep);
        Ok(sweep)
    }

    /// Settles those of a sweep's conflicts in which one copy is the start of the other.
    pub fn mend_conflicts(&self, sweep: &mut Sweep) {
        for mail in std::mem::take(&mut sweep.conflicts) {
            let mended = self.mailboxes(&mail.agent).and_then(|mailboxes| {
                let mended = mailboxes.mend(&mail.name, None)?;
                if !mended.is_empty() {
                    mailboxes.discard(Mailbox::Inbox, &mail.name)?;
                }
                Ok(mended)
            });
            match mended.map_err(|error| sweep.errors.push(error)) {
                Ok(mended) if !mended.is_empty() => sweep.mended.extend(mended),
                _ => sweep.conflicts.push(mail),
            }
        }
    }
}
