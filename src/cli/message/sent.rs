//! `st message sent`.

use anyhow::Result;
use smalltalk_store::mail::Query;

use super::search::Options;
use crate::output::Out;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// The sender [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let query = self.options.query()?;
        let client = locate::client()?;
        let sender = client.agent(self.agent.as_deref())?;
        self.options.print(out, client.store(), &Query { from: Some(sender.to_string()), ..query }, false)
    }
}
