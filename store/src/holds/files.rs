//! Where the records lie, and how they are read: each is one line of JSON with a `version`.

use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Holds, Item, Record};
use crate::{Agent, Dir, Error, FileName, Result};

pub(crate) const CLAIMS: &str = "claims";
pub(crate) const LOCKS: &str = "locks";
pub(crate) const UNANSWERED: &str = "unanswered";
pub(crate) const SESSIONS: &str = "sessions";
const VERSION: u32 = 1;
const MAX_SIZE: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

/// What lies where a record would.
pub(crate) enum Found<T> {
    Nothing,
    Damaged,
    Whole(T),
}

impl<T> Found<T> {
    pub(crate) fn whole(self) -> Option<T> {
        if let Self::Whole(record) = self { Some(record) } else { None }
    }
}

pub(crate) fn encode(record: &impl Serialize) -> Result<Vec<u8>> {
    let line = serde_json::to_string(&Versioned { version: VERSION, record });
    line.map(|line| (line + "\n").into()).map_err(|error| Error::Invalid(error.to_string()))
}

/// A passing failure is an error, not damage: it must not rob the holder.
pub(super) fn read<T: DeserializeOwned>(dir: &Dir, name: &FileName) -> Result<Found<T>> {
    if dir.stat(name)?.is_none() {
        return Ok(Found::Nothing);
    }
    let bytes = match dir.read(name, MAX_SIZE) {
        Ok(Some((bytes, _))) => bytes,
        Ok(None) if dir.stat(name)?.is_none_or(|meta| meta.kind == crate::Kind::File) => return Ok(Found::Nothing),
        Err(error) if error.errno() != Errno::ACCESS => return Err(error),
        _ => return Ok(Found::Damaged),
    };
    Ok(match serde_json::from_slice(&bytes) {
        Ok(Versioned { version: VERSION, record }) => Found::Whole(record),
        _ => Found::Damaged,
    })
}

impl Item {
    /// Its record's folder under `holds/`, and its name there.
    pub(crate) fn address(&self) -> (PathBuf, &FileName) {
        match self {
            Self::Job(queue, name) => (Path::new(CLAIMS).join(queue.as_str()), name),
            Self::Lock(name) => (LOCKS.into(), name.file_name()),
        }
    }
}

impl Holds {
    /// Opens a folder of records, if there is one.
    pub(crate) fn folder(&self, folder: impl AsRef<Path>) -> Result<Option<Dir>> {
        Dir::open(&self.path.join(folder))
            .or_else(|error| if error.errno() == Errno::NOTDIR { Ok(None) } else { Err(error) })
    }

    /// The names in a folder of records, in order.
    pub(crate) fn names_in(&self, folder: impl AsRef<Path>) -> Result<Vec<FileName>> {
        let entries = self.folder(folder)?.map_or(Ok(Vec::new()), |dir| dir.entries())?;
        let mut names: Vec<_> = entries.into_iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// The agents in whose inboxes something has been claimed, in order.
    pub(crate) fn queues(&self) -> Result<Vec<Agent>> {
        Ok(self.names_in(CLAIMS)?.iter().filter_map(Agent::of_folder).collect())
    }

    /// The jobs of `queue` that have a record, in order.
    pub(crate) fn recorded_jobs(&self, queue: &Agent) -> Result<Vec<FileName>> {
        self.names_in(Path::new(CLAIMS).join(queue.as_str()))
    }

    pub(crate) fn find(&self, item: &Item) -> Result<Found<Record>> {
        let (folder, name) = item.address();
        self.folder(folder)?.map_or(Ok(Found::Nothing), |dir| read(&dir, name))
    }

    pub(crate) fn record(&self, item: &Item) -> Result<Option<Record>> {
        self.find(item).map(Found::whole)
    }
}
