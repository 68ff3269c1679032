//! `st hooks`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use smalltalk_store::text::one_line;

use crate::hooks::{Family, report};
use crate::mcp::Tools;
use crate::output::{Out, note};
use crate::{identity, locate};

super::group! {
    /// Show where the hook files go and how to wire them, changing nothing
    Path(PathArgs),
    /// Write the hook files and wire them into the harness's settings
    Install(InstallArgs),
    /// Do a hook's work; the hook files call this
    Run(RunArgs),
}

#[derive(clap::Args)]
struct Harness {
    /// The harness
    #[arg(long = "for", value_name = "FAMILY", value_enum, default_value_t = Family::ClaudeCode)]
    family: Family,
}

#[derive(clap::Args)]
struct PathArgs {
    #[command(flatten)]
    harness: Harness,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl PathArgs {
    fn run(self, out: &mut Out) -> Result<()> {
        let found = self.harness.family.describe()?;
        if self.json {
            return Ok(out.json(&found)?);
        }
        let mut row = |label: &str, text: &str| writeln!(out, "{label:<10}{}", one_line(text));
        row("family:", found.family.name())?;
        row("hooks:", &found.hooks_dir)?;
        row("st:", found.st_bin.as_deref().unwrap_or("unknown"))?;
        for script in &found.scripts {
            let mark = if script.present { "" } else { " [MISSING]" };
            row("script:", &format!("{}{mark}  ({})", script.path, script.role))?;
        }
        if let Some(example) = &found.example_config {
            row("example:", &format!("{example}{}", if PathBuf::from(example).is_file() { "" } else { " [MISSING]" }))?;
        }
        row("settings:", found.settings_target)?;
        if let Some(settings) = &found.settings {
            writeln!(out, "\n{settings:#}")?;
        }
        Ok(writeln!(out, "\n{}", found.note)?)
    }
}

#[derive(clap::Args)]
struct InstallArgs {
    #[command(flatten)]
    harness: Harness,
    /// The project to wire [default: this folder for claude-code; your own settings for codex and pi]
    #[arg(value_name = "dir")]
    project: Option<PathBuf>,
    /// Say what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl InstallArgs {
    fn run(self, _: &mut Out) -> Result<()> {
        let changes = self.harness.family.changes(self.project.as_deref())?;
        if changes.is_empty() {
            note!("st hooks: the {} hooks are already installed", self.harness.family.name());
        }
        for change in changes {
            let done = if self.dry_run { "would write" } else { change.apply().map(|()| "wrote")? };
            note!("st hooks: {done} {}", one_line(&change.path.to_string_lossy()));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct RunArgs {
    #[command(subcommand)]
    job: Job,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Print the saved notes as a context block, if they are fresh
    Context,
    /// Report the saved notes and the unread mail to Codex
    CodexSessionStart(CodexFormat),
    /// Report to Codex the mail that no earlier run has reported
    CodexStop(CodexFormat),
    /// Call an MCP tool with the JSON object on stdin, and print its result
    Tool {
        /// The tool, such as st_msg_read
        #[arg(value_name = "name")]
        name: String,
    },
}

#[derive(clap::Args)]
struct CodexFormat {
    /// Use the form that Codex's output schema asks for
    #[arg(long)]
    native: bool,
}

impl CodexFormat {
    fn print(&self, text: Option<String>, native: fn(String) -> Value, out: &mut Out) -> Result<()> {
        let wrap = |text| if self.native { native(text) } else { json!({"additionalContext": text, "continue": true}) };
        Ok(text.map_or(Ok(()), |text| out.json(&wrap(text)))?)
    }
}

impl RunArgs {
    fn run(self, out: &mut Out) -> Result<()> {
        let (store, agent) = (locate::store()?, identity::name(None)?);
        match self.job {
            Job::Context => Ok(report::context_block(&store, &agent)?.map_or(Ok(()), |text| writeln!(out, "{text}"))?),
            Job::CodexSessionStart(format) => {
                let native =
                    |text| json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}});
                format.print(report::session_start(&store, &identity::resolve(&store, None)?)?, native, out)
            }
            Job::CodexStop(format) => {
                let native = |text| json!({"decision": "block", "reason": text});
                format.print(report::new_mail(&store, &identity::resolve(&store, None)?)?, native, out)
            }
            Job::Tool { name } => {
                let arguments = serde_json::from_reader(std::io::stdin().lock()).context("stdin is no JSON object")?;
                let agent = identity::resolve(&store, None)?;
                Ok(out.json(&Tools { store, agent }.call(&name, arguments, true))?)
            }
        }
    }
}
