//! The folder where a peer's files land before they are let into the tree.

use std::fs::{self, File};

use anyhow::{Context, Result};
use smalltalk_store::{Store, local};
use tempfile::TempDir;

use super::Location;

/// Deleted when dropped. What a killed process leaves goes when the next one finds itself alone.
pub struct Download {
    folder: TempDir,
    _in_use: File,
}

impl Download {
    pub fn new(store: &Store) -> Result<Self> {
        let parent = store.local_state()?.cache().join("sync");
        local::create_private(&parent)?;
        let failed = || format!("cannot use {}; point XDG_STATE_HOME at a local disk", parent.display());
        let lock = File::create(parent.with_extension("lock")).with_context(failed)?;
        if lock.try_lock().is_ok() {
            for abandoned in fs::read_dir(&parent).with_context(failed)?.flatten() {
                let _ = fs::remove_dir_all(abandoned.path());
            }
        }
        lock.lock_shared().with_context(failed)?;
        Ok(Self { folder: TempDir::new_in(&parent).with_context(failed)?, _in_use: lock })
    }

    pub fn location(&self) -> Location {
        Location::Local(self.folder.path().into())
    }

    pub fn tree(&self) -> Store {
        Store::new(self.folder.path()).with_durability(false)
    }
}
