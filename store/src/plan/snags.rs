//! The jobs that may not move unless somebody acts. Who is alive to act is not known here.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::JobState;
use super::graph::{Graph, reach};
use crate::text::{clip, one_line};
use crate::{Agent, FileName, Mail, MessageId};

/// The most jobs or causes that each list holds.
pub(crate) const MOST_SNAGS: usize = 100;

/// What the index adds to one reader's [needs](crate::needs). It is small however large the tree is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snags {
    /// The oldest unclaimed ready jobs in the reader's own inbox.
    pub(crate) own: Vec<Named>,
    /// Those in every other inbox.
    pub(crate) piles: Vec<Pile>,
    /// The reader's newest failed jobs that have no retry, and whose report is in its inbox.
    pub(crate) failures: Vec<(Named, Mail)>,
    pub(crate) holdups: Vec<Holdup>,
    /// How many jobs and causes are left out.
    pub(crate) left: usize,
}

/// A job, with what it takes to name it and to send it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Named {
    pub id: MessageId,
    pub mail: Mail,
    pub name: Option<String>,
    pub sender: Option<Agent>,
    /// When it ended, or else was sent, in Unix milliseconds.
    pub since: u64,
    /// Only a failed job's are given.
    pub attachments: Vec<FileName>,
}

impl Named {
    /// Its name, or else the end of its id.
    pub fn label(&self) -> String {
        self.name.as_deref().map_or_else(|| self.id.rand6(), |name| one_line(clip(name, 64)).into_owned())
    }
}

/// The unclaimed ready jobs of one inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pile {
    pub oldest: Named,
    pub count: usize,
    pub is_queue: bool,
}

/// The open jobs that one cause holds up, however far back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holdup {
    pub cause: Cause,
    /// The oldest that waits for it directly.
    pub waiter: Named,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cause {
    Failed(Named),
    Archived(Named),
    Missing(MessageId),
    Cycle,
}

impl Graph {
    /// `sender`'s failed jobs that have no retry, the newest first.
    pub fn unretried(&self, sender: &Agent) -> impl Iterator<Item = MessageId> {
        self.failed.iter().rev().copied().filter(move |id| {
            let facts = self.nodes.get(id).map(|node| &node.facts);
            facts.is_some_and(|facts| facts.sender.as_ref() == Some(sender) && self.retry_of(*id, facts).is_none())
        })
    }

    /// What open jobs wait for and will not come by itself, each with a job that waits for it. A cycle is known by
    /// its oldest job.
    pub fn dead_ends(&self) -> BTreeMap<MessageId, MessageId> {
        let mut ends = BTreeMap::new();
        for job in self.stalled.union(&self.odd) {
            let is_dead =
                |id: &&MessageId| self.state(**id).is_none_or(|state| state != JobState::Done && !state.is_open());
            self.awaited_by(*job).iter().filter(is_dead).for_each(|id| _ = ends.entry(*id).or_insert(*job));
        }
        if !self.odd.is_empty() {
            let oldest: BTreeSet<_> = self.cycles().into_iter().filter_map(|ring| ring.into_iter().min()).collect();
            ends.extend(oldest.into_iter().map(|id| (id, id)));
        }
        ends
    }

    /// How many open jobs wait for `id`, however far back.
    pub fn count_held_up(&self, id: MessageId) -> usize {
        reach(self.waiters(id).collect(), |id| self.waiters(id).collect()).len()
    }
}
