//! Advisory locks, by any name.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::files::LOCKS;
use super::{Found, Hold, Holds, Item, Record, State, Turn};
use crate::text::{clip, hex, one_line};
use crate::{Agent, Error, FileName, Result};

/// Stands for `/` where a lock's name must be a file's.
const SLASH: &str = "%2F";
/// The most bytes in a path.
pub(super) const MAX_LEN: usize = 4096;

/// A lock's name: any file name, or a path. `src/a.rs`, `./src//a.rs` and `src%2Fa.rs` are one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct LockName {
    file: FileName,
    /// The whole name, if `file` had to be cut.
    long: Option<Box<str>>,
    /// The repository in which a path was [resolved](Self::resolve).
    repository: Option<Box<str>>,
}

impl LockName {
    /// Checks `name`. A path is only text: nothing is looked up.
    pub fn new(name: impl AsRef<OsStr>) -> Result<Self> {
        let typed = name.as_ref().as_bytes();
        let invalid = || {
            let typed = String::from_utf8_lossy(typed);
            Error::Invalid(format!("invalid lock name: {:?} (use a file's name or path)", clip(&typed, 100)))
        };
        let parts = typed.split(|byte| *byte == b'/').filter(|part| !matches!(*part, b"" | b"."));
        let parts: Vec<_> = typed.starts_with(b"/").then_some(&b""[..]).into_iter().chain(parts).collect();
        let flat = parts.join(SLASH.as_bytes());
        match flat.len() {
            _ if typed.len() > MAX_LEN => Err(invalid()),
            0..=FileName::MAX_LEN => FileName::from_bytes(&flat).map(Self::of_file).map_err(|_| invalid()),
            _ => {
                let text = String::from_utf8_lossy(&flat);
                let file = FileName::new(format!("{}%{}", clip(&text, 200), hex(&Sha256::digest(&flat)[..16])))?;
                Ok(Self { file, long: Some(text.into()), repository: None })
            }
        }
    }

    /// The lock that has this name in `.st/locks/`.
    pub fn of_file(file: FileName) -> Self {
        Self { file, long: None, repository: None }
    }

    pub(super) fn in_repository(self, repository: &str) -> Self {
        Self { repository: Some(repository.into()), ..self }
    }

    pub(crate) fn repository(&self) -> Option<&str> {
        self.repository.as_deref()
    }

    /// Where a lock that counted in `old` counts once it is taken again by this name. One that was taken in two
    /// repositories counts in all, so that neither file is left open.
    pub(crate) fn repository_after(&self, old: Option<String>) -> Option<String> {
        old.filter(|old| self.repository().is_none_or(|new| new == old))
    }

    /// Whether one of the two paths lies in the other, were both in this one's repository.
    fn is_nested_with(&self, other: &Self) -> bool {
        self.repository().is_some_and(|top| {
            let [one, other] = [self, other].map(|name| Path::new(top).join(name.text()));
            one.starts_with(&other) || other.starts_with(&one)
        })
    }

    pub(super) fn is_absolute(&self) -> bool {
        self.text().starts_with('/')
    }

    /// A folder's name as `mkdir .st/locks/src%2F` spells it.
    pub(super) fn with_slash(&self) -> Option<Self> {
        let file = FileName::new(format!("{}{SLASH}", self.file.to_str()?)).ok()?;
        Some(Self { file, ..self.clone() })
    }

    /// Its name in `.st/locks/`.
    pub fn file_name(&self) -> &FileName {
        &self.file
    }

    pub(crate) fn text(&self) -> String {
        self.long.as_deref().map_or_else(|| self.file.to_string_lossy(), Into::into).replace(SLASH, "/")
    }
}

impl fmt::Display for LockName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&one_line(&self.text()))
    }
}

impl TryFrom<String> for LockName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        Self::new(&name).or_else(|_| FileName::new(name.replace('/', SLASH)).map(Self::of_file))
    }
}

impl Serialize for LockName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text())
    }
}

/// A lock that is held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// Its name.
    pub name: LockName,
    /// The repository in which it was taken, if it is a path and that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// Who has it, and until when.
    #[serde(flatten)]
    pub hold: Hold,
}

impl Lock {
    /// Whether someone other than `agent` has this lock, on a folder above the path `name` or on something in it.
    pub(crate) fn overlaps(&self, name: &LockName, agent: &Agent) -> bool {
        self.hold.holder != *agent && self.repository.as_deref() == name.repository() && name.is_nested_with(&self.name)
    }

