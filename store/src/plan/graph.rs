//! Keeping every job's state true as the facts change, in time that grows only with the jobs that are affected.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use super::JobState;
use super::facts::{Facts, Key};
use crate::{Agent, MessageId};

#[derive(Debug)]
pub(super) struct Node {
    pub facts: Facts,
    pub state: JobState,
    /// What an open job waits for.
    pub awaited: Vec<MessageId>,
    /// What was consulted to find that.
    keys: Vec<Key>,
}

/// The jobs of a tree, and the other messages that they wait for.
#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub(super) nodes: HashMap<MessageId, Node>,
    /// The open jobs that consulted each key.
    pub(super) watchers: HashMap<Key, BTreeSet<MessageId>>,
    pub(super) names: HashMap<Agent, HashMap<Arc<str>, BTreeSet<MessageId>>>,
    /// The open jobs, by state and inbox.
    pub(super) open: BTreeMap<(JobState, Agent), BTreeSet<MessageId>>,
    /// The jobs that have ended, by the time at which they did.
    pub(super) ended: BTreeSet<(u64, MessageId)>,
    /// The open jobs that wait directly for one that has failed or has no answer.
    pub(super) stalled: BTreeSet<MessageId>,
    /// The open jobs that wait directly for a message that is missing or no older. Every cycle has one.
    pub(super) odd: BTreeSet<MessageId>,
    pub(super) failed: BTreeSet<MessageId>,
    /// The jobs that say that they retry each job.
    pub(super) retries: HashMap<MessageId, BTreeSet<MessageId>>,
}

/// The state that each job had before a change began.
type Before = BTreeMap<MessageId, JobState>;

impl Graph {
    /// Takes in new facts, or that the message is gone. Returns the jobs whose state changed, each with its inbox.
    pub fn set(&mut self, id: MessageId, facts: Option<Facts>) -> Vec<(Agent, MessageId)> {
        if self.nodes.get(&id).map(|node| &node.facts) == facts.as_ref() {
            return Vec::new();
        }
        let old = self.remove(id);
        let mut work = VecDeque::from([id]);
        work.extend(self.watchers_of(&Key::Id(id)));
        let name_keys = old.iter().map(|old| &old.facts).chain(&facts).filter_map(Facts::name_key);
        let by_name: Vec<_> = name_keys.flat_map(|key| Vec::from_iter(self.watchers_of(&key))).collect();
        work.extend(&by_name);
        facts.into_iter().for_each(|facts| self.insert(id, facts));

        let mut before = Before::new();
        if !by_name.is_empty() || old.as_ref().is_some_and(|old| blocks(old.state)) {
            self.unblock(&mut work, &mut before);
        }
        while let Some(job) = work.pop_front() {
            let Some((was, is)) = self.link(job).and_then(|state| Some((self.move_to(job, state)?, state))) else {
                continue;
            };
            before.entry(job).or_insert(was);
            if blocks(was) != blocks(is) {
                work.extend(self.watchers_of(&Key::Id(job)));
            }
        }

        before.remove(&id);
        let others = before.into_iter().filter_map(|(job, was)| Some((job, self.nodes.get(&job)?, was)));
        let mut changed: Vec<_> = others
            .filter(|(_, node, was)| node.state != *was)
            .map(|(job, node, _)| (node.facts.inbox.clone(), job))
            .collect();
        let new = self.nodes.get(&id);
        if old.as_ref().map(|old| old.state) != new.map(|new| new.state) {
            changed.extend(new.or(old.as_ref()).map(|node| (node.facts.inbox.clone(), id)));
        }
        changed
    }

