//! `st init`.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use smalltalk_store::text::one_line;

use crate::output::{Out, note};
use crate::request::locate;
use crate::settings::json_file::{self, Dialect};
use crate::settings::user_file;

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
        let args: &[&str] = if self.no_channel { &["mcp"] } else { &["mcp", "--channel"] };
        let entry_for = |program: &str| json!({"type": "stdio", "command": program, "args": args, "env": {}});
        // The file is committed, so it names no path of one machine.
        let entry = entry_for("st");
        if self.print {
            return Ok(out.write_all(with_entry(Map::new(), entry).as_bytes())?);
        }

        let dir = std::path::absolute(&self.dir)?;
        user_file::require_folder(&dir)?;
        let path = dir.join(".mcp.json");
        let config = user_file::read(&path)?.map(|text| Dialect::Strict.parse(&text)?.context("it is empty"));
        let config = config.transpose().map_err(|flaw| json_file::invalid(&path, flaw))?;
        let with_own_path = entry_for(&std::env::current_exe().unwrap_or_default().to_string_lossy());
        let shown = one_line(&path.to_string_lossy()).into_owned();
        let (is_changed, report) = match config.as_ref().map(|config| config.get(SERVERS)?.get(SERVER)) {
            None => (true, format!("wrote {shown}")),
            Some(None) => (true, format!("added st entry to existing {shown}")),
            Some(Some(old)) if *old == entry => (false, format!("{shown} already has matching st entry")),
            Some(Some(old)) if self.force || *old == with_own_path || may_overwrite(&shown) => {
                (true, format!("overwrote divergent st entry in {shown}"))
            }
            Some(Some(_)) => (false, format!("skipped {shown}; --force replaces its st entry")),
        };
        if is_changed {
            user_file::replace(&path, &with_entry(config.unwrap_or_default(), entry))?;
        }
        note!("st init: {report}");
        if !locate::is_on_path("st") {
            note!("st init: the entry runs `st`, which is not on PATH; add its folder before you start Claude Code");
        }
        Ok(())
    }
}

fn with_entry(mut config: Map<String, Value>, entry: Value) -> String {
    let servers = config.entry(SERVERS).or_insert(Value::Null);
    if !servers.is_object() {
        *servers = json!({});
    }
    servers[SERVER] = entry;
    json_file::pretty(config)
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
