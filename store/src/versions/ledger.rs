//! Reading one file with its records, and writing back what was decided.
//!
//! No lock is taken, since a peer's rsync would not heed it. Records are read before the file and written after it,
//! so whatever runs meanwhile sees at worst an edit that is recorded twice.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::format::{decode, encode};
use super::history::{History, Record, SECOND, Text};
use super::path::{Key, VERSIONS, Versioned, digest_name};
use crate::{Dir, FileName, Result, Role, Staged, Store};

const REMOVAL_ENDING: &[u8] = b".removed";

/// One file and its records. Change the `history`, and then [write](Self::write) it.
pub(crate) struct Ledger<'a> {
    pub store: &'a Store,
    file: &'a Versioned,
    pub history: History,
    /// The file and the records as they are on disk.
    pub found: Option<Text>,
    pub records: Vec<(FileName, Record)>,
}

/// The records that a write added and deleted.
#[derive(Default)]
pub(crate) struct Written {
    pub added: Vec<FileName>,
    pub dropped: Vec<FileName>,
}

impl<'a> Ledger<'a> {
    pub fn read(store: &'a Store, file: &'a Versioned) -> Result<Self> {
        let records = store.read_records(&file.key())?.into_iter().map(|(name, _, record)| (name, record));
        let records: Vec<_> = records.collect();
        let found = store.text_of(file)?;
        let history = History {
            records: records.iter().map(|(_, record)| record.clone()).collect(),
            file: found.clone(),
            kept: Vec::new(),
        };
        Ok(Self { store, file, history, found, records })
    }

    /// For a scratch tree, where the file has the name that was asked for, however its disk lists that.
    pub fn read_copy(copies: &'a Store, file: &'a Versioned) -> Result<Self> {
        let mut ledger = Self::read(copies, file)?;
        if let (None, Some(dir)) = (&ledger.found, copies.dir(&file.place)?) {
            ledger.found = read_text(&dir, &file.name)?;
            ledger.history.file.clone_from(&ledger.found);
        }
        Ok(ledger)
    }

    /// Whether the file on disk is not what the history says.
    pub fn is_behind(&self) -> bool {
        self.found.as_ref().map(|text| text.version) != self.history.file.as_ref().map(|text| text.version)
    }

    /// `None` if someone wrote the file meanwhile. Then nothing is written, and the next look finds that edit.
    pub fn write(&self) -> Result<Option<Written>> {
        self.store.keep(self.file, &self.history.kept)?;
        if self.is_behind() && !self.write_file()? {
            return Ok(None);
        }
        self.write_records().map(Some)
    }

    fn write_file(&self) -> Result<bool> {
        let Versioned { place, name } = self.file;
        let dir = self.store.make_dir(place)?;
        let staged = self.history.file.as_ref().map(|text| {
            let staged = stage(&dir, &text.bytes, text.mode)?;
            staged
                .file()
                .set_modified(system_time(text.version.time))
                .map_err(|cause| dir.error("write", name, cause))?;
            self.store.sync_staged(&staged).map(|()| staged)
        });
        let staged = staged.transpose()?;
        if read_text(&dir, name)?.map(|text| text.version) != self.found.as_ref().map(|text| text.version) {
            return Ok(false);
        }
        match staged {
            Some(mut staged) if self.found.is_none() => staged.publish(name),
            Some(mut staged) => staged.replace(name).map(|()| true),
            None => dir.remove(name).map(|_| true),
        }
    }

    /// Those of the history that are not on disk.
    pub fn new_records(&self) -> impl Iterator<Item = &Record> {
        self.history.records.iter().filter(|record| self.records.iter().all(|(_, found)| found != *record))
    }

    pub fn write_records(&self) -> Result<Written> {
        let new: Vec<_> = self.new_records().collect();
        let dropped = self.records.iter().filter(|(_, record)| !self.history.records.contains(record));
        let mut written = Written { dropped: dropped.map(|(name, _)| name.clone()).collect(), added: Vec::new() };
        if new.is_empty() && written.dropped.is_empty() {
            return self.follow_mode().map(|()| written);
        }
        let dir = self.store.make_below_records(VERSIONS, &[self.file.key()])?;
        // A first record is made again from its file, and no text is at stake in a status.
        let must_last = self.file.role() != Role::Status && new.iter().any(|record| !record.replaced.is_empty());
        for record in new {
            let bytes = encode(self.file, record);
            let name = record_name(&bytes, record);
            let mut staged = stage(&dir, &bytes, self.store.mode_of_copy(self.file, record.text.mode)?)?;
            // What has the name already may be a copy that a power cut damaged.
            if !staged.publish(&name)? {
                staged.replace(&name)?;
            }
            // Only now, so that a watch which has seen the file go finds the record. Its name is its checksum.
            if must_last {
                self.store.sync_staged(&staged)?;
            }
            written.added.push(name);
        }
        if must_last {
            self.store.sync_dir(&dir)?;
        }
        written.dropped.iter().try_for_each(|name| dir.remove(name).map(drop))?;
        Ok(written)
    }

