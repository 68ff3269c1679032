//! A FUSE filesystem that shows a smalltalk tree and enforces its rules.
//!
//! [`mountpoint::prepare`] readies a folder and [`Daemon::start`] mounts on it. The daemon passes the
//! kernel's requests to a [`core::Core`], which knows no kernel and can be driven by hand, given a
//! [`world`] to run in.
//!
//! It needs Linux, and is empty on any other system.

#![cfg(target_os = "linux")]
#![deny(missing_docs)]

// `docs/architecture.md` describes these parts, and the one direction in which they import each other.
mod delivery;
mod drafts;
mod fs;
mod fuse;
mod identity;
mod jobs;
mod kernel_cache;
mod model;
pub mod mountpoint;
mod report;
mod rules;
mod sys;
mod tree;
mod views;

pub use fuse::{Daemon, Stopper};
pub use identity::{Caller, Identities};
pub use model::{Error, Options, ROOT_INO, Result};
pub use sys::{close_inherited_descriptors, tune_allocator};

/// The filesystem itself. Each request is a method of [`Core`](core::Core).
pub mod core {
    pub use crate::fs::{About, Changes, Core, Listed, RenameMode, Wait};
    pub use crate::model::{Attributes, Caching, Fault, HandleId, OpenMode, Opened, Reply, Shape, Stat};
}

/// What the core needs from outside itself. Tests pass in their own.
pub mod world {
    pub use crate::kernel_cache::Kernel;
    pub use crate::model::Ino;
    pub use crate::sys::{AgentVariables, Clock, Processes, SystemClock};
}
