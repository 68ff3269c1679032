//! Running in the background: the mount's daemon, and the units that have a system start it or a sync.

#[cfg(mount)]
pub mod daemon;
mod launchd;
pub mod unit;
