//! The state of each open job, copied from the index so that it can be had at once, whoever has the index.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use smalltalk_store::plan::JobState;
use smalltalk_store::threads::Index;
use smalltalk_store::{Agent, MessageId, Place};

use super::kept::Known;

pub(crate) struct Gate {
    inboxes: Arc<Known>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// Each job's inbox, and whether it is ready. If not, it is held back.
    jobs: HashMap<MessageId, (Agent, bool)>,
    /// How many are held back in each inbox that has any.
    held_back: HashMap<Agent, usize>,
}

impl Gate {
    pub(super) fn new(inboxes: Arc<Known>) -> Self {
        Self { inboxes, open: Mutex::default() }
    }

    /// A job that the index has not seen yet is neither ready nor [held back](Self::is_held_back).
    pub fn is_ready(&self, id: MessageId) -> bool {
        matches!(self.open.lock().jobs.get(&id), Some((_, true)))
    }

    pub fn is_held_back(&self, id: MessageId) -> bool {
        matches!(self.open.lock().jobs.get(&id), Some((_, false)))
    }

    pub fn holds_back_within(&self, place: &Place) -> bool {
        let open = self.open.lock();
        place.agent().map_or(!open.held_back.is_empty(), |agent| open.held_back.contains_key(agent))
    }

    /// Copies the state of one job, and has its inbox look at it again. Returns the inboxes for which that is news.
    pub(super) fn follow(&self, index: &Index, id: MessageId) -> Vec<Agent> {
        let state = index.job_state(id).filter(|state| state.is_open() && index.is_job(id));
        let new = state.and_then(|state| Some((index.locate(&id.file_name())?.agent, state == JobState::Ready)));
        let mut open = self.open.lock();
        let old = match new.clone() {
            Some(new) => open.jobs.insert(id, new),
            None => open.jobs.remove(&id),
        };
        if old == new {
            return Vec::new();
        }
        if let Some((agent, false)) = &new {
            *open.held_back.entry(agent.clone()).or_default() += 1;
        }
        if let Some((agent, false)) = &old {
            let left = open.held_back.remove(agent).filter(|count| *count > 1);
            open.held_back.extend(left.map(|count| (agent.clone(), count - 1)));
        }
        drop(open);
        let mut inboxes: Vec<_> = index.copies(&id.file_name()).map(|mail| mail.agent).collect();
        inboxes.extend(old.map(|(agent, _)| agent).filter(|agent| !inboxes.contains(agent)));
        inboxes.iter().for_each(|agent| self.inboxes.doubt(agent, &id.file_name()));
        inboxes
    }

    /// Every job that is open here or in an index that was built anew.
    pub(super) fn all_with(&self, index: &Index) -> Vec<MessageId> {
        let mut ids: Vec<_> = self.open.lock().jobs.keys().copied().collect();
        for state in [JobState::Waiting, JobState::Ready, JobState::Blocked] {
            index.inboxes_with(state).for_each(|inbox| ids.extend(index.jobs_in(state, inbox)));
        }
        ids
    }
}
