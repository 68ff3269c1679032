//! `st hooks`.

mod run;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smalltalk_store::text::one_line;

use crate::hooks::Family;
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
        let (family, project) = match word.and_then(|word| clap::ValueEnum::from_str(word, false).ok()) {
            Some(family) => (family, None),
            None => (self.harness.family, self.project.as_deref()),
        };
        let changes = family.changes(project)?;
        if changes.is_empty() {
            note!("st hooks: the {} hooks are already installed", family.name());
        }
        for change in changes {
            let done = if self.dry_run { "would write" } else { change.apply().map(|()| "wrote")? };
            note!("st hooks: {done} {}", one_line(&change.path.to_string_lossy()));
        }
        note!("st hooks: {}", family.advice());
        Ok(())
    }
}
