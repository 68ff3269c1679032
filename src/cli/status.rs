//! `st status`.

use std::io::Write;

use anyhow::{Result, ensure};
use smalltalk_store::Status;

use super::args::suggest;
use super::{Out, Tone, identity};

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
        let (store, palette) = (super::store()?, out.palette());
        let Some(word) = self.set else {
            let status = store.status(&identity::resolve(&store, self.agent.as_deref())?);
            return Ok(writeln!(out, "{}", palette.paint(tone(status), status))?);
        };
        ensure!(!word.is_empty(), "--set requires a state value");
        let status = Status::settable(&word)?;
        let agent = identity::name(self.agent.as_deref())?;
        store.create_agent(&agent)?;
        store.set_status(&agent, status)?;
        Ok(writeln!(out, "status: {}", palette.paint(tone(status), status))?)
    }
}

pub fn tone(status: Status) -> Tone {
    match status {
        Status::Available => Tone::Good,
        Status::Busy | Status::Away => Tone::Warning,
        Status::Dnd => Tone::Bad,
        Status::Offline | Status::Unknown => Tone::Faint,
    }
}
