//! Asking about the states of jobs: a mount if one answers, and otherwise an index that is built at the first need.

use std::cell::RefCell;

use foldhash::HashSet;

use crate::mail::MailboxCache;
use crate::plan::{HeldBack, JobState};
use crate::threads::{Backlog, Index};
use crate::watch::Change;
use crate::{Agent, MessageId, Result, Store};

/// Keep one for a single operation, or else have it [take in](Self::take_in) every change to the tree's mail.
pub(crate) struct States {
    store: Store,
    mailboxes: MailboxCache,
    index: Option<Index>,
}

impl States {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), mailboxes: MailboxCache::new(store), index: None }
    }

    pub fn has_index(&self) -> bool {
        self.index.is_some()
    }

    pub fn index(&mut self) -> Result<&mut Index> {
        let index = match self.index.take() {
            Some(index) => index,
            None => Index::build(&self.store).inspect(|index| self.store.note_plan_in(index))?,
        };
        Ok(self.index.insert(index))
    }

    /// The jobs in `inbox` that may start. A claimed one may be left out.
    pub fn ready_in(&mut self, inbox: &Agent) -> Result<HashSet<MessageId>> {
        let known = || self.store.known_ready(inbox).or_else(|| self.store.shown_unread(inbox));
        match self.index.is_none().then(known).flatten() {
            Some(ready) => Ok(ready),
            None => Ok(self.index()?.jobs_in(JobState::Ready, inbox).collect()),
        }
    }

    /// Why a job is held back, if it is.
    pub fn held_back(&mut self, id: MessageId) -> Result<Option<HeldBack>> {
        match self.index.is_none().then(|| self.store.known_reason(id)).flatten() {
            Some(reason) => Ok(reason),
            None => Ok(self.index()?.held_back(id)),
        }
    }

    /// Says whether the state of any job may have changed.
    pub fn take_in(&mut self, changes: &[Change]) -> bool {
        let mut backlog = Backlog::default();
        let mut is_about_mail = false;
        for change in changes {
            change.stale_mail().inspect(|place| self.mailboxes.reset(place));
            is_about_mail |= backlog.note(change);
        }
        self.index.take_if(|index| backlog.is_everything() || index.is_provisional());
        let Some(index) = &mut self.index else { return is_about_mail };
        let index = RefCell::new(index);
        let mut has_changed = false;
        let was_short = backlog.work_off(
            &self.mailboxes,
            |agent| index.borrow().names_of(agent),
            |mailboxes, name| has_changed |= !index.borrow_mut().update(mailboxes, name).jobs.is_empty(),
        );
        self.index.take_if(|_| was_short).is_some() || has_changed
    }
}
