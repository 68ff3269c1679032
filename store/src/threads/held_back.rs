//! Finding why a job must not start yet.

use foldhash::HashSet;

use super::Index;
use crate::MessageId;
use crate::plan::{HeldBack, JobState};

impl Index {
    /// Why the job `id` is held back, if it is. For a blocked job this walks back to the one that failed.
    pub fn held_back(&self, id: MessageId) -> Option<HeldBack> {
        let job = self.job(id).filter(|job| job.state.is_held_back())?;
        let is_blocked = job.state == JobState::Blocked;
        let mut causes = job.after;
        let mut seen = HashSet::default();
        causes.reverse();
        let cause = std::iter::from_fn(|| {
            let next = causes.pop()?;
            if is_blocked && next.state == Some(JobState::Blocked) && seen.insert(next.id) {
                causes.extend(self.job(next.id).into_iter().flat_map(|job| job.after));
            }
            Some(next)
        })
        .find(|next| {
            if is_blocked { next.state == Some(JobState::Failed) } else { next.state != Some(JobState::Done) }
        });
        Some(HeldBack { id, name: job.name, is_blocked, cause })
    }
}
