//! Trim records, which keep trimmed mail from coming back.
//!
//! Records are never deleted, so asking about one name must not mean reading them all. `finding` tells which
//! records an archive holds, and `index` which line of which may list a name. Only that line says that it does,
//! so no cache can hide or delete mail.

mod finding;
mod index;
mod record;

use std::path::Path;

use self::index::Index;
pub(crate) use self::record::{Hash, hash_file};
use super::Mailboxes;
use crate::cache::Cache;
use crate::{Dir, FileName, Mailbox, Place, Store};

/// What one archive's trim records list. It keeps no descriptor, and reads only the parts that it is asked about.
#[derive(Debug, Default)]
pub struct Trimmed {
    archive: Option<(Store, Place)>,
    index: Index,
    pub(super) is_partial: bool,
}

impl Trimmed {
    /// Whether nothing is listed.
    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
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
        self.index.is_at_hand(name).then(|| self.lists(name))
    }

    /// Whether the file in `dir` has the very name and bytes of something trimmed.
    pub(crate) fn covers(&self, dir: &Dir, name: &FileName) -> bool {
        let listed = self.hashes(name);
        !listed.is_empty() && matches!(hash_file(dir, name), Ok(Some(hash)) if listed.contains(&hash))
    }

    pub(crate) fn hashes(&self, name: &FileName) -> Vec<Hash> {
        self.index.hashes(name, || self.archive.as_ref().and_then(|(store, place)| store.dir(place).ok()?))
    }
}

impl Mailboxes {
    /// What these records of the archive list.
    pub(super) fn load_trimmed(&self, records: &[FileName]) -> Trimmed {
        let Some(archive) = self.archive.as_ref().filter(|_| !records.is_empty()) else { return Trimmed::default() };
        let (index, is_partial) = Index::load(archive, records, self.trim_cache());
        let archive = Some((self.store.clone(), Place::mailbox(&self.agent, Mailbox::Archive)));
        Trimmed { archive, index, is_partial }
    }

    fn trim_cache(&self) -> Cache {
        Cache::of(&self.store, Path::new("trimmed").join(self.agent.folder_name()), b"st-trimmed 1\n")
    }
}
