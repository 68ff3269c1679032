//! One draft: its bytes, and who wrote them.

use std::io;
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};
use smalltalk_store::header::{Awaiting, Head, Refusal, Ties};
use smalltalk_store::{FileName, read_at};

use super::state::{Flaw, State};
use crate::delivery::{Delivery, Nature, Record, Slot};
use crate::identity::Actor;
use crate::model::{Address, DraftId, Node, Target};
use crate::rules::Breach;
use crate::wire::packing;

/// A file's device, inode and mtime.
pub(super) type Version = ((u64, u64), SystemTime);

/// What the index made of a job's `after`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Resolution {
    pub awaiting: Awaiting,
    pub verdict: Result<Ties, Refusal>,
}

/// Nothing outside `drafts` ever holds one.
#[derive(Serialize, Deserialize)]
pub(super) struct Draft {
    pub id: DraftId,
    pub address: Address,
    pub target: Target,
    pub state: State,
    pub bytes: Bytes,
    pub author: Actor,
    pub certainty: Certainty,
    pub writers: Writers,
    /// Whether its start has passed the checks on what it says.
    pub is_vetted: bool,
    /// What its `after` was last found to name.
    pub resolution: Option<Resolution>,
    /// Whether a desk refused what it says.
    pub was_refused: bool,
    /// What its author had sent last when it was last opened.
    pub follows: Option<DraftId>,
    pub was_noticed_open: bool,
    /// The file that it is to replace, as that was when it took the name.
    pub predecessor: Option<Version>,
    /// The name that it had, if its present one only adds to that.
    pub moved_aside_from: Option<FileName>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Bytes {
    pub slot: Slot,
    pub size: u64,
    pub modified: SystemTime,
    /// How many were written. Fewer than `size` leave a hole.
    pub filled: u64,
    /// The size of the file that it overwrites, if its writer has not truncated that.
    pub must_cover: u64,
    /// Whether it was opened for reading too, as a program does that means to map it.
    pub may_be_mapped: bool,
}

/// A shell opens a redirection before the command's environment is in place, so the first write has
/// the last word on who the author is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Certainty {
    /// The opener may not write here, but is a forked shell that may become someone who may.
    OnTrust,
    Opened,
    Wrote,
}

/// The processes behind a draft. Those of another PID namespace leave no trace here.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Writers {
    /// Whoever opened, wrote or renamed it since it was last started over.
    pub all: Vec<u32>,
    /// Who opened it while nobody else had it open.
    pub opener: Option<u32>,
    pub last: Option<u32>,
    /// When one of them last closed it, unless it was written since.
    #[serde(with = "packing")]
    pub flushed: Option<Instant>,
}

impl Writers {
    pub fn add(&mut self, pid: Option<u32>) {
        self.all.extend(pid.filter(|pid| !self.all.contains(pid)));
    }

    pub fn include(&self, pid: Option<u32>) -> bool {
        pid.is_some_and(|pid| self.all.contains(&pid))
    }

    /// Whether some process is among both, or else none can be seen behind either.
    pub fn overlap(&self, other: &Self) -> bool {
        self.all.iter().any(|pid| other.all.contains(pid)) || self.all.is_empty() && other.all.is_empty()
    }
}

impl Draft {
    /// The file that its writer takes it for.
    pub fn node(&self) -> Node {
        self.address.node()
    }

    pub fn record(&self) -> Record {
        let is_unawaited = self.target == Target::Scratch || self.state.failed_write().is_some();
        let nature = if is_unawaited { Nature::Unawaited } else { Nature::Ordinary };
        Record { nature, job: self.target.job().cloned(), ..Record::new(&self.address, self.author.agent().cloned()) }
    }

    /// Whether its writer may take it for its desk's latest message, rather than `sent`.
    pub fn supersedes(&self, sent: &Delivery) -> bool {
        let address = &self.address;
        address.desk.is_some() && address.is_in_inbox() && !address.name.is_litter() && self.follows == Some(sent.draft)
    }

    /// Whether it would go only after a few quiet seconds, were it closed now.
    pub fn is_doubtful(&self) -> bool {
        matches!(self.target, Target::Doubtful(_))
            || self.bytes.size == 0 && self.address.desk.is_some() && self.target.is_attachment()
    }

    /// As much of its start as a header can span.
    pub fn start(&self) -> io::Result<Vec<u8>> {
        read_at(self.bytes.slot.file(), 0, self.bytes.size.min(Head::WINDOW as u64) as usize)
    }

    pub fn head(&self, start: &[u8]) -> Head {
        Head::parse(start, start.len() as u64 == self.bytes.size)
    }

    pub fn is_nanos_lock(&self) -> bool {
        read_at(self.bytes.slot.file(), 0, 6).is_ok_and(|start| start == b"b0nano")
    }

    /// What it would still lack, were it bound for `target`. An attachment may be sparse.
    pub fn shortfall(&self, target: &Target) -> Option<(Flaw, Breach)> {
        let Bytes { size, filled, must_cover, may_be_mapped, .. } = self.bytes;
        let is_unfilled = filled < size && (!target.is_attachment() || may_be_mapped && filled == 0);
        match target {
            Target::Scratch => None,
            _ if size < must_cover => Some((Flaw::Partial, Breach::PartialWrite)),
            _ => is_unfilled.then_some((Flaw::Unfilled, Breach::Unfilled)),
        }
    }
}
