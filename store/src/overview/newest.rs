//! The newest files of each archive, kept up from the tree's changes, so that an overview need not `stat` the rest.

use foldhash::HashMap;
use parking_lot::Mutex;

use super::DEFAULT_RECENT;
use super::survey::Survey;
use crate::mail::MailboxCache;
use crate::watch::Change;
use crate::{Agent, FileName, Folder, Mail, Mailbox, Place, Result, Store};

/// After more changes than this, an archive is gone through again.
const MOST_CHANGED: usize = 1000;

/// For a caller that tells it of every change.
#[derive(Debug, Default)]
pub struct NewestArchived {
    surveys: Mutex<HashMap<Agent, Survey>>,
    /// The names that have changed since each survey. One with no entry here is void.
    changed: Mutex<HashMap<Agent, Vec<FileName>>>,
}

impl NewestArchived {
    /// Takes only a moment, even during [`find`](Self::find).
    pub fn note(&self, change: &Change) {
        let mut changed = self.changed.lock();
        if let Some(stale) = change.stale_mail() {
            changed.retain(|agent, _| stale.agent().is_some_and(|other| other != agent));
        } else if let Change::Entry { place: Place::Folder(agent, Folder::Archive), name, .. } = change
            && let Some(names) = changed.get_mut(agent)
        {
            names.push(name.clone());
            if names.len() > MOST_CHANGED {
                changed.remove(agent);
            }
        }
    }

    /// Each archive's newest file, and the [`DEFAULT_RECENT`] newest messages of them all.
    pub fn find(&self, store: &Store, cache: &MailboxCache) -> Result<Vec<Mail>> {
        let (mut surveys, mut latest, mut recent) = (self.surveys.lock(), Vec::new(), Vec::new());
        let mut before = std::mem::take(&mut *surveys);
        for agent in store.active_agents()? {
            let changed = self.changed.lock().insert(agent.clone(), Vec::new());
            let survey = match before.remove(&agent).filter(|survey| survey.is_whole).zip(changed) {
                Some((survey, names)) if names.is_empty() => survey,
                known => {
                    let Ok(mailboxes) = cache.open(&agent) else { continue };
                    let updated = known.and_then(|(survey, names)| survey.of_archive_after(&mailboxes, names));
                    updated.unwrap_or_else(|| Survey::take(&mailboxes, Mailbox::Archive, DEFAULT_RECENT))
                }
            };
            latest.extend(survey.latest.iter().map(|(_, name)| (name.clone(), agent.clone())));
            recent.extend(survey.newest.iter().map(|(time, name)| (*time, (name.clone(), agent.clone()))));
            surveys.insert(agent, survey);
        }
        recent.sort_unstable();
        let found = recent.into_iter().rev().take(DEFAULT_RECENT).map(|(_, found)| found).chain(latest);
        Ok(found.map(|(name, agent)| Mail { agent, mailbox: Mailbox::Archive, name }).collect())
    }
}
