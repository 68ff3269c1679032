//! Passing values, with the open files in them, from one process of a mount to another.

mod channel;
pub(crate) mod packing;

pub(crate) use channel::Channel;
pub(crate) use packing::Passed;
