//! Settling every file, while reading only those that changed.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use super::history::Version;
use super::path::{Key, VERSIONS, Versioned};
use crate::cache::Cache;
use crate::dir::Stamp;
use crate::{Dir, Error, FileName, Folder, Kind, Meta, Place, Result, Role, Store};

/// What a file and its records were when they were last settled.
#[derive(Clone, Copy, Default, PartialEq)]
struct Seen {
    /// `None` if a later change might not show in them.
    stamps: Option<[Stamp; 2]>,
    version: Option<Version>,
}

const PACKED: usize = 32 + 64 + 32;

impl Store {
    /// [Settles](Self::settle_file) every file that has versions, and returns what went wrong.
    pub(crate) fn settle_all(&self) -> Vec<Error> {
        let mut errors = Vec::new();
        if self.is_marked() {
            let ended = self.settle_each(&mut errors);
            errors.extend(ended.err());
        }
        errors
    }

    fn settle_each(&self, errors: &mut Vec<Error>) -> Result<()> {
        let cache = Cache::of(self, VERSIONS, b"st-versions 1\n");
        let index = FileName::trusted("seen");
        let before: HashMap<_, _> =
            cache.load(&index).unwrap_or_default().as_chunks().0.iter().filter_map(unpack).collect();
        let now = SystemTime::now();
        let ledgers = self.below_records(VERSIONS, &[])?;
        let mut files = BTreeMap::new();
        if let Some(ledgers) = &ledgers {
            ledgers.for_each(|key, kind| files.extend((kind == Kind::Folder).then_some((key, None))))?;
        }
        for agent in self.agent_folders()? {
            let folders = [Folder::Tasks, Folder::Context, Folder::Resources];
            for place in
                folders.map(|folder| Place::Folder(agent.clone(), folder)).into_iter().chain([Place::Agent(agent)])
            {
                errors.extend(self.list_versioned(&place, &mut files).err());
            }
        }
        let mut after = HashMap::new();
        for (key, file) in files {
            let last = before.get(&key).copied().unwrap_or_default();
            match self.settle_if_changed(ledgers.as_ref(), &key, file, last, now) {
                Ok(seen) => drop(after.insert(key, seen)),
                Err(error) => errors.push(error),
            }
        }
        if after != before {
            let packed: Vec<_> = after.iter().filter_map(|(key, seen)| pack(key, seen)).collect();
            cache.save(&index, packed.iter().map(|entry| &entry[..]));
        }
        Ok(())
    }

    fn list_versioned(&self, place: &Place, files: &mut BTreeMap<Key, Option<(Versioned, Meta)>>) -> Result<()> {
        let Some(dir) = self.dir(place)? else { return Ok(()) };
        for file in dir.files()?.iter().filter_map(|name| Versioned::new(place, name)) {
            let key = file.key();
            if file.role() != Role::Resource || files.contains_key(&key) {
                files.extend(dir.stat_file(&file.name)?.map(|meta| (key, Some((file, meta)))));
            }
        }
        Ok(())
    }

    /// The stamps have the time of the last change of any kind, so an edit that keeps the size and mtime shows too.
    fn settle_if_changed(
        &self,
        ledgers: Option<&Dir>,
        key: &Key,
        file: Option<(Versioned, Meta)>,
        last: Seen,
        now: SystemTime,
    ) -> Result<Seen> {
        let metas = [file.as_ref().map(|(_, meta)| *meta), ledgers.map_or(Ok(None), |dir| dir.stat(key))?];
        let is_steady = metas.iter().flatten().all(|meta| meta.had_settled_by(now));
        let stamps = is_steady.then(|| metas.map(|meta| meta.map(|meta| meta.stamp()).unwrap_or_default()));
        if stamps.is_some() && stamps == last.stamps {
            return Ok(last);
        }
        let file = file.map_or_else(|| self.versioned_by(key), |(file, _)| Ok(Some(file)))?;
        Ok(Seen { stamps, version: file.map_or(Ok(None), |file| self.settle_since(&file, last.version))? })
    }
}

fn pack(key: &Key, seen: &Seen) -> Option<[u8; PACKED]> {
    let (hash, time) = seen.version.map(|version| (version.hash.unwrap_or_default(), version.time)).unwrap_or_default();
    [key.as_bytes(), seen.stamps.unwrap_or_default().as_flattened(), &hash, &time.to_le_bytes()]
        .concat()
        .try_into()
        .ok()
}

fn unpack(bytes: &[u8; PACKED]) -> Option<(Key, Seen)> {
    let [key, file, records, version] = *bytes.as_chunks::<32>().0 else { return None };
    let hash = Some(*version.first_chunk()?).filter(|hash| *hash != [0; 16]);
    let time = i128::from_le_bytes(*version.last_chunk()?);
    let stamps = Some([file, records]).filter(|stamps| *stamps != [[0; 32]; 2]);
    Some((FileName::from_bytes(&key).ok()?, Seen { stamps, version: hash.map(|_| Version { time, hash }) }))
}
