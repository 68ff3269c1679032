//! What a command does with claims and locks: on the records, or through a mount if those are out of reach.

use std::time::Duration;

use foldhash::HashMap;

use super::mounted::Mounted;
use super::{Claimed, Holdings, Job};
use crate::holds::{Item, Lock, LockName};
use crate::{Agent, Error, FileName, Result, Store};

impl Store {
    /// The job of `queue` that `agent` holds, or else the first free one: of high priority, and then the oldest.
    /// It waits up to `timeout` for one, or with `None` for ever, and fails if `agent`'s sessions end meanwhile.
    pub fn claim(&self, queue: &Agent, agent: &Agent, timeout: Option<Duration>) -> Result<Claimed> {
        if let Some(mounted) = Mounted::of(self) {
            return mounted.claim(queue, agent, timeout);
        }
        self.check_taking(queue)?;
        let holds = self.holds()?;
        let by = holds.claimant(agent)?;
        match holds.claim(queue, &by)? {
            Claimed { job: None, .. } if timeout != Some(Duration::ZERO) => holds.wait_and_claim(queue, &by, timeout),
            claimed => Ok(claimed),
        }
    }

    /// Gives `agent` all of these locks, or fails with [`Error::Held`] and gives it none. Its own are renewed.
    pub fn lock(&self, names: &[LockName], agent: &Agent) -> Result<Vec<Lock>> {
        match Mounted::of(self) {
            Some(mounted) => mounted.lock(names, agent),
            None => self.holds()?.turn()?.lock(names, agent),
        }
    }

    /// Starts the time of `agent`'s claim or lock afresh.
    pub fn renew(&self, item: &Item, agent: &Agent) -> Result<()> {
        match Mounted::of(self) {
            Some(mounted) => mounted.renew(item, agent),
            None => self.holds()?.turn()?.renew(item, Some(agent)),
        }
    }

    /// Frees `agent`'s lock, or gives its job back. That is an attempt, and after the last the job fails.
    pub fn release(&self, item: &Item, agent: &Agent) -> Result<()> {
        if let Some(mounted) = Mounted::of(self) {
            return mounted.release(item, agent);
        }
        let holds = self.holds()?;
        holds.turn()?.release(item, Some(agent))?;
        if let Item::Job(queue, name) = item { holds.tidy_job(queue, name).map(drop) } else { Ok(()) }
    }

    /// Every claimed job and every lock. Changes nothing.
    pub fn holdings(&self) -> Result<Holdings> {
        match Mounted::of(self) {
            Some(mounted) => mounted.holdings(),
            None => self.holds().map_or(Ok(Holdings::default()), |holds| holds.holdings()),
        }
    }

    /// Every claimed job, by queue and then name. Changes nothing.
    pub fn claims(&self) -> Result<Vec<Job>> {
        match Mounted::of(self) {
            Some(mounted) => Ok(mounted.holdings()?.claims),
            None => self.holds().map_or(Ok(Vec::new()), |holds| holds.claims()),
        }
    }

    /// The holder of each claimed job of `queue`. Claims that cannot be read hide nothing.
    pub(crate) fn holders_in(&self, queue: &Agent) -> HashMap<FileName, Agent> {
        let jobs = self.holds().map_or_else(|_| self.claims(), |holds| holds.claims_in(queue)).into_iter().flatten();
        jobs.filter(|job| job.queue == *queue).map(|job| (job.filename, job.hold.holder)).collect()
    }

    /// See [`Holds::tidy`](crate::holds::Holds::tidy). A command calls it once, since no mount may be running.
    pub fn tidy_holds(&self) -> Vec<Error> {
        self.holds().map(|holds| holds.tidy()).unwrap_or_default()
    }
}
