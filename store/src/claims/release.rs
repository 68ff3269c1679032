//! Ending a hold early: its holder gives it up, or a job's sender takes it back.

use crate::holds::{Ending, Holds, Item, State, Turn};
use crate::{Agent, Mailbox, Result};

impl Holds {
    /// Ends a hold, and fails the job if that was its last attempt.
    pub(crate) fn release(&self, item: &Item, agent: &Agent) -> Result<()> {
        self.turn()?.release_or_take_back(item, Some(agent))?;
        self.send_notices().unwrap_or_else(|error| tracing::warn!(%error, "left for later"));
        if let Item::Job(queue, name) = item { self.tidy_job(queue, name).map(drop) } else { Ok(()) }
    }
}

impl Turn<'_> {
    /// [Releases](Self::release) `agent`'s hold, or takes a job that it sent from its holder. That is no attempt.
    pub fn release_or_take_back(&self, item: &Item, agent: Option<&Agent>) -> Result<()> {
        if let (Item::Job(queue, name), Some(agent)) = (item, agent)
            && let Some((record, State::Held(..))) = self.read(item)?
            && !record.is_by(agent)
            && let Some(job) = self.holds.store.mailboxes(queue)?.open(Mailbox::Inbox, name)?
            && job.header().and_then(|header| header.sender()).as_ref() == Some(agent)
        {
            return self.end(item, record, Ending::TakenBack);
        }
        self.release(item, agent)
    }
}
