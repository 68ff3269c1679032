//! A FUSE filesystem that shows a smalltalk tree and enforces its rules.
//!
//! [`mountpoint::prepare`] readies a folder and [`Daemon::start`] mounts on it. The rules are in
//! [`core::Core`], which knows no kernel and can be driven by hand, given a [`world`] to run in.

#![deny(missing_docs)]

mod auditor;
mod caller;
pub mod core;
mod daemon;
mod descriptors;
mod drafts;
mod error;
mod inboxes;
mod indexer;
mod inodes;
pub mod mountpoint;
mod node;
mod options;
mod policy;
mod process;
mod procfs;
mod recent;
mod reporter;
mod views;
pub mod world;

pub use caller::{Caller, Identities};
pub use daemon::{Daemon, Stopper};
pub use error::{Error, Result};
pub use inodes::ROOT_INO;
pub use options::Options;
pub use process::{close_inherited_descriptors, tune_allocator};
