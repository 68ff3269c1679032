//! `st top`.

use std::io::IsTerminal;

use anyhow::{Result, ensure};

use crate::args::given;
use crate::output::Out;
use crate::{identity, locate, signal};

#[derive(clap::Args)]
pub struct Args {
    /// Who writes and archives [default: $ST_AGENT]
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let store = locate::store()?;
        let me = match given(&self.agent) {
            None => identity::from_env()?,
            named => Some(identity::author(&store, named)?),
        };
        let can_draw = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        ensure!(
            can_draw && out.is_terminal() && std::io::stdin().is_terminal(),
            "top needs a terminal; in a script, use `st overview`, `st watch` or `st violations`"
        );
        // A terminal can close without a SIGHUP.
        signal::exit_when_reader_leaves();
        crate::top::run(&store, me, out.palette().is_on())
    }
}
