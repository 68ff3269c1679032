//! `st board`.

use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use smalltalk_store::unix_millis;

use crate::output::{Out, program};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array, of all the jobs and not only the first 50
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let client = locate::client()?;
        if self.json {
            return Ok(out.json_array(client.whole_board()?)?);
        }
        let (page, needs) = client.board()?;
        let all = format!("list all: {} board --json", program());
        let now = unix_millis(SystemTime::now());
        Ok(write!(out, "{}{}{}", page.render(now, &all), needs.foot(), client.store().render_activities(now))?)
    }
}
