//! Taking a turn: one process at a time changes each record, and holds up no change of any other.
//!
//! Each [`Subject`] is one byte of one empty file, under a lock that the kernel drops with its process. A turn also
//! shares a lock on the folder, which a process that cannot use that file takes for itself alone.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::{Holds, Item, SESSIONS};
use crate::local::create_private;
use crate::sys::presence::{free_bytes, lock_byte};
use crate::{Agent, Dir, Error, FileName, Result};

/// A turn lasts a moment, unless its process was stopped in it.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);
const TURNS: &str = "turns";

/// The right to change records. It takes each as it first touches it, and keeps it until it is dropped, or its
/// process ends. So any of its methods can fail with [`Error::Busy`].
#[derive(Debug)]
pub struct Turn<'a> {
    pub(crate) holds: &'a Holds,
    folder: Dir,
    /// `None` if this turn has the whole folder.
    bytes: Option<File>,
}

/// What one [`Turn`] has at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject(pub(super) i64);

impl Subject {
    /// An agent's asking for a job. Two of its processes that ask at once must get the same one.
    pub fn asking(agent: &Agent) -> Self {
        Self::file(Path::new("asking"), &agent.folder_name())
    }

    pub(crate) fn session(agent: &Agent) -> Self {
        Self::file(Path::new(SESSIONS), &agent.folder_name())
    }

    pub(crate) fn file(folder: &Path, name: &FileName) -> Self {
        let hash = Sha256::digest(folder.join(name).as_os_str().as_encoded_bytes());
        Self(hash[..7].iter().fold(0, |offset, byte| offset << 8 | i64::from(*byte)))
    }
}

impl From<&Item> for Subject {
    fn from(item: &Item) -> Self {
        let (folder, name) = item.address();
        Self::file(&folder, name)
    }
}

impl Holds {
    /// Begins a turn. Each wait in it fails with [`Error::Busy`] after ten seconds, or at once without
    /// [patience](Self::with_patience).
    pub fn turn(&self) -> Result<Turn<'_>> {
        let folder = Dir::open(&self.path)?
            .map_or_else(|| create_private(&self.path).and_then(|()| Dir::create(&self.path)), Ok)?;
        let mut options = File::options();
        options.read(true).write(true).create(true).custom_flags(libc::O_NOFOLLOW);
        // Mail is archived even where local state is full or may only be read.
        let bytes = options.open(self.path.join(TURNS)).ok();
        let how = match bytes {
            Some(_) => FlockOperation::NonBlockingLockShared,
            None => FlockOperation::NonBlockingLockExclusive,
        };
        self.wait_for(self.patience, || Ok(flock(&folder, how)?))?;
        Ok(Turn { holds: self, folder, bytes })
    }

    /// Begins a turn that has all of `subjects` already.
    pub fn turn_on(&self, subjects: impl IntoIterator<Item = Subject>) -> Result<Turn<'_>> {
        let turn = self.turn()?;
        turn.enter_all(subjects).map(|()| turn)
    }

    fn wait_for(&self, patience: Duration, lock: impl Fn() -> io::Result<()>) -> Result<()> {
        let start = Instant::now();
        let mut pause = Duration::from_micros(100);
        while let Err(cause) = lock() {
            if Errno::from_io_error(&cause) != Some(Errno::WOULDBLOCK) {
                return Err(Error::io("lock", &self.path, cause));
            }
            if start.elapsed() >= patience {
                return Err(Error::Busy(self.path.clone()));
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }
}

impl Turn<'_> {
    /// Takes `subject`, unless this turn has it.
    pub(crate) fn enter(&self, subject: Subject) -> Result<()> {
        self.enter_within(self.holds.patience, subject)
    }

    /// In one order for everyone, so that no two turns wait for each other.
    pub(crate) fn enter_all(&self, subjects: impl IntoIterator<Item = Subject>) -> Result<()> {
        let mut subjects = Vec::from_iter(subjects);
        subjects.sort_unstable();
        subjects.into_iter().try_for_each(|subject| self.enter(subject))
    }

    pub(crate) fn enter_within(&self, patience: Duration, subject: Subject) -> Result<()> {
        let Some(bytes) = &self.bytes else { return Ok(()) };
        self.holds.wait_for(patience.min(self.holds.patience), || lock_byte(bytes, subject.0))
    }

    pub(crate) fn leave(&self, subject: Subject) {
        _ = self.bytes.as_ref().map(|bytes| free_bytes(bytes, Some(subject.0)));
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // A child that another thread has just forked shares the descriptors, so closing is not enough.
        _ = self.bytes.as_ref().map(|bytes| free_bytes(bytes, None));
        _ = flock(&self.folder, FlockOperation::Unlock);
    }
}
