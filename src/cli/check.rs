//! `st check`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use smalltalk_store::audit::Repair;
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::Kind;

use crate::output::{Out, Tone, note, progress};
use crate::process::exit::{self, Exit};
use crate::request::locate;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array of the findings
    #[arg(long)]
    json: bool,
    /// First sweep, make missing mailboxes, and redeliver divergent inbox copies; destroys nothing
    #[arg(long)]
    repair: bool,
    /// The tree to check [default: $ST_ROOT]
    #[arg(long, value_name = "PATH")]
    root: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let store = locate::client_at(self.root)?.plain()?.resolved();
        ensure!(store.root().is_dir(), "there is no root at {}; set ST_ROOT, or pass --root", shell_path(store.root()));
        let mut errors = Vec::new();
        if self.repair {
            let repair = progress::during("repairing", || store.repair())?;
            report(&repair);
            errors = repair.errors;
        }
        let mut audit = progress::during("checking", || store.audit());
        errors.append(&mut audit.errors);

        let violations = audit.findings.iter().filter(|finding| finding.kind != Kind::Notice).count();
        if self.json {
            out.json_array(&audit.findings)?;
        } else {
            for found in &audit.findings {
                let (kind, rule) = (found.kind.to_string(), found.rule.to_string());
                out.row(&[
                    (found.kind.into(), &kind),
                    (Tone::Strong, &rule),
                    (Tone::Plain, &found.path),
                    (Tone::Faint, &found.hint),
                ])?;
            }
            out.flush()?;
            note!("# violations: {violations}, notices: {}", audit.findings.len() - violations);
        }
        exit::complain_of_all(&errors)?;
        if violations == 0 { Ok(()) } else { Err(Exit(1).into()) }
    }
}

fn report(repair: &Repair) {
    for mail in &repair.swept {
        note!("# swept {mail}");
    }
    for place in &repair.created {
        note!("# made {}/", place.path().display());
    }
    for (mail, name) in &repair.redelivered {
        note!("# redelivered {mail} as {name}");
    }
}
