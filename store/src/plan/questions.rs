//! What can be asked of the graph. No walk recurses, since a chain of jobs can be of any length.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::facts::{Facts, Key, Word};
use super::graph::{Graph, reach};
use super::{Awaited, JobState, Stall};
use crate::{Agent, MessageId};

impl Graph {
    /// Whether the graph must be told when the facts of `id` change.
    pub fn cares_for(&self, id: MessageId) -> bool {
        self.nodes.contains_key(&id) || self.watchers.contains_key(&Key::Id(id))
    }

    /// What a job waits for.
    pub fn awaited(&self, id: MessageId, facts: &Facts) -> Vec<Awaited> {
        let describe = |id| {
            let name = self.nodes.get(&id).and_then(|node| node.facts.name()).map(|name| name.to_string());
            Awaited { id, name, state: self.state(id) }
        };
        self.resolve(id, facts).awaited.into_iter().map(describe).collect()
    }

    /// The open jobs that wait directly for `id`.
    pub fn waiters(&self, id: MessageId) -> impl Iterator<Item = MessageId> {
        self.watchers_of(&Key::Id(id)).filter(move |job| self.awaited_by(*job).binary_search(&id).is_ok())
    }

    pub(super) fn awaited_by(&self, id: MessageId) -> &[MessageId] {
        self.nodes.get(&id).map_or(&[], |node| &node.awaited)
    }

    /// Every message that an open job names, or that has stood in for one as its retry.
    pub fn all_awaited(&self) -> impl Iterator<Item = MessageId> {
        self.watchers.keys().filter_map(|key| if let Key::Id(id) = key { Some(*id) } else { None })
    }

    pub fn open_in(&self, state: JobState, inbox: &Agent) -> Option<&BTreeSet<MessageId>> {
        self.open.get(&(state, inbox.clone()))
    }

    pub fn inboxes_with(&self, state: JobState) -> impl Iterator<Item = &Agent> {
        self.open.keys().filter(move |(other, _)| *other == state).map(|(_, inbox)| inbox)
    }

    /// The jobs that have ended, the latest first.
    pub fn latest_ended(&self) -> impl ExactSizeIterator<Item = MessageId> {
        self.ended.iter().rev().map(|(_, id)| *id)
    }

    pub fn newest_named(&self, sender: &Agent, name: &str) -> Vec<MessageId> {
        self.jobs_named(sender, name).and_then(BTreeSet::last).map_or_else(Vec::new, |id| self.with_copies(*id))
    }

    pub fn named(&self, name: &str) -> Vec<MessageId> {
        let mut ids: Vec<_> = self.names.values().filter_map(|names| names.get(name)).flatten().copied().collect();
        ids.sort_unstable();
        ids
    }

    pub fn names_of(&self, sender: &Agent) -> impl Iterator<Item = &str> + use<'_> {
        self.names.get(sender).into_iter().flat_map(HashMap::keys).map(|name| &**name)
    }

    /// Whether a new job would be the retry of something that it waits for, however far back.
    pub fn would_cycle(&self, sender: &Agent, name: &str, after: &[MessageId]) -> bool {
        let lacks_retry = |id: &&MessageId| {
            let failed = self.nodes.get(id).filter(|node| node.state == JobState::Failed);
            failed.is_some_and(|node| self.retry_of(**id, &node.facts).is_none())
        };
        let retried: HashSet<_> = self.jobs_named(sender, name).into_iter().flatten().filter(lacks_retry).collect();
        let upstream = || reach(self.follow_retries(after.to_vec()).awaited, |id| self.awaited_by(id).to_vec());
        !retried.is_empty() && upstream().iter().any(|id| retried.contains(id))
    }

    pub fn stalls(&self) -> Vec<Stall> {
        let awaited = self.stalled.iter().flat_map(|job| self.awaited_by(*job)).copied();
        let causes: BTreeSet<_> =
            awaited.filter(|id| matches!(self.state(*id), Some(JobState::Failed | JobState::Archived))).collect();
        let mut stalls = Vec::new();
        for cause in causes {
            let mut by_sender: BTreeMap<&Agent, Vec<MessageId>> = BTreeMap::new();
            for job in reach(self.waiters(cause).collect(), |id| self.waiters(id).collect()) {
                let sender = self.nodes.get(&job).and_then(|node| node.facts.sender.as_ref());
                sender.inspect(|sender| by_sender.entry(sender).or_default().push(job));
            }
            stalls.extend(by_sender.into_iter().map(|(sender, jobs)| Stall { cause, sender: sender.clone(), jobs }));
        }
        stalls
    }

    /// Rings of open jobs, in each of which every job waits for the next. Of rings that share a job, some may be left out.
    pub fn cycles(&self) -> Vec<Vec<MessageId>> {
        let mut cycles = Vec::new();
        let mut seen = HashSet::default();
        for start in self.open.values().flatten().filter(|id| !self.awaited_by(**id).is_empty()) {
            if !seen.insert(*start) {
                continue;
            }
            let mut path = vec![(*start, self.awaited_by(*start).iter())];
            let mut depths = HashMap::from_iter([(*start, 0)]);
            while let Some((job, rest)) = path.last_mut() {
                match rest.next() {
                    Some(next) if seen.insert(*next) => {
                        depths.insert(*next, path.len());
                        path.push((*next, self.awaited_by(*next).iter()));
                    }
                    Some(next) => {
                        // Taken out, so that a dense tangle is not listed once for each of its edges.
                        let ring = depths.remove(next).map(|depth| path[depth..].iter().map(|(id, _)| *id).collect());
                        cycles.extend(ring);
                    }
                    None => {
                        depths.remove(job);
                        path.pop();
                    }
                }
            }
        }
        cycles
    }

    /// The words in the `after` of open jobs that stand for nothing.
    pub fn unknown_words(&self) -> Vec<(MessageId, String)> {
        let mut unknown = Vec::new();
        for (id, node) in self.open.values().flatten().filter_map(|id| Some((*id, self.nodes.get(id)?))) {
            for word in node.facts.terms.iter().flat_map(|terms| &terms.after) {
                if let Word::Other(name) = word
                    && node.facts.sender.as_ref().is_none_or(|sender| self.meant_by(id, sender, name).is_empty())
                {
                    unknown.push((id, name.to_string()));
                }
            }
        }
        unknown.sort_unstable();
        unknown
    }
}
