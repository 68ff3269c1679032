//! What one tree knows of one file that changes, and how two trees come to agree on it. Nothing here touches a disk.
//!
//! A tree's records are its ledger. A record enters a tree only after the file there was settled by it, so a file that
//! the ledger does not know is an edit of all that the ledger holds. Work that is cut short between the file and the
//! record errs towards a conflict, which loses nothing.

use std::collections::HashSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};

/// How many replaced versions a record remembers.
const MOST_REPLACED: usize = 500;
/// What disks and archives round a time down to, in nanoseconds.
const TICKS: [i128; 4] = [1, 100, 1000, SECOND];
pub(crate) const SECOND: i128 = 1_000_000_000;

/// A file's bytes and time, or a removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Version {
    /// In nanoseconds since 1970.
    pub time: i128,
    /// The start of the bytes' SHA-256. `None` for a removal.
    pub hash: Option<[u8; 16]>,
}

impl Version {
    /// Whether a file with this time may be a copy of one with the time of `original`.
    fn has_time_of(self, original: Self) -> bool {
        TICKS.iter().any(|tick| self.time == original.time - original.time.rem_euclid(*tick))
    }

    fn is_copy_of(self, original: Self) -> bool {
        self.hash == original.hash && self.has_time_of(original)
    }
}

/// A version with its bytes.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub version: Version,
    pub bytes: Arc<[u8]>,
    pub mode: u32,
}

impl Text {
    pub fn new(bytes: impl Into<Arc<[u8]>>, time: i128, mode: u32) -> Self {
        let bytes = bytes.into();
        let digest = Sha256::digest(&bytes);
        Self { version: Version { time, hash: Some(std::array::from_fn(|at| digest[at])) }, bytes, mode }
    }

    pub fn removal(time: i128) -> Self {
        Self { version: Version { time, hash: None }, bytes: Arc::default(), mode: 0o644 }
    }
}

/// A version, and those that it replaced, the latest first. It holds the text, so that a tree can undo by itself what
/// another tool put back.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub text: Text,
    pub replaced: Vec<Version>,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.text.version == other.text.version && self.replaced == other.replaced
    }
}

impl Record {
    fn replaces(&self, version: Version) -> bool {
        self.replaced.iter().any(|old| version.is_copy_of(*old))
    }

    /// Two trees can record one version with different pasts. What either replaced must stay replaced.
    fn inherit(&mut self, others: &[Self]) {
        let mut known: HashSet<_> = self.replaced.iter().copied().chain([self.text.version]).collect();
        let past = others.iter().filter(|other| self.supersedes(other)).flat_map(|other| &other.replaced);
        let room = MOST_REPLACED.saturating_sub(self.replaced.len());
        let inherited: Vec<_> = past.copied().filter(|old| known.insert(*old)).take(room).collect();
        self.replaced.extend(inherited);
    }

    fn supersedes(&self, other: &Self) -> bool {
        if self.text.version == other.text.version {
            return (self.replaced.len(), &self.replaced) > (other.replaced.len(), &other.replaced)
                && other.replaced.iter().all(|old| self.replaced.contains(old));
        }
        self.replaces(other.text.version) && !other.replaces(self.text.version)
    }
}

/// Why a text was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Another machine changed the file too.
    Conflict,
    /// An older file replaced it.
    Newer,
    /// It had been replaced, and something other than `st` put it back.
    Outdated,
}

/// One path in one tree.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub records: Vec<Record>,
    pub file: Option<Text>,
    /// The texts that must be put somewhere before the file and the records are written.
    pub kept: Vec<(Reason, Text)>,
}

impl History {
    /// Records an edit, or undoes the return of a version that was replaced.
    ///
    /// A change of time alone gets no record, so `last_seen` says what time the file had before.
    pub fn settle(&mut self, last_seen: Option<Version>) {
        self.prune();
        if let Some(file) = self.file.clone() {
            let winner = self.winner().cloned();
            let is_current = winner.as_ref().is_some_and(|winner| winner.version.hash == file.version.hash);
            let is_known = is_current || self.is_recorded(file.version);
            if !is_known && self.is_replaced(file.version) {
                self.kept.extend(winner.map(|_| (Reason::Outdated, file)));
            } else if !is_known {
                let touched = last_seen.filter(|seen| winner.as_ref().is_some_and(|old| old.version.hash == seen.hash));
                let newer = winner.filter(|old| touched.unwrap_or(old.version).time > file.version.time);
                self.kept.extend(newer.map(|newer| (Reason::Newer, newer)));
                self.record(file, touched);
            }
        }
        self.follow_records(None);
    }

