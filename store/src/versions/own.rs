//! What this machine does on purpose: changing, deleting and renaming, in a way that no sync undoes.

use std::time::SystemTime;

use super::history::{History, Version};
use super::ledger::{Ledger, nanos, system_time};
use super::path::Versioned;
use crate::{Dir, FileName, Place, Result, Role, Store};

impl Store {
    /// The file, if this tree keeps records of it.
    pub fn versioned(&self, place: &Place, name: &FileName) -> Option<Versioned> {
        Versioned::new(place, name).filter(|_| self.is_marked())
    }

    /// Records an edit of `file`, or undoes the return of a version that was replaced or removed.
    pub fn settle_file(&self, file: &Versioned) -> Result<()> {
        self.settle_since(file, None).map(drop)
    }

    /// Returns the version that the file has afterwards.
    pub(super) fn settle_since(&self, file: &Versioned, last_seen: Option<Version>) -> Result<Option<Version>> {
        let mut ledger = Ledger::read(self, file)?;
        // A resource never changes, so it needs records only once it has been deleted.
        if file.role() == Role::Resource && ledger.records.is_empty() {
            return Ok(None);
        }
        ledger.history.settle(last_seen);
        ledger.write()?;
        Ok(ledger.history.file.map(|text| text.version))
    }

    /// Runs `change` on the file's true text, and records the result before any peer can put the old one back.
    pub(crate) fn revise<T>(&self, place: &Place, name: &FileName, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(file) = self.versioned(place, name) else { return change() };
        // The change stands without a record. The next sweep makes that, or says why it cannot.
        let before = self.settle_since(&file, None).unwrap_or_default();
        change().inspect(|_| _ = self.settle_since(&file, before))
    }

    /// Deletes a task or a resource, for every machine. Says whether it was there.
    pub fn remove_for_good(&self, place: &Place, name: &FileName) -> Result<bool> {
        let Some(dir) = self.dir(place)? else { return Ok(false) };
        self.recording_removal(place, name, || dir.remove(name))
    }

    /// Renames a task, for every machine, replacing whatever has the new name.
    pub fn rename_for_good(&self, dir: &Dir, place: &Place, old_name: &FileName, name: &FileName) -> Result<()> {
        let rename = || {
            if let Some((file, meta)) = dir.open_file(old_name)? {
                let time = self.unused_time(place, name, meta.modified)?;
                if time != meta.modified {
                    file.set_modified(time).map_err(|cause| dir.error("move", old_name, cause))?;
                }
            }
            dir.rename(old_name, dir, name).map(|()| old_name != name)
        };
        self.recording_removal(place, old_name, rename).map(drop)
    }

    /// The time to give a file that is meant to have `time`. It is a little later if the file would otherwise pass for
    /// a version that was replaced or removed.
    pub fn unused_time(&self, place: &Place, name: &FileName, time: SystemTime) -> Result<SystemTime> {
        let Some(file) = self.versioned(place, name) else { return Ok(time) };
        let records = self.read_records(&file.key())?.into_iter().map(|(.., record)| record).collect();
        Ok(system_time(History { records, ..History::default() }.unused_time(nanos(time))))
    }

    /// Drops from a listing the files that were deleted for good, and that another tool has brought back.
    pub(crate) fn leave_out_removed(&self, place: &Place, names: &mut Vec<FileName>) {
        let is_removed = |file: Versioned| {
            self.has_removal(&file.key())
                && Ledger::read(self, &file).is_ok_and(|ledger| ledger.history.shows_removed())
        };
        if self.is_marked() {
            names.retain(|name| !Versioned::new(place, name).is_some_and(is_removed));
        }
    }

    /// The record comes second, or else a sweep could delete a file that was about to be renamed.
    fn recording_removal(&self, place: &Place, name: &FileName, remove: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let Some(file) = self.versioned(place, name) else { return remove() };
        let mut ledger = Ledger::read(self, &file)?;
        let was_there = remove()?;
        // An editor's scratch file that no sync has seen would only leave a record for ever.
        if was_there && ledger.found.is_some() && !(name.is_scratch() && ledger.records.is_empty()) {
            ledger.history.remove(nanos(SystemTime::now()));
            self.keep(&file, &ledger.history.kept)?;
            ledger.write_records()?;
        }
        Ok(was_there)
    }
}
