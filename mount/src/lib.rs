//! A FUSE filesystem that shows a smalltalk tree and enforces its rules.
//!
//! [`mountpoint::prepare`] readies a folder and [`Keeper::start`] mounts on it. The keeper's child, the [`Daemon`],
//! passes the kernel's requests to a [`serving::Server`], which knows no kernel, so the model test does the same.
//!
//! It needs Linux, and is empty on any other system.

#![cfg(target_os = "linux")]
#![deny(missing_docs)]

// `docs/architecture.md` describes these parts, and the one direction in which they import each other.
mod connection;
mod delivery;
mod drafts;
mod fs;
mod fuse;
mod identity;
mod keeper;
mod kernel_cache;
mod logbook;
mod model;
pub mod mountpoint;
mod protocol;
mod report;
mod rules;
mod server;
mod slow;
mod sys;
mod tree;
mod views;
mod wire;

pub use fuse::Daemon;
pub use keeper::Keeper;
pub use model::{DaemonFacts, Error, Options, Result};
pub use sys::{close_inherited_descriptors, tune_allocator};

/// What it takes to serve requests with no kernel, and with a clock and processes of one's own.
pub mod serving {
    pub use crate::fs::{Call, Changes, Core, Opcode, RenameMode, Request};
    pub use crate::identity::Caller;
    pub use crate::model::{HandleId, Ino, KernelRead, OpenFlags, ROOT_INO, Reply};
    pub use crate::server::Server;
    pub use crate::slow::Attempt;
    pub use crate::sys::{AgentVariables, Clock, Processes};
}
