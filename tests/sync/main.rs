//! Sync, through the built binary and real rsync, sshd and Syncthing.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod convergence;
mod guarantees;
mod interrupted;
mod peers;
#[cfg(feature = "mount")]
mod play;
mod rig;
#[cfg(feature = "mount")]
mod syncthing;
mod trimmed;
mod watch;
