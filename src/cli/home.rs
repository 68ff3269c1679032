//! `st home`.

use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use smalltalk_store::client::Taken;
use smalltalk_store::{Agent, Client, format_age, unix_millis};

use crate::output::{Out, Tone, note};
use crate::request::locate;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Make this machine the home, as when the old one is gone for good
    ///
    /// Until the old home has synced, both hand out jobs, so a job may run twice.
    Take {
        /// The queues
        #[arg(value_name = "queue", required_unless_present = "all", conflicts_with = "all")]
        queues: Vec<String>,
        /// Every queue that has a home
        #[arg(long)]
        all: bool,
    },
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let Some(Verb::Take { queues, all }) = self.verb else { return list(&client, self.json, out) };
        let queues = queues.iter().map(|queue| Agent::new(queue)).collect::<Result<Vec<_>, _>>()?;
        let taken = client.take_homes((!all).then_some(&queues))?;
        if taken.is_empty() {
            note!("# {NONE}");
        }
        for Taken { queue, before } in taken {
            match before {
                Some(home) if home.is_here => writeln!(out, "{queue} has its home here already")?,
                Some(home) => writeln!(out, "{queue} has its home here now, and no longer at {}", home.place())?,
                None => writeln!(out, "{queue} has its home here now")?,
            }
        }
        Ok(())
    }
}

const NONE: &str = "no queue has a home yet; the machine that first serves one becomes its home";

fn list(client: &Client, is_json: bool, out: &mut Out) -> Result<()> {
    let homes = client.homes()?;
    if is_json {
        return Ok(out.json_array(&homes)?);
    }
    if homes.is_empty() {
        note!("# {NONE}");
    }
    let now = unix_millis(SystemTime::now());
    for home in homes {
        out.row(&[
            (Tone::Plain, home.queue.as_str()),
            (Tone::Plain, if home.is_here { "here" } else { "away" }),
            (Tone::Plain, &home.place()),
            (Tone::Faint, &format_age(now.saturating_sub(home.since))),
        ])?;
    }
    Ok(())
}
