//! Drafts: what is written through the mount, from its first byte until it is in the plain tree.

pub(crate) mod compose;
pub(crate) mod courier;
pub(crate) mod delivery;
mod draft;
pub(crate) mod recovery;
pub(crate) mod spool;
mod table;
pub(crate) mod target;
pub(crate) mod undelivered;

pub(crate) use draft::{Contents, Doom, Draft, DraftId, Pause, Stage, Step, Version, read_at, slice};
pub(crate) use table::Drafts;