    /// Takes in what another tree knows. Both must be settled.
    pub fn merge(&mut self, other: &Self) {
        let before = self.file.as_ref().map(|file| file.version.time).zip(self.winner().cloned());
        self.records.extend_from_slice(&other.records);
        self.prune();
        self.follow_records(other.file.as_ref());
        if let (Some((time, old)), Some(new)) = (before, &self.file)
            && old.version.hash != new.version.hash
            && time > new.version.time
        {
            self.kept.push((Reason::Newer, old));
        }
    }

    /// Records that the file was deleted on purpose, at `time`.
    pub fn remove(&mut self, time: i128) {
        self.prune();
        let removed = self.file.take().map(|file| file.version);
        self.record(Text::removal(time), removed);
    }

    /// Whether the file is one that was deleted on purpose.
    pub fn shows_removed(mut self) -> bool {
        self.prune();
        self.winner().is_none() && self.file.as_ref().is_some_and(|file| self.is_replaced(file.version))
    }

    /// `time`, or the first after it with which no file could be taken for an earlier version.
    pub fn unused_time(mut self, mut time: i128) -> i128 {
        self.prune();
        let winner = self.winner().map(|winner| winner.version);
        let earlier: Vec<_> = self.versions().filter(|version| Some(*version) != winner).collect();
        while earlier.iter().any(|old| Version { time, hash: None }.has_time_of(*old)) {
            // A whole second may be all that this disk can hold, and FAT holds only every other one.
            time += if time % SECOND == 0 { 2 * SECOND } else { 1000 };
        }
        time
    }

    /// Every version that the records name.
    pub fn versions(&self) -> impl Iterator<Item = Version> {
        self.records.iter().flat_map(|record| record.replaced.iter().copied().chain([record.text.version]))
    }

    fn is_recorded(&self, version: Version) -> bool {
        self.records.iter().any(|record| version.is_copy_of(record.text.version))
    }

    fn is_replaced(&self, version: Version) -> bool {
        self.records.iter().any(|record| record.replaces(version))
    }

    /// Of the versions that nothing replaced, every tree picks the same one. Any text beats a removal.
    fn winner(&self) -> Option<&Text> {
        self.texts().max_by_key(|text| (text.version.time, text.bytes.len(), text.version.hash))
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        self.records.iter().map(|record| &record.text).filter(|text| text.version.hash.is_some())
    }

    /// Drops the records that others supersede, and keeps the texts that lose a conflict.
    fn prune(&mut self) {
        while self.drop_superseded() {}
        let winner = self.winner().map(|winner| winner.version.hash);
        let losers: Vec<_> = self.texts().filter(|text| Some(text.version.hash) != winner).cloned().collect();
        self.kept.extend(losers.into_iter().map(|loser| (Reason::Conflict, loser)));
    }

    /// Says whether anything changed.
    fn drop_superseded(&mut self) -> bool {
        // In order, so that two machines which record one edit write one file.
        self.records.sort_by(|a, b| (b.text.version, &b.replaced).cmp(&(a.text.version, &a.replaced)));
        self.records.dedup();
        let is_head = |record: &&Record| !self.records.iter().any(|other| other.supersedes(record));
        let mut heads: Vec<_> = self.records.iter().filter(is_head).cloned().collect();
        heads.iter_mut().for_each(|head| head.inherit(&self.records));
        // Trees that swapped files behind our back can replace each other's versions in a circle.
        let has_changed = !heads.is_empty() && heads.len() < self.records.len();
        if has_changed {
            self.records = heads;
        }
        has_changed
    }

    fn record(&mut self, text: Text, also_replaced: Option<Version>) {
        let heads = self.records.iter().map(|record| record.text.version);
        let older = (0..MOST_REPLACED)
            .flat_map(|age| self.records.iter().filter_map(move |record| record.replaced.get(age).copied()));
        let mut seen = HashSet::new();
        let replaced = heads.chain(also_replaced).chain(older).filter(|version| seen.insert(*version));
        self.records = vec![Record { text, replaced: replaced.take(MOST_REPLACED).collect() }];
    }

    /// Makes the file what the records say. One that was deleted by hand comes back only from a tree that has it.
    fn follow_records(&mut self, theirs: Option<&Text>) {
        let files: Vec<_> = self.file.iter().chain(theirs).collect();
        self.file = self.winner().filter(|_| !files.is_empty()).map(|winner| {
            let is_touched = |version: Version| {
                version.is_copy_of(winner.version) && version != winner.version
                    || !self.is_recorded(version) && !self.is_replaced(version)
            };
            let same = files.iter().filter(|file| file.version.hash == winner.version.hash);
            let mode = same.clone().next().map_or(winner.mode, |file| file.mode);
            let touched = same.filter(|file| is_touched(file.version)).max_by_key(|file| file.version.time);
            Text { mode, ..touched.map_or(winner, |file| file).clone() }
        });
    }
}
