//! `st agents`, also called `st members`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use smalltalk_store::Status;
use smalltalk_store::overview::Member;
use smalltalk_store::text::one_line;

use crate::output::{Out, Tone, progress};
use crate::request::args::{given, suggest};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Only the agents in this state
    #[arg(long, value_name = "STATE")]
    #[arg(value_parser = suggest(Status::SETTABLE.into_iter().chain([Status::Unknown]).map(Status::as_str)))]
    status: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// With --json, add each agent's last activity, tasks and unread count
    #[arg(long)]
    enrich: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        ensure!(self.json || !self.enrich, "--enrich requires --json");
        let store = locate::store()?;
        let members = match given(&self.status).map(Status::from_word) {
            Some(None) => Vec::new(),
            status if self.enrich => progress::during("counting", || store.enriched_members(status.flatten()))?,
            status => store.members(status.flatten())?,
        };
        if self.json {
            out.json(&members)?;
        } else if out.is_terminal() {
            print_aligned(out, &members)?;
        } else {
            for Member { identity, status, name, .. } in &members {
                writeln!(out, "{identity}\t{status}\t{}", one_line(name.as_deref().unwrap_or_default()))?;
            }
        }
        Ok(())
    }
}

fn print_aligned(out: &mut Out, members: &[Member]) -> io::Result<()> {
    let width = members.iter().map(|member| member.identity.as_str().len()).fold(8, usize::max);
    let palette = out.palette();
    members.iter().try_for_each(|member| {
        let agent = palette.paint(Tone::Agent, &member.identity);
        let status = palette.paint(member.status.into(), member.status);
        match &member.name {
            Some(name) => writeln!(out, "{agent:width$} {status:10} {}", one_line(name).trim_end()),
            None => writeln!(out, "{agent:width$} {status}"),
        }
    })
}
