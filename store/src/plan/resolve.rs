//! Which messages a job's `after` stands for today.
//!
//! An id stands for its message, until that fails and is retried. A *retry* is the same sender's first job of the same
//! name that was sent after the failure. One that was sent before belongs to another plan.
//!
//! The clocks of two machines cannot tell which came first. So in a tree that is synced, a job says in its header which
//! failures its sender knew of. The times in the ids decide only for a job that does not say.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::JobState;
use super::facts::{Facts, Key, Word};
use super::graph::{Graph, reach};
use crate::{Agent, MessageId};

/// The most failed jobs that one job says that it retries. Their names always fit in a header.
const MOST_RETRIED: usize = Agent::MAX_GROUP;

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
        // Retries that lead only to each other have done nothing.
        if resolved.awaited.is_empty() {
            resolved.awaited.extend(seen);
        }
        resolved.awaited.sort_unstable();
        resolved
    }

    pub(super) fn retry_of(&self, id: MessageId, failed: &Facts) -> Option<MessageId> {
        let jobs = self.jobs_named(failed.sender.as_ref()?, failed.name()?)?;
        let failed_at = failed.outcome?.millis;
        // No job retries its own retry, whatever the clocks or a header say. Such a ring would hold nothing back.
        let earlier = LazyCell::new(|| self.leading_to(id));
        let is_fit = |other: &MessageId| jobs.contains(other) && !earlier.contains(other);
        let is_silent = |other: &MessageId| self.nodes.get(other).is_some_and(|node| node.facts.retried().is_none());
        let is_sibling = |other: MessageId| self.group_of(id).is_some() && self.group_of(other) == self.group_of(id);
        let later = jobs.range(id..).skip(1).filter(|later| later.millis() >= failed_at && !is_sibling(**later));
        self.retries.get(&id).into_iter().flatten().chain(later.filter(|it| is_silent(it))).copied().find(is_fit)
    }

    /// `id`, and the jobs that it says that it retries, however far back.
    fn leading_to(&self, id: MessageId) -> BTreeSet<MessageId> {
        reach(vec![id], |id| self.nodes.get(&id).and_then(|node| node.facts.retried()).unwrap_or_default().into())
    }

    /// The failed jobs that a new job of this name would retry. `None` if every such job is done or has its retry.
    pub fn would_retry(&self, sender: &Agent, name: &str) -> Option<Vec<MessageId>> {
        let nodes = self.jobs_named(sender, name)?.iter().rev().filter_map(|id| Some((*id, self.nodes.get(id)?)));
        let mut unsettled = nodes.filter(|(id, node)| match node.state {
            JobState::Failed => self.retry_of(*id, &node.facts).is_none(),
            state => state != JobState::Done,
        });
        let failed = unsettled.next().map(|first| [first].into_iter().chain(unsettled))?;
        Some(failed.filter(|(_, node)| node.state == JobState::Failed).map(|(id, _)| id).take(MOST_RETRIED).collect())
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