    pub(super) fn watchers_of(&self, key: &Key) -> impl Iterator<Item = MessageId> + use<'_> {
        self.watchers.get(key).into_iter().flatten().copied()
    }

    /// Makes the blocked jobs of `work`, and all that they block, merely wait, and adds them to `work` to be judged
    /// anew. Judged one by one, the jobs of a cycle would keep each other blocked.
    fn unblock(&mut self, work: &mut VecDeque<MessageId>, before: &mut Before) {
        let mut pending = Vec::from_iter(work.iter().copied());
        while let Some(job) = pending.pop() {
            let Some(node) = self.nodes.get(&job).filter(|node| node.state == JobState::Blocked) else { continue };
            let awaited = self.resolve(job, &node.facts).awaited;
            if !awaited.iter().any(|id| self.state(*id) == Some(JobState::Failed)) {
                self.move_to(job, JobState::Waiting);
                before.entry(job).or_insert(JobState::Blocked);
                work.push_back(job);
                pending.extend(self.watchers_of(&Key::Id(job)));
            }
        }
    }

    /// Finds anew what an open job waits for, and returns the state that follows from that.
    fn link(&mut self, id: MessageId) -> Option<JobState> {
        let node = self.nodes.get(&id).filter(|node| node.facts.outcome.is_none())?;
        let found = self.resolve(id, &node.facts);
        let states = || found.awaited.iter().map(|id| self.state(*id));
        let state = match states().all(|state| state == Some(JobState::Done)) {
            true => JobState::Ready,
            false if states().flatten().any(blocks) => JobState::Blocked,
            false => JobState::Waiting,
        };
        let is_stalled = states().flatten().any(|state| matches!(state, JobState::Failed | JobState::Archived));
        let is_odd = found.awaited.iter().any(|other| *other >= id || self.state(*other).is_none());
        _ = if is_odd { self.odd.insert(id) } else { self.odd.remove(&id) };
        _ = if is_stalled { self.stalled.insert(id) } else { self.stalled.remove(&id) };
        let node = self.nodes.get_mut(&id)?;
        node.awaited = found.awaited;
        if node.keys != found.keys {
            let old = std::mem::replace(&mut node.keys, found.keys.clone());
            self.stop_watching(id, &old);
            found.keys.into_iter().for_each(|key| _ = self.watchers.entry(key).or_default().insert(id));
        }
        Some(state)
    }

    fn stop_watching(&mut self, id: MessageId, keys: &[Key]) {
        for key in keys {
            if self.watchers.get_mut(key).is_some_and(|jobs| jobs.remove(&id) && jobs.is_empty()) {
                self.watchers.remove(key);
            }
        }
    }

    /// Gives an open job another state. Returns the one that it had, if that differs.
    fn move_to(&mut self, id: MessageId, state: JobState) -> Option<JobState> {
        let node = self.nodes.get_mut(&id).filter(|node| node.state != state)?;
        let was = std::mem::replace(&mut node.state, state);
        if node.facts.is_job {
            let inbox = node.facts.inbox.clone();
            self.unlist(id, was, &inbox);
            self.open.entry((state, inbox)).or_default().insert(id);
        }
        Some(was)
    }

    fn unlist(&mut self, id: MessageId, state: JobState, inbox: &Agent) {
        let list = (state, inbox.clone());
        if self.open.get_mut(&list).is_some_and(|jobs| jobs.remove(&id) && jobs.is_empty()) {
            self.open.remove(&list);
        }
    }

    /// An open job waits until it is [linked](Self::link).
    fn insert(&mut self, id: MessageId, facts: Facts) {
        let state = facts.outcome.map_or(JobState::Waiting, |outcome| outcome.state);
        if let Some(Key::Name(sender, name)) = facts.name_key() {
            self.names.entry(sender).or_default().entry(name).or_default().insert(id);
        }
        for failed in facts.retried().unwrap_or_default() {
            self.retries.entry(*failed).or_default().insert(id);
        }
        match facts.outcome {
            _ if !facts.is_job => {}
            Some(outcome) => _ = self.ended.insert((outcome.millis, id)),
            None => _ = self.open.entry((state, facts.inbox.clone())).or_default().insert(id),
        }
        self.failed.extend((facts.is_job && state == JobState::Failed).then_some(id));
        self.nodes.insert(id, Node { facts, state, awaited: Vec::new(), keys: Vec::new() });
    }

    fn remove(&mut self, id: MessageId) -> Option<Node> {
        let node = self.nodes.remove(&id)?;
        self.stop_watching(id, &node.keys);
        self.stalled.remove(&id);
        self.odd.remove(&id);
        self.failed.remove(&id);
        for failed in node.facts.retried().unwrap_or_default() {
            if self.retries.get_mut(failed).is_some_and(|jobs| jobs.remove(&id) && jobs.is_empty()) {
                self.retries.remove(failed);
            }
        }
        self.unlist(id, node.state, &node.facts.inbox);
        node.facts.outcome.inspect(|outcome| _ = self.ended.remove(&(outcome.millis, id)));
        if let Some(Key::Name(sender, name)) = node.facts.name_key()
            && let Some(names) = self.names.get_mut(&sender)
            && names.get_mut(&name).is_some_and(|jobs| jobs.remove(&id) && jobs.is_empty())
        {
            names.remove(&name);
        }
        Some(node)
    }

    /// The state of a job, or of a message that one waits for.
    pub fn state(&self, id: MessageId) -> Option<JobState> {
        self.nodes.get(&id).map(|node| node.state)
    }
}

/// Whether what waits for a job in this state is blocked.
fn blocks(state: JobState) -> bool {
    matches!(state, JobState::Failed | JobState::Blocked)
}

/// `start`, and all that `next` leads to from there.
pub(super) fn reach(mut start: Vec<MessageId>, next: impl Fn(MessageId) -> Vec<MessageId>) -> BTreeSet<MessageId> {
    let mut reached = BTreeSet::new();
    while let Some(id) = start.pop() {
        if reached.insert(id) {
            start.extend(next(id));
        }
    }
    reached
}
