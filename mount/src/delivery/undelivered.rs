//! Setting drafts aside, each as one file of local state, and telling their authors.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use smalltalk_store::compose::not_sent_notice;
use smalltalk_store::local::create_private;
use smalltalk_store::text::shell_path;
use smalltalk_store::violations::{Hint, Kind, Rule};
use smalltalk_store::{Agent, Dir, FileName, Folder, LocalState, Mailbox, MessageId, Meta, Place, Role};

use super::spool::{Slot, Spool};
use super::{Courier, Delivery, Failure, Nature, Record};
use crate::identity::Actor;
use crate::model::{self, Address, Target};
use crate::report::{Clue, Event};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

impl Courier {
    /// Moves a draft of `spool` aside and reports why. If that fails, it stays spooled for the next mount.
    pub(super) fn set_aside_from(&self, spool: &Spool, slot: Slot, record: &Record, by: &Actor, failure: &Failure) {
        if record.nature == Nature::Notice {
            return spool.release(slot, false);
        }
        let Failure { rule, cause, is_explained, .. } = failure;
        self.note_unanswered(record, Some(slot.file()), cause);
        let paths = self.reporter.paths(&by.principal);
        let (rest, command) = match self.move_in(&slot, record) {
            Ok(name) => {
                spool.release(slot, false);
                let kept = paths.view(model::Undelivered(Some(name)));
                match destination(record, *rule).filter(|_| !is_explained).map(|path| paths.word(path)) {
                    Some(path) => (". It is set aside; to deliver it as it is".into(), format!("cp {kept} {path}")),
                    None => (". It is set aside; to read it".into(), format!("cat {kept}")),
                }
            }
            Err(error) => (
                format!(", nor set aside ({error}). The next mount will try again; to read it now"),
                format!("cat {}", shell_path(slot.path())),
            ),
        };
        let path = &record.address.node().path();
        let hint = Hint::new(format!("Not delivered, because {cause}{rest}"), command);
        if let Some(author) = record.author.as_ref().filter(|_| is_awaited(record))
            && let Err(error) = self.tell(author, record, &hint)
        {
            tracing::warn!(%error, "{author} could not be told that a message was set aside");
        }
        // A partial write was refused at its close, and this only says where its bytes are.
        let kind = if *rule == Rule::Immutable { Kind::Refused } else { Kind::Detected };
        let event = Event { kind, rule: *rule, op: "deliver", path, by, hint };
        if *is_explained { self.reporter.record(event) } else { self.reporter.report(event) }
    }

    fn move_in(&self, slot: &Slot, record: &Record) -> Fallible<FileName> {
        let name =
            LocalState::set_aside_name(record.author.as_ref(), record.address.place.agent(), &record.address.name)?;
        create_private(&self.undelivered)?;
        match fs::rename(slot.path(), self.undelivered.join(&name)) {
            // Its spool was deleted, so only our descriptor leads to its bytes.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let size = Meta::of(&**slot.file())?.size;
                self.store.copy_out(slot.file(), size, &Dir::create(&self.undelivered)?, &name)?;
                Ok(name)
            }
            renamed => Ok(renamed.map(|()| name)?),
        }
    }

    /// Sends `author` the hint as mail. That is a draft like any other, so a crash delivers it once.
    fn tell(&self, author: &Agent, about: &Record, hint: &Hint) -> Fallible<()> {
        // A name that someone only gave for themselves must not become an agent.
        if self.store.dir(&Place::Agent(author.clone()))?.is_none() {
            return Ok(());
        }
        let text = not_sent_notice(&about.address.node().path(), hint, about.address.desk.is_some())?;
        let name = MessageId::fresh()?.file_name();
        let address = Address::new(None, &Place::mailbox(author, Mailbox::Inbox), &name);
        let sealed = Some((name.clone(), text.len() as u64));
        let record = Record { nature: Nature::Notice, sealed, ..Record::new(&address, None) };
        let slot = self.spool.take(&record)?;
        if let Err(error) = slot.file().write_all_at(text.as_bytes(), 0) {
            self.spool.release(slot, false);
            return Err(error.into());
        }
        let delivery = Delivery::new(0, slot, record, Actor::default()).map_err(|_| "its record is incomplete")?;
        self.reporter.tell_auditor(Clue::Vouched(address.place, name));
        self.submit(Arc::new(delivery));
        Ok(())
    }
}

/// Whether its author has every reason to think that it was sent.
fn is_awaited(record: &Record) -> bool {
    let is_mail = |target: Target| target.role() == Some(Role::Mail) || matches!(target, Target::Ending(_));
    record.nature == Nature::Ordinary && record.target().is_some_and(is_mail)
}

/// The path that would deliver the draft, if one would.
fn destination(record: &Record, rule: Rule) -> Option<PathBuf> {
    let folder = record.address.folder();
    let takes_any_text = matches!(
        record.address.place,
        Place::Folder(_, Folder::Inbox | Folder::Journal | Folder::Decisions | Folder::Tasks)
    );
    match (Target::of(&record.address)?, rule) {
        // By now a job's name may stand for another job.
        _ if record.job.is_some() => record.job.as_ref().map(|job| folder.join(&job.name)),
        (target, Rule::DivergentTwin) if target.is_attachment() => None,
        (Target::Scratch, _) | (_, Rule::DivergentTwin) => takes_any_text.then(|| folder.join("recovered.md")),
        (_, Rule::Undelivered) => Some(folder.join(&record.address.name)),
        _ => None,
    }
}
