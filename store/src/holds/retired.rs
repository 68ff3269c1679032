//! Freeing what an agent held when it retired.

use super::{Ending, Holds, Item, Record, State};
use crate::{Agent, Result};

impl Holds {
    /// Ends every hold of `agent`, which has retired.
    pub(crate) fn free_all_of(&self, agent: &Agent) -> Result<()> {
        let claims = self.claims()?.into_iter().map(|claim| Item::Job(claim.queue, claim.filename));
        for item in claims.chain(self.recorded_locks()?) {
            if let Some(record) = self.record(&item)?.filter(|record| record.holder == *agent) {
                self.free_if_retired(&item, &record)?;
            }
        }
        Ok(())
    }

    /// Ends the hold in `record` if its holder has retired. That is no attempt, and nobody is told.
    pub(crate) fn free_if_retired(&self, item: &Item, record: &Record) -> Result<()> {
        // A copy of another machine's claim ends when its home says so.
        let is_copy = record.sharing.is_away && record.sharing.machine.is_some();
        if record.released || is_copy || !self.store.is_retired(&record.holder) {
            return Ok(());
        }
        let turn = self.turn()?;
        match turn.read(item)? {
            Some((mut held, State::Held(..))) if held.holder == record.holder => {
                held.is_excused = true;
                turn.end(item, held, Ending::Stopped)
            }
            _ => Ok(()),
        }
    }
}
