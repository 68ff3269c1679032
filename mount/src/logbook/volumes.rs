//! The logbook's two files, which are in memory and belong to the keeper.
//!
//! Each is a row of packed values, with the length of each in four bytes before it. The first is a [`Title`]. One file
//! is empty, except while the other is being copied into it without what no longer holds.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smalltalk_store::read_at;

use super::Entry;
use crate::wire::packing::{pack, unpack};

/// That of the logbook, and of all else that a daemon hands over. Raise it when the last release would misread those.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Title {
    format: u32,
    /// The later volume has the higher one.
    serial: u64,
}

struct Volume {
    file: Arc<File>,
    /// How much of it has been read or written.
    length: u64,
    serial: u64,
}

pub(super) struct Volumes {
    older: Volume,
    newer: Volume,
    unwritten: Vec<u8>,
    /// How many entries the newer has.
    pub count: usize,
}

/// Takes the first value off `bytes`, unless its writer has yet to finish it, or was killed first.
fn split_value<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(value)
}

impl Volume {
    fn open(file: Arc<File>) -> io::Result<Self> {
        let start = read_at(&file, 0, 256)?;
        let Some(title) = split_value(&mut &start[..]) else { return Ok(Self { file, length: 0, serial: 0 }) };
        match unpack(title, Vec::new())? {
            Title { format: FORMAT, serial } => Ok(Self { file, length: 4 + title.len() as u64, serial }),
            Title { format, .. } => {
                let cause = format!("the mount's state is in format {format}, and this st reads format {FORMAT}");
                Err(io::Error::new(ErrorKind::InvalidData, cause))
            }
        }
    }

    /// Returns how many there were.
    fn read_on(&mut self, take: &mut impl FnMut(Entry)) -> io::Result<usize> {
        let bytes = read_at(&self.file, self.length, self.file.metadata()?.len().saturating_sub(self.length) as usize)?;
        let mut rest = &bytes[..];
        let mut count = 0;
        while let Some(value) = split_value(&mut rest) {
            take(unpack(value, Vec::new())?);
            count += 1;
        }
        self.length += (bytes.len() - rest.len()) as u64;
        Ok(count)
    }
}

impl Volumes {
    pub fn open([one, other]: [Arc<File>; 2]) -> io::Result<Self> {
        let (one, other) = (Volume::open(one)?, Volume::open(other)?);
        let (older, newer) = if one.serial < other.serial { (one, other) } else { (other, one) };
        Ok(Self { older, newer, unwritten: Vec::new(), count: 0 })
    }

    pub fn is_blank(&self) -> io::Result<bool> {
        Ok(self.newer.file.metadata()?.len() == 0)
    }

    pub fn has_older(&self) -> bool {
        self.older.length > 0
    }

    /// Reads the entries that have not been read yet.
    pub fn read_on(&mut self, mut take: impl FnMut(Entry)) -> io::Result<()> {
        self.older.read_on(&mut take)?;
        self.count += self.newer.read_on(&mut take)?;
        Ok(())
    }

    /// Cuts off what a killed writer left unfinished.
    pub fn begin_writing(&mut self) -> io::Result<()> {
        self.newer.file.set_len(self.newer.length)?;
        if self.is_blank()? { self.begin_volume() } else { Ok(()) }
    }

    pub fn add(&mut self, value: &impl Serialize) -> io::Result<()> {
        let start = self.unwritten.len();
        self.unwritten.extend([0; 4]);
        pack(&mut self.unwritten, value)?;
        let length = (self.unwritten.len() - start - 4) as u32;
        self.unwritten[start..start + 4].copy_from_slice(&length.to_le_bytes());
        self.count += 1;
        if self.unwritten.len() > 64 << 10 { self.write() } else { Ok(()) }
    }

    pub fn write(&mut self) -> io::Result<()> {
        self.newer.file.write_all_at(&self.unwritten, self.newer.length)?;
        self.newer.length += self.unwritten.len() as u64;
        self.unwritten.clear();
        Ok(())
    }

    /// Goes on in the file that is empty.
    pub fn begin_volume(&mut self) -> io::Result<()> {
        self.write()?;
        std::mem::swap(&mut self.older, &mut self.newer);
        self.newer.serial = self.older.serial + 1;
        self.count = 0;
        self.add(&Title { format: FORMAT, serial: self.newer.serial })?;
        self.write()
    }

    pub fn drop_older(&mut self) -> io::Result<()> {
        self.write()?;
        self.older.length = 0;
        self.older.file.set_len(0)
    }

    /// Sees that nobody takes a logbook with entries missing for whole.
    pub fn destroy(&self) {
        for volume in [&self.older, &self.newer] {
            let _ = volume.file.set_len(0);
        }
    }
}
