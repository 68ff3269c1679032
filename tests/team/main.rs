//! `st team`, with real tmux.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod attaching;
mod crew;
mod file;
mod lifecycle;
mod passing;
mod worktrees;
