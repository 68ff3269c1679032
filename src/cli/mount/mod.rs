//! The verbs that need FUSE: `st mount`, `st unmount`, `st mounts` and `st run`.

pub mod list;
pub mod run;
pub mod start;
pub mod stop;
