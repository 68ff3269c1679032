//! The folder where a peer's files land before they are let into the tree.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use smalltalk_store::{MessageId, Store, local};

use super::Location;

/// Deleted when dropped. What a killed process leaves goes when the next one finds itself alone.
pub struct Download {
    path: PathBuf,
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
        let path = parent.join(MessageId::fresh()?.to_string());
        local::create_private(&path)?;
        Ok(Self { path, _in_use: lock })
    }

    pub fn location(&self) -> Location {
        Location::Local(self.path.clone())
    }

    pub fn tree(&self) -> Store {
        Store::new(&self.path)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
