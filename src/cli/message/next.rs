//! `st message next`.

use anyhow::{Result, ensure};
use smalltalk_store::Mail;

use crate::output::Out;
use crate::process::exit::{self, Exit};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Whose inbox; any number of workers may share one [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Print a JSON object, as `read --json` does
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let agent = client.agent(self.agent.as_deref())?;
        let next = client.next(&agent)?;
        next.problems.iter().for_each(exit::complain);
        let Some(message) = next.message else {
            ensure!(!next.problems.is_empty(), "no messages in {agent}'s inbox");
            return Err(Exit(1).into());
        };
        let attachments: Vec<_> =
            next.attachments.into_iter().map(|name| Mail { name, ..message.mail.clone() }).collect();
        super::read::print(out, &message, &attachments, self.json)?;
        // Here they have moved, so even a reader of the JSON is told where they are.
        if self.json { super::read::print_attachments(out, &attachments) } else { Ok(()) }
    }
}
