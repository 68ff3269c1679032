//! What a keeper and its daemons say to each other.
//!
//! A keeper lasts as long as its mount, so it talks to the daemons of later releases. Nothing here may be renamed or
//! removed. A field that is added needs a default, and a keeper takes a report that it does not know for a death.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use smalltalk_store::Store;

use crate::model::{HandleId, Options};
use crate::wire::{Passed, packing};

/// What lasts as long as the mount.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Site {
    #[serde(with = "packing")]
    pub root: PathBuf,
    #[serde(with = "packing")]
    pub state_home: PathBuf,
    pub is_durable: bool,
    pub options: Options,
    pub started: SystemTime,
    /// Its `major:minor` in the mount table.
    pub device: String,
    pub connection: Connection,
    pub logbook: [Passed; 2],
}

impl Site {
    pub fn store(&self) -> Store {
        Store::new(&self.root).with_durability(self.is_durable).with_state_home(&self.state_home)
    }
}

/// The open `/dev/fuse`, and what the kernel offered on it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Connection {
    pub file: Passed,
    pub version: (u32, u32),
    pub capabilities: u64,
}

/// The first that a daemon hears.
#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub site: Site,
    /// How many daemons were started before this one.
    pub generation: u64,
    /// How many of them died.
    pub crashes: u64,
    pub arrival: Arrival,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Arrival {
    First,
    AfterCrash(Sessions),
    /// With a socket to the daemon that still serves. The keeper's next word is [`Go`].
    Upgrade(Passed),
}

/// Tells a successor that the mount is its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Go(pub Sessions);

/// The files that hold the sessions.
pub(crate) type Sessions = BTreeMap<HandleId, Passed>;

/// What a daemon tells its keeper.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// It answers the kernel.
    Ready,
    /// It has answered so many requests that it can be taken to work.
    Steady,
    /// It cannot start.
    Failed(String),
    /// The mount is over.
    Ended,
    /// This file holds a session, which must outlast the daemon.
    Keep(HandleId, Passed),
    LetGo(HandleId),
    /// Start this program, and give it this socket.
    StartSuccessor {
        program: Passed,
        socket: Passed,
    },
    EndSuccessor,
    /// The successor has accepted the state, and this daemon will do nothing more.
    HandOver,
}

/// What a successor tells the daemon before it: once when it is prepared, and once when it has checked the state.
pub(crate) type Consent = Result<(), String>;
