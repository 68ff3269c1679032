//! What a trim must leave, so that no job changes its state for the worse.

use foldhash::HashSet;

use super::Index;
use crate::MessageId;
use crate::plan::Marker;

impl Index {
    /// What is [spared](Self::spared), and each report without which its failed job would pass for done.
    pub fn kept_from_trims(&self) -> HashSet<MessageId> {
        let reports = self.forest.iter().filter_map(|(id, copies)| {
            let copy = copies.0.first().filter(|copy| copy.is_report)?;
            self.would_pass_for_done(copy.link?.target()).then_some(id)
        });
        reports.chain(self.spared()).collect()
    }

    /// Earlier releases left no marker when a job failed.
    fn would_pass_for_done(&self, job: MessageId) -> bool {
        let has = |marker: Marker| self.attachments.contains_key(&marker.file_name(job));
        let is_answer = |reply| self.first_copy(reply).is_some_and(|copy| !copy.is_report);
        self.contains(job) && !has(Marker::Failed) && (has(Marker::Finished) || self.replies(job).any(is_answer))
    }
}
