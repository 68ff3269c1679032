//! Choosing what a trim deletes, when jobs still need some of it.

use std::time::SystemTime;

use foldhash::HashSet;

use crate::mail::{Retention, Selection};
use crate::threads::Index;
use crate::{Error, Mailboxes, MessageId, Result};

/// One trim, of any number of archives. It reads the tree's headers once, and only if something is old enough to go.
pub struct Trim {
    retention: Retention,
    kept: Option<HashSet<MessageId>>,
}

impl Trim {
    /// A trim by these rules.
    pub fn new(retention: Retention) -> Self {
        Self { retention, kept: None }
    }

    /// What it would delete from one archive. Changes nothing.
    pub fn select(&mut self, mailboxes: &Mailboxes) -> Result<Selection> {
        let mut selection = mailboxes.select_for_trim(&self.retention, SystemTime::now())?;
        if self.kept.is_none() && !selection.messages.is_empty() {
            let index = Index::build(mailboxes.store())?;
            if index.is_provisional() {
                let reason = "descriptors or memory ran short, so it is not known what jobs still need; try again";
                return Err(Error::Invalid(reason.into()));
            }
            self.kept = Some(index.kept_from_trims());
        }
        selection.spare(|id| self.kept.as_ref().is_some_and(|kept| kept.contains(&id)));
        Ok(selection)
    }
}
