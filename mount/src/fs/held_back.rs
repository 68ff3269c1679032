//! Refusing what cannot be done with a job that is waiting or blocked.

use smalltalk_store::plan::{HeldBack, JobState};
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, Error, FileName, MessageId};

use super::Request;
use crate::identity::Caller;
use crate::model::Waits;
use crate::slow::Attempt;

impl Request<'_> {
    /// Refuses to archive a job that is held back, or its attachments.
    pub(super) fn permit_archiving_job(&self, caller: &Caller, agent: &Agent, name: &FileName) -> Attempt<()> {
        let Some(id) = name.family() else { return Ok(()) };
        let indexer = &self.tree.indexer;
        let is_known = |id| indexer.index_if_free(false).is_some_and(|index| index.contains(id));
        if indexer.is_current() && !indexer.gate.is_held_back(id) && is_known(id)
            || !self.tree.store.mailboxes(agent)?.has_after(&id.file_name())?
        {
            return Ok(());
        }
        self.why_held_back(id)?.map_or(Ok(()), |job| self.turn_away(caller, &job, job.refusal()))
    }

    /// Ends the wait for a blocked job's reply or archiving.
    pub(super) fn permit_waiting(&self, caller: &Caller, wait: &Waits) -> Attempt<()> {
        let (Waits::Reply(Some(id)) | Waits::Done(Some(id))) = wait else { return Ok(()) };
        if self.tree.indexer.index_for(self.findings())?.job_state(*id) != Some(JobState::Blocked) {
            return Ok(());
        }
        let blocked = self.why_held_back(*id)?.and_then(|job| Some((job.dead_end()?, job)));
        blocked.map_or(Ok(()), |(error, job)| self.turn_away(caller, &job, error))
    }

    fn why_held_back(&self, id: MessageId) -> Attempt<Option<HeldBack>> {
        let indexer = self.tree.indexer.clone();
        self.findings().held_back.get(id, move || {
            indexer.catch_up();
            Ok(indexer.index().held_back(id))
        })
    }

    fn turn_away(&self, caller: &Caller, job: &HeldBack, error: Error) -> Attempt<()> {
        let command = self.reporter.paths(caller.principal()).write("why", format!(".st/fail/{}", job.id));
        let advice = format!("It cannot be started, finished or archived; {}. To give it up", job.cure());
        self.reporter.explain(&caller.actor(), &job.to_string(), &Hint::new(advice, command));
        Err(error.into())
    }
}
