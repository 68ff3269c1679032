//! `st status`.

use std::io::Write;

use anyhow::{Result, ensure};
use smalltalk_store::Status;

use crate::output::Out;
use crate::request::args::suggest;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Whose status [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Set the status; others believe it for 15 minutes
    #[arg(long, value_name = "STATE", num_args = 0..=1, default_missing_value = "")]
    #[arg(value_parser = suggest(Status::SETTABLE.map(Status::as_str)))]
    set: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let palette = out.palette();
        let Some(word) = self.set else {
            let status = client.store().status(&client.agent(self.agent.as_deref())?);
            return Ok(writeln!(out, "{}", palette.paint(status.into(), status))?);
        };
        ensure!(!word.is_empty(), "--set requires a state value");
        let status = Status::settable(&word)?;
        client.set_status(&client.name(self.agent.as_deref())?, status)?;
        Ok(writeln!(out, "status: {}", palette.paint(status.into(), status))?)
    }
}
