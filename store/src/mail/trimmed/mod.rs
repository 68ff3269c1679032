//! Trim records, which keep trimmed mail from coming back.
//!
//! Records are never deleted, so asking about one name must not mean reading them all. `index` tells which line of
//! which record may list a name. Only that line says that it does,
//! so no cache can hide or delete mail.

mod index;
mod record;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use foldhash::HashSet;
use parking_lot::Mutex;

use self::index::Index;
pub(super) use self::record::write as write_records;
pub(crate) use self::record::{Hash, hash_file};
use crate::cache::Cache;
use crate::plan::Marker;
use crate::{Dir, FileName, MessageId, Place, Store};

/// What one archive's trim records list. It keeps no descriptor, and reads only the parts that it is asked about.
#[derive(Debug, Default)]
pub struct Trimmed {
    archive: Option<(Store, Place)>,
    index: Index,
    /// The records that hold on one machine alone, and their folder.
    local: Option<(PathBuf, Index)>,
    /// The tree whose own trims `local` lists. Mail that was put back there before the tree's mark came by no sync, so
    /// someone restored it, and it stays.
    pub(super) trimmer: Option<Store>,
    pub(super) is_partial: bool,
    /// What open jobs wait for, and until when that is believed.
    pub(super) awaited: Mutex<Option<(Instant, Arc<HashSet<MessageId>>)>>,
}

impl Trimmed {
    pub(super) const CACHE_VERSION: &[u8] = b"st-trimmed 1\n";

    /// What these records list. `archive` is the open folder at `place`.
    pub(super) fn load(store: &Store, place: Place, archive: &Dir, records: &[FileName], cache: Cache) -> Self {
        let (index, is_partial) = Index::load(archive, records, cache);
        Self { archive: Some((store.clone(), place)), index, is_partial, ..Self::default() }
    }

    /// Adds what these records in `folder` list, which hold on one machine alone.
    pub(crate) fn add(&mut self, folder: &Dir, records: &[FileName], cache: Cache) {
        let (index, is_partial) = Index::load(folder, records, cache);
        self.local = Some((folder.path().into(), index));
        self.is_partial |= is_partial;
    }

    /// Whether nothing is listed.
    pub(crate) fn is_empty(&self) -> bool {
        self.index.is_empty() && self.local.iter().all(|(_, index)| index.is_empty())
    }

    /// Whether a [shortage](crate::Error::is_shortage) may have hidden some record, so that this should not be kept.
    pub(crate) fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The names of all the records, unless a shortage may have hidden some.
    pub fn records(&self) -> Option<Vec<FileName>> {
        (!self.is_partial).then(|| self.index.records().cloned().collect())
    }

    /// The records that are damaged or of an unknown version, and so list nothing.
    pub(crate) fn damaged(&self) -> &[FileName] {
        self.index.damaged()
    }

    /// Whether some bytes were trimmed under this name.
    pub fn lists(&self, name: &FileName) -> bool {
        !self.hashes(name).is_empty()
    }

    /// Whether some bytes were trimmed under this name, unless finding out might mean reading a whole record.
    pub fn lists_if_quick(&self, name: &FileName) -> Option<bool> {
        let is_at_hand = self.index.is_at_hand(name) && self.local.iter().all(|(_, index)| index.is_at_hand(name));
        is_at_hand.then(|| self.lists(name))
    }

    /// Whether the file in `dir` has the very name and bytes of something trimmed.
    pub(crate) fn covers(&self, dir: &Dir, name: &FileName) -> bool {
        let mut listed = self.hashes_everywhere(name);
        listed.extend(self.hashes_here(name, |marked| matches!(dir.stat(name), Ok(Some(it)) if it.changed >= marked)));
        !listed.is_empty() && matches!(hash_file(dir, name), Ok(Some(hash)) if listed.contains(&hash))
    }

    /// Whether some bytes were trimmed under this name on one machine alone.
    pub(crate) fn lists_here(&self, name: &FileName) -> bool {
        !self.hashes_here(name, |_| true).is_empty()
    }

    /// Whether `name` is a job that failed. Archived without its marker, it could pass for done.
    pub(crate) fn lists_failure_of(&self, name: &FileName) -> bool {
        name.message_id().is_some_and(|id| self.lists(&Marker::Failed.file_name(id)))
    }

    pub(crate) fn hashes(&self, name: &FileName) -> Vec<Hash> {
        [self.hashes_everywhere(name), self.hashes_here(name, |_| true)].concat()
    }

    fn hashes_everywhere(&self, name: &FileName) -> Vec<Hash> {
        self.index.hashes(name, || self.archive.as_ref().and_then(|(store, place)| store.dir(place).ok()?))
    }

    /// `came_since` is given the time at which the trimmer's tree got its mark.
    fn hashes_here(&self, name: &FileName, came_since: impl Fn(SystemTime) -> bool) -> Vec<Hash> {
        let Some((folder, index)) = &self.local else { return Vec::new() };
        let hashes = index.hashes(name, || Dir::open(folder).ok()?);
        let holds = |tree: &Store| tree.marked_at().is_some_and(came_since);
        if hashes.is_empty() || self.trimmer.as_ref().is_none_or(holds) { hashes } else { Vec::new() }
    }
}
