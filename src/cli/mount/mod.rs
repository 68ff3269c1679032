//! The verbs that need FUSE: `st mount`, `st unmount`, `st mounts`, `st run` and `st launch`.

pub mod launch;
pub mod list;
pub mod run;
pub mod start;
pub mod stop;
