//! The mount's nouns: nodes, names, paths and errors.

mod address;
mod answers;
mod contents;
mod daemon_facts;
mod error;
mod group;
mod node;
mod options;
mod paths;
mod reads;
mod target;
mod view_node;

pub(crate) use address::Address;
pub use answers::{Attributes, Caching, Fault, HandleId, Ino, OpenFlags, Opened, ROOT_INO, Reply, Shape, Stat};
pub(crate) use answers::{NOT_FOUND, STALE};
pub(crate) use contents::Contents;
pub use daemon_facts::DaemonFacts;
pub(crate) use daemon_facts::{OWN_PROGRAM, SUCCESSOR};
pub use error::{Error, Result};
pub(crate) use group::{Group, InGroup};
pub(crate) use node::{Desk, DraftId, Node, place_path, role_of};
pub use options::Options;
pub(crate) use paths::Paths;
pub use reads::KernelRead;
pub(crate) use reads::{Claiming, Working};
pub(crate) use target::{Letter, ReplyName, Target};
pub(crate) use view_node::*;
