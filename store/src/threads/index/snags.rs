//! Finding the [`Snags`].

use std::collections::{BTreeMap, BTreeSet};

use super::Index;
use crate::plan::{Cause, Holdup, JobState, MOST_SNAGS, Marker, Named, Pile, Snags};
use crate::{Agent, FileName, Mailbox, MessageId};

impl Index {
    /// Reads no file. The time grows with the claims and the jobs that failed or are held up, and not with the tree.
    pub fn snags<'a>(
        &mut self,
        reader: Option<&Agent>,
        queues: &BTreeSet<Agent>,
        claimed: impl Iterator<Item = (&'a Agent, &'a FileName)>,
    ) -> Snags {
        self.set_queues(queues);
        let mut taken: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (inbox, name) in claimed {
            let is_ready = |id: &MessageId| self.is_job(*id) && self.job_state(*id) == Some(JobState::Ready);
            taken.entry(inbox).or_default().extend(name.message_id().filter(is_ready));
        }

        let mut snags = Snags::default();
        for inbox in self.inboxes_with(JobState::Ready) {
            let taken = taken.remove(inbox).unwrap_or_default();
            let count = self.count_jobs(JobState::Ready, inbox).saturating_sub(taken.len());
            let free = self.jobs_in(JobState::Ready, inbox).filter(|id| !taken.contains(id));
            let mut free = free.filter_map(|id| self.as_named(id));
            if Some(inbox) == reader {
                snags.own = free.take(MOST_SNAGS).collect();
                snags.left += count.saturating_sub(MOST_SNAGS);
            } else {
                snags.piles.extend(free.next().map(|oldest| Pile { oldest, count, is_queue: queues.contains(inbox) }));
            }
        }

        // The report of a job that its sender cancelled is never in an inbox.
        let mut unread = reader.into_iter().flat_map(|reader| self.plan.unretried(reader)).filter_map(|id| {
            let report = self.locate(&self.report_on(id)?.file_name())?;
            (report.mailbox == Mailbox::Inbox).then_some((id, report))
        });
        let first = unread.by_ref().take(MOST_SNAGS);
        snags.failures = first.filter_map(|(id, report)| Some((self.as_named(id)?, report))).collect();

        let ends = self.plan.dead_ends();
        snags.left += unread.count() + ends.len().saturating_sub(MOST_SNAGS);
        let newest = ends.into_iter().rev().take(MOST_SNAGS);
        snags.holdups = newest.filter_map(|(cause, waiter)| self.holdup(cause, waiter)).collect();
        snags
    }

    fn holdup(&self, id: MessageId, waiter: MessageId) -> Option<Holdup> {
        let cause = match self.plan.state(id) {
            None => Cause::Missing(id),
            Some(JobState::Failed) => Cause::Failed(self.as_named(id)?),
            Some(JobState::Archived) => Cause::Archived(self.as_named(id)?),
            Some(_) => Cause::Cycle,
        };
        Some(Holdup { cause, waiter: self.as_named(waiter)?, count: self.plan.count_held_up(id) })
    }

    fn as_named(&self, id: MessageId) -> Option<Named> {
        let job = self.job(id)?;
        let attachments =
            self.attachments(id).filter(|name| job.state == JobState::Failed && Marker::of(name).is_none());
        Some(Named {
            id,
            attachments: attachments.cloned().collect(),
            since: job.ended.unwrap_or(id.millis()),
            mail: job.mail,
            name: job.name,
            sender: job.sender,
        })
    }
}
