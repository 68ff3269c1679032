//! Which line of which record may list a name.
//!
//! The cache has a catalogue with the range of names in each record, which rules out nearly all of them, and for each
//! record a few small tables from a name's checksum to its line. Either is used only while the record has the stamp
//! that it was made from.

use std::cmp::Reverse;
use std::sync::OnceLock;
use std::time::SystemTime;

use foldhash::HashMap;

use super::record::{self, Hash};
use crate::cache::Cache;
use crate::dir::Stamp;
use crate::{Dir, FileName, Result};

/// The start of a name. Keys order as names do, and no name has the key 0.
type Key = u128;

/// For each line, its name's checksum and then its offset, big-endian and sorted.
type Table = Vec<u8>;
const ROW: usize = 8;
/// A record gets a table for each of so many bytes, which makes one fit a page of memory.
const BYTES_PER_TABLE: u64 = 40 << 10;

#[derive(Debug, Default)]
pub(super) struct Index {
    /// Those that end in the latest names come first.
    records: Vec<Record>,
    damaged: Vec<FileName>,
    cache: Cache,
}

#[derive(Debug)]
struct Record {
    name: FileName,
    stamp: Stamp,
    /// Of its first and last names.
    range: [Key; 2],
    /// Each is read when it is first needed.
    tables: Vec<OnceLock<Table>>,
}

impl Index {
    /// Also says whether a shortage hid some record.
    pub(crate) fn load(archive: &Dir, names: &[FileName], cache: Cache) -> (Self, bool) {
        let mut catalogue = parse_catalogue(&cache.load(&catalogue_file()).unwrap_or_default());
        let (mut index, mut is_partial, known) = (Self { cache, ..Self::default() }, false, catalogue.len());
        for name in names {
            match Record::load(archive, name, &index.cache, &mut catalogue) {
                Ok(Some(record)) => index.records.push(record),
                Err(error) if error.is_shortage() => is_partial = true,
                _ => index.damaged.push(name.clone()),
            }
        }
        if catalogue.len() > known {
            let listed = index.records.iter().filter(|record| catalogue.contains_key(&record.stamp));
            let row = |record: &Record| [&record.stamp, record.range.map(Key::to_be_bytes).as_flattened()].concat();
            index.cache.save(&catalogue_file(), [&listed.flat_map(row).collect::<Vec<_>>()[..]]);
        }
        index.records.sort_by_key(|record| Reverse(record.range[1]));
        (index, is_partial)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.records.first().is_none_or(|record| record.range[1] == 0)
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &FileName> {
        self.records.iter().map(|record| &record.name).chain(&self.damaged)
    }

    pub(crate) fn damaged(&self) -> &[FileName] {
        &self.damaged
    }

    fn covering(&self, name: &FileName) -> impl Iterator<Item = &Record> {
        let key = key(name);
        self.records
            .iter()
            .take_while(move |record| key <= record.range[1])
            .filter(move |record| record.range[0] <= key)
    }

    /// Whether every table that could hold the name is in memory.
    pub(crate) fn is_at_hand(&self, name: &FileName) -> bool {
        self.covering(name).all(|record| record.tables[record.table_for(checksum(name))].get().is_some())
    }

    /// The hashes that are listed under `name`. A record that cannot be read just now lists none.
    pub(crate) fn hashes(&self, name: &FileName, archive: impl Fn() -> Option<Dir>) -> Vec<Hash> {
        let mut hashes = Vec::new();
        for record in self.covering(name) {
            let checksum = checksum(name);
            let Some(table) = record.table(record.table_for(checksum), &self.cache, &archive) else { continue };
            let rows = table.as_chunks::<ROW>().0;
            let from_here = rows[rows.partition_point(|row| split(row).0 < checksum)..].iter().map(split);
            for (_, offset) in from_here.take_while(|(other, _)| *other == checksum) {
                let line = archive().and_then(|archive| record::line_at(&archive, &record.name, offset));
                hashes.extend(line.and_then(|(listed, hash)| (listed == *name).then_some(hash)));
            }
        }
        hashes
    }
}

impl Record {
    /// `None` if it is damaged.
    fn load(
        archive: &Dir,
        name: &FileName,
        cache: &Cache,
        catalogue: &mut HashMap<Stamp, [Key; 2]>,
    ) -> Result<Option<Self>> {
        let now = SystemTime::now();
        let Some(meta) = archive.stat_file(name)? else { return Ok(None) };
        let tables = vec![OnceLock::new(); (meta.size.min(record::MAX_SIZE) / BYTES_PER_TABLE + 1) as usize];
        let mut record = Self { name: name.clone(), stamp: meta.stamp(), range: Default::default(), tables };
        if let Some(&range) = catalogue.get(&record.stamp) {
            return Ok(Some(Self { range, ..record }));
        }
        let Some(lines) = record::read(archive, name)? else { return Ok(None) };
        let keys = || lines.iter().map(|(name, _)| key(name));
        record.range = [keys().min(), keys().max()].map(Option::unwrap_or_default);
        let tables = record.make_tables(&lines);
        if meta.had_settled_by(now) && record.save(&tables, cache) {
            catalogue.insert(record.stamp, record.range);
        } else {
            record.tables = tables.into_iter().map(OnceLock::from).collect();
        }
        Ok(Some(record))
    }

