//! What follows when a hold has ended, done by whichever process comes by.

use std::time::Duration;

use crate::holds::{Found, Holds, Item, State};
use crate::{Agent, Error, FileName, Result};

/// Every command tidies first, so none waits long for a process that may be stopped.
const BRIEFLY: Duration = Duration::from_millis(100);

impl Holds {
    /// Marks offline the agents whose last session was killed, frees what the retired hold, tells holders what they
    /// have lost, fails the jobs that are out of attempts, and removes the records of jobs that are gone. Returns an
    /// error for each damaged record, which is logged too.
    ///
    /// It takes no turn unless there is something to do. What it cannot do is left for the next call.
    pub fn tidy(&self) -> Vec<Error> {
        self.tidy_with(self.recorded_locks().into_iter().flatten())
    }

    /// The same, where of the locks only these are looked at.
    pub(crate) fn tidy_with(&self, locks: impl Iterator<Item = Item>) -> Vec<Error> {
        let holds = self.waiting_at_most(BRIEFLY);
        let mut damage = Vec::new();
        let postpone = |error: Error| tracing::warn!(%error, "left for later");
        holds.hear_others();
        holds.tidy_sessions().unwrap_or_else(postpone);
        holds.tidy_unanswered().unwrap_or_else(postpone);
        for queue in holds.queues().unwrap_or_default() {
            for name in holds.recorded_jobs(&queue).unwrap_or_default() {
                holds.tidy_job(&queue, &name).map_or_else(postpone, |found| damage.extend(found));
            }
        }
        locks.for_each(|lock| holds.settle(&lock).unwrap_or_else(postpone));
        holds.send_notices().and(holds.tidy_leftovers()).unwrap_or_else(postpone);
        damage
    }

    pub(super) fn tidy_job(&self, queue: &Agent, name: &FileName) -> Result<Option<Error>> {
        let job = Item::Job(queue.clone(), name.clone());
        match self.find(&job)? {
            Found::Nothing => {}
            Found::Damaged => {
                let turn = self.turn_on([(&job).into()])?;
                return matches!(self.find(&job)?, Found::Damaged).then(|| turn.remove_damaged(&job)).transpose();
            }
            Found::Whole(record) if matches!(self.state_of(&job, &record)?, State::Failing) => {
                self.fail(queue, name)?;
                // A finish that was cut short holds nothing up.
                if record.promise.is_none() || record.failure.is_some() {
                    self.store.tell_of_stalls();
                }
            }
            Found::Whole(record) if self.is_in_inbox(queue, name)? => {
                if self.is_unsettled(&record)? {
                    self.settle(&job)?;
                } else {
                    self.free_if_retired(&job, &record)?;
                }
            }
            // Its home has yet to say whether the holder had lost it, so that is left to an exchange.
            Found::Whole(record)
                if record.sharing.is_away && self.hold_in(&record)?.is_some_and(|it| it.machine.is_none()) => {}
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
