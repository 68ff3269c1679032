//! Getting a complete draft into the plain tree once, or else setting it aside, whatever crashes.

mod courier;
mod publish;
mod recovery;
mod spool;
mod undelivered;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use courier::{Courier, Lane};
use parking_lot::Mutex;
pub(crate) use publish::Failure;
use smalltalk_store::{FileName, Place};
pub(crate) use spool::{Record, Slot};

use crate::identity::Actor;
use crate::model::{DraftId, Target, place_path};

/// Past this size a file takes long to copy or to free.
pub(crate) const LARGE: u64 = 1 << 20;

/// One complete draft on its way.
pub(crate) struct Delivery {
    pub draft: DraftId,
    pub place: Place,
    pub typed: FileName,
    /// Its name in the plain tree.
    pub name: FileName,
    pub author: Actor,
    target: Target,
    size: u64,
    slot: Mutex<Option<Slot>>,
    outcome: OnceLock<Outcome>,
    is_finished: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The folder that it was bound for holds these bytes under its name.
    Delivered,
    /// The archive held them already, so nothing new arrived.
    AlreadyArchived,
    SetAside,
}

impl Delivery {
    /// Gives the slot back unless the record is of a complete draft.
    pub fn new(draft: DraftId, slot: Slot, record: Record, author: Actor) -> Result<Self, Slot> {
        let (Some(target), Record { place, typed, sealed: Some((name, size)), .. }) = (record.target(), record) else {
            return Err(slot);
        };
        let slot = Mutex::new(Some(slot));
        Ok(Self {
            draft,
            place,
            typed,
            name,
            author,
            target,
            size,
            slot,
            outcome: OnceLock::new(),
            is_finished: false.into(),
        })
    }

    /// Its delivered path, from the top of the mount.
    pub fn path(&self) -> PathBuf {
        place_path(&self.place).join(&self.name)
    }

    /// Known once readers of the plain tree see all that they ever will of it.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome.get().copied()
    }

    /// Whether its name is on disk too.
    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Acquire)
    }

    /// A message must not overtake its attachments, nor a file its own earlier version.
    fn must_follow(&self, earlier: &Self) -> bool {
        earlier.place == self.place
            && (earlier.name == self.name || earlier.name.family().is_some_and(|id| self.name.family() == Some(id)))
    }
}
