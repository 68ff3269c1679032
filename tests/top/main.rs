//! `st top`, in a real terminal.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

#[cfg(mount)]
mod team;
mod terminal;
mod tmux;
