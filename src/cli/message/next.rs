//! `st message next`.

use std::io::Write;

use anyhow::{Result, ensure};

use crate::exit::{self, Exit};
use crate::output::{Out, heading};
use crate::{identity, locate};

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
        let store = locate::store()?;
        let agent = identity::resolve(&store, self.agent.as_deref())?;
        let claim = store.mailboxes(&agent)?.claim_next()?;
        claim.problems.iter().for_each(exit::complain);
        let Some(message) = claim.message else {
            ensure!(!claim.problems.is_empty(), "no messages in {agent}'s inbox");
            return Err(Exit(1).into());
        };
        super::read::print(out, &message, self.json)?;
        out.flush()?;
        for name in claim.attachments {
            heading(format_args!("# attachment: {agent}/archive/{name}"));
        }
        Ok(())
    }
}
