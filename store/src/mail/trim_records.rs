//! Which trim records an archive holds. They lie among all its mail, so a large one is listed only as a last resort.

use std::path::Path;
use std::time::SystemTime;

use super::mailboxes::SMALL_FOLDER;
use super::trimmed::{Trimmed, write_records};
use crate::cache::Cache;
use crate::{Dir, FileName, Mailbox, Mailboxes, Meta, Place, Result};

impl Mailboxes {
    /// Records that these archive files are trimmed on every machine. It deletes nothing itself.
    pub fn record_trim(&self, names: &[FileName]) -> Result<()> {
        self.archive.as_ref().map_or(Ok(()), |archive| write_records(&self.store, archive, archive, names))
    }

    pub(super) fn find_trimmed(&self) -> Trimmed {
        // A mount shows neither the records nor what they list.
        let Some(archive) = self.archive.as_ref().filter(|_| !self.store.is_view()) else {
            return Trimmed::default();
        };
        let now = SystemTime::now();
        let Some(meta) = archive.meta().ok().filter(|meta| meta.size > SMALL_FOLDER) else {
            return self.list_archive(|_| {});
        };
        let known = self.store.known_trims.as_ref().and_then(|known| known.records(&self.agent));
        if let Some(records) = known.or_else(|| self.remembered_records(&meta)).or_else(|| self.records_by_mount()) {
            return self.load_trimmed(&records);
        }
        let trimmed = self.list_archive(|_| {});
        if let Some(records) = trimmed.records().filter(|_| meta.had_settled_by(now)) {
            let names = records.iter().map(FileName::as_bytes).collect::<Vec<_>>().join(&b'/');
            self.trim_cache().save(&listing_file(), [&meta.stamp()[..], &names]);
        }
        trimmed
    }

    /// Gives `visit` every name in the archive but those of trim records, and returns what these list.
    pub(super) fn list_archive(&self, mut visit: impl FnMut(&FileName)) -> Trimmed {
        let mut records = Vec::new();
        let list = |archive: &Dir| {
            archive.for_each(|name, _| if name.is_trim_record() { records.push(name) } else { visit(&name) })
        };
        let listed = self.archive.as_ref().map_or(Ok(()), list);
        let mut trimmed = self.load_trimmed(&records);
        trimmed.is_partial |= listed.is_err_and(|error| error.is_shortage());
        trimmed
    }

    /// What these records of the archive list, and those of this machine.
    pub(super) fn load_trimmed(&self, records: &[FileName]) -> Trimmed {
        let Some(archive) = self.archive.as_ref().filter(|_| !self.store.is_view()) else { return Trimmed::default() };
        let place = Place::mailbox(&self.agent, Mailbox::Archive);
        let mut trimmed = match records {
            [] => Trimmed::default(),
            _ => Trimmed::load(&self.store, place, archive, records, self.trim_cache()),
        };
        self.add_trimmed_here(&mut trimmed);
        trimmed
    }

    fn trim_cache(&self) -> Cache {
        Cache::of(&self.store, Path::new("trimmed").join(self.agent.folder_name()), Trimmed::CACHE_VERSION)
    }

    /// What a listing found, if no name has come or gone since.
    fn remembered_records(&self, archive: &Meta) -> Option<Vec<FileName>> {
        let listing = self.trim_cache().load(&listing_file())?;
        let names = listing.strip_prefix(&archive.stamp())?.split(|byte| *byte == b'/');
        Some(names.filter_map(|name| FileName::from_bytes(name).ok()).collect())
    }

    fn records_by_mount(&self) -> Option<Vec<FileName>> {
        // Whoever keeps what is known may be that very mount.
        self.known.is_none().then(|| self.store.hinted_trim_records(&self.agent))?
    }
}

fn listing_file() -> FileName {
    FileName::trusted("listing")
}
