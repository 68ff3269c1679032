//! `st violations`.

use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::{Growth, Reader};
use smalltalk_store::{Agent, unix_millis};

use crate::output::Out;
use crate::process::signal;
use crate::request::args::{age, parsed};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing events as they happen
    #[arg(short, long)]
    follow: bool,
    /// Print a JSON object for each event
    #[arg(long)]
    json: bool,
    /// Only what this agent did, or what an unknown hand did in its folder
    #[arg(long, value_name = "AGENT")]
    agent: Option<String>,
    /// Only events this recent, as in 10m, or since a date, today or yesterday
    #[arg(long, value_name = "DURATION")]
    since: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let agent: Option<Agent> = parsed(&self.agent)?;
        let age = age(&self.since)?;
        let since = unix_millis(age.and_then(|age| SystemTime::now().checked_sub(age)).unwrap_or(UNIX_EPOCH));
        let client = locate::client()?;
        let log = || format!("the log is in {}", shell_path(client.store().root().join(".st/violations.log")));
        let state = client.plain().with_context(log)?.local_state()?;
        let (mut log, mut growth) = (Reader::new(&state), Growth::new(&state));
        if self.follow {
            signal::exit_on_stop()?;
            signal::exit_when_reader_leaves();
        }
        loop {
            match log.read()? {
                Some(event) if event.ts < since || agent.as_ref().is_some_and(|agent| !event.concerns(agent)) => {}
                Some(event) if self.json => writeln!(out, "{}", event.to_json())?,
                Some(event) => writeln!(out, "{}", out.palette().paint(event.kind.into(), &event))?,
                None if self.follow => {
                    out.flush()?;
                    growth.wait();
                }
                None => return Ok(()),
            }
        }
    }
}
