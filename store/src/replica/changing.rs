//! Agreeing with a peer on the files that have [versions](crate::versions).
//!
//! The peer may run no `st`, so its files and their records are fetched to a scratch tree. What its own `st` would do
//! is done there, and the transport carries the difference back.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Extent, TreePath};
use crate::cache::Cache;
use crate::text::hex;
use crate::versions::history::Record;
use crate::versions::{DISPLACED, KEPT, Key, Ledger, Reason, VERSIONS, Versioned, decode, encode, read_text};
use crate::{FileName, Result, Role, Store};

/// What a path has to do with versions.
#[derive(Debug)]
pub enum Concern {
    /// It is the file itself.
    File(Versioned),
    /// It is one of a file's records.
    Record(Key),
    /// It is a text that was kept.
    Kept,
    /// It is something that a push has displaced.
    Displaced,
}

impl TreePath {
    /// `None` if it has nothing to do with versions.
    pub fn concern(&self) -> Option<Concern> {
        match self.record() {
            Some([folder, key]) if folder == VERSIONS => Some(Concern::Record(key.clone())),
            Some([folder, ..]) if folder == KEPT => Some(Concern::Kept),
            Some([folder, ..]) if folder == DISPLACED => Some(Concern::Displaced),
            _ => Versioned::new(&self.place()?, self.name()).map(Concern::File),
        }
    }

    /// The path of a file that has versions.
    pub fn of_versioned(file: &Versioned) -> Self {
        Self::within(&file.place, &file.name)
    }

    /// The folder of one file's records.
    pub fn of_key(key: &Key) -> Self {
        Self::among_records(VERSIONS, [key.clone()])
    }

    /// The folder for what a push displaces.
    pub fn of_displaced() -> Self {
        Self::among_records(DISPLACED, [])
    }

    fn among_records(folder: &str, names: impl IntoIterator<Item = FileName>) -> Self {
        names.into_iter().fold(Self::of_record(&[], &FileName::trusted(folder)), Self::join)
    }
}

impl Store {
    /// Settles the files that `extent` names, and adds their records to it, since a file travels only with those.
    pub fn with_versions(&self, extent: &Extent) -> Extent {
        let mut extent = extent.clone();
        if let Some(paths) = &mut extent.only {
            let files: Vec<_> = paths.iter().filter_map(|path| self.versioned(&path.place()?, path.name())).collect();
            for file in files {
                // The transfer meets the same error, and reports it.
                let _ = self.settle_file(&file);
                let key = file.key();
                paths.extend(self.record_names(&key).into_iter().map(|name| TreePath::of_key(&key).join(name)));
            }
        }
        extent
    }

    /// Whether this tree has any records under `key`.
    pub fn has_records(&self, key: &Key) -> bool {
        !self.record_names(key).is_empty()
    }
}

/// What must be carried from the scratch tree to the peer for one file, in this order.
#[derive(Debug, Default)]
pub struct Changes {
    /// The texts that are kept.
    pub kept: Vec<TreePath>,
    /// What happens to the file itself.
    pub file: Option<Revision>,
    /// The new records.
    pub added: Vec<TreePath>,
    /// The records that those supersede.
    pub dropped: Vec<TreePath>,
    /// What to note instead, if the peer takes no records.
    note: Vec<u8>,
}

/// What happens to a file at the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revision {
    /// A status is replaced by one with a later time.
    Refresh,
    /// Anything else is written.
    Write,
    /// It is deleted.
    Remove,
}

/// This tree, and what it remembers of one peer. To forget any of that costs only time, or a text kept needlessly.
pub struct Acquaintance<'a> {
    here: &'a Store,
    /// For each file, the record that a peer which cannot be written to would have been given.
    notes: Cache,
    /// For each file that the peer offers in vain, a hash of the offer and of our records.
    outdated: BTreeMap<Key, [u8; 32]>,
    has_changed: bool,
}

const OUTDATED: &str = "outdated";

impl<'a> Acquaintance<'a> {
    /// What is known of `peer`.
    pub fn new(here: &'a Store, peer: &str) -> Self {
        let notes = Cache::of(here, Path::new("peer-versions").join(hex(&Sha256::digest(peer)[..8])), b"st-peer 1\n");
        let saved = notes.load(&FileName::trusted(OUTDATED)).unwrap_or_default();
        let entry = |bytes: &[u8; 64]| Some((FileName::from_bytes(&bytes[..32]).ok()?, *bytes.last_chunk()?));
        Self { here, notes, outdated: saved.as_chunks().0.iter().filter_map(entry).collect(), has_changed: false }
    }

