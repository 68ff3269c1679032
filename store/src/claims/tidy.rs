//! What follows when a hold has ended, done by whichever process comes by.

use crate::holds::{Found, Holds, Item, State};
use crate::{Agent, Error, FileName, Result};

impl Holds {
    /// Marks offline the agents whose last session was killed, fails the jobs that are out of attempts, and
    /// removes the records of jobs that are gone. Returns an error for each damaged record, which is logged too.
    ///
    /// It takes no turn unless there is something to do. What it cannot do is left for the next call.
    pub fn tidy(&self) -> Vec<Error> {
        let mut damage = Vec::new();
        let postpone = |error: Error| tracing::warn!(%error, "left for later");
        self.tidy_sessions().unwrap_or_else(postpone);
        for queue in self.queues().unwrap_or_default() {
            for name in self.recorded_jobs(&queue).unwrap_or_default() {
                match self.tidy_job(&queue, &name) {
                    Ok(found) => damage.extend(found),
                    Err(error @ Error::Busy(_)) => return damage.into_iter().chain([error]).collect(),
                    Err(error) => postpone(error),
                }
            }
        }
        damage
    }

    pub(super) fn tidy_job(&self, queue: &Agent, name: &FileName) -> Result<Option<Error>> {
        let job = Item::Job(queue.clone(), name.clone());
        match self.find(&job)? {
            Found::Nothing => {}
            Found::Damaged => {
                let turn = self.turn()?;
                return matches!(self.find(&job)?, Found::Damaged).then(|| turn.remove_damaged(&job)).transpose();
            }
            Found::Whole(record) if matches!(self.state_of(&record)?, State::Failing) => self.fail(queue, name)?,
            Found::Whole(_) if self.is_in_inbox(queue, name)? => {}
            Found::Whole(_) => {
                let turn = self.turn()?;
                if !matches!(turn.read(&job)?, Some((_, State::Failing))) {
                    turn.remove(&job)?;
                }
            }
        }
        Ok(None)
    }
}
