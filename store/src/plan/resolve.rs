//! Which messages a job's `after` stands for today.
//!
//! An id stands for its message, until that fails and is retried. A *retry* is the same sender's first job of the same
//! name that was sent after the failure. One that was sent before belongs to another plan.

use std::collections::BTreeSet;

use super::JobState;
use super::facts::{Facts, Key, Word};
use super::graph::Graph;
use crate::{Agent, MessageId};

#[derive(Default)]
pub(super) struct Resolved {
    /// Oldest first.
    pub awaited: Vec<MessageId>,
    /// All that would have to change for the result to change.
    pub keys: Vec<Key>,
}

impl Graph {
    /// What the job `id` waits for.
    pub(super) fn resolve(&self, id: MessageId, facts: &Facts) -> Resolved {
        let mut named = Vec::new();
        let mut keys = Vec::new();
        for word in facts.terms.iter().flat_map(|terms| &terms.after) {
            match (word, &facts.sender) {
                (Word::Id(id), _) => named.push(*id),
                (Word::Other(name), Some(sender)) => {
                    keys.push(Key::Name(sender.clone(), name.clone()));
                    named.extend(self.meant_by(id, sender, name));
                }
                (Word::Other(_), None) => {}
            }
        }
        let mut resolved = self.follow_retries(named);
        resolved.keys.extend(keys);
        resolved
    }

    pub(super) fn follow_retries(&self, mut ids: Vec<MessageId>) -> Resolved {
        let mut resolved = Resolved::default();
        let mut seen = BTreeSet::new();
        while let Some(id) = ids.pop() {
            if !seen.insert(id) {
                continue;
            }
            resolved.keys.push(Key::Id(id));
            let failed = self.nodes.get(&id).filter(|node| node.state == JobState::Failed);
            resolved.keys.extend(failed.and_then(|node| node.facts.name_key()));
            match failed.and_then(|node| self.retry_of(id, &node.facts)) {
                Some(retry) => ids.extend(self.with_copies(retry)),
                None => resolved.awaited.push(id),
            }
        }
        resolved.awaited.sort_unstable();
        resolved
    }

    pub(super) fn retry_of(&self, id: MessageId, failed: &Facts) -> Option<MessageId> {
        let jobs = self.jobs_named(failed.sender.as_ref()?, failed.name()?)?;
        let failed_at = failed.outcome?.millis;
        let is_sibling = |other: MessageId| self.group_of(id).is_some() && self.group_of(other) == self.group_of(id);
        jobs.range(id..).skip(1).copied().find(|later| later.millis() >= failed_at && !is_sibling(*later))
    }

    /// The jobs that the word `name` stands for in the job `id`: the sender's last of that name before it, or else
    /// the first after it.
    pub(super) fn meant_by(&self, id: MessageId, sender: &Agent, name: &str) -> Vec<MessageId> {
        let Some(jobs) = self.jobs_named(sender, name) else { return Vec::new() };
        let own = self.with_copies(id);
        let mut others = jobs.range(..id).rev().chain(jobs.range(id..)).filter(|other| !own.contains(other));
        others.next().map_or_else(Vec::new, |job| self.with_copies(*job))
    }

    pub(super) fn jobs_named(&self, sender: &Agent, name: &str) -> Option<&BTreeSet<MessageId>> {
        self.names.get(sender)?.get(name)
    }

    fn group_of(&self, id: MessageId) -> Option<MessageId> {
        self.nodes.get(&id)?.facts.terms.as_ref()?.group
    }

    /// A job, with the other copies if it has a name and went to a group.
    pub(super) fn with_copies(&self, id: MessageId) -> Vec<MessageId> {
        let copies = || {
            let group = self.group_of(id)?;
            let facts = &self.nodes.get(&id)?.facts;
            let jobs = self.jobs_named(facts.sender.as_ref()?, facts.name()?)?;
            Some(jobs.iter().copied().filter(|other| self.group_of(*other) == Some(group)).collect())
        };
        copies().unwrap_or_else(|| vec![id])
    }
}
