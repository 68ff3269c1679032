//! What becomes of a job whose claim has ended: who may have it next, and when it has failed.

use std::time::Duration;

use super::record::{ATTEMPTS, Ending};
use super::workers::{LATELY, Worker};
use super::{Holds, Item, Record, State};
use crate::{Agent, Result};

/// How long those who have tried a job leave it alone, by the number of attempts so far.
const PAUSES: [u64; 7] = [1, 5, 15, 30, 60, 120, 300];
/// How long a job that was taken from its holder is kept for other workers.
const AFTER_TAKING: Duration = Duration::from_mins(1);
/// How long a job that is out of attempts waits for a live worker that does not ask for it, and for one that is
/// busy with another job.
const FOR_AN_IDLE_WORKER: Duration = Duration::from_hours(1);
const FOR_A_BUSY_WORKER: Duration = Duration::from_hours(24);
/// Workers that come back under new names would always include one that has not tried it.
const MOST_ATTEMPTS: usize = 200;

impl Holds {
    pub(crate) fn state_of(&self, item: &Item, record: &Record) -> Result<State> {
        if let Some(failure) = &record.failure {
            return Ok(if failure.is_reported { State::Failed } else { State::Failing });
        }
        if record.promise.is_some() {
            return Ok(State::Failing);
        }
        Ok(match (self.ending(record)?, item) {
            (None, _) => State::Held(record.hold(), record.time_left()),
            (Some(_), Item::Job(queue, _)) if record.is_out_of_attempts() && !record.sharing.is_away => {
                record.spared_for(&self.workers(queue)).map_or(State::Failing, State::Spared)
            }
            _ => State::Free,
        })
    }
}

impl Record {
    pub(super) fn is_out_of_attempts(&self) -> bool {
        !self.is_excused && self.attempts() >= ATTEMPTS
    }

    fn attempts(&self) -> usize {
        self.tried.len() + usize::from(!self.is_excused)
    }

    fn has_tried(&self, agent: &Agent) -> bool {
        self.tried.contains(agent) || self.holder == *agent && !self.is_excused
    }

    /// If a live worker has yet to try it, how soon that must be looked at again.
    fn spared_for(&self, workers: &[Worker]) -> Option<Duration> {
        let waited = self.spent.as_ref().map(|spent| spent.age()).unwrap_or_default();
        let untried = workers.iter().filter(|worker| !self.has_tried(&worker.agent));
        let limit = untried.map(|worker| if worker.is_busy { FOR_A_BUSY_WORKER } else { FOR_AN_IDLE_WORKER }).max()?;
        (waited < limit && self.attempts() < MOST_ATTEMPTS).then(|| (limit - waited).min(LATELY / 4))
    }

    /// Whether a live worker other than `agent` has yet to try it.
    pub fn is_awaited(&self, agent: &Agent, workers: &[Worker]) -> bool {
        workers.iter().any(|other| other.agent != *agent && !self.has_tried(&other.agent))
    }

    /// How much longer `agent` must leave this free job to others. The workers are listed only if that matters.
    pub fn pause_for<'a>(&self, agent: &Agent, workers: impl FnOnce() -> &'a [Worker]) -> Option<Duration> {
        let (ending, at) = self.ended.as_ref()?;
        if *ending == Ending::Stopped || self.holder != *agent && !self.tried.contains(agent) {
            return None;
        }
        let growing = Duration::from_secs(PAUSES[self.attempts().clamp(1, PAUSES.len()) - 1]);
        let pause = if *ending == Ending::TakenBack { AFTER_TAKING.max(growing) } else { growing };
        let left = pause.checked_sub(at.age()).filter(|left| !left.is_zero())?;
        // With nobody else to try it, only giving it back again and again would use up its attempts in no time.
        (*ending == Ending::GivenBack && self.attempts() > 1 || self.is_awaited(agent, workers())).then_some(left)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Moment;
    use super::*;

    fn agent(name: &str) -> Agent {
        Agent::new(name).unwrap()
    }

    fn given_back_by(names: &[&str]) -> Record {
        let give_back =
            |earlier, name: &&str| Some(Record::new(&agent(name), None, None, earlier).end(Ending::GivenBack));
        names.iter().fold(None, give_back).unwrap()
    }

    #[test]
    fn the_pause_grows_and_is_only_for_those_who_tried() {
        let workers = [Worker { agent: agent("good"), is_busy: true }];
        let seconds = |times, who, workers| {
            let pause = given_back_by(&vec!["bad"; times]).pause_for(&agent(who), || workers);
            pause.map_or(0, |pause| pause.as_millis().div_ceil(1000))
        };
        assert_eq!([1, 2, 3, 50].map(|times| seconds(times, "bad", &workers)), [1, 5, 15, 300]);
        assert_eq!([1, 2].map(|times| seconds(times, "bad", &[])), [0, 5]);
        assert_eq!(seconds(2, "good", &workers), 0);
    }

    #[test]
    fn a_live_worker_that_never_asks_does_not_keep_a_job_for_ever() {
        let is_spared = |hours: u64, is_busy, attempts| {
            let mut record = given_back_by(&vec!["bad"; attempts]);
            record.spent = Some(Moment::hours_ago(hours));
            record.spared_for(&[Worker { agent: agent("good"), is_busy }]).is_some()
        };
        assert!(is_spared(0, false, 3) && is_spared(23, true, 3));
        assert!(!is_spared(1, false, 3) && !is_spared(24, true, 3) && !is_spared(0, true, MOST_ATTEMPTS));
    }

    #[test]
    fn a_job_that_ends_every_client_in_order_fails_in_the_end() {
        let stop = |earlier, _| Some(Record::new(&agent("w"), None, None, earlier).end(Ending::Stopped));
        let is_out = |stops| (0..stops).fold(None, stop).unwrap().is_out_of_attempts();
        assert_eq!([22, 23].map(is_out), [false, true]);
    }
}
