//! An agent as its hooks know it. The store's [`Wakes`] decides what it is told, and when.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smalltalk_store::wakes::{Moment, News, Wakes};
use smalltalk_store::{Agent, Error, Mail, Store, local};

/// How soon a waker looks again at news that is still untold.
const AGAIN: Duration = Duration::from_secs(15);
const PERSONA: &str = "persona.md";

/// An agent, as its hooks know it.
#[derive(Clone)]
pub struct Listener {
    pub store: Store,
    pub agent: Agent,
}

impl Listener {
    /// One of the files in which the agent's hooks keep what they must remember.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let folder = self.store.local_state()?.hooks(&self.agent);
        local::create_private(&folder)?;
        Ok(folder.join(name))
    }

    /// Keeps the persona of a launch, or that it has none, for a harness whose briefing a hook gives.
    pub fn keep_persona(&self, persona: Option<&str>) -> Result<()> {
        let path = self.file(PERSONA)?;
        match persona {
            None if !path.exists() => Ok(()),
            None => std::fs::remove_file(&path),
            Some(text) => std::fs::write(&path, text),
        }
        .map_err(|cause| Error::io("write", path, cause).into())
    }

    pub fn persona(&self) -> Option<String> {
        std::fs::read_to_string(self.file(PERSONA).ok()?).ok()
    }

    pub fn wakes(&self) -> Result<Wakes> {
        Ok(self.store.wakes(&self.agent)?)
    }

    /// Makes all of the inbox news again, for a session that has heard nothing.
    /// The session waits for this, or else it hears again what it was told meanwhile.
    pub fn forget(&self) -> Result<()> {
        Ok(self.wakes()?.forget()?)
    }

    /// Gives `tell` the news, and says whether there was any. If `tell` fails, it stays news.
    pub fn tell(&self, moment: Moment, tell: impl FnOnce(&News) -> Result<()>) -> Result<bool> {
        self.wakes()?.tell(moment, |news| tell(news).map(|()| true))
    }

    /// Calls `look` now and whenever there may be news, until it returns true. It is given the mail that has come,
    /// and whether there is news to tell at `moment`.
    pub fn watch(&self, moment: Moment, mut look: impl FnMut(&[Mail], bool) -> Result<bool>) -> Result<()> {
        let wakes = self.wakes()?;
        let (mut watch, mut arrived) = wakes.watch()?;
        loop {
            // A full disk or an inbox that cannot be read must not end the only waker.
            let outlook = wakes.outlook(moment).ok();
            let is_due = outlook.is_none_or(|outlook| outlook.is_due);
            if look(&arrived, is_due)? {
                return Ok(());
            }
            let within = outlook.and_then(|outlook| outlook.within);
            arrived = watch.wait(within.into_iter().chain(is_due.then_some(AGAIN)).min())?;
        }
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
