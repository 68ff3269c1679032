//! Drafts that were set aside. Each is one file, `<id>_<author>_<recipient>_<typed name>`, whose
//! name is such that copying it into an inbox sends it. The author is `unknown` if it was.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use smalltalk_store::local::create_private;
use smalltalk_store::text::{clip, one_line, shell_path};
use smalltalk_store::violations::{Hint, Kind, Rule};
use smalltalk_store::{Agent, FileName, Folder, MessageId, Place};

use super::spool::{Record, Slot, Spool};
use super::target::Target;
use crate::caller::Witness;
use crate::node::place_path;
use crate::reporter::{Event, Reporter};
use crate::views::Undelivered;

pub(crate) struct Shelf {
    pub folder: PathBuf,
    pub mountpoint: PathBuf,
    pub reporter: Arc<Reporter>,
}

/// Who wrote the set-aside draft called `name`.
pub(crate) fn author_of(name: &FileName) -> Option<Agent> {
    Agent::new(name.to_string_lossy().split('_').nth(1)?).ok()
}

impl Shelf {
    /// Moves a draft here and reports why. If that fails, it stays spooled for the next mount.
    pub fn set_aside(&self, spool: &Spool, slot: Slot, record: &Record, by: &Witness, rule: Rule, cause: &str) {
        let typed = place_path(&record.place).join(&record.typed);
        let hint = match self.shelve(spool, &slot, record) {
            Ok(name) => {
                spool.release(slot, false);
                let kept = shell_path(self.mountpoint.join(Undelivered::path_of(&name)));
                match destination(record, rule) {
                    Some(path) => Hint::new(
                        format!("Not delivered, because {cause}. It is set aside; to deliver it as it is"),
                        format!("cp {kept} {}", shell_path(self.mountpoint.join(path))),
                    ),
                    None => Hint::new(
                        format!("Not delivered, because {cause}. It is set aside; to read it"),
                        format!("cat {kept}"),
                    ),
                }
            }
            Err(error) => Hint::new(
                format!(
                    "Not delivered, because {cause}, nor set aside ({error}). The next mount will try again; to read it now"
                ),
                format!("cat {}", shell_path(spool.path_of(&slot))),
            ),
        };
        self.reporter.report(Event { kind: Kind::Detected, rule, op: "deliver", path: &typed, by, hint: &hint });
    }

    fn shelve(&self, spool: &Spool, slot: &Slot, record: &Record) -> io::Result<FileName> {
        let [author, recipient] =
            [record.author.as_ref(), record.place.agent()].map(|agent| agent.map_or("unknown", Agent::as_str));
        let typed = one_line(&record.typed.to_string_lossy()).into_owned();
        let ending =
            if super::target::markdown_stem(&record.typed).is_some() || is_attachment(record) { "" } else { ".md" };
        // The end of a long name is kept, since that says what kind of file it is.
        let typed = &typed[typed.ceil_char_boundary(typed.len().saturating_sub(80))..];
        let id = MessageId::fresh().map_err(io::Error::other)?;
        let name = format!("{id}_{}_{}_{typed}{ending}", clip(author, 70), clip(recipient, 70));
        create_private(&self.folder).map_err(io::Error::other)?;
        fs::rename(spool.path_of(slot), self.folder.join(&name))?;
        FileName::new(name).map_err(io::Error::other)
    }
}

fn is_attachment(record: &Record) -> bool {
    Target::of(&record.place, &record.typed).is_some_and(|target| target.is_attachment())
}

/// The path that would deliver the draft, if one would.
fn destination(record: &Record, rule: Rule) -> Option<PathBuf> {
    let folder = place_path(&record.place);
    let takes_any_text =
        matches!(record.place, Place::Folder(_, Folder::Inbox | Folder::Journal | Folder::Decisions | Folder::Tasks));
    match (Target::of(&record.place, &record.typed)?, rule) {
        (target, Rule::DivergentTwin) if target.is_attachment() => None,
        (Target::Scratch, _) | (_, Rule::DivergentTwin) => takes_any_text.then(|| folder.join("recovered.md")),
        (_, Rule::Undelivered) => Some(folder.join(&record.typed)),
        _ => None,
    }
}
