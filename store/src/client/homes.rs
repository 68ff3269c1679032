//! Seeing and moving the homes of queues.

use super::Client;
use crate::homes::{HomeRecord, unmarked};
use crate::{Agent, Error, Result};

/// What came of taking one queue's home.
#[derive(Clone, Debug)]
pub struct Taken {
    /// The queue, whose home is now here.
    pub queue: Agent,
    /// Its home until now, which may be this machine.
    pub before: Option<HomeRecord>,
}

impl Client {
    /// The home of each queue that has one. Fails in a root that has no mark.
    pub fn homes(&self) -> Result<Vec<HomeRecord>> {
        self.store.shown_homes()?.ok_or_else(unmarked)
    }

    /// The homes that the actor has asked for a job, and that have given none yet. It only explains, so it never fails.
    pub fn awaited_homes(&self) -> Vec<HomeRecord> {
        let (Ok(mut homes), Ok(Some(me))) = (self.homes(), self.actor()) else { return Vec::new() };
        let asks = self.holdings().map(|holdings| holdings.asks).unwrap_or_default();
        homes.retain(|home| asks.iter().any(|(queue, agent, _)| *queue == home.queue && *agent == me));
        homes
    }

    /// Moves the homes of `queues` to this machine, or with `None` every home. One wrong name moves nothing.
    pub fn take_homes(&self, queues: Option<&[Agent]>) -> Result<Vec<Taken>> {
        let store = self.as_person_with_state("move a queue's home")?;
        store.check_marked()?;
        let homes = store.homes()?;
        let mut taken: Vec<Taken> = Vec::new();
        for queue in queues.map_or_else(|| homes.iter().map(|home| home.queue.clone()).collect(), Vec::from) {
            let before = homes.iter().find(|home| home.queue == queue).cloned();
            if before.is_none() && !store.has_agent(&queue) {
                return Err(store.unknown_agent(&queue));
            }
            if before.is_none() && !store.is_queue(&queue) {
                return Err(Error::Refused(format!(
                    "{queue} is no queue, and an agent's own inbox has no home; `st home` lists the queues that have one"
                )));
            }
            if taken.iter().all(|other| other.queue != queue) {
                taken.push(Taken { queue, before });
            }
        }
        taken.iter().try_for_each(|taken| store.take_home(&taken.queue))?;
        store.holds()?.exchange_in_passing();
        Ok(taken)
    }
}
