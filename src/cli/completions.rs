//! `st completions`.

use std::io::Write;

use anyhow::Result;
use clap_complete::Shell;

use super::args::{given, suggest};
use super::{Out, definition, help, program};

const SHELLS: [(&str, Shell); 3] = [("bash", Shell::Bash), ("zsh", Shell::Zsh), ("fish", Shell::Fish)];

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    #[arg(value_name = "shell", value_parser = suggest(SHELLS.map(|(name, _)| name)))]
    shell: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let mut top = definition();
        let Some((_, shell)) = SHELLS.into_iter().find(|(name, _)| given(&self.shell) == Some(name)) else {
            let complaint = given(&self.shell).map(|shell| format!("unknown shell: {shell}"));
            return Err(help::misuse(help::descend(&top, &["completions"]).0, complaint.as_deref()));
        };
        // The generator panics if a write fails, so it never sees the real stdout.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut top, program(), &mut script);
        Ok(out.write_all(&script)?)
    }
}
