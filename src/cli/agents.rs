//! `st agents`, also called `st members`.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::Result;
use smalltalk_store::overview::Member;
use smalltalk_store::text::one_line;
use smalltalk_store::{Status, unix_millis};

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
    /// Add what each agent is doing, and with --json also its last activity, tasks and unread count
    #[arg(long)]
    enrich: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let store = client.store();
        let mut members = match given(&self.status).map(Status::from_word) {
            Some(None) => Vec::new(),
            status if self.enrich && self.json => {
                progress::during("counting", || store.enriched_members(status.flatten()))?
            }
            status => store.members(status.flatten())?,
        };
        for member in members.iter_mut().filter(|_| self.enrich) {
            member.doing = store.activity(&member.identity).map(|activity| client.may_see(activity));
        }
        if self.json {
            out.json(&members)?;
        } else if out.is_terminal() {
            print_aligned(out, &members)?;
        } else {
            for member @ Member { identity, status, name, .. } in &members {
                let doing = if self.enrich { format!("\t{}", doing(member)) } else { String::new() };
                writeln!(out, "{identity}\t{status}\t{}{doing}", one_line(name.as_deref().unwrap_or_default()))?;
            }
        }
        Ok(())
    }
}

fn doing(member: &Member) -> String {
    member.doing.as_ref().map(|activity| activity.describe(unix_millis(SystemTime::now()))).unwrap_or_default()
}

fn print_aligned(out: &mut Out, members: &[Member]) -> io::Result<()> {
    let width = members.iter().map(|member| member.identity.as_str().len()).fold(8, usize::max);
    let names = members.iter().filter_map(|member| member.name.as_ref());
    let name_width = names.map(|name| name.chars().count() + 2).fold(0, usize::max);
    let palette = out.palette();
    members.iter().try_for_each(|member| {
        let agent = palette.paint(Tone::Agent, &member.identity);
        let status = palette.paint(member.status.into(), member.status);
        let name = one_line(member.name.as_deref().unwrap_or_default());
        match format!("{name:name_width$}{}", doing(member)).trim_end() {
            "" => writeln!(out, "{agent:width$} {status}"),
            rest => writeln!(out, "{agent:width$} {status:10} {rest}"),
        }
    })
}
