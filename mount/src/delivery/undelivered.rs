//! Setting drafts aside, each as one file of local state.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use smalltalk_store::local::create_private;
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::{Hint, Kind, Rule};
use smalltalk_store::{FileName, Folder, LocalState, Place};

use super::spool::{Slot, Spool};
use super::{Failure, Record};
use crate::identity::Actor;
use crate::model::{self, Target};
use crate::report::{Event, Reporter};

pub(super) struct Undelivered {
    pub folder: PathBuf,
    pub reporter: Arc<Reporter>,
}

impl Undelivered {
    /// Moves a draft here and reports why. If that fails, it stays spooled for the next mount.
    pub fn add(&self, spool: &Spool, slot: Slot, record: &Record, by: &Actor, failure: &Failure) {
        let (Failure { rule, cause, was_refused }, paths) = (failure, self.reporter.paths(&by.principal));
        let (rest, command) = match self.move_in(spool, &slot, record) {
            Ok(name) => {
                spool.release(slot, false);
                let kept = paths.view(model::Undelivered(Some(name)));
                match destination(record, *rule).filter(|_| !was_refused).map(|path| paths.word(path)) {
                    Some(path) => (". It is set aside; to deliver it as it is".into(), format!("cp {kept} {path}")),
                    None => (". It is set aside; to read it".into(), format!("cat {kept}")),
                }
            }
            Err(error) => (
                format!(", nor set aside ({error}). The next mount will try again; to read it now"),
                format!("cat {}", shell_path(spool.path_of(&slot))),
            ),
        };
        let (path, hint) =
            (&record.address.node().path(), Hint::new(format!("Not delivered, because {cause}{rest}"), command));
        // A partial write was refused at its close, and this only says where its bytes are.
        let kind = if *rule == Rule::Immutable { Kind::Refused } else { Kind::Detected };
        let event = Event { kind, rule: *rule, op: "deliver", path, by, hint };
        if *was_refused { self.reporter.record(event) } else { self.reporter.report(event) }
    }

    fn move_in(&self, spool: &Spool, slot: &Slot, record: &Record) -> Result<FileName, Box<dyn std::error::Error>> {
        let name =
            LocalState::set_aside_name(record.author.as_ref(), record.address.place.agent(), &record.address.name)?;
        create_private(&self.folder)?;
        fs::rename(spool.path_of(slot), self.folder.join(&name))?;
        Ok(name)
    }
}

/// The path that would deliver the draft, if one would.
fn destination(record: &Record, rule: Rule) -> Option<PathBuf> {
    let folder = record.address.folder();
    let takes_any_text = matches!(
        record.address.place,
        Place::Folder(_, Folder::Inbox | Folder::Journal | Folder::Decisions | Folder::Tasks)
    );
    match (Target::of(&record.address)?, rule) {
        (target, Rule::DivergentTwin) if target.is_attachment() => None,
        (Target::Scratch, _) | (_, Rule::DivergentTwin) => takes_any_text.then(|| folder.join("recovered.md")),
        (_, Rule::Undelivered) => Some(folder.join(&record.address.name)),
        _ => None,
    }
}
