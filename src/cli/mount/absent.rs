//! What stands in for the mount in a build that has none.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use smalltalk_store::{Agent, Store};

use crate::output::Out;
use crate::sys::WHY_NO_MOUNT;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Ignored: this st has no mount
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        bail!("{WHY_NO_MOUNT}; the other commands work on the plain tree, `st run` and `st launch` among them")
    }
}

pub struct Site(Infallible);

impl Site {
    pub fn choose(named: Option<PathBuf>) -> Result<(Store, Option<Self>)> {
        ensure!(named.is_none(), "{WHY_NO_MOUNT}; leave out --mount to use the plain tree");
        Ok((Store::from_env(None)?.plain()?.resolved(), None))
    }

    pub fn path(&self) -> &Path {
        match self.0 {}
    }

    pub fn start(&self, _: &Store) -> Result<()> {
        match self.0 {}
    }

    pub fn introduce(&self, _: &Agent) {}
}