    /// Changes `copies` to what the peer is to hold of `file` after a push. `None` for a resource that nobody has
    /// deleted, which travels as mail does.
    pub fn give(&self, copies: &Store, file: &Versioned) -> Result<Option<Changes>> {
        let mut ours = Ledger::read(self.here, file)?;
        let mut theirs = Ledger::read_copy(copies, file)?;
        if file.role() == Role::Resource && ours.records.is_empty() && theirs.records.is_empty() {
            return Ok(None);
        }
        ours.history.settle(None);
        if self.here.is_marked() {
            // A root that cannot be written to may still push.
            let _ = ours.write();
        }
        self.settle_theirs(&mut theirs, &ours, file);
        theirs.history.merge(&ours.history);
        let _ = self.here.keep(file, &theirs.history.kept);
        // A text has one name in both trees.
        for (reason, text) in &mut theirs.history.kept {
            *reason = self.here.reason_kept(file, text).unwrap_or(*reason);
        }
        let kept = copies.keep(file, &theirs.history.kept)?.into_iter();
        let kept = kept.map(|name| TreePath::among_records(KEPT, file.names()).join(name)).collect();
        let revision = match (&theirs.found, &theirs.history.file) {
            (_, None) => Revision::Remove,
            (old, Some(new)) if file.role() == Role::Status => {
                let is_later = old.as_ref().is_none_or(|old| old.version.time < new.version.time);
                if is_later { Revision::Refresh } else { Revision::Write }
            }
            _ => Revision::Write,
        };
        let written = theirs.write()?.unwrap_or_default();
        let changes = Changes::of_records(file, written.added, written.dropped);
        Ok(Some(Changes { kept, file: theirs.is_behind().then_some(revision), ..changes }))
    }

    /// Records in `copies` the peer's own edit of `file`. The peer needs that record too, or else its next edit would
    /// seem to conflict with this one.
    pub fn observe(&self, copies: &Store, file: &Versioned) -> Result<Changes> {
        let mut theirs = Ledger::read_copy(copies, file)?;
        if theirs.found.is_some()
            && self.here.dir(&file.place)?.map_or(Ok(false), |dir| dir.is_misspelled(&file.name))?
        {
            return Err(TreePath::of_versioned(file).case_clash());
        }
        let found = names_digest(copies, &file.key());
        self.settle_theirs(&mut theirs, &Ledger::read(self.here, file)?, file);
        // A pull leaves the peer's file as it is, so what that holds is not lost.
        theirs.history.kept.retain(|(reason, _)| *reason != Reason::Outdated);
        self.here.keep(file, &theirs.history.kept)?;
        let written = theirs.write_records()?;
        let note = theirs
            .new_records()
            .next()
            .map(|record| [&found[..], &record.text.mode.to_le_bytes(), &encode(file, record)].concat());
        Ok(Changes { note: note.unwrap_or_default(), ..Changes::of_records(file, written.added, written.dropped) })
    }

