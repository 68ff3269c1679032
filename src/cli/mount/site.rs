//! The mount that `st run` and `st launch` work on.

use std::path::{Path, PathBuf};

use anyhow::Result;
use smalltalk_mount::Options;
use smalltalk_mount::mountpoint::{self, Health, Mounted};
use smalltalk_store::{Agent, Client, Store, env_path, mounts};

use super::start;
use crate::request::locate;
use crate::service::daemon;

pub struct Site {
    path: PathBuf,
    state: State,
}

#[derive(PartialEq)]
enum State {
    /// It may have to be mounted.
    Unknown,
    Live,
    /// It is only the agent's desk, bound into a sandbox without the rest of its mount.
    BoundDesk,
}

impl Site {
    /// The plain tree, and where it is or will be mounted. Changes nothing.
    pub fn choose(named: Option<PathBuf>, agent: &Agent) -> Result<(Store, Option<Self>)> {
        let given = named.clone().or_else(|| env_path("ST_ROOT")).map(|path| mounts::absolute(&path));
        if let Some(path) = given
            && let Some(owner) = mounts::bound_desk(&path)
        {
            let client = Client::open(Some(path.clone()))?;
            // Another agent needs the whole mount, which is in reach only if the plain tree is.
            if owner == *agent || named.is_some() || client.is_through_mount() {
                client.check_author(agent)?;
                return Ok((client.store().clone(), Some(Self { path, state: State::BoundDesk })));
            }
        }
        let store = locate::plain_store()?;
        if named.is_none() && env_path("ST_MOUNT").is_none() {
            let mut tops = mountpoint::list()?.into_iter().filter(|mounted| mounted.root == store.root());
            let is_live =
                |mounted: &Mounted| mounts::is_mount(&mounted.path) && matches!(mounted.health(), Health::Live(_));
            if let Some(mounted) = tops.find(is_live) {
                return Ok((store, Some(Self { path: mounted.path, state: State::Live })));
            }
        }
        Ok((store, Some(Self { path: locate::mount_folder(named)?, state: State::Unknown })))
    }

    pub fn desk(&self, agent: &Agent) -> PathBuf {
        if self.state == State::BoundDesk { self.path.clone() } else { self.path.join(agent.desk_name()) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Mounts, if need be.
    pub fn start(&self, store: &Store) -> Result<()> {
        if self.state == State::Unknown {
            daemon::launch(start::arguments(store, &Options::new(self.path.clone())))?;
        }
        Ok(())
    }

    /// Or else a name that the calling shell took in `.st/me` could outrank ST_AGENT.
    pub fn introduce(&self, agent: &Agent) {
        let _ = mountpoint::introduce(&self.path, agent);
    }
}
