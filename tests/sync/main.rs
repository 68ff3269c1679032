//! Sync, through the built binary and real rsync, sshd and Syncthing.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../support/mod.rs"]
mod support;

mod case;
mod commands;
mod convergence;
mod failed_jobs;
mod guarantees;
mod halves;
mod home_records;
mod home_shown;
mod idle;
mod interrupted;
mod large_archive;
mod missing;
mod old_rsync;
mod peers;
#[cfg(mount)]
mod play;
mod records;
mod removals;
mod retire;
mod retries;
mod rig;
mod shared_queue;
#[cfg(mount)]
mod shared_queue_at_desks;
mod shared_queue_state;
#[cfg(mount)]
mod syncthing;
mod trim_index;
mod trimmed;
mod trimmed_here;
#[cfg(mount)]
mod two_hundred_jobs;
mod versions;
mod watch;
