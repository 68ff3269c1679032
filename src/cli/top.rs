//! `st top`.

use std::io::IsTerminal;

use anyhow::{Result, ensure};

use crate::output::Out;
use crate::process::signal;
use crate::request::args::given;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Who writes and archives [default: $ST_AGENT]
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let mut client = locate::client()?;
        if let named @ Some(_) = given(&self.agent) {
            let agent = client.author(named)?;
            client = client.acting_as(agent);
        }
        // An invalid name is reported now, while the terminal is still the shell's.
        client.actor()?;
        let can_draw = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        ensure!(
            can_draw && out.is_terminal() && std::io::stdin().is_terminal(),
            "top needs a terminal; in a script, use `st overview`, `st watch` or `st violations`"
        );
        // A terminal can close without a SIGHUP.
        signal::exit_when_reader_leaves();
        crate::top::run(&client, out.palette().is_on())
    }
}
