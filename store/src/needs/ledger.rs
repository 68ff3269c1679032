//! Which needs a notifier has told of, and when it tells of the others.
//!
//! `notify/<digest>` in local state is one line of JSON with a `version`, and is replaced whole. A damaged one counts
//! as empty, since a repeat is better than a miss. Times are in Unix milliseconds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::row::{Need, NeedKind};
use crate::local::create_private;
use crate::text::hex;
use crate::{Error, Result, Store};

const VERSION: u32 = 1;
/// How long a need stands that a person at the terminal, a restart or a late answer may well end.
const STAND_MS: u64 = 20_000;
/// How long any other stands.
const MOMENT_MS: u64 = 1000;
/// How long the first of a burst waits for the others.
const GATHER_MS: u64 = 2000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The keys of the present needs that were told of.
    told: BTreeSet<String>,
    /// When each of the others was first seen.
    seen: BTreeMap<String, u64>,
}

/// One notifier's memory. Only one process has it at a time.
pub struct Ledger {
    path: PathBuf,
    record: Record,
    saved: Record,
    _lock: File,
}

impl Ledger {
    /// Opens that of the notifier which `identity` stands for. Gives `None` if another process has it.
    pub fn open(store: &Store, identity: &[u8]) -> Result<Option<Self>> {
        let folder = store.local_state()?.path().join("notify");
        create_private(&folder)?;
        let path = folder.join(hex(&Sha256::digest(identity)[..8]));
        let failed = |cause| Error::io("lock", &path, cause);
        let lock = File::create(path.with_extension("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
        let found = serde_json::from_slice(&fs::read(&path).unwrap_or_default()).ok();
        let found = found.filter(|record: &Record| record.version == VERSION);
        let record = found.unwrap_or(Record { version: VERSION, ..Record::default() });
        Ok(Some(Self { path, saved: record.clone(), record, _lock: lock }))
    }

    /// Takes in all the present needs, and forgets the rest. Returns when some are next to be told of.
    pub fn note(&mut self, needs: &[Need], now: u64) -> Option<u64> {
        let Record { told, seen, .. } = &mut self.record;
        let keys: BTreeSet<_> = needs.iter().map(|need| &need.key).collect();
        told.retain(|key| keys.contains(key));
        // A time to come is from a clock that has been set back.
        let first_seen = |key: &String| (key.clone(), seen.get(key).map_or(now, |time| now.min(*time)));
        *seen = keys.into_iter().filter(|key| !told.contains(*key)).map(first_seen).collect();
        needs.iter().filter_map(|need| self.ripe_at(need)).min().map(|time| time + GATHER_MS)
    }

    /// Those of `needs` that have stood long enough, and were not told of.
    pub fn untold<'a>(&self, needs: &'a [Need], now: u64) -> Vec<&'a Need> {
        needs.iter().filter(|need| self.ripe_at(need).is_some_and(|time| time <= now)).collect()
    }

    fn ripe_at(&self, need: &Need) -> Option<u64> {
        let seen = *self.record.seen.get(&need.key)?;
        Some(match need.kind {
            // Only these know when they began.
            NeedKind::Waiting | NeedKind::Error => seen.max(need.since.min(seen) + STAND_MS),
            NeedKind::Gone | NeedKind::Silent | NeedKind::Unserved | NeedKind::Stuck => seen + STAND_MS,
            _ => seen + MOMENT_MS,
        })
    }

    /// Notes that `needs` were told of.
    pub fn mark_told(&mut self, needs: &[&Need]) {
        for need in needs {
            self.record.seen.remove(&need.key);
            self.record.told.insert(need.key.clone());
        }
    }

    /// Writes what has changed. After a failure the ledger is still right for this process.
    pub fn save(&mut self) -> Result<()> {
        if self.record == self.saved {
            return Ok(());
        }
        let new = self.path.with_extension("new");
        let write = || {
            fs::write(&new, serde_json::to_string(&self.record)? + "\n")?;
            fs::rename(&new, &self.path)
        };
        self.path.parent().map_or(Ok(()), create_private)?;
        write().map_err(|cause| Error::io("write", &self.path, cause))?;
        self.saved = self.record.clone();
        Ok(())
    }
}