    fn table_for(&self, checksum: u32) -> usize {
        checksum as usize % self.tables.len()
    }

    fn make_tables(&self, lines: &[(FileName, u32)]) -> Vec<Table> {
        let mut rows: Vec<_> = lines.iter().map(|(name, offset)| (checksum(name), *offset)).collect();
        rows.sort_unstable();
        let mut tables = vec![Table::new(); self.tables.len()];
        for (checksum, offset) in rows {
            tables[self.table_for(checksum)].extend([checksum, offset].map(u32::to_be_bytes).as_flattened());
        }
        tables
    }

    /// The name of a table's file, and what that starts with.
    fn file(&self, number: usize) -> (FileName, Vec<u8>) {
        (FileName::trusted(format!("{}.{number}", self.name)), [&self.stamp[..], &number.to_be_bytes()].concat())
    }

    fn save(&self, tables: &[Table], cache: &Cache) -> bool {
        tables.iter().enumerate().all(|(number, table)| {
            let (file, start) = self.file(number);
            cache.save(&file, [&start[..], table])
        })
    }

    fn table(&self, number: usize, cache: &Cache, archive: impl Fn() -> Option<Dir>) -> Option<&Table> {
        if let Some(table) = self.tables[number].get() {
            return Some(table);
        }
        let (file, start) = self.file(number);
        if let Some(table) = cache.load(&file).as_ref().and_then(|saved| saved.strip_prefix(&start[..])) {
            return Some(self.tables[number].get_or_init(|| table.to_vec()));
        }
        let archive = archive()?;
        let tables = self.make_tables(&record::read(&archive, &self.name).ok()??);
        if archive.stat(&self.name).ok()??.stamp() == self.stamp {
            self.save(&tables, cache);
        }
        self.tables.iter().zip(tables).for_each(|(slot, table)| _ = slot.set(table));
        self.tables[number].get()
    }
}

fn catalogue_file() -> FileName {
    FileName::trusted("catalogue")
}

fn parse_catalogue(mut bytes: &[u8]) -> HashMap<Stamp, [Key; 2]> {
    let rows = std::iter::from_fn(|| {
        let (stamp, rest) = bytes.split_first_chunk()?;
        let (first, rest) = rest.split_first_chunk()?;
        let (last, rest) = rest.split_first_chunk()?;
        bytes = rest;
        Some((*stamp, [*first, *last].map(Key::from_be_bytes)))
    });
    rows.collect()
}

fn key(name: &FileName) -> Key {
    Key::from_be_bytes(std::array::from_fn(|index| name.as_bytes().get(index).copied().unwrap_or(0)))
}

fn checksum(name: &FileName) -> u32 {
    crc32fast::hash(name.as_bytes())
}

fn split(row: &[u8; ROW]) -> (u32, u32) {
    let row = u64::from_be_bytes(*row);
    ((row >> 32) as u32, row as u32)
}