    /// A record holds the text, so it must be no easier to read than the file.
    fn follow_mode(&self) -> Result<()> {
        let Some(file) = &self.found else { return Ok(()) };
        let mode = self.store.mode_of_copy(self.file, file.mode)?;
        let differs = |record: &Record| record.text.version.hash == file.version.hash && record.text.mode != mode;
        for (name, _) in self.records.iter().filter(|(_, record)| differs(record)) {
            let dir = self.store.below_records(VERSIONS, &[self.file.key()])?;
            if let Some((record, _)) = dir.map_or(Ok(None), |dir| dir.open_file(name))? {
                // Not every filesystem keeps modes.
                let _ = record.set_permissions(Permissions::from_mode(mode));
            }
        }
        Ok(())
    }
}

impl Store {
    /// The file whose records are under `key`.
    pub fn versioned_by(&self, key: &Key) -> Result<Option<Versioned>> {
        Ok(self.read_records(key)?.pop().map(|(_, file, _)| file))
    }

    /// A record that is damaged, or from a later version, counts for nothing.
    pub(super) fn read_records(&self, key: &Key) -> Result<Vec<(FileName, Versioned, Record)>> {
        let Some(dir) = self.below_records(VERSIONS, std::slice::from_ref(key))? else { return Ok(Vec::new()) };
        'listing: loop {
            let mut records = Vec::new();
            for name in dir.files()?.into_iter().filter(|name| !name.is_hidden()) {
                // One that is gone was superseded by another, which the listing may have missed.
                let Some((bytes, meta)) = dir.read(&name, u64::MAX)? else { continue 'listing };
                let decoded = decode(&bytes, meta.mode);
                let sound = decoded.filter(|(file, record)| file.key() == *key && record_name(&bytes, record) == name);
                records.extend(sound.map(|(file, record)| (name, file, record)));
            }
            return Ok(records);
        }
    }

    /// Whether one of the records under `key` is a removal's. It reads none of them.
    pub(super) fn has_removal(&self, key: &Key) -> bool {
        self.record_names(key).iter().any(|name| name.as_bytes().ends_with(REMOVAL_ENDING))
    }

    pub(crate) fn record_names(&self, key: &Key) -> Vec<FileName> {
        let dir = self.below_records(VERSIONS, std::slice::from_ref(key)).ok().flatten();
        let mut names = dir.and_then(|dir| dir.files().ok()).unwrap_or_default();
        names.retain(|name| !name.is_hidden());
        names
    }

    /// `mode`, less the rights of those whom the file's folders keep out.
    pub(super) fn mode_of_copy(&self, file: &Versioned, mut mode: u32) -> Result<u32> {
        let places = std::iter::successors(Some(file.place.clone()), |place| Some(place.parent()?.0));
        for place in places.filter(|place| place.agent().is_some()) {
            let folder = self.dir(&place)?.map_or(Ok(0o777), |dir| dir.meta().map(|meta| meta.mode))?;
            for class in [0o070, 0o007].into_iter().filter(|class| folder & class & 0o011 == 0) {
                mode &= !class;
            }
        }
        Ok(mode)
    }

    fn text_of(&self, Versioned { place, name }: &Versioned) -> Result<Option<Text>> {
        match self.dir(place)? {
            Some(dir) if !dir.is_misspelled(name)? => read_text(&dir, name),
            _ => Ok(None),
        }
    }
}

/// The name is also the record's checksum.
fn record_name(bytes: &[u8], record: &Record) -> FileName {
    let ending = if record.text.version.hash.is_none() { REMOVAL_ENDING } else { b"" };
    FileName::trusted([digest_name(bytes).as_bytes(), ending].concat())
}

/// The time is taken after the bytes. A write in between then gives a version that is new, never an old one.
pub(crate) fn read_text(dir: &Dir, name: &FileName) -> Result<Option<Text>> {
    let Some((mut file, _)) = dir.open_file(name)? else { return Ok(None) };
    let mut bytes = Vec::new();
    let meta = std::io::Read::read_to_end(&mut file, &mut bytes).and_then(|_| crate::Meta::of(&file));
    let meta = meta.map_err(|cause| dir.error("read", name, cause))?;
    Ok(Some(Text::new(bytes, nanos(meta.modified), meta.mode)))
}

pub(super) fn stage(dir: &Dir, bytes: &[u8], mode: u32) -> Result<Staged> {
    let mut staged = Staged::new(dir)?;
    // Not every filesystem keeps modes.
    let _ = staged.file().set_permissions(Permissions::from_mode(mode));
    staged.write(bytes).map(|()| staged)
}

pub(super) fn nanos(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH)
        .map_or_else(|early| -(early.duration().as_nanos() as i128), |age| age.as_nanos() as i128)
}

pub(super) fn system_time(nanos: i128) -> SystemTime {
    let span = Duration::new((nanos.abs() / SECOND) as u64, (nanos.abs() % SECOND) as u32);
    if nanos < 0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) }.unwrap_or(UNIX_EPOCH)
}
