//! `st inbox`.

use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use smalltalk_store::rows::{MAX_ROWS, Page};
use smalltalk_store::unix_millis;

use crate::output::{Out, program};
use crate::request::args::given;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Whose inbox [default: $ST_AGENT]
    #[arg(value_name = "agent")]
    agent: Option<String>,
    /// Print a JSON array, of all the messages and not only the first 50
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        let agent = client.agent(given(&self.agent))?;
        let mailboxes = client.store().mailboxes(&agent)?;
        let limit = if self.json { usize::MAX } else { MAX_ROWS };
        let page = Page::first_in(&mailboxes, limit)?.with_jobs_of(client.store(), &agent, limit)?;
        if self.json {
            return Ok(out.json_array(&page.rows)?);
        }
        let all = format!("archive these, or list all: {} message ls {agent} --with-subject", program());
        Ok(write!(out, "{}", page.render(unix_millis(SystemTime::now()), &all))?)
    }
}
