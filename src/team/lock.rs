//! A team's locks. The kernel frees them with their process.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use smalltalk_store::local::create_private;
use smalltalk_store::teams::Team;
use smalltalk_store::{Error, Store};

/// Waits until no other `up` or `down` of `team` is under way, and keeps it so.
pub fn take_turn(store: &Store, team: &Team) -> Result<File> {
    hold(&store.local_state()?.teams().join(format!("{}.lock", team.id)))
}

/// The file that `down` holds while it stops the agents.
pub fn stopping(store: &Store, team: &Team) -> Result<PathBuf> {
    Ok(store.local_state()?.teams().join(format!("{}.stopping", team.id)))
}

pub fn hold(path: &Path) -> Result<File> {
    path.parent().map(create_private).transpose()?;
    let file = File::options().create(true).append(true).open(path);
    Ok(file.and_then(|file| file.lock().map(|()| file)).map_err(|cause| Error::io("lock", path, cause))?)
}

/// Waits while `path` is held.
pub fn wait_for(path: &Path) {
    _ = File::open(path).and_then(|file| file.lock_shared());
}
