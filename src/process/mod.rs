//! This program's own process: its threads and children, its signals, and how it ends.

pub mod background;
pub mod exit;
pub mod plugin;
pub mod signal;
