//! The checks on a draft that is a job, and what its `after` was found to name.
//!
//! A request first asks what the draft [will wait for](Drafts::awaiting_once_written), has the index resolve that, and
//! hands the result to the draft. The draft goes out only with a result that is for the very header that it has then.

use smalltalk_store::Agent;
use smalltalk_store::header::{Awaiting, Head, Refusal, Ties, check_body};

use super::Drafts;
use super::draft::{Certainty, Draft, Resolution};
use crate::identity::Caller;
use crate::model::{DraftId, Reply, Target};

impl Drafts {
    /// What must be resolved before these bytes are written, at `offset` or else at the end.
    pub fn awaiting_once_written(
        &self,
        caller: &Caller,
        id: DraftId,
        offset: Option<u64>,
        bytes: &[u8],
    ) -> Reply<Option<Awaiting>> {
        let Some(draft) = self.unvetted_message(id) else { return Ok(None) };
        let offset = offset.unwrap_or(draft.bytes.size).min(Head::WINDOW as u64) as usize;
        let end = Head::WINDOW.min(offset + bytes.len());
        let mut start = draft.start()?;
        start.resize(start.len().max(end), 0);
        start[offset..end].copy_from_slice(&bytes[..end - offset]);
        let author = || {
            caller.note_writing();
            let writer = (draft.certainty != Certainty::Wrote).then(|| caller.agent()).flatten();
            writer.or(draft.author.agent())
        };
        Ok(awaiting_in(&start, false, author).filter(|awaiting| draft.verdict_on(awaiting).is_none()))
    }

    /// What must be resolved before the draft is closed.
    pub fn awaiting_once_closed(&self, id: DraftId) -> Reply<Option<Awaiting>> {
        let Some(draft) = self.unvetted_message(id) else { return Ok(None) };
        let awaiting = awaiting_in(&draft.start()?, true, || draft.author.agent());
        Ok(awaiting.filter(|awaiting| draft.verdict_on(awaiting).is_none()))
    }

    /// What must be resolved before the draft is bound for `target`. An earlier refusal may have been cured since.
    pub fn awaiting_once_renamed(&self, caller: &Caller, id: DraftId, target: &Target) -> Reply<Option<Awaiting>> {
        let Some(draft) = self.table.get(id).ok().filter(|_| target.is_message()) else { return Ok(None) };
        Ok(awaiting_in(&draft.start()?, true, || draft.author.agent().or(caller.agent())))
    }

    fn unvetted_message(&self, id: DraftId) -> Option<&Draft> {
        let is_wanted = |draft: &&Draft| !draft.is_vetted && draft.target.is_message() && !draft.state.is_deleted();
        self.table.get(id).ok().filter(is_wanted).filter(|draft| draft.state.failed_write().is_none())
    }

    pub fn take_resolution(&mut self, id: DraftId, resolution: Resolution) {
        if let Ok(draft) = self.table.get_mut(id) {
            draft.resolution = Some(resolution);
        }
    }
}

/// `author` is called only for a job, since finding out who writes can take a look at `/proc`.
fn awaiting_in<'a>(start: &[u8], is_whole: bool, author: impl FnOnce() -> Option<&'a Agent>) -> Option<Awaiting> {
    let header = Head::parse(start, is_whole).header?;
    // What is refused for its form needs no index.
    (header.has_job_keys() && header.check_job_keys(false).is_ok()).then(|| header.awaiting(author()))?
}

impl Draft {
    fn verdict_on(&self, awaiting: &Awaiting) -> Option<&Result<Ties, Refusal>> {
        self.resolution.as_ref().filter(|known| known.awaiting == *awaiting).map(|known| &known.verdict)
    }

    /// What the message that starts like this would wait for, were it `author`'s and bound for `target`. `None` if more
    /// bytes may change that, or its `after` has not been resolved.
    pub(super) fn vet_job(
        &self,
        start: &[u8],
        head: &Head,
        author: Option<&Agent>,
        target: &Target,
        is_whole: bool,
    ) -> Option<Result<Ties, Refusal>> {
        let Some(header) = &head.header else {
            return Some(check_body(start, author, is_whole)?.map(|()| Ties::default()));
        };
        if let Err(refusal) = header.check_job_keys(matches!(target, Target::Named(..))) {
            return Some(Err(refusal));
        }
        if matches!(target, Target::Letter(letter) if letter.is_steered) && header.has_job_keys() {
            return Some(Err(Refusal::of_form(
                "a reply that is written beside a job is no job; take out `job` and `after`, or give the file a name \
                 that does not start with re-",
            )));
        }
        // What a job retries is looked up only in a tree that is synced.
        let untied = || Ok(Ties::default());
        let verdict = |job: Awaiting| self.verdict_on(&job).cloned().or_else(|| job.words.is_empty().then(untied));
        let ties = match header.awaiting(author).map_or_else(|| Some(untied()), verdict)? {
            Ok(ties) => ties,
            refused => return Some(refused),
        };
        let body = start.get(head.body_offset as usize..).unwrap_or_default();
        Some(check_body(body, header.sender().as_ref().or(author), is_whole)?.map(|()| ties))
    }

    /// What it waits for and retries, now that it is complete.
    pub(super) fn ties(&self, start: &[u8]) -> Result<Ties, Refusal> {
        let vet = || self.vet_job(start, &self.head(start), self.author.agent(), &self.target, true);
        let verdict = if self.target.is_message() { vet() } else { Some(Ok(Ties::default())) };
        verdict.unwrap_or_else(|| Err(Refusal::of_form("its `after` was changed after it was checked; write it anew")))
    }
}
