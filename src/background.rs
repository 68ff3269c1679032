//! Threads that last until their work or the process ends.

use anyhow::{Context, Result};

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).context("cannot start a thread; raise the limit on processes (`ulimit -u`)")
}
