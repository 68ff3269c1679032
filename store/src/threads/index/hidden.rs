//! Trimmed mail counts again once an open job waits for it, and a sync brings that job after the mail.

use super::{Index, Update};
use crate::{FileName, Mailbox, Mailboxes, Standing};

impl Index {
    /// Looks again at one name in an agent's mailboxes. Doing so twice is harmless.
    pub fn update(&mut self, mailboxes: &Mailboxes, name: &FileName) -> Update {
        let mut update = self.update_noting_hidden(mailboxes, name);
        if self.hidden.is_empty() || !name.message_id().is_some_and(|id| self.has_after(id)) {
            return update;
        }
        let hidden: Vec<_> = self.hidden.iter().cloned().collect();
        for files in hidden.chunk_by(|one, other| one.0 == other.0) {
            // Opened anew, so as to know of that job.
            let Ok(mailboxes) = mailboxes.store().mailboxes(&files[0].0) else { continue };
            for (_, name) in files {
                let more = self.update_noting_hidden(&mailboxes, name);
                update.roots.extend(more.roots);
                update.senders.extend(more.senders);
                update.jobs.extend(more.jobs);
                update.changed_threads |= more.changed_threads;
            }
        }
        update
    }

    fn update_noting_hidden(&mut self, mailboxes: &Mailboxes, name: &FileName) -> Update {
        let key = || (mailboxes.agent().clone(), name.clone());
        if !self.hidden.is_empty() || mailboxes.trimmed().lists(name) {
            match mailboxes.standing(Mailbox::Archive, name) {
                Ok(Standing::Trimmed) => self.hidden.insert(key()),
                _ => self.hidden.remove(&key()),
            };
        }
        self.update_one(mailboxes, name)
    }
}