    /// If the file in `copies` is an edit that the peer has no record of, something that tells that edit from others.
    pub fn unrecorded_edit(&self, copies: &Store, file: &Versioned) -> Option<impl PartialEq + use<'a>> {
        let mut theirs = Ledger::read_copy(copies, file).ok().filter(|_| file.role() != Role::Resource)?;
        theirs.history.records.extend(self.noted(copies, file));
        let known: Vec<_> = theirs.history.versions().collect();
        theirs.history.settle(None);
        let is_new = |version: &_| !known.contains(version);
        let edit = theirs.history.records.iter().map(|record| record.text.version).find(is_new)?;
        Some((file.clone(), edit))
    }

    /// Remembers a record that the peer did not take.
    pub fn note_unsent(&self, file: &Versioned, changes: &Changes) {
        if !changes.note.is_empty() {
            self.notes.save(&file.key(), [&changes.note[..]]);
        }
    }

    /// Takes in what `copies` has of `file`, once that was [observed](Self::observe). Says whether our file changed.
    ///
    /// `offer` is how the peer listed it, in any form that stays the same.
    pub fn take(&mut self, copies: &Store, file: &Versioned, offer: &str) -> Result<bool> {
        let mut theirs = Ledger::read_copy(copies, file)?;
        let mut ours = Ledger::read(self.here, file)?;
        theirs.history.settle(None);
        ours.history.settle(None);
        ours.history.merge(&theirs.history);
        let Some(written) = ours.write()? else { return Ok(false) };
        if written.added.is_empty() && !ours.is_behind() && (!offer.is_empty() || theirs.is_behind()) {
            let digest = self.offer_digest(&file.key(), offer);
            self.has_changed |= self.outdated.insert(file.key(), digest) != Some(digest);
        }
        Ok(ours.is_behind())
    }

    /// Whether this very offer came to nothing before.
    pub fn is_outdated(&self, key: &Key, offer: &str) -> bool {
        self.outdated.get(key).is_some_and(|digest| *digest == self.offer_digest(key, offer))
    }

    /// What pulls have found outdated at the peer. A push sees only what the peer lacks, so it asks here.
    pub fn take_outdated(&mut self) -> Vec<Key> {
        self.has_changed |= !self.outdated.is_empty();
        std::mem::take(&mut self.outdated).into_keys().collect()
    }

    /// Keeps each text in `copies` that a push displaced unawares, since it was written at the peer just then.
    /// Returns the paths of all that were displaced, which the peer may now lose.
    pub fn review_displaced(&self, copies: &Store) -> Result<Vec<TreePath>> {
        let mut paths = Vec::new();
        let mut folders = vec![Vec::new()];
        while let Some(names) = folders.pop() {
            let Some(dir) = copies.below_records(DISPLACED, &names)? else { continue };
            for (name, _) in dir.entries()? {
                let names = [&names[..], std::slice::from_ref(&name)].concat();
                let path: std::path::PathBuf = names.iter().collect();
                let Some((file, text)) = Versioned::parse(path.as_os_str().as_bytes()).zip(read_text(&dir, &name)?)
                else {
                    folders.push(names);
                    continue;
                };
                let ledgers = [Ledger::read(self.here, &file)?, Ledger::read(copies, &file)?];
                if ledgers
                    .iter()
                    .flat_map(|ledger| ledger.history.versions())
                    .all(|known| known.hash != text.version.hash)
                {
                    self.here.keep(&file, &[(Reason::Conflict, text)])?;
                }
                paths.push(TreePath::among_records(DISPLACED, names));
            }
        }
        Ok(paths)
    }

    /// Saves what was learnt.
    pub fn save(self) {
        if self.has_changed {
            let parts = self.outdated.iter().flat_map(|(key, digest)| [key.as_bytes(), digest]);
            self.notes.save(&FileName::trusted(OUTDATED), parts);
        }
    }

    /// A note counts only while the peer's records are those that it was made from.
    fn noted(&self, copies: &Store, file: &Versioned) -> Option<Record> {
        let note = self.notes.load(&file.key())?;
        let (mode, record) = note.strip_prefix(&names_digest(copies, &file.key()))?.split_first_chunk()?;
        decode(record, u32::from_le_bytes(*mode)).map(|(_, record)| record)
    }

    fn settle_theirs(&self, theirs: &mut Ledger<'_>, ours: &Ledger<'_>, file: &Versioned) {
        theirs.history.records.extend(self.noted(theirs.store, file));
        theirs.history.settle(ours.found.as_ref().map(|text| text.version));
    }

    fn offer_digest(&self, key: &Key, offer: &str) -> [u8; 32] {
        Sha256::digest([&names_digest(self.here, key), offer.as_bytes()].concat()).into()
    }
}

impl Changes {
    fn of_records(file: &Versioned, added: Vec<FileName>, dropped: Vec<FileName>) -> Self {
        let paths = |names: Vec<_>| names.into_iter().map(|name| TreePath::of_key(&file.key()).join(name)).collect();
        Self { added: paths(added), dropped: paths(dropped), ..Self::default() }
    }
}

fn names_digest(tree: &Store, key: &Key) -> [u8; 32] {
    Sha256::digest(tree.record_names(key).iter().map(FileName::as_bytes).collect::<Vec<_>>().concat()).into()
}
