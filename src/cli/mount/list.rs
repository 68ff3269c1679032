//! `st mounts`.

use anyhow::Result;
use serde::Serialize;
use smalltalk_mount::mountpoint::{self, Health};

use crate::output::{Out, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    mount: String,
    root: String,
    pid: u32,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let mut rows = mountpoint::list()?.into_iter().filter_map(|mounted| {
            let Health::Live(pid) = mounted.health() else { return None };
            Some(Row { mount: mounted.path.to_string_lossy().into(), root: mounted.root.to_string_lossy().into(), pid })
        });
        if self.json {
            return Ok(out.json_array(rows)?);
        }
        Ok(rows.try_for_each(|row| {
            out.row(&[(Tone::Strong, &row.mount), (Tone::Plain, &row.root), (Tone::Faint, &row.pid.to_string())])
        })?)
    }
}
