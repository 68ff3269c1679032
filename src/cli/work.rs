//! `st work`.

use std::io::Write;

use anyhow::Result;
use smalltalk_store::parse_duration;

use crate::output::{Out, note};
use crate::process::exit::{self, TIMED_OUT};
use crate::request::args::given;
use crate::request::{identity, locate};

#[derive(clap::Args)]
pub struct Args {
    /// Give up after this long, as in 30s or 5m, with exit code 124
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let timeout = given(&self.timeout).map(parse_duration).transpose()?;
        identity::require_holder()?;
        let passed_over = |reason| exit::complain(format_args!("passed over a message: {reason}"));
        let client = locate::client()?;
        let Some(work) = client.work(timeout, passed_over)? else {
            client.awaited_homes().iter().for_each(|home| note!("# {}", home.why_waiting()));
            return Err(TIMED_OUT.into());
        };
        Ok(if self.json { out.json(&work) } else { write!(out, "{work}") }?)
    }
}
