//! `st retire`.

use std::io::Write;

use anyhow::Result;
use smalltalk_store::Agent;
use smalltalk_store::client::Retired;
use smalltalk_store::text::counted;

use crate::output::{Out, progress};
use crate::process::exit;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// The agent, which must not be running; its mail is kept, and nothing is deleted
    #[arg(value_name = "agent")]
    agent: String,
    /// Bring it back
    #[arg(long)]
    undo: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let agent = Agent::new(&self.agent)?;
        let client = locate::client()?;
        if self.undo {
            let state = if client.restore(&agent)? { "is a member again" } else { "is a member already" };
            return Ok(writeln!(out, "{agent} {state}")?);
        }
        let Retired { is_new, claims, locks, unread, jobs, waiting, told } =
            progress::during("retiring", || client.retire(&agent))?;
        let state = if is_new { "has retired" } else { "had retired already" };
        writeln!(out, "{agent} {state}; `st retire {agent} --undo` brings it back")?;
        if claims + locks > 0 {
            writeln!(out, "freed {} and {}", counted(claims, "claim"), counted(locks, "lock"))?;
        }
        if unread > 0 {
            let jobs = if jobs > 0 { format!(", including {}", counted(jobs, "open job")) } else { String::new() };
            writeln!(out, "left in {agent}/inbox: {}{jobs}", counted(unread, "unread message"))?;
        }
        if waiting > 0 {
            writeln!(out, "held up by that: {}", counted(waiting, "other job"))?;
        }
        let mut reached = Vec::new();
        let mut failures = Vec::new();
        for (sender, notice) in told {
            match notice {
                Ok(()) => reached.push(sender.to_string()),
                Err(error) => failures.push(anyhow::anyhow!("{sender} was not told: {error}; then run this again")),
            }
        }
        if is_new && !reached.is_empty() {
            writeln!(out, "told {}", reached.join(", "))?;
        }
        exit::complain_of_all(&failures)
    }
}
