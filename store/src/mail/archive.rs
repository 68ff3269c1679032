//! Moving mail from the inbox to the archive.

use rustix::io::Errno;

use super::Mailboxes;
use crate::holds::{Holds, Item};
use crate::{Agent, Dir, Error, FileName, Mailbox, Place, Result};

/// How a file came to be in the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Archived {
    /// This call moved it. Of several racing callers, exactly one is told so.
    Moved,
    /// It was there already.
    Idempotent,
}

impl Mailboxes {
    /// Archives one message or attachment with a rename that never replaces.
    ///
    /// Fails with [`Error::Conflict`] if the archive holds other bytes under that name, and with
    /// [`Error::Held`] if it is claimed.
    pub fn archive(&self, name: &FileName) -> Result<Archived> {
        self.archive_as(name, None, self.store.holds().ok().as_ref())
    }

    /// Archives one file unless `holds` has a claim on it by anyone but `holder`. That finishes the job.
    pub fn archive_as(&self, name: &FileName, holder: Option<&Agent>, holds: Option<&Holds>) -> Result<Archived> {
        if name.mail_kind().is_none() {
            return Err(name.invalid());
        }
        let place = Place::mailbox(&self.agent, Mailbox::Archive);
        if let Some(inbox) = &self.inbox
            && inbox.stat_file(name)?.is_some()
            // The move would change the spelling, and other machines would not know it for the same message.
            && (name.message_id().is_some() || !inbox.is_misspelled(name)?)
        {
            let archive = self.archive.clone().map_or_else(|| self.store.make_dir(&place), Ok)?;
            let move_it = || {
                holds.zip(holder).map_or(Ok(()), |(holds, holder)| holds.check_answered(holder, name))?;
                self.move_unless_archived(inbox, &archive, name)
            };
            // The turn keeps anyone from claiming the message between the look and the move.
            let has_moved = match holds.filter(|_| name.is_message()).map(Holds::turn) {
                Some(Ok(turn)) => turn.finish(&Item::Job(self.agent.clone(), name.clone()), holder, move_it)?,
                Some(Err(error)) if error.is_shortage() || matches!(error, Error::Busy(_)) => return Err(error),
                // Where local state cannot even be made, nothing was claimed.
                _ => move_it()?,
            };
            if has_moved {
                // If the inbox's side is lost in a crash, what comes back is a harmless twin.
                self.store.sync_dir(&archive)?;
                return Ok(Archived::Moved);
            }
        }
        // Opened anew: the winner of a race may have only just made the folder.
        match self.store.dir(&place)? {
            Some(archive) if archive.stat_file(name)?.is_some() => Ok(Archived::Idempotent),
            _ => Err(Error::NotFound(name.clone())),
        }
    }

    fn move_unless_archived(&self, inbox: &Dir, archive: &Dir, name: &FileName) -> Result<bool> {
        match inbox.rename_new(name, archive, name) {
            Ok(()) => Ok(true),
            Err(error) if error.errno() == Errno::NOENT => Ok(false),
            Err(error) if error.errno() == Errno::EXIST => {
                let fresh = self.store.mailboxes(&self.agent)?;
                match fresh.compare_copies(name)? {
                    Some(true) => inbox.remove(name).map(|_| false),
                    None if inbox.stat(name)?.is_none() => Ok(false),
                    _ if fresh.discard(Mailbox::Archive, name)? => self.move_unless_archived(inbox, archive, name),
                    _ => Err(Error::Conflict(name.clone())),
                }
            }
            Err(error) => Err(error),
        }
    }
}
