//! What a person runs to look after a machine: `st top`, `st doctor`, the units and the man pages.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod doctor;
#[cfg(portable)]
mod launchd;
mod man_pages;
#[cfg(mount)]
mod team;
mod terminal;
mod tmux;
#[cfg(mount)]
mod units;
