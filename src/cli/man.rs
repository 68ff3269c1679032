//! `st man-pages`, which `scripts/package` runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::definition;
use crate::output::Out;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them; made if missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Args {
    pub fn run(self, _: &mut Out) -> Result<()> {
        let written = std::fs::create_dir_all(&self.folder).and_then(|()| write_pages(&definition(), &self.folder));
        written.with_context(|| format!("cannot write man pages in {}", self.folder.display()))
    }
}

fn write_pages(command: &Command, folder: &Path) -> std::io::Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    // The stock page would run the table of variables together into one paragraph.
    let man = Man::new(command.clone().after_help(None::<&str>));
    let man =
        man.title(name.to_uppercase()).source(concat!("st ", env!("CARGO_PKG_VERSION"))).manual("smalltalk manual");
    let mut page = Vec::new();
    man.render(&mut page)?;
    ending(command).to_writer(&mut page)?;
    std::fs::write(folder.join(man.get_filename()), page)?;
    command.get_subcommands().filter(|inner| !inner.is_hide_set()).try_for_each(|inner| write_pages(inner, folder))
}

/// The closing help, which is a heading and then a name and its meaning on each line.
fn ending(command: &Command) -> Roff {
    let mut roff = Roff::new();
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match (line.strip_suffix(':'), line.split_once("  ")) {
            (Some(heading), _) => roff.control("SH", [heading.to_uppercase().as_str()]),
            (_, Some((name, meaning))) => roff.control("TP", []).text([bold(name)]).text([roman(meaning.trim())]),
            _ => roff.text([roman(line)]),
        };
    }
    if command.get_version().is_none() {
        roff.control("SH", ["SEE ALSO"]).text([bold("smalltalk"), roman("(1)")]);
    }
    roff
}
