//! One draft, as a state machine.
//!
//! ```text
//! Open ──last close──▶ Paused ──reopened──▶ Open
//!   │                    │ renamed, unlocked or timed out
//!   └────────────────────┴──▶ Sent, set aside, or dropped
//! ```

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rustix::io::Errno;
use smalltalk_store::header::Head;
use smalltalk_store::{FileName, Place};

use super::spool::{Record, Slot};
use super::target::{Target, is_litter};
use crate::caller::Witness;
use crate::node::place_path;

/// How long a draft closed inside its header waits for the rest.
const HEADER_WAIT: Duration = Duration::from_secs(10);
/// How long any other closed draft waits.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// How long an editor that removed its lock, and is still running, has to make it anew.
const RELOCK_WAIT: Duration = Duration::from_secs(1);

pub(crate) type DraftId = u64;

/// A file's device, inode and mtime.
pub(crate) type Version = ((u64, u64), SystemTime);

pub(crate) struct Draft {
    pub id: DraftId,
    pub place: Place,
    pub name: FileName,
    pub target: Target,
    pub stage: Stage,
    /// When it entered its stage.
    pub since: Instant,
    pub modified: SystemTime,
    pub contents: Contents,
    pub size: u64,
    pub author: Witness,
    /// Whether `author` was taken at a write, when the writer's environment is its own.
    pub is_author_sure: bool,
    /// Whether a forked shell that may not write here opened it, and no write has shown who that became.
    pub is_on_trust: bool,
    /// The processes that created it, wrote it or renamed it.
    pub writers: Vec<u32>,
    /// When it was last flushed, unless it was written since.
    pub flushed: Option<Instant>,
    /// Why it must not be delivered.
    pub doom: Option<Doom>,
    /// Whether its start has passed the checks on what it says.
    pub is_vetted: bool,
    pub is_unlinked: bool,
    /// Whether it may be the only copy of a file that was in the plain tree.
    pub is_precious: bool,
    pub was_noticed_open: bool,
    /// The threads that have looked it up and not yet opened it. An open by any other thread came
    /// by way of a descriptor, such as `/dev/stdout`.
    pub sought_by: Vec<u32>,
    /// The thread whose open the kernel is about to try again.
    pub reserved_for: Option<u32>,
    /// The file that it is to replace, as that was when it took the name.
    pub predecessor: Option<Version>,
    /// Its name in the plain tree, once it is sent.
    pub sent_as: Option<FileName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doom {
    Killed,
    Failed(Errno),
}

impl Doom {
    pub fn errno(self) -> Errno {
        if let Self::Failed(errno) = self { errno } else { Errno::IO }
    }

    fn cause(self) -> String {
        match self {
            Self::Killed => "its writer was killed by a signal".into(),
            Self::Failed(errno) => format!("a write to it failed ({})", io::Error::from(errno)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Open {
        handles: u32,
    },
    Paused(Pause),
    /// With the courier or delivered. It lingers for its writer's `stat` and `chmod`.
    Sent,
}

/// Why a closed draft is not delivered yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    Scratch,
    Empty,
    InsideHeader,
    Locked,
    /// Its lock was just removed by this process, which may be about to make it again, as nano does
    /// at the first keystroke after a save.
    Unlocked(u32),
}

/// What becomes of a closed draft.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Pause(Pause),
    Send,
    SetAside(String),
    Drop,
}

/// Where a draft's bytes are.
pub(crate) enum Contents {
    Spooled(Slot),
    /// A sent draft's own copy, if it is small.
    Memory(Arc<[u8]>),
    /// A larger sent draft's spool file, which the spool does not reuse while it is shared.
    Shared(Arc<File>),
}

impl Contents {
    /// A share of the same bytes.
    pub fn share(&self) -> Self {
        match self {
            Self::Spooled(slot) => Self::Shared(slot.file().clone()),
            Self::Shared(file) => Self::Shared(file.clone()),
            Self::Memory(bytes) => Self::Memory(bytes.clone()),
        }
    }

    pub fn read(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::Spooled(slot) => read_at(slot.file(), offset, length),
            Self::Shared(file) => read_at(file, offset, length),
            Self::Memory(bytes) => Ok(slice(bytes, offset, length).to_vec()),
        }
    }
}

/// Up to `length` bytes from `offset`; fewer only at the end of the file.
pub(crate) fn read_at(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let mut filled = 0;
    while filled < length {
        match file.read_at(&mut bytes[filled..], offset + filled as u64)? {
            0 => break,
            count => filled += count,
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

pub(crate) fn slice(bytes: &[u8], offset: u64, length: usize) -> &[u8] {
    let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default();
    &rest[..length.min(rest.len())]
}

impl Draft {
    /// Its typed path, from the top of the mount.
    pub fn path(&self) -> PathBuf {
        place_path(&self.place).join(&self.name)
    }

    pub fn slot(&self) -> Option<&Slot> {
        match &self.contents {
            Contents::Spooled(slot) => Some(slot),
            _ => None,
        }
    }

    pub fn record(&self) -> Record {
        Record { is_precious: self.is_precious, ..Record::new(&self.place, &self.name, self.author.agent.clone()) }
    }

    /// As much of its start as a header can span.
    pub fn start(&self) -> io::Result<Vec<u8>> {
        self.contents.read(0, self.size.min(Head::WINDOW as u64) as usize)
    }

    pub fn head(&self, start: &[u8]) -> Head {
        Head::parse(start, start.len() as u64 == self.size)
    }

    pub fn add_writer(&mut self, pid: Option<u32>) {
        self.writers.extend(pid.filter(|pid| !self.writers.contains(pid)));
    }

    pub fn was_written_by(&self, pid: Option<u32>) -> bool {
        pid.is_some_and(|pid| self.writers.contains(&pid))
    }

    /// Whether anyone would miss it.
    pub fn is_worth_keeping(&self) -> bool {
        self.size > 0
            && !self.is_unlinked
            && (self.is_precious || self.target != Target::Scratch || !is_litter(&self.name))
    }

    /// What follows its last close, a rename, or the end of its editor's lock.
    pub fn when_closed(&self, head: &Head, is_locked: bool) -> Step {
        match &self.doom {
            _ if self.is_unlinked => Step::Drop,
            Some(doom) => Step::SetAside(doom.cause()),
            _ if self.target == Target::Scratch => Step::Pause(Pause::Scratch),
            _ if self.target.replaces() => Step::Send,
            _ if is_locked => Step::Pause(Pause::Locked),
            _ if self.size == 0 => Step::Pause(Pause::Empty),
            _ if head.is_unfinished && !self.target.is_attachment() => Step::Pause(Pause::InsideHeader),
            _ => Step::Send,
        }
    }

    /// What follows from the time alone. `has_editor` says that its editor is still running.
    pub fn when_paused(&self, pause: Pause, now: Instant, has_editor: impl Fn() -> bool) -> Step {
        let waited = now.saturating_duration_since(self.since);
        match pause {
            Pause::InsideHeader if waited >= HEADER_WAIT => Step::Send,
            Pause::Unlocked(_) if waited >= RELOCK_WAIT || !has_editor() => Step::Send,
            Pause::Unlocked(_) => Step::Pause(pause),
            _ if waited < ABANDONED_AFTER || has_editor() => Step::Pause(pause),
            _ => Step::SetAside("it lay closed and undelivered for ten minutes".into()),
        }
    }
}
