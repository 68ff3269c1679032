//! The back end for Linux, which the mount needs.

pub mod events;
pub mod files;
mod inotify;
pub mod mount_table;
