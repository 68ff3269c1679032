//! Reads that can wait for ever.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use smalltalk_store::Agent;
use smalltalk_store::claims::Claimant;

use super::{HandleId, Ino, WorkFile};
use crate::wire::packing;

/// An open `.st/claim/<queue>`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Claiming {
    pub queue: Agent,
    pub by: Claimant,
    pub blocks: bool,
}

/// An open `.st/work`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Working {
    pub by: Claimant,
    pub file: WorkFile,
    /// When a read stops waiting.
    #[serde(with = "packing")]
    pub until: Option<Instant>,
}

/// A READ as the kernel sent it, so that it can be put to another daemon.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KernelRead {
    pub(crate) request: u64,
    pub(crate) ino: Ino,
    pub(crate) handle: HandleId,
    pub(crate) offset: u64,
    pub(crate) size: u32,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) thread: u32,
}
