//! The few facts that an overview needs of a mailbox, and remembering them between overviews.

use std::collections::BTreeSet;
use std::time::SystemTime;

use foldhash::HashMap;

use super::DEFAULT_RECENT;
use crate::{Agent, FileName, Mailbox, Mailboxes, MessageId, Meta, Standing, unix_millis};

/// Spares a repeated [overview](super::Overview::gather) from going through a mailbox whose folder
/// has not changed. Mail is immutable, so it misses only a `touch` of a message.
#[derive(Debug, Default)]
pub struct Cache(HashMap<(Agent, Mailbox), (Survey, Option<Basis>)>);

#[derive(Debug, Default)]
pub(super) struct Survey {
    /// How many messages an inbox has, without the `dependents`.
    pub count: usize,
    /// The inbox's messages that have `after`. Whether they count depends on other mailboxes.
    pub dependents: Vec<MessageId>,
    /// Of the others, the one with the earliest send time.
    pub oldest: Option<(u64, FileName)>,
    /// The messages with the newest mtimes.
    pub newest: BTreeSet<(SystemTime, FileName)>,
    /// The file with the newest mtime, attachments included.
    pub latest: Option<(SystemTime, FileName)>,
    /// Whether all of the folder could be read.
    pub is_whole: bool,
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
        let (survey, basis) = self.0.entry((mailboxes.agent().clone(), mailbox)).or_default();
        if *basis != Some((metas, limit)) {
            let had_settled = metas.iter().flatten().all(|meta| meta.had_settled_by(SystemTime::now()));
            *survey = Survey::take(mailboxes, mailbox, limit);
            *basis = (had_settled && survey.is_whole).then_some((metas, limit));
        }
        survey
    }
}

impl Survey {
    pub fn take(mailboxes: &Mailboxes, mailbox: Mailbox, limit: usize) -> Self {
        let mut survey = Self::default();
        let mut waiting = Vec::new();
        let walked = mailboxes.walk(mailbox, |name, standing| {
            if standing.counts() {
                let modified = survey.add(mailboxes, mailbox, &name, limit).filter(|_| mailbox == Mailbox::Inbox);
                waiting
                    .extend(modified.map(|time| (name.message_id().map_or(unix_millis(time), |id| id.millis()), name)));
            }
        });
        let dependents = mailboxes.dependents(waiting.iter().map(|(_, name)| name));
        let is_whole = walked.is_ok() && dependents.is_ok();
        let dependents = dependents.unwrap_or_default();
        waiting.retain(|(_, name)| name.message_id().is_none_or(|id| dependents.binary_search(&id).is_err()));
        Self { is_whole, dependents, count: waiting.len(), oldest: waiting.into_iter().min(), ..survey }
    }

    /// Of these files of the archive alone.
    pub fn of_archived(mailboxes: &Mailboxes, names: impl IntoIterator<Item = FileName>, limit: usize) -> Self {
        let mut survey = Self { is_whole: true, ..Self::default() };
        names.into_iter().for_each(|name| _ = survey.add(mailboxes, Mailbox::Archive, &name, limit));
        survey
    }

    /// The newest of an archive in which only `names` have changed. `None` if one of the newest has gone or changed,
    /// since any file may then take its place.
    pub fn of_archive_after(self, mailboxes: &Mailboxes, names: Vec<FileName>) -> Option<Self> {
        let counts = |name: &FileName| mailboxes.standing(Mailbox::Archive, name).is_ok_and(Standing::counts);
        let kept = self.newest.iter().chain(&self.latest).map(|(_, name)| name.clone()).filter(counts);
        let again = Self::of_archived(mailboxes, kept.clone(), DEFAULT_RECENT);
        let is_same = again.newest == self.newest && again.latest == self.latest;
        is_same.then(|| Self::of_archived(mailboxes, kept.chain(names.into_iter().filter(counts)), DEFAULT_RECENT))
    }

    /// Returns the file's mtime, if it is a message.
    fn add(&mut self, mailboxes: &Mailboxes, mailbox: Mailbox, name: &FileName, limit: usize) -> Option<SystemTime> {
        let Meta { modified, .. } = mailboxes.dir(mailbox)?.stat(name).ok()??;
        if self.latest.as_ref().is_none_or(|(time, latest)| (modified, name) > (*time, latest)) {
            self.latest = Some((modified, name.clone()));
        }
        if !name.is_message() {
            return None;
        }
        self.newest.insert((modified, name.clone()));
        if self.newest.len() > limit {
            self.newest.pop_first();
        }
        Some(modified)
    }
}
