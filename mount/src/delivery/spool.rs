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
use serde::{Deserialize, Serialize};
use smalltalk_store::local::{boot_id, create_private};
use smalltalk_store::mounts::SOCKET_FILE;
use smalltalk_store::{Error, LocalState, MessageId, Result, read_at};

use super::Record;
use crate::sys::descriptors::{check_spare, within_budget};
use crate::wire::packing;

const LEDGER: &str = "ledger";
/// A cell never spans two pages, so a killed process leaves it written or unwritten.
const CELL: usize = 2048;
const MAX_IDLE_FILES: usize = 256;

/// One draft's room in a spool. Dropping it leaves the draft there, for recovery.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Slot {
    number: u32,
    #[serde(with = "packing")]
    file: Arc<File>,
    folder: Arc<Folder>,
}

impl Slot {
    pub fn file(&self) -> &Arc<File> {
        &self.file
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path.join(self.number.to_string())
    }

    pub fn describe(&self, record: &Record) -> io::Result<()> {
        if let Some(route) = &record.route {
            // A folder that was deleted holds nothing to recover, and the draft can still be delivered.
            unless_gone(fs::write(self.folder.route_of(self.number), route.encode()))?;
        }
        self.folder.ledger.write_all_at(&record.encode(), u64::from(self.number) * CELL as u64)
    }
}

type Listener = Box<dyn FnMut(&Path) + Send>;

pub(crate) struct Spool {
    pub room: Mutex<Room>,
    listener: Mutex<Option<Listener>>,
}

/// The folder that takes new drafts, and what is free in it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Room {
    folder: Arc<Folder>,
    idle: Vec<Slot>,
    numbers: Vec<u32>,
    next_number: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct Folder {
    #[serde(with = "packing")]
    path: PathBuf,
    #[serde(with = "packing")]
    ledger: Arc<File>,
    /// Held for as long as the mount uses the folder. The kernel lets go of it however that ends.
    #[serde(with = "packing")]
    lock: Arc<File>,
}

impl Folder {
    /// Makes a new one in `spools`.
    fn make(spools: &Path) -> io::Result<Self> {
        let path = spools.join(format!("{}-{}", boot(), MessageId::fresh().map_err(io::Error::other)?));
        fs::create_dir(&path)?;
        Self::lock(path)
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        let ledger = File::options().read(true).write(true).create(true).truncate(false).open(path.join(LEDGER))?;
        Ok(Self { path, ledger: ledger.into(), lock: lock.into() })
    }

    fn route_of(&self, number: u32) -> PathBuf {
        self.path.join(format!("{number}.route"))
    }
}

impl Room {
    fn new(folder: Folder) -> Self {
        Self { folder: Arc::new(folder), idle: Vec::new(), numbers: Vec::new(), next_number: 0 }
    }
}

/// Without this lock, another mount could take a new folder for dead between its making and its locking.
fn lock_all(spools: &Path) -> io::Result<File> {
    create_private(spools).map_err(|error| error.errno())?;
    let all = File::open(spools)?;
    all.lock().map(|()| all)
}

impl Spool {
    /// Makes a spool for a new mount, and takes over those whose mounts are dead.
    pub fn start(state: &LocalState) -> Result<(Self, Vec<Self>)> {
        let spools = state.spools();
        let start = || {
            let _all = lock_all(&spools)?;
            let dead = fs::read_dir(&spools)?.filter_map(|entry| Folder::lock(entry.ok()?.path()).ok());
            let mut dead: Vec<_> = dead.map(Self::new).collect();
            let own = Folder::make(&spools).map(Self::new).or_else(|error| {
                // A full disk must not make a crash the end of the mount.
                let last = dead.iter().position(Self::is_from_this_boot).ok_or(error)?;
                dead.remove(last).reused()
            })?;
            Ok((own, dead))
        };
        start().map_err(|cause: io::Error| Error::io("make a spool for drafts in", &spools, cause))
    }

    fn new(folder: Folder) -> Self {
        Self { room: Mutex::new(Room::new(folder)), listener: Mutex::default() }
    }

    /// A dead mount's spool, readied for new drafts beside those that it has.
    fn reused(self) -> io::Result<Self> {
        let last = self.leftovers().map(|(slot, _)| slot.number).max();
        self.room.lock().next_number = last.map_or(0, |last| last + 1);
        unless_gone(fs::remove_file(self.folder().path.join(SOCKET_FILE))).map(|()| self)
    }

    fn folder(&self) -> Arc<Folder> {
        self.room.lock().folder.clone()
    }

