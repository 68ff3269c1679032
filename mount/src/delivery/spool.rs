//! A mount's own locked folder of local state, where drafts wait, so that they outlive a crash.
//!
//! Draft number `n` has its bytes in the file `n`, and its [`Record`] in cell `n` of the file
//! `ledger`. A route may be too long for that, and is in `n.route`. Files are emptied and reused, since making one costs more than the rest of a send.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use smalltalk_store::local::{boot_id, create_private};
use smalltalk_store::{Error, LocalState, MessageId, Result, read_at};

use super::Record;
use crate::sys::descriptors::{check_spare, within_budget};

const LEDGER: &str = "ledger";
/// A cell never spans two pages, so a killed process leaves it written or unwritten.
const CELL: usize = 2048;
const MAX_IDLE_FILES: usize = 256;

/// One draft's room in a spool. Dropping it leaves the draft there, for recovery.
#[derive(Debug)]
pub(crate) struct Slot {
    number: u32,
    file: Arc<File>,
}

impl Slot {
    pub fn file(&self) -> &Arc<File> {
        &self.file
    }
}

#[derive(Debug)]
pub(crate) struct Spool {
    path: PathBuf,
    ledger: File,
    free: Mutex<Free>,
    /// Held for as long as the mount lives. The kernel lets go of it however that ends.
    _lock: File,
}

#[derive(Debug, Default)]
struct Free {
    idle: Vec<Slot>,
    numbers: Vec<u32>,
    next_number: u32,
}

impl Spool {
    /// Makes a spool for a new mount, and takes over those whose mounts are dead.
    pub fn start(state: &LocalState) -> Result<(Self, Vec<Self>)> {
        let spools = state.spools();
        create_private(&spools)?;
        let start = || {
            // Without this, another mount could take ours for dead between its making and its locking.
            let all = File::open(&spools)?;
            all.lock()?;
            let dead = fs::read_dir(&spools)?.filter_map(|entry| Self::lock(entry.ok()?.path()).ok()).collect();
            let path = spools.join(format!("{}-{}", boot(), MessageId::fresh().map_err(io::Error::other)?));
            fs::create_dir(&path)?;
            Ok((Self::lock(path)?, dead))
        };
        start().map_err(|cause: io::Error| Error::io("make a spool for drafts in", &spools, cause))
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        let ledger = File::options().read(true).write(true).create(true).truncate(false).open(path.join(LEDGER))?;
        Ok(Self { path, ledger, free: Mutex::default(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, slot: &Slot) -> PathBuf {
        self.path.join(slot.number.to_string())
    }

    fn route_of(&self, number: u32) -> PathBuf {
        self.path.join(format!("{number}.route"))
    }

    /// Whether the machine has kept running since this was written. Nothing here is synced, so after
    /// a restart a record may be older or newer than the bytes beside it.
    pub fn is_from_this_boot(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(boot().as_bytes()))
    }

    /// An empty slot, described by `record`.
    pub fn take(&self, record: &Record) -> io::Result<Slot> {
        let mut free = self.free.lock();
        let slot = match free.idle.pop() {
            Some(slot) => slot,
            None => {
                let number = free.numbers.last().copied().unwrap_or(free.next_number);
                let path = self.path.join(number.to_string());
                let file = File::options().read(true).write(true).create_new(true).open(&path)?;
                check_spare(&file).inspect_err(|_| _ = fs::remove_file(&path))?;
                if free.numbers.pop().is_none() {
                    free.next_number += 1;
                }
                Slot { number, file: Arc::new(file) }
            }
        };
        match self.describe(&slot, record) {
            Ok(()) => Ok(slot),
            Err(error) => {
                free.idle.push(slot);
                Err(error)
            }
        }
    }

    pub fn describe(&self, slot: &Slot, record: &Record) -> io::Result<()> {
        if let Some(route) = &record.route {
            fs::write(self.route_of(slot.number), route.encode())?;
        }
        self.ledger.write_all_at(&record.encode(), u64::from(slot.number) * CELL as u64)
    }

    /// Ends a draft whose bytes are delivered, moved away or unwanted. `is_reusable` says that no
    /// other name leads to its file.
    pub fn release(&self, slot: Slot, is_reusable: bool) {
        // The bytes go first: a record with no bytes is nothing to recover, the reverse would be.
        let is_reusable = is_reusable
            && Arc::strong_count(&slot.file) == 1
            && self.free.lock().idle.len() < within_budget(MAX_IDLE_FILES);
        if is_reusable && slot.file.set_len(0).is_ok() {
            self.free.lock().idle.push(slot);
        } else if fs::remove_file(self.path_of(&slot))
            .map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |()| true)
        {
            self.free.lock().numbers.push(slot.number);
        }
    }

    /// The drafts that a dead mount left.
    pub fn leftovers(&self) -> impl Iterator<Item = (Slot, Option<Record>)> {
        let numbers: Vec<u32> = (fs::read_dir(&self.path).into_iter().flatten())
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect();
        numbers.into_iter().filter_map(|number| {
            let file = File::open(self.path.join(number.to_string())).ok()?;
            let cell = read_at(&self.ledger, u64::from(number) * CELL as u64, CELL).unwrap_or_default();
            Some((
                Slot { number, file: Arc::new(file) },
                Record::decode(&cell, || fs::read_to_string(self.route_of(number)).ok()),
            ))
        })
    }

    /// Removes the folder, unless some draft is still in it.
    pub fn remove_if_done(&self) {
        for slot in self.free.lock().idle.drain(..) {
            let _ = fs::remove_file(self.path_of(&slot));
        }
        let is_draft = |entry: io::Result<fs::DirEntry>| {
            entry.map_or(true, |entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok())
        };
        if fs::read_dir(&self.path).is_ok_and(|mut entries| !entries.any(is_draft)) {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

fn boot() -> String {
    format!("boot{}", boot_id().and_then(|id| id.get(..8)).unwrap_or_default())
}
