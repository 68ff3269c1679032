//! `st doctor`.

use std::io::Write;

use anyhow::Result;
use smalltalk_store::text::one_line;

use crate::doctor::{self, Finding, Level};
use crate::output::{Out, Tone};
use crate::process::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// Also try to read each peer's root; without this, no peer is contacted
    #[arg(long)]
    peers: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let mut has_fault = false;
        let mut findings = doctor::examine(self.peers).inspect(|finding| has_fault |= finding.level == Level::Fault);
        match self.json {
            true => out.json_array(findings)?,
            false => findings.try_for_each(|finding| print(out, &finding))?,
        }
        if has_fault { Err(Exit(1).into()) } else { Ok(()) }
    }
}

fn print(out: &mut Out, Finding { check, level, detail, cure }: &Finding) -> std::io::Result<()> {
    let (word, tone) = match level {
        Level::Ok => ("ok", Tone::Good),
        Level::Warning => ("warning", Tone::Warning),
        Level::Fault => ("fault", Tone::Bad),
    };
    let palette = out.palette();
    writeln!(out, "{:8} {check:9} {}", palette.paint(tone, word), one_line(detail))?;
    if let Some(cure) = cure {
        writeln!(out, "{:18} {} {}", "", palette.paint(Tone::Faint, "cure:"), one_line(cure))?;
    }
    out.flush()
}
