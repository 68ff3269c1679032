//! Handing out the messages of a shared inbox as jobs, so that work survives its worker.
//!
//! A claimed job stays in its inbox, the *queue*, and the claim is one of the [holds](crate::holds).
//! [Archiving](crate::Mailboxes::archive) the job finishes it.
//!
//! ```
//! use smalltalk_store::{Agent, Client, Outgoing, Store};
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Store::new(folder.path().join("root")).with_state_home(folder.path());
//! let queue = Agent::new("workers")?;
//! store.send(&queue, &Outgoing::new(Agent::new("boss")?, "build it"))?;
//!
//! let worker = Client::new(store.clone()).acting_as(Agent::new("w1")?);
//! let job = worker.claim(&queue, None)?.job.ok_or("no job")?;
//! assert!(store.mailboxes(&queue)?.archive(&job.filename).is_err());
//! worker.archive(&queue, &job.filename)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alarm;
mod ending;
mod exchange;
mod failure;
mod finish;
mod notice;
mod release;
mod steps;
mod take;
mod tidy;
mod unanswered;
mod waits;
mod watch;

use std::path::Path;
use std::time::Duration;

pub(crate) use alarm::Alarm;
pub use alarm::DueExchange;
pub use ending::{Ending, Verb};
pub use finish::{Attached, Ended};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
pub use take::{Claimant, Claimed};
pub use waits::Tending;
pub use watch::ClaimWatch;

use crate::holds::{Ask, Hold, Holds, Item, Lock};
use crate::homes::Home;
use crate::mounts::{CONTROL_FOLDER, HOLDINGS_FILE};
use crate::{Agent, Error, FileName, Machine, Result, Store};

/// How often the claims are read anew where there are no events.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A job that is claimed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// Whose inbox it is in.
    pub queue: Agent,
    /// Its name there.
    pub filename: FileName,
    /// Who has it, and until when.
    #[serde(flatten)]
    pub hold: Hold,
}

impl Claim {
    /// Its inbox, and its name there.
    pub fn place(&self) -> (&Agent, &FileName) {
        (&self.queue, &self.filename)
    }
}

/// All that is held on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holdings {
    /// By queue and then name.
    pub claims: Vec<Claim>,
    /// By name.
    pub locks: Vec<Lock>,
    /// The workers that wait for another machine to give them a job: each queue, the worker, and the queue's home.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asks: Vec<(Agent, Agent, Machine)>,
}

impl Holdings {
    /// As a mount's [control file](crate::mounts::HOLDINGS_FILE) has it.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }

    /// Reads that control file in the mount or the desk at `root`.
    pub(crate) fn shown_at(root: &Path) -> Result<Self> {
        let path = root.join(CONTROL_FOLDER).join(HOLDINGS_FILE);
        let holdings = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        holdings.map_err(|cause| Error::io("read", path, cause))
    }
}

impl Store {
    /// The holder of each claimed job of `queue`. Claims that cannot be read hide nothing.
    pub(crate) fn holders_in(&self, queue: &Agent) -> HashMap<FileName, Agent> {
        self.claims_in(queue).map(|job| (job.filename, job.hold.holder)).collect()
    }

    /// Like [`holders_in`](Self::holders_in), without what is only [picked up](Hold::is_picked_up).
    pub(crate) fn takers_in(&self, queue: &Agent) -> HashMap<FileName, Agent> {
        self.claims_in(queue).filter(|job| !job.hold.is_picked_up).map(|job| (job.filename, job.hold.holder)).collect()
    }

    fn claims_in(&self, queue: &Agent) -> impl Iterator<Item = Claim> {
        let shown = |_| Holdings::shown_at(self.root()).map(|holdings| holdings.claims);
        let jobs = self.holds().map_or_else(shown, |holds| holds.claims_in(queue)).into_iter().flatten();
        jobs.filter(move |job| job.queue == *queue)
    }

    /// The jobs that `agent` holds, by queue and then name. Claims that cannot be read are left out.
    pub(crate) fn held_by(&self, agent: &Agent) -> Vec<Claim> {
        let shown = |_| Holdings::shown_at(self.root()).map(|holdings| holdings.claims);
        let jobs = self.holds().map_or_else(shown, |holds| holds.claims()).into_iter().flatten();
        jobs.filter(|job| job.hold.is_by(agent)).collect()
    }
}

impl Holds {
    /// Every claimed job and every lock. Changes nothing.
    pub fn holdings(&self) -> Result<Holdings> {
        let mut asks = Vec::new();
        for Ask { queue, agent, .. } in self.asks()? {
            if let Home::Away(home) = self.store.home_of(&queue)? {
                asks.push((queue, agent, home));
            }
        }
        Ok(Holdings { claims: self.claims()?, locks: self.locks()?, asks })
    }

    /// Every claimed job, by queue and then name. Changes nothing.
    pub fn claims(&self) -> Result<Vec<Claim>> {
        let by_queue: Result<Vec<_>> = self.queues()?.iter().map(|queue| self.claims_in(queue)).collect();
        Ok(by_queue?.concat())
    }

    /// The claimed jobs of one queue, by name.
    pub fn claims_in(&self, queue: &Agent) -> Result<Vec<Claim>> {
        let job = |filename: FileName| {
            Ok(self.claim_on(queue, &filename)?.map(|hold| Claim { queue: queue.clone(), filename, hold }))
        };
        self.recorded_jobs(queue)?.into_iter().map(job).filter_map(Result::transpose).collect()
    }

    /// The claim on one job, if it lasts and the job is unfinished.
    pub fn claim_on(&self, queue: &Agent, name: &FileName) -> Result<Option<Hold>> {
        let Some(hold) = self.hold(&Item::Job(queue.clone(), name.clone()))? else { return Ok(None) };
        Ok(self.is_in_inbox(queue, name)?.then_some(hold))
    }
}
