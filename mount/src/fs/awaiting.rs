//! Finding what a job waits for while its writer can still be told that it names nothing.

use smalltalk_store::header::Awaiting;
use smalltalk_store::unix_millis;

use super::{Core, Request};
use crate::drafts::Resolution;
use crate::model::DraftId;
use crate::slow::{Attempt, Stop};

impl<'a> Request<'a> {
    /// The index is asked once it has all that was sent so far. Mail that is tied to nothing is not kept waiting.
    pub(super) fn resolve(&self, awaiting: Option<Awaiting>) -> Attempt<Option<Resolution>> {
        let Some(awaiting) = awaiting else { return Ok(None) };
        let is_marked = self.tree.store.is_marked();
        if awaiting.words.is_empty() && !is_marked {
            return Ok(None);
        }
        let waits = self.notes().own_waits.get();
        if waits == 0 {
            return Err(self.await_index(&awaiting));
        }
        let indexer = self.tree.indexer.clone();
        let now = unix_millis(self.clock.wall());
        let job = awaiting.clone();
        let found = self.notes().awaited.get((waits, awaiting.clone()), move || {
            let verdict = indexer.index().resolve_after(&job, now).map(|ties| ties.in_tree(is_marked));
            // An index that is being built anew is empty.
            Ok(indexer.is_built().then_some(verdict))
        })?;
        let verdict = found.ok_or_else(|| self.await_index(&awaiting))?;
        Ok(Some(Resolution { awaiting, verdict }))
    }

    /// Commits, and hands the draft whatever was resolved for it.
    pub(super) fn commit_with(self, id: DraftId, resolution: Option<Resolution>) -> &'a mut Core {
        let core = self.commit();
        resolution.into_iter().for_each(|resolution| core.drafts.take_resolution(id, resolution));
        core
    }

    fn await_index(&self, awaiting: &Awaiting) -> Stop {
        self.wait_for_own(self.wait_for_mail_of(awaiting.sender.as_ref()))
    }
}
