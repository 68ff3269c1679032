//! `st init`.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use smalltalk_store::text::one_line;

use crate::output::{Out, note};
use crate::user_file;

const SERVERS: &str = "mcpServers";
const SERVER: &str = "st";

#[derive(clap::Args)]
pub struct Args {
    /// The folder of the .mcp.json
    #[arg(value_name = "dir", default_value = ".")]
    dir: PathBuf,
    /// Offer the tools only, without pushing new mail
    #[arg(long)]
    no_channel: bool,
    /// Print the entry and change nothing
    #[arg(long)]
    print: bool,
    /// Replace a different entry without asking
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let program = std::env::current_exe().context("cannot find the path of st")?;
        let program = program.to_str().context("the path of st is not UTF-8, so JSON cannot hold it; move st")?;
        let args: &[&str] = if self.no_channel { &["mcp"] } else { &["mcp", "--channel"] };
        let entry = json!({"type": "stdio", "command": program, "args": args, "env": {}});
        if self.print {
            return Ok(out.write_all(with_entry(Map::new(), entry).as_bytes())?);
        }

        let dir = std::path::absolute(&self.dir)?;
        user_file::require_folder(&dir)?;
        let path = dir.join(".mcp.json");
        let config = user_file::read_json_object(&path)?;
        let shown = one_line(&path.to_string_lossy()).into_owned();
        let (is_changed, report) = match config.as_ref().map(|config| config.get(SERVERS)?.get(SERVER)) {
            None => (true, format!("wrote {shown}")),
            Some(None) => (true, format!("added st entry to existing {shown}")),
            Some(Some(old)) if *old == entry => (false, format!("{shown} already has matching st entry")),
            Some(Some(_)) if self.force || may_overwrite(&shown) => {
                (true, format!("overwrote divergent st entry in {shown}"))
            }
            Some(Some(_)) => (false, format!("skipped {shown}; --force replaces its st entry")),
        };
        if is_changed {
            user_file::replace(&path, &with_entry(config.unwrap_or_default(), entry))?;
        }
        note!("st init: {report}");
        Ok(())
    }
}

fn with_entry(mut config: Map<String, Value>, entry: Value) -> String {
    let servers = config.entry(SERVERS).or_insert(Value::Null);
    if !servers.is_object() {
        *servers = json!({});
    }
    servers[SERVER] = entry;
    user_file::pretty_json(config)
}

fn may_overwrite(path: &str) -> bool {
    let _ = write!(io::stderr(), "st init: {path} has a different st entry. Overwrite? [y/N] ");
    let mut answer = Vec::new();
    let _ = io::stdin().lock().take(4096).read_until(b'\n', &mut answer);
    if !(io::stdin().is_terminal() && answer.ends_with(b"\n")) {
        note!("");
    }
    matches!(answer.trim_ascii_start(), [b'y' | b'Y', ..])
}
