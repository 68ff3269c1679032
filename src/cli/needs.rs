//! `st needs`.

use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use smalltalk_store::unix_millis;

use crate::output::Out;
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let needs = locate::client()?.needs()?.rows;
        if self.json {
            return Ok(out.json_array(&needs)?);
        }
        let now = unix_millis(SystemTime::now());
        Ok(needs.iter().try_for_each(|need| write!(out, "{}", need.line(now)))?)
    }
}
