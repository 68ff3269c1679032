//! The few facts that an overview needs of a mailbox, and remembering them between overviews.

use std::collections::BTreeSet;
use std::time::SystemTime;

use foldhash::HashMap;

use crate::{Agent, FileName, Mailbox, Mailboxes, Meta, unix_millis};

/// Spares a repeated [overview](super::Overview::gather) from going through a mailbox whose folder
/// has not changed. Mail is immutable, so it misses only a `touch` of a message.
#[derive(Debug, Default)]
pub struct Cache(HashMap<(Agent, Mailbox), Survey>);

#[derive(Debug, Default)]
pub(super) struct Survey {
    pub count: usize,
    /// The message with the earliest send time.
    pub oldest: Option<(u64, FileName)>,
    /// The messages with the newest mtimes.
    pub newest: BTreeSet<(SystemTime, FileName)>,
    /// The newest mtime, attachments included.
    pub latest: Option<SystemTime>,
    /// `None` if the survey must not be used again.
    basis: Option<Basis>,
}

/// The folders that a survey depends on, and how many messages it was to keep.
type Basis = ([Option<Meta>; 2], usize);

impl Cache {
    pub(super) fn keep_only(&mut self, is_agent: impl Fn(&Agent) -> bool) {
        self.0.retain(|(agent, _), _| is_agent(agent));
    }

    pub(super) fn survey(&mut self, mailboxes: &Mailboxes, mailbox: Mailbox, limit: usize) -> &Survey {
        // The archive decides which of the inbox's files are twins.
        let metas = [mailbox, Mailbox::Archive].map(|mailbox| mailboxes.dir(mailbox)?.meta().ok());
        let survey = self.0.entry((mailboxes.agent().clone(), mailbox)).or_default();
        if survey.basis != Some((metas, limit)) {
            let basis =
                metas.iter().flatten().all(|meta| meta.had_settled_by(SystemTime::now())).then_some((metas, limit));
            *survey = Survey::take(mailboxes, mailbox, limit, basis);
        }
        survey
    }
}

impl Survey {
    fn take(mailboxes: &Mailboxes, mailbox: Mailbox, limit: usize, basis: Option<Basis>) -> Self {
        let mut survey = Self { basis, ..Self::default() };
        let Some(dir) = mailboxes.dir(mailbox) else { return survey };
        let walked = mailboxes.walk(mailbox, |name, standing| {
            if standing.counts()
                && let Ok(Some(meta)) = dir.stat(&name)
            {
                survey.add(name, meta.modified, limit);
            }
        });
        Self { basis: basis.filter(|_| walked.is_ok()), ..survey }
    }

    fn add(&mut self, name: FileName, modified: SystemTime, limit: usize) {
        self.latest = self.latest.max(Some(modified));
        if !name.is_message() {
            return;
        }
        self.count += 1;
        let sent = name.message_id().map_or_else(|| unix_millis(modified), |id| id.millis());
        if self.oldest.as_ref().is_none_or(|(time, oldest)| (sent, &name) < (*time, oldest)) {
            self.oldest = Some((sent, name.clone()));
        }
        self.newest.insert((modified, name));
        if self.newest.len() > limit {
            self.newest.pop_first();
        }
    }
}
