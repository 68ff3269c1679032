//! `st persona`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::output::Out;
use crate::persona;
use crate::request::args::suggest;
use crate::settings::user_file;

#[derive(clap::Args)]
pub struct Args {
    /// The role, optionally followed by `:<specialization>`
    #[arg(value_name = "role", value_parser = suggest(persona::ROLES.map(|(name, _)| name)))]
    persona: String,
    /// A folder that may hold <role>/<specialization>.md, <role>.md and <specialization>.md; repeatable
    #[arg(long, value_name = "DIR")]
    overlays: Vec<PathBuf>,
    /// Write to this file instead of stdout
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let text = persona::compose(&self.persona, &self.overlays)?;
        match self.output {
            Some(path) => user_file::replace(&path, &text),
            None => Ok(out.write_all(text.as_bytes())?),
        }
    }
}
