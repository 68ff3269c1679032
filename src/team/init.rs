//! `st team init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Result, bail};
use smalltalk_store::text::{shell_path, slug};
use smalltalk_store::{Agent, Error};

use crate::harness;
use crate::request::locate::is_on_path;

const KEYS: &str = "\
# What an agent takes:
#   harness   claude, codex, gemini, opencode or pi
#   run       a shell's command line, in place of a harness
#   persona   worker, supervisor, technical-manager, chief-of-staff or root; files in personas/ add to it
#   queues    the queues from which it takes jobs
#   count     2 makes dev-1 and dev-2 of dev
#   worktree  true gives each its own git worktree in .st-worktrees/, on the branch st/NAME
#   args      more arguments, such as [--model, opus]
#   dir       where it works; by default, this file's folder
#   env       more variables, such as {RUST_LOG: debug}
#   prompt    the first prompt of a new conversation
";

/// Writes a team's file, and returns the harnesses that it uses.
pub fn init(path: &Path, person: Option<Agent>) -> Result<Vec<&'static str>> {
    let programs = harness::ALL.map(|harness| harness.program);
    let found: Vec<_> = programs.into_iter().filter(|program| is_on_path(program)).collect();
    let login = || Agent::new(&slug(&std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).ok()?, 32)).ok();
    let is_free = |name: &Agent| !["lead", "dev", "build"].contains(&name.as_str());
    let person = person.filter(is_free).or_else(|| login().filter(is_free));
    let text = text(person.as_ref().map_or("me", Agent::as_str), &found);
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists already; edit it, or delete it to begin again", shell_path(path))
        }
        written => written.map_err(|cause| Error::io("write", path, cause))?,
    }
    Ok(found.into_iter().take(2).collect())
}

/// The first harness leads and the second works. Any others are offered in comments.
fn text(person: &str, found: &[&str]) -> String {
    let off = if found.is_empty() { "# " } else { "" };
    let lead = found.first().unwrap_or(&"claude");
    let dev = found.get(1).unwrap_or(lead);
    let more =
        found.iter().skip(2).map(|it| format!("  # dev-{it}: {{harness: {it}, persona: worker, queues: [build]}}\n"));
    let more: String = more.collect();
    format!(
        "\
# `st team up` starts this team, `st team attach` shows it, and `st team down` stops it.

# You. The first window is your `st top`, where `c` writes to an agent.
person: '{person}'

agents:
  # It plans what you ask for, and sends the jobs to the queue `build`.
  {off}lead: {{harness: {lead}, persona: technical-manager}}
  # It takes them from there.
  {off}dev: {{harness: {dev}, persona: worker, queues: [build]}}
{more}  # ci: {{run: sh worker.sh, queues: [checks]}}

{KEYS}"
    )
}
