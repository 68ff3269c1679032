//! `st overview`.

use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use smalltalk_store::overview::{Cache, DEFAULT_RECENT, Overview};

use crate::output::{Out, Tone, progress};
use crate::request::args::number;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// How many recent events to show [default: 10]
    #[arg(long, value_name = "N")]
    recent: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let recent = number(&self.recent, "--recent must be a non-negative integer")?;
        let recent = recent.map_or(DEFAULT_RECENT, |count| count as usize);
        let client = locate::client()?;
        let agent = client.me()?;
        let overview =
            progress::during("counting", || Overview::gather(client.store(), recent, &mut Cache::default()))?;
        if self.json {
            return Ok(out.json(&overview.report(&agent, SystemTime::now()))?);
        }
        let sent = progress::during("counting", || client.store().last_sent())?;
        let palette = out.palette();
        for line in overview.render(&agent, SystemTime::now(), &sent).lines() {
            let is_heading = line.starts_with(char::is_alphabetic);
            writeln!(out, "{}", palette.paint(if is_heading { Tone::Strong } else { Tone::Plain }, line))?;
        }
        Ok(())
    }
}
