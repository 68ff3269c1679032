//! Deleting the copies that sync brings back.

use super::{Mail, Mailboxes};
use crate::{Error, FileName, Mailbox, Result, Store};

/// What a sweep did.
#[derive(Debug, Default)]
pub struct Sweep {
    /// The twins and trimmed copies that it deleted.
    pub removed: Vec<Mail>,
    /// The inbox files that differ from their archive copies. Both were kept.
    pub conflicts: Vec<Mail>,
    /// What it could not do. It went on past each of these.
    pub errors: Vec<Error>,
}

impl Mailboxes {
    /// Deletes `name` if it is a twin or a trimmed copy at this moment, and says whether it did.
    pub fn discard(&self, mailbox: Mailbox, name: &FileName) -> Result<bool> {
        match self.dir(mailbox) {
            Some(dir) if self.standing(mailbox, name)?.is_redundant() => dir.remove(name),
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
    /// Deletes every agent's twins and trimmed copies, and the records that newer ones supersede.
    pub fn sweep(&self) -> Result<Sweep> {
        let mut sweep = Sweep::default();
        sweep.errors.extend(self.sweep_series().err());
        for agent in self.agent_folders()? {
            if let Err(error) = self.mailboxes(&agent).and_then(|mailboxes| mailboxes.sweep(&mut sweep)) {
                sweep.errors.push(error);
            }
        }
        Ok(sweep)
    }
}
