//! What a person runs to look after a machine: `st doctor`, the services and the man pages.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod doctor;
#[cfg(portable)]
mod launchd;
mod man_pages;
#[cfg(mount)]
mod units;
