//! `st notify`, and its unit.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use smalltalk_store::text::shell_path;
use smalltalk_store::{Client, parse_duration};

use crate::notify::{self, Teller};
use crate::output::Out;
use crate::request::locate;
use crate::service::unit::Unit;
use crate::sys;

#[derive(clap::Args)]
pub struct Args {
    /// How long the command may take, before it is killed and tried again
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    timeout: String,
    /// Print a systemd user unit (on macOS, a launchd job) that runs this, and run nothing
    #[arg(long)]
    print_unit: bool,
    /// The command and its arguments. It gets the new rows of `st needs` on stdin
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(mut self, out: &mut Out) -> Result<()> {
        let limit = parse_duration(&self.timeout).ok().filter(|limit| *limit > Duration::ZERO);
        let limit = limit.context("--timeout must be a duration, such as 30s")?;
        let program = self.command.first_mut().context("a command is required: st notify -- COMMAND…")?;
        // A service starts in another folder.
        if program.as_encoded_bytes().contains(&b'/') {
            *program = std::path::absolute(&program)?.into();
        }
        // Otherwise a slip would show only when the person had left.
        ensure!(locate::is_on_path(Path::new(program)), "cannot run {}: no such program", shell_path(&program));
        let client = locate::client()?;
        ensure!(!client.is_through_mount(), "st notify must see the plain tree; run it where that is mounted from");
        if self.print_unit {
            return Ok(write!(out, "{}", self.unit(&client)?.render()?)?);
        }
        notify::run(&client, &Teller { words: self.command, limit })
    }

    fn unit(&self, client: &Client) -> Result<Unit> {
        let words = ["notify", "--timeout", &self.timeout, "--"].map(OsString::from);
        let mut unit = Unit::new("smalltalk notify", client.store(), words.iter().chain(&self.command))?;
        if let Some(agent) = client.actor()? {
            unit = unit.with_value("ST_AGENT", agent.as_str());
        }
        // Only `st` gets the signal, and ends its command itself. A launchd job has this PATH already.
        let unit = unit.with_setting("KillMode=mixed");
        Ok(if sys::HAS_LAUNCHD { unit } else { unit.with_inherited("PATH") })
    }
}
