//! The mail that a harness has not been told of yet, and the rules for telling it.
//!
//! Hooks are separate processes, so what was told is kept in local state, under a lock.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smalltalk_store::gate::Arrivals;
use smalltalk_store::mail::Envelope;
use smalltalk_store::watch::Scope;
use smalltalk_store::{Agent, Error, Mailbox, Priority, Status, Store, local};

/// When the agent is told. Mail of low priority is never news, and nothing is while it is `busy` or `dnd`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    BetweenTurns,
    /// Only of high priority.
    BetweenTools,
    /// Whenever the harness next looks at its queue, so urgent mail is still news between tools.
    Queued,
}

type Told = BTreeMap<String, Moment>;

/// An agent, as its hooks know it.
#[derive(Clone)]
pub struct Listener {
    pub store: Store,
    pub agent: Agent,
}

impl Listener {
    /// One of the files in which the agent's hooks keep what they must remember.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let folder = self.store.local_state()?.path().join("hooks").join(self.agent.as_str());
        local::create_private(&folder)?;
        Ok(folder.join(name))
    }

    /// Makes all of the inbox news again, for a session that has heard nothing.
    /// The session waits for this, or else it hears again what it was told meanwhile.
    pub fn forget(&self) -> Result<()> {
        self.with_record("told", |told: &mut Told| {
            told.clear();
            Ok(())
        })
    }

    /// Gives `tell` the news, urgent first, and says whether there was any. If `tell` fails, it stays news.
    pub fn tell(&self, moment: Moment, tell: impl FnOnce(&[Envelope]) -> Result<()>) -> Result<bool> {
        if matches!(self.store.status(&self.agent), Status::Busy | Status::Dnd)
            || moment == Moment::BetweenTools && self.store.knows_nothing_is_urgent(&self.agent)
        {
            return Ok(false);
        }
        self.with_record("told", |told: &mut Told| {
            let mailboxes = self.store.mailboxes(&self.agent)?;
            let mut earlier = std::mem::take(told);
            let mut news = Vec::new();
            for name in mailboxes.list(Mailbox::Inbox)?.messages {
                let key = name.to_string_lossy().into_owned();
                let when = earlier.remove(&key);
                told.extend(when.map(|when| (key, when)));
                if when.is_some_and(|when| (when, moment) != (Moment::Queued, Moment::BetweenTools)) {
                    continue;
                }
                let envelope = mailboxes.envelope(Mailbox::Inbox, &name);
                if is_urgent(&envelope) || moment != Moment::BetweenTools && envelope.priority != Some(Priority::Low) {
                    news.push(envelope);
                }
            }
            let held = mailboxes.held_back(&Vec::from_iter(news.iter().map(|envelope| envelope.filename.clone())))?;
            news.retain(|envelope| !held.contains(&envelope.filename));
            told.extend(news.iter().map(|envelope| (envelope.filename.to_string_lossy().into_owned(), moment)));
            news.sort_by_key(|envelope| !is_urgent(envelope));
            if news.is_empty() { Ok(false) } else { tell(&news).map(|()| true) }
        })
    }

    /// Calls `look` now, whenever the inbox or the status changes and every few seconds, until it returns true.
    pub fn watch(&self, mut look: impl FnMut(&[smalltalk_store::Mail]) -> Result<bool>) -> Result<()> {
        let (mut arrivals, mut found) = Arrivals::new(&self.store, Scope::MailOf(self.agent.clone()))?;
        while !look(&found)? {
            found = arrivals.wait(None);
        }
        Ok(())
    }

    /// Changes a [file](Self::file) under its lock. A damaged one counts as empty: a repeat is better than a miss.
    pub fn with_record<R, T>(&self, name: &str, change: impl FnOnce(&mut R) -> Result<T>) -> Result<T>
    where
        R: Default + Serialize + DeserializeOwned,
    {
        let path = self.file(name)?;
        let failed = |cause| Error::io("update", &path, cause);
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(&path).map_err(failed)?;
        let mut old = Vec::new();
        file.lock().and_then(|()| file.read_to_end(&mut old)).map_err(failed)?;
        let mut record = serde_json::from_slice(&old).unwrap_or_default();
        let result = change(&mut record)?;
        let new = serde_json::to_vec(&record)?;
        if new != old {
            file.rewind().and_then(|()| file.set_len(0)).and_then(|()| file.write_all(&new)).map_err(failed)?;
        }
        Ok(result)
    }
}

fn is_urgent(envelope: &Envelope) -> bool {
    envelope.priority == Some(Priority::High)
}
