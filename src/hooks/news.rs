//! The mail that a harness has not been told of yet, and the rules for telling it.
//!
//! Hooks are separate processes, so what was told is kept in local state, under a lock.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use smalltalk_store::mail::Envelope;
use smalltalk_store::text::{clip, one_line};
use smalltalk_store::watch::{Arrivals, Scope};
use smalltalk_store::{Agent, Error, Mailbox, Priority, Status, Store, local};

/// A full inbox must not fill the model's context.
pub const MOST_LISTED: usize = 20;
const MAX_SUBJECT: usize = 160;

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

#[derive(Clone)]
pub struct News {
    pub store: Store,
    pub agent: Agent,
}

impl News {
    /// One of the files in which the agent's hooks keep what they must remember.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let folder = self.store.local_state()?.path().join("hooks").join(self.agent.as_str());
        local::create_private(&folder)?;
        Ok(folder.join(name))
    }

    /// Makes all of the inbox news again, for a session that has heard nothing.
    /// The session waits for this, or else it hears again what it was told meanwhile.
    pub fn forget(&self) -> Result<()> {
        self.with_record(|told| {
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
        self.with_record(|told| {
            let mailboxes = self.store.mailboxes(&self.agent)?;
            let (mut earlier, mut news) = (std::mem::take(told), Vec::new());
            for name in mailboxes.list(Mailbox::Inbox)?.messages {
                let key = name.to_string_lossy().into_owned();
                let when = earlier.remove(&key);
                told.extend(when.map(|when| (key.clone(), when)));
                if when.is_some_and(|when| (when, moment) != (Moment::Queued, Moment::BetweenTools)) {
                    continue;
                }
                let envelope = mailboxes.envelope(Mailbox::Inbox, &name);
                if is_urgent(&envelope) || moment != Moment::BetweenTools && envelope.priority != Some(Priority::Low) {
                    told.insert(key, moment);
                    news.push(envelope);
                }
            }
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

    /// Names and subjects. A body stays in its file, where the agent can tell it from its user's words.
    pub fn announcement(&self, news: &[Envelope]) -> String {
        let what = if news.len() == 1 { "new message".into() } else { format!("{} new messages", news.len()) };
        let mut text = format!("[smalltalk] {what} in {}/inbox:\n", self.agent);
        for envelope in news.iter().take(MOST_LISTED) {
            let subject = one_line(clip(envelope.subject.as_deref().unwrap_or("(no subject)"), MAX_SUBJECT));
            let mark = if is_urgent(envelope) { " (high priority)" } else { "" };
            text += &format!("- {}{mark}: {subject}\n", envelope.filename);
        }
        if news.len() > MOST_LISTED {
            text += &format!("- and {} more\n", news.len() - MOST_LISTED);
        }
        text + "Read with st_msg_read, answer with st_msg_send (set inReplyTo to the file name), then st_msg_archive."
    }

    /// A damaged record counts as empty: a repeat is better than a miss.
    fn with_record<T>(&self, change: impl FnOnce(&mut Told) -> Result<T>) -> Result<T> {
        let path = self.file("told")?;
        let failed = |cause| Error::io("update", &path, cause);
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(&path).map_err(failed)?;
        let mut old = Vec::new();
        file.lock().and_then(|()| file.read_to_end(&mut old)).map_err(failed)?;
        let mut told = serde_json::from_slice(&old).unwrap_or_default();
        let result = change(&mut told)?;
        let new = serde_json::to_vec(&told)?;
        if new != old {
            file.rewind().and_then(|()| file.set_len(0)).and_then(|()| file.write_all(&new)).map_err(failed)?;
        }
        Ok(result)
    }
}

fn is_urgent(envelope: &Envelope) -> bool {
    envelope.priority == Some(Priority::High)
}
