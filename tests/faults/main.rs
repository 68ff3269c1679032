//! No mail is lost, whatever fails: crashes, failing system calls, a hostile machine, a hostile tree.

#![cfg(mount)]
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../support/mod.rs"]
mod support;

mod content;
mod crashes;
mod durability;
mod ending_jobs;
mod environment;
mod failing_commands;
mod failing_mount;
mod flush;
mod groups;
mod growth;
mod hook_cost;
mod large;
mod letters;
mod load;
mod restarts;
mod script;
mod soak;
mod strace;

/// A number by which `scripts/soak` makes a test longer.
fn setting(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}
