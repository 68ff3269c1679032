//! The back end for macOS. It runs on Linux too, where it is tested.

pub mod events;
pub mod files;
pub mod mount_table;
