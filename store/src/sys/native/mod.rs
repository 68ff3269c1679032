//! The back end for Linux, which the mount needs.

pub mod events;
pub mod files;
pub mod mount_table;
