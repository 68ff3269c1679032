//! The mount that `st run` and `st launch` work on.

use std::path::{Path, PathBuf};

use anyhow::Result;
use smalltalk_mount::Options;
use smalltalk_mount::mountpoint::{self, Health};
use smalltalk_store::{Agent, Store, env_path};

use super::start;
use crate::{daemon, locate};

pub struct Site {
    path: PathBuf,
    is_live: bool,
}

impl Site {
    /// The plain tree, and where it is or will be mounted. Changes nothing.
    pub fn choose(named: Option<PathBuf>) -> Result<(Store, Option<Self>)> {
        let store = locate::plain_store(None)?;
        if named.is_none() && env_path("ST_MOUNT").is_none() {
            let mut mounts = mountpoint::list()?.into_iter().filter(|mounted| mounted.root == store.root());
            if let Some(mounted) = mounts.find(|mounted| matches!(mounted.health(), Health::Live(_))) {
                return Ok((store, Some(Self { path: mounted.path, is_live: true })));
            }
        }
        Ok((store, Some(Self { path: locate::mount_folder(named)?, is_live: false })))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Mounts, if need be.
    pub fn start(&self, store: &Store) -> Result<()> {
        if !self.is_live {
            daemon::launch(start::arguments(store, &Options::new(self.path.clone())))?;
        }
        Ok(())
    }

    /// Or else a name that the calling shell took in `.st/me` could outrank ST_AGENT.
    pub fn introduce(&self, agent: &Agent) {
        let _ = mountpoint::introduce(&self.path, agent);
    }
}
