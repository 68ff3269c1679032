//! `st hooks`.

mod run;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use smalltalk_store::text::one_line;

use crate::harness::{self, Harness};
use crate::output::{Out, note};

super::group! {
    /// Show where the hook files go and how to wire them, changing nothing
    Path(PathArgs),
    /// Write the hook files and wire them into the harness's settings
    Install(InstallArgs),
    /// Do a hook's work; the hook files call this
    Run(run::Args),
}

#[derive(clap::Args)]
struct Choice {
    /// The harness
    #[arg(long = "for", value_name = "FAMILY", value_parser = harness::parser(false), default_value = "claude-code")]
    harness: &'static Harness,
}

#[derive(clap::Args)]
struct PathArgs {
    #[command(flatten)]
    choice: Choice,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl PathArgs {
    fn run(self, out: &mut Out) -> Result<()> {
        let found = self.choice.harness.describe()?;
        if self.json {
            return Ok(out.json(&found)?);
        }
        let text = |value: &Value| one_line(value.as_str().unwrap_or("unknown")).into_owned();
        let file = |path: &Value| {
            let is_present = path.as_str().is_some_and(|path| Path::new(path).is_file());
            text(path) + if is_present { "" } else { " [MISSING]" }
        };
        let mut row = |label: &str, text: String| writeln!(out, "{label:<10}{text}");
        row("family:", text(&found["family"]))?;
        row("hooks:", text(&found["hooksDir"]))?;
        row("st:", text(&found["stBin"]))?;
        for script in found["scripts"].as_array().into_iter().flatten() {
            row("script:", format!("{}  ({})", file(&script["path"]), text(&script["role"])))?;
        }
        found.get("exampleConfig").map_or(Ok(()), |example| row("example:", file(example)))?;
        row("settings:", text(&found["settingsTarget"]))?;
        found.get("settings").map_or(Ok(()), |settings| writeln!(out, "\n{settings:#}"))?;
        Ok(writeln!(out, "\n{}", text(&found["note"]))?)
    }
}

#[derive(clap::Args)]
struct InstallArgs {
    #[command(flatten)]
    choice: Choice,
    /// The project to wire [default: this folder for claude-code; your own settings for the others]
    #[arg(value_name = "dir")]
    project: Option<PathBuf>,
    /// Say what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl InstallArgs {
    fn run(self, _: &mut Out) -> Result<()> {
        // `st hooks install gemini` names a harness, unless a folder has that name.
        let word = self.project.as_deref().filter(|path| !path.is_dir()).and_then(|path| path.to_str());
        let (harness, project) = match word.and_then(harness::named) {
            Some(harness) => (harness, None),
            None => (self.choice.harness, self.project.as_deref()),
        };
        let changes = harness.changes(project)?;
        if changes.is_empty() {
            note!("st hooks: the {} hooks are already installed", harness.name);
        }
        for change in changes {
            let done = if self.dry_run { "would write" } else { change.apply().map(|()| "wrote")? };
            note!("st hooks: {done} {}", one_line(&change.path.to_string_lossy()));
        }
        note!("st hooks: {}", harness.advice);
        Ok(())
    }
}
