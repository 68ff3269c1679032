//! What stands in for the mount in a build that has none.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use smalltalk_store::{Agent, Client, Store};

use super::sharing::Sharing;
use crate::output::{Out, note};
use crate::sys::WHY_NO_MOUNT;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[command(flatten)]
    sharing: Sharing,
    /// Ignored: this st has no mount
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        // Launched agents keep a desk's rules here too, so a queue with an owner must be shared.
        if !self.sharing.changes()?.is_empty() {
            self.sharing.apply(Client::open(None)?)?;
            note!("# recorded which inboxes are shared; {WHY_NO_MOUNT}");
            return Ok(());
        }
        bail!("{WHY_NO_MOUNT}; the other commands work on the plain tree, `st run` and `st launch` among them")
    }
}

pub struct Site(Infallible);

impl Site {
    pub fn choose(named: Option<PathBuf>, _: &Agent) -> Result<(Store, Option<Self>)> {
        ensure!(named.is_none(), "{WHY_NO_MOUNT}; leave out --mount to use the plain tree");
        Ok((Client::open(None)?.plain()?.resolved(), None))
    }

    pub fn path(&self) -> &Path {
        match self.0 {}
    }

    pub fn desk(&self, _: &Agent) -> PathBuf {
        match self.0 {}
    }

    pub fn start(&self, _: &Store) -> Result<()> {
        match self.0 {}
    }

    pub fn introduce(&self, _: &Agent) {}
}
