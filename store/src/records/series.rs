//! State that changes, kept in files that do not.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rustix::io::Errno;

use crate::{Dir, Error, FileName, Kind, Result, Store, unix_millis};

const MAX_SIZE: u64 = 64 << 20;
/// How often to look again while another process keeps posting.
const ATTEMPTS: usize = 100;

/// The name of one file of a *series*: `<writer>.<number>`, in a folder directly in the records folder.
///
/// Each file holds its writer's whole state, and supersedes those with lower numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Snapshot {
    /// Who posts the series: letters, digits and `-`.
    pub writer: String,
    /// It is at least the Unix millisecond of its posting, so it rises even after a backup was restored.
    pub number: u64,
}

impl Snapshot {
    /// How many digits the number has in a name.
    pub const DIGITS: usize = 13;

    /// Reads a name.
    pub fn of(name: &FileName) -> Option<Self> {
        let (writer, digits) = name.to_str()?.split_once('.')?;
        let is_writer = !writer.is_empty() && writer.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_number = digits.len() == Self::DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
        Some(Self { writer: writer.into(), number: digits.parse().ok()? }).filter(|_| is_writer && is_number)
    }

    /// Its file's name.
    pub fn name(&self) -> FileName {
        FileName::trusted(format!("{}.{:013}", self.writer, self.number))
    }
}

/// In order, so each writer's newest is its last.
fn snapshots(dir: &Dir) -> Result<Vec<Snapshot>> {
    Ok(dir.files()?.iter().filter_map(Snapshot::of).collect())
}

fn newest(dir: &Dir) -> Result<Vec<Snapshot>> {
    let by_writer: BTreeMap<_, _> = snapshots(dir)?.into_iter().map(|it| (it.writer.clone(), it)).collect();
    Ok(by_writer.into_values().collect())
}

fn remove_superseded(dir: &Dir) -> Result<()> {
    let all = snapshots(dir)?;
    let mut superseded = all.windows(2).filter(|pair| pair[0].writer == pair[1].writer);
    superseded.try_for_each(|pair| dir.remove(&pair[0].name()).map(drop))
}

impl Store {
    /// Adds a snapshot to `writer`'s series, deletes those that it supersedes, and returns its number.
    pub fn post(&self, folder: &[&str], writer: &str, bytes: &[u8]) -> Result<u64> {
        let dir = self.make_records(folder)?;
        for _ in 0..ATTEMPTS {
            let next = newest(&dir)?.iter().find(|it| it.writer == writer).map_or(0, |last| last.number + 1);
            let snapshot = Snapshot { writer: writer.into(), number: next.max(unix_millis(SystemTime::now())) };
            let name = snapshot.name();
            Snapshot::of(&name).ok_or_else(|| name.invalid())?;
            if self.put_record(folder, &name, bytes)? {
                // A sweep deletes what is left.
                let _ = remove_superseded(&dir);
                return Ok(snapshot.number);
            }
        }
        Err(Error::io("find a free name in", dir.path(), Errno::EXIST))
    }

    /// Each writer in `folder`, in order, with the number and the bytes of its newest snapshot.
    pub fn latest(&self, folder: &[&str]) -> Result<Vec<(String, u64, Vec<u8>)>> {
        let Some(dir) = self.records(folder)? else { return Ok(Vec::new()) };
        for _ in 0..ATTEMPTS {
            let read =
                |it: Snapshot| Ok(dir.read(&it.name(), MAX_SIZE)?.map(|(bytes, _)| (it.writer, it.number, bytes)));
            // One that has gone since the listing has a successor.
            if let Some(latest) = newest(&dir)?.into_iter().map(read).collect::<Result<_>>()? {
                return Ok(latest);
            }
        }
        Err(Error::io("read", dir.path(), Errno::AGAIN))
    }

    /// The newest snapshot of every series, with the name of its folder.
    pub fn newest_snapshots(&self) -> Result<Vec<(FileName, Snapshot)>> {
        let mut all = Vec::new();
        for (folder, dir) in self.record_folders()? {
            all.extend(newest(&dir)?.into_iter().map(|snapshot| (folder.clone(), snapshot)));
        }
        Ok(all)
    }

    /// Deletes the superseded snapshots of every series.
    pub(crate) fn sweep_series(&self) -> Result<()> {
        self.record_folders()?.iter().try_for_each(|(_, dir)| remove_superseded(dir))
    }

    fn record_folders(&self) -> Result<Vec<(FileName, Dir)>> {
        let Some(top) = self.records(&[])? else { return Ok(Vec::new()) };
        let names = top.entries()?.into_iter().filter(|(_, kind)| *kind == Kind::Folder);
        names.filter_map(|(name, _)| top.child(&name).map(|dir| Some((name, dir?))).transpose()).collect()
    }
}