    pub(crate) fn into_refusal(self) -> Error {
        Item::Lock(self.name).held(self.hold)
    }
}

impl Holds {
    /// The locks that are held, in order. Changes nothing.
    pub fn locks(&self) -> Result<Vec<Lock>> {
        self.names_in(LOCKS)?.into_iter().map(|file| self.lock_named(file)).filter_map(Result::transpose).collect()
    }

    /// The lock that has this name in `.st/locks/`, if it is held.
    pub fn lock_named(&self, file: FileName) -> Result<Option<Lock>> {
        let name = LockName::of_file(file);
        let Some(record) = self.record(&Item::Lock(name.clone()))? else { return Ok(None) };
        let hold = self.hold_in(&record)?;
        let name = LockName { long: record.name.map(Into::into), ..name };
        Ok(hold.map(|hold| Lock { name, repository: record.repository, hold }))
    }

    /// Refuses a path of a repository if another agent has locked a folder above it, or anything in it. Otherwise
    /// neither of them could edit what both had locked.
    fn check_overlap(&self, name: &LockName, agent: &Agent) -> Result<()> {
        let files = if name.repository.is_some() { self.names_in(LOCKS)? } else { Vec::new() };
        for file in files.into_iter().filter(|file| name.is_nested_with(&LockName::of_file(file.clone()))) {
            if let Some(lock) = self.lock_named(file)?.filter(|lock| lock.overlaps(name, agent)) {
                return Err(lock.into_refusal());
            }
        }
        Ok(())
    }

    /// Removes the records of locks that have ended, and returns an error for each that was damaged.
    pub fn tidy_locks(&self) -> Result<Vec<Error>> {
        let mut damage = Vec::new();
        for lock in self.names_in(LOCKS)?.into_iter().map(|file| Item::Lock(LockName::of_file(file))) {
            if self.hold(&lock)?.is_none() {
                // Whoever is changing it will leave nothing to tidy.
                let hasty = self.clone().with_patience(false);
                let Ok(turn) = hasty.turn_on([(&lock).into()]) else { continue };
                match self.find(&lock)? {
                    Found::Damaged => damage.push(turn.remove_damaged(&lock)?),
                    _ => _ = turn.read(&lock)?,
                }
            }
        }
        Ok(damage)
    }
}

impl Turn<'_> {
    /// Gives `agent` a lock that nobody has, not even `agent`. Says whether it did.
    pub fn lock_if_free(&self, name: LockName, agent: &Agent) -> Result<bool> {
        let item = Item::Lock(name.clone());
        self.enter((&item).into())?;
        match self.holds.hold(&item)? {
            None => self.lock(&[name], agent).map(|_| true),
            Some(_) => Ok(false),
        }
    }

    /// Records in which repository `agent` took its lock.
    pub fn set_repository(&self, name: LockName, agent: Option<&Agent>, repository: &str) -> Result<()> {
        let item = Item::Lock(name);
        let mut record = self.own_record(&item, agent)?;
        record.repository = Some(clip(repository, MAX_LEN).into()).filter(|_| !repository.is_empty());
        self.write(&item, &record)
    }

    /// Gives `agent` all of these locks, or none if another agent has one. Its own are renewed.
    pub(crate) fn lock(&self, names: &[LockName], agent: &Agent) -> Result<Vec<Lock>> {
        self.enter_all(names.iter().map(|name| (&Item::Lock(name.clone())).into()))?;
        let session = self.holds.presence(agent)?;
        let mut records = Vec::new();
        for name in names {
            let item = Item::Lock(name.clone());
            let (mut record, repository) = match self.read(&item)? {
                Some((record, State::Held(..))) if record.holder == *agent => {
                    let repository = name.repository_after(record.repository.clone());
                    (record.renewed(session.clone()), repository)
                }
                Some((_, State::Held(hold, _))) => return Err(item.held(hold)),
                _ => {
                    self.holds.check_overlap(name, agent)?;
                    (Record::new(agent, session.clone(), None, None), name.repository().map(String::from))
                }
            };
            record.name = name.long.as_deref().map(String::from);
            record.repository = repository;
            records.push((item, record));
        }
        records.iter().try_for_each(|(item, record)| self.write(item, record))?;
        Ok(names
            .iter()
            .zip(records)
            .map(|(name, (_, record))| Lock { name: name.clone(), hold: record.hold(), repository: record.repository })
            .collect())
    }
}
