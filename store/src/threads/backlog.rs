//! Turning a watcher's changes into the updates that keep an index true.

use std::collections::{BTreeMap, BTreeSet};

use crate::mail::MailboxCache;
use crate::watch::{Change, Event};
use crate::{Agent, Error, FileName, Folder, Mailbox, Mailboxes, Place};

/// What an [`Index`](super::Index) has yet to look at again.
#[derive(Debug, Default)]
pub struct Backlog {
    is_everything: bool,
    agents: BTreeMap<Agent, Pending>,
}

#[derive(Debug, Default)]
struct Pending {
    is_all_mail: bool,
    names: BTreeSet<FileName>,
}

impl Backlog {
    /// The backlog of an index that is not built yet.
    pub fn everything() -> Self {
        Self { is_everything: true, ..Self::default() }
    }

    /// Whether the index must be built anew, instead of [updated](Self::work_off).
    pub fn is_everything(&self) -> bool {
        self.is_everything
    }

    /// Adds what `change` casts doubt on, and says whether there is any such thing.
    pub fn note(&mut self, change: &Change) -> bool {
        match (change.stale_mail().as_ref().map(Place::agent), change) {
            (Some(None), _) => self.is_everything = true,
            (Some(Some(agent)), _) => self.agents.entry(agent.clone()).or_default().is_all_mail = true,
            (None, Change::Entry { place: Place::Folder(agent, Folder::Inbox | Folder::Archive), name, event })
                if *event != Event::Begun && name.family().is_some() =>
            {
                self.agents.entry(agent.clone()).or_default().names.insert(name.clone());
            }
            _ => return false,
        }
        true
    }

    /// Calls `update` for each doubtful name. `indexed` gives the [names](super::Index::names_of) that
    /// the index holds for an agent. Both are closures, so that a shared index is locked only briefly.
    /// Returns whether a [shortage](Error::is_shortage) kept some mailbox from being looked at.
    pub fn work_off(
        self,
        cache: &MailboxCache,
        indexed: impl Fn(&Agent) -> Vec<FileName>,
        mut update: impl FnMut(&Mailboxes, &FileName),
    ) -> bool {
        let mut was_short = false;
        let mut note = |error: &Error| was_short |= error.is_shortage();
        for (agent, Pending { is_all_mail, mut names }) in self.agents {
            let Ok(mailboxes) = cache.open(&agent).inspect_err(&mut note) else { continue };
            if is_all_mail {
                names.extend(indexed(&agent));
                let present = Mailbox::BOTH
                    .into_iter()
                    .filter_map(|mailbox| mailboxes.dir(mailbox)?.files().inspect_err(&mut note).ok());
                names.extend(present.flatten());
            }
            names.iter().for_each(|name| update(&mailboxes, name));
        }
        was_short
    }
}
