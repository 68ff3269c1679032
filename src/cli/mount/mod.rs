//! `st mount`, `st unmount` and `st mounts`, and the verbs that use a mount where there can be one: `st run` and
//! `st launch`.

pub mod launch;
pub mod run;
mod sharing;
mod waking;

#[cfg(mount)]
pub mod list;
#[cfg(mount)]
pub mod site;
#[cfg(mount)]
pub mod start;
#[cfg(mount)]
pub mod stop;

#[cfg(not(mount))]
pub mod absent;
#[cfg(not(mount))]
pub use {absent as list, absent as site, absent as start, absent as stop};
