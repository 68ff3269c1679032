//! Holding back the jobs that must not start yet.
//!
//! A message whose header has `after` is held back until the [graph](crate::plan) says that it is ready. No other
//! message ever waits for the graph. Whatever counts mail asks [`Mailboxes::unread`], whatever orders it loads a
//! [`Waiting`], and whatever waits for it has [`Arrivals`].

mod arrivals;
mod following;
mod stall_notice;
mod stalls;
mod states;
mod stranded;

use foldhash::HashSet;

pub use arrivals::Arrivals;
pub(crate) use following::Following;
pub use stalls::Stalls;
pub(crate) use stalls::touch;
pub(crate) use states::States;

use crate::mail::Waiting;
use crate::{FileName, Mailbox, Mailboxes, MessageId, Result};

/// So many headers are read sooner than a mount could be asked.
pub(crate) const FEW: usize = 32;

impl Mailboxes {
    /// The inbox's messages and outside messages in name order, without the jobs that are held back.
    pub fn unread(&self) -> Result<Vec<FileName>> {
        let mut names = self.list(Mailbox::Inbox)?.messages;
        let held = self.held_back(&names)?;
        names.retain(|name| !held.contains(name));
        Ok(names)
    }

    /// Those of the inbox's messages `names` that are held back.
    pub fn held_back(&self, names: &[FileName]) -> Result<HashSet<FileName>> {
        self.held_back_by(&mut States::new(self.store()), names)
    }

    pub(crate) fn held_back_by(&self, states: &mut States, names: &[FileName]) -> Result<HashSet<FileName>> {
        let known = (names.len() > FEW).then(|| self.store().known_held_back(self.agent())).flatten();
        if let Some(known) = known {
            return Ok(names.iter().filter(|name| is_among(&known, name)).cloned().collect());
        }
        let shown = (names.len() > FEW).then(|| self.store().shown_unread(self.agent())).flatten().unwrap_or_default();
        let mut held = self.dependents(names.iter().filter(|name| !is_among(&shown, name)))?;
        if !held.is_empty() {
            let ready = states.ready_in(self.agent())?;
            held.retain(|id| !ready.contains(id));
        }
        Ok(held.into_iter().map(MessageId::file_name).collect())
    }
}

fn is_among(ids: &HashSet<MessageId>, name: &FileName) -> bool {
    name.message_id().is_some_and(|id| ids.contains(&id))
}

impl Waiting {
    /// Reads the inbox, and asks the graph only if some message has `after`.
    pub fn load(mailboxes: &Mailboxes) -> Result<Self> {
        let mut waiting = Self::load_with(mailboxes, |_| true)?;
        if !waiting.dependents().is_empty() {
            let ready = States::new(mailboxes.store()).ready_in(mailboxes.agent())?;
            waiting.hold_back_unless(|id| ready.contains(&id));
        }
        Ok(waiting)
    }
}
