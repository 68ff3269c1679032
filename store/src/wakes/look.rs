//! Finding the few messages in an inbox that may be news, without opening the rest.
//!
//! Hooks do this at every tool call. An inbox that has not changed costs one `stat`, and any other one listing.

use foldhash::HashSet;

use super::record::{Fate, Quiet, Record, Told, Wakes};
use crate::gate::FEW;
use crate::{FileName, Kind, Mailboxes, Priority, Result};

/// What a look at the inbox found.
#[derive(Default)]
pub(super) struct Look {
    /// In order, each with whether the turn that heard of it failed. A twin or a held-back job may be among them.
    pub candidates: Vec<(FileName, bool)>,
    /// What was told of the mail that is still there. It is not read if the inbox is quiet.
    pub told: Option<Told>,
    /// Whether some told mail has left the inbox.
    pub has_shrunk: bool,
    /// What the record should say, once `told` is saved.
    pub quiet: Quiet,
}

impl Wakes {
    pub(super) fn look(&self, mailboxes: &Mailboxes, record: &Record, only_urgent: bool) -> Result<Look> {
        let mut look = Look { quiet: record.quiet, ..Look::default() };
        let quiet = if only_urgent { &mut look.quiet.of_urgent } else { &mut look.quiet.of_all };
        let stamp = mailboxes.inbox_stamp();
        if stamp.is_some() && stamp == *quiet {
            return Ok(look);
        }

        let mut told = self.told();
        let mut still_here = Vec::with_capacity(told.mail.len());
        let mut names = Vec::new();
        // A queued notice waits for the end of the turn, and urgent mail should not.
        let is_void = |at| record.fate_of(at).is_some_and(|it| it == Fate::Lost || only_urgent && it == Fate::Queued);
        mailboxes.walk_inbox(|name, kind| {
            if kind == Kind::File && name.is_message() {
                let notice = told.mail.get_key_value(&*name.to_string_lossy());
                still_here.extend(notice.map(|(name, _)| name));
                names.extend(notice.is_none_or(|(_, at)| is_void(*at)).then_some(name));
            }
        })?;
        if still_here.len() != told.mail.len() {
            let still_here: HashSet<_> = still_here.into_iter().collect();
            let gone: Vec<_> = told.mail.keys().filter(|name| !still_here.contains(name)).cloned().collect();
            gone.iter().for_each(|name| _ = told.mail.remove(name));
            look.has_shrunk = !gone.is_empty();
        }

        // A job becomes ready, and a header is finished, with no change to the folder.
        let mut may_change = false;
        let is_worth_asking = names.len() > FEW && !only_urgent;
        if let Some(held_back) = is_worth_asking.then(|| self.store.known_held_back(&self.agent)).flatten() {
            may_change = !held_back.is_empty();
            names.retain(|name| !name.message_id().is_some_and(|id| held_back.contains(&id)));
        }
        let facts = mailboxes.facts_of_all(&names)?;
        may_change |= facts.iter().any(|(_, facts)| !facts.has_header);
        let is_wanted = |priority| priority == Priority::High || priority == Priority::Normal && !only_urgent;
        names.retain(|name| name.message_id().is_none() && is_wanted(Priority::Normal));
        names.extend(facts.iter().filter(|(_, facts)| is_wanted(facts.priority)).map(|(id, _)| id.file_name()));
        names.sort_unstable();

        if stamp.is_some() && names.is_empty() && !may_change {
            *quiet = stamp;
        }
        let fate_of = |name: &FileName| record.fate_of(*told.mail.get(&*name.to_string_lossy())?);
        look.candidates = names.into_iter().map(|name| (name.clone(), fate_of(&name) == Some(Fate::Lost))).collect();
        Ok(Look { told: Some(told), ..look })
    }
}
