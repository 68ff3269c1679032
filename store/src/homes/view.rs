//! All that one machine knows of claims at one moment. What it does and says next follows from this alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Entry, How, Key, Snapshot};
use crate::holds::{Ask, Moment};
use crate::{Agent, FileName};

pub(crate) struct View<'a> {
    /// This machine's id and label.
    pub me: &'a str,
    pub label: &'a str,
    pub now: Moment,
    /// The id of each queue's home.
    pub homes: &'a BTreeMap<Agent, String>,
    /// The latest snapshot of each other machine.
    pub others: &'a BTreeMap<String, Snapshot>,
    pub memory: &'a Memory,
    /// The local records of the queues that have a home.
    pub records: BTreeMap<(Agent, FileName), Known>,
    pub asks: Vec<Ask>,
    pub tree: &'a dyn Facts,
}

/// What is looked up only if it matters.
pub(crate) trait Facts {
    fn place(&self, queue: &Agent, job: &FileName) -> Whereabouts;
    /// The jobs that may start, in order, whether or not they are held.
    fn ready(&self, queue: &Agent) -> &[FileName];
    /// Whether the worker would still come for a job.
    fn is_wanted(&self, ask: &Ask) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Whereabouts {
    Inbox,
    Archive,
    /// It has not arrived, was trimmed, or was lost.
    Absent,
}

/// A local record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Known {
    pub entry: Entry,
    /// `None` while it lasts.
    pub end: Option<How>,
    /// Set while the job is being finished or failed here, which nothing may disturb.
    pub is_closing: bool,
    pub is_away: bool,
    pub heard: Option<Moment>,
    /// When the holder's machine said that it is finished.
    pub finished: Option<Moment>,
}

/// What a machine keeps from one exchange to the next. Losing it costs some time, and no job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    pub said: Snapshot,
    /// The stamp of each machine that asks this one, and when it was first read here.
    pub read: BTreeMap<String, (Moment, Moment)>,
    /// Since when each queue's home has not shown that it read our asks.
    pub unanswered: BTreeMap<Agent, Moment>,
}

impl View<'_> {
    pub fn is_home(&self, queue: &Agent) -> bool {
        self.homes.get(queue).is_some_and(|home| home == self.me)
    }

    pub fn is_away(&self, queue: &Agent) -> bool {
        self.homes.get(queue).is_some_and(|home| home != self.me)
    }

    /// The snapshot of the queue's home, if that is another machine and has one.
    pub fn word_on(&self, queue: &Agent) -> Option<&Snapshot> {
        self.others.get(self.homes.get(queue)?)
    }

    /// The claims that other homes list on their own queues.
    pub fn listed(&self) -> impl Iterator<Item = &Entry> {
        self.others.iter().flat_map(move |(id, other)| {
            other.claims.iter().filter(move |entry| self.homes.get(&entry.key.ask.queue) == Some(id))
        })
    }

    /// The claims of workers elsewhere that any machine lists on our queues. What one listed as the home comes first.
    pub fn reported(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.others.values().flat_map(|other| &other.claims).collect();
        entries.retain(|entry| self.is_home(&entry.key.ask.queue) && entry.key.machine != self.me);
        entries.sort_by_key(|entry| (entry.renewal.is_some(), entry.grant.is_some()));
        let mut seen = BTreeSet::new();
        entries.retain(|entry| seen.insert(&entry.key));
        entries
    }

    /// The record of the job, whichever claim that is of.
    pub fn on_job(&self, key: &Key) -> Option<&Known> {
        self.records.get(&(key.ask.queue.clone(), key.job.clone()))
    }

    /// The record of this very claim.
    pub fn record(&self, key: &Key) -> Option<&Known> {
        self.on_job(key).filter(|known| known.entry.key == *key)
    }

    pub fn place(&self, key: &Key) -> Whereabouts {
        self.tree.place(&key.ask.queue, &key.job)
    }
}

impl Known {
    /// Whether it keeps the job from being handed out.
    pub fn is_taken(&self) -> bool {
        self.end.is_none() || self.is_closing
    }
}