    /// Where it is now.
    pub fn path(&self) -> io::Result<PathBuf> {
        let mut room = self.room.lock();
        self.replace_if_deleted(&mut room).map(|()| room.folder.path.clone())
    }

    /// Takes over the spool of an earlier daemon, in place of this empty one.
    pub fn inherit(&self, room: Room) {
        self.remove_if_done();
        *self.room.lock() = room;
    }

    /// Calls `listener` with the folder's path, now and whenever another takes its place.
    pub fn follow_folder(&self, mut listener: impl FnMut(&Path) + Send + 'static) {
        let room = self.room.lock();
        listener(&room.folder.path);
        *self.listener.lock() = Some(Box::new(listener));
    }

    /// Whether the machine has kept running since this was written. Nothing here is synced, so after
    /// a restart a record may be older or newer than the bytes beside it.
    pub fn is_from_this_boot(&self) -> bool {
        self.folder().path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(boot().as_bytes()))
    }

    /// An empty slot, described by `record`.
    pub fn take(&self, record: &Record) -> io::Result<Slot> {
        let mut room = self.room.lock();
        self.replace_if_deleted(&mut room)?;
        let slot = match room.idle.pop() {
            Some(slot) => slot,
            None => {
                let number = room.numbers.last().copied().unwrap_or(room.next_number);
                let path = room.folder.path.join(number.to_string());
                let file = File::options().read(true).write(true).create_new(true).open(&path)?;
                check_spare(&file).inspect_err(|_| _ = fs::remove_file(&path))?;
                if room.numbers.pop().is_none() {
                    room.next_number += 1;
                }
                Slot { number, file: Arc::new(file), folder: room.folder.clone() }
            }
        };
        match slot.describe(record) {
            Ok(()) => Ok(slot),
            Err(error) => {
                room.idle.push(slot);
                Err(error)
            }
        }
    }

    /// Local state may be deleted under a live mount. The drafts in the old folder live on in their descriptors.
    fn replace_if_deleted(&self, room: &mut Room) -> io::Result<()> {
        let old = &room.folder.path;
        let (false, Some(spools)) = (old.join(LEDGER).try_exists()?, old.parent()) else { return Ok(()) };
        let _all = lock_all(spools)?;
        *room = Room::new(Folder::make(spools)?);
        self.listener.lock().iter_mut().for_each(|listener| listener(&room.folder.path));
        Ok(())
    }

    /// Ends a draft whose bytes are delivered, moved away or unwanted. `is_reusable` says that no
    /// other name leads to its file.
    pub fn release(&self, slot: Slot, is_reusable: bool) {
        // The bytes go first: a record with no bytes is nothing to recover, the reverse would be.
        let is_reusable = is_reusable
            && Arc::strong_count(&slot.file) == 1
            && self.room.lock().idle.len() < within_budget(MAX_IDLE_FILES);
        let is_idle = is_reusable && slot.file.set_len(0).is_ok();
        let is_free = is_idle || unless_gone(fs::remove_file(slot.path())).is_ok();
        let mut room = self.room.lock();
        if is_free && room.folder.path == slot.folder.path {
            if is_idle { room.idle.push(slot) } else { room.numbers.push(slot.number) }
        }
    }

    /// The drafts that a dead mount left.
    pub fn leftovers(&self) -> impl Iterator<Item = (Slot, Option<Record>)> {
        let folder = self.folder();
        let numbers: Vec<u32> = (fs::read_dir(&folder.path).into_iter().flatten())
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect();
        numbers.into_iter().filter_map(move |number| {
            let file = File::open(folder.path.join(number.to_string())).ok()?;
            let cell = read_at(&folder.ledger, u64::from(number) * CELL as u64, CELL).unwrap_or_default();
            Some((
                Slot { number, file: Arc::new(file), folder: folder.clone() },
                Record::decode(&cell, || fs::read_to_string(folder.route_of(number)).ok()),
            ))
        })
    }

    /// Removes the folder, unless some draft is still in it.
    pub fn remove_if_done(&self) {
        for slot in self.room.lock().idle.drain(..) {
            let _ = fs::remove_file(slot.path());
        }
        let is_draft = |entry: io::Result<fs::DirEntry>| {
            entry.map_or(true, |entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok())
        };
        let folder = self.folder();
        if fs::read_dir(&folder.path).is_ok_and(|mut entries| !entries.any(is_draft)) {
            let _ = fs::remove_dir_all(&folder.path);
        }
    }
}

fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn boot() -> String {
    format!("boot{}", boot_id().and_then(|id| id.get(..8)).unwrap_or_default())
}
