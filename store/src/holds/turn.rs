//! Changing records during a [`Turn`].

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use super::files::encode;
use super::{Ending, Found, Holds, Item, Record, State, Subject, Turn};
use crate::local::create_private;
use crate::sys::host::sync_data;
use crate::text::{clip, one_line};
use crate::violations::{Hint, Log, Rule, Violation};
use crate::{Agent, Dir, Error, FileName, Result};

/// The most bytes of a note that are kept.
const MAX_NOTE: usize = 200;
/// With its subject's number, where a record is written before it gets its name.
const NEW: &str = "new-";

impl Holds {
    /// Removes what was left of records whose writer was killed.
    pub(crate) fn tidy_leftovers(&self) -> Result<()> {
        for name in self.names_in("")? {
            let Some(number) = name.to_string().strip_prefix(NEW).and_then(|it| it.parse().ok()) else { continue };
            if let Ok(_turn) = self.clone().with_patience(false).turn_on([Subject(number)]) {
                _ = clear(&self.path.join(name));
            }
        }
        Ok(())
    }
}

impl Turn<'_> {
    /// Starts `agent`'s hold on `item` afresh.
    pub fn renew(&self, item: &Item, agent: Option<&Agent>) -> Result<()> {
        let record = self.own_record(item, agent)?;
        let session = self.holds.presence(&record.holder)?;
        self.write(item, &record.renewed(session))
    }

    /// Renews `agent`'s hold, and keeps the start of `text` as its note. A blank text removes the note.
    pub fn note(&self, item: &Item, agent: Option<&Agent>, text: &str) -> Result<()> {
        let mut record = self.own_record(item, agent)?;
        let text = text.trim_start_matches('\u{feff}');
        // A tool that edits the claim's file writes back the line that it read there.
        let is_echo = text.starts_with(&format!("{}\tattempt ", record.holder));
        let text = if is_echo { text.split_once('\n').map_or("", |(_, rest)| rest) } else { text };
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        record.note = (!line.is_empty()).then(|| clip(&one_line(&line), MAX_NOTE).into());
        let session = self.holds.presence(&record.holder)?;
        self.write(item, &record.renewed(session))
    }

    /// Ends `agent`'s hold on `item`. For a job that counts as an attempt, so [tidy](Holds::tidy) afterwards.
    pub fn release(&self, item: &Item, agent: Option<&Agent>) -> Result<()> {
        let mut record = self.own_record(item, agent)?;
        if let Item::Job(queue, name) = item
            && self.holds.note_given_back(queue, &record.holder, name)
        {
            // It says little about the job, so it is not the attempt that fails it.
            record.is_excused |= record.is_out_of_attempts();
        }
        self.end(item, record, Ending::GivenBack)
    }

    pub(super) fn own_record(&self, item: &Item, agent: Option<&Agent>) -> Result<Record> {
        match self.read(item)? {
            Some((record, State::Held(..))) if agent.is_some_and(|agent| record.is_by(agent)) => Ok(record),
            Some((_, State::Held(hold, _))) => Err(item.held(hold)),
            _ => Err(item.not_held()),
        }
    }

    /// Runs `archive` on a job unless another agent holds it, and then forgets the job. If it cannot be
    /// archived it is given back, or its holder would be handed it for ever.
    pub(crate) fn finish<T>(
        &self,
        job: &Item,
        agent: Option<&Agent>,
        archive: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let record = match self.read(job)? {
            // Whoever has no name may well be the agent itself.
            Some((record, State::Held(hold, _))) if agent.map_or(!hold.is_picked_up, |agent| !record.is_by(agent)) => {
                return Err(job.held(hold));
            }
            Some((record, _)) if record.promise.is_some() => return archive(),
            Some((record, _)) if record.failure.as_ref().is_none_or(|failure| failure.is_reported) => record,
            _ => return archive(),
        };
        let archived = archive();
        if let (Ok(_), Item::Job(queue, _), true) = (&archived, job, Some(&record.holder) == agent) {
            self.holds.note_finished(queue, &record.holder);
            _ = record.ended.as_ref().map(|_| self.forget_loss(job, &record));
        }
        // Tidying removes the record of a job that is gone, so the outcome is the archive's alone.
        _ = match &archived {
            Ok(_) => self.remove(job),
            Err(error) if error.is_shortage() => Ok(()),
            Err(_) => self.release(job, Some(&record.holder)),
        };
        archived
    }

    /// A record and what it means. A damaged one is removed, and an end that is new is written down.
    pub(crate) fn read(&self, item: &Item) -> Result<Option<(Record, State)>> {
        self.enter(item.into())?;
        match self.holds.find(item)? {
            Found::Whole(mut record) => {
                let state = self.holds.state_of(item, &record)?;
                if !matches!(state, State::Held(..))
                    && record.ended.is_none()
                    && record.failure.is_none()
                    && record.promise.is_none()
                    && let Some(ending) = self.holds.ending(&record)?
                {
                    // A full disk must not keep the job from being archived. The next reader tries again.
                    _ = self.end(item, record.clone(), ending);
                    record = record.end(ending);
                }
                Ok(Some((record, state)))
            }
            Found::Damaged => self.remove_damaged(item).map(|_| None),
            Found::Nothing => Ok(None),
        }
    }

    /// Logs that `item` is free for this reason, and returns that as an error.
    pub(crate) fn remove_damaged(&self, item: &Item) -> Result<Error> {
        self.remove(item)?;
        if let Item::Job(queue, name) = item
            && let Some(holder) = self.holds.last_holder(queue, name)
        {
            self.holds.note_lost(queue, &holder, name);
            _ = self.record_loss(item, &holder, 0, "the record of your claim was damaged");
        }
        let (path, command) = match item {
            Item::Job(queue, name) => (Path::new(queue.as_str()).join("inbox").join(name), "st message claims"),
            Item::Lock(name) => (Path::new(".st/locks").join(name.file_name()), "st lock ls"),
        };
        let damage = format!("the record of who holds {item} was damaged, so it is free again");
        let hint = Hint::new(format!("Note that {damage}. To see what is held"), command);
        Log::new(&self.holds.state).record(Violation::found(Rule::Damaged, "claim", &path, &hint), Instant::now());
        Ok(Error::Invalid(damage))
    }

    /// Only the end of a job waits for the disk. Any other record that a power cut loses has lost its holder too.
    pub(crate) fn write(&self, item: &Item, record: &Record) -> Result<()> {
        let (folder, name) = item.address();
        let is_durable = (record.failure.is_some() || record.promise.is_some()) && self.holds.store.is_durable();
        self.put(&folder, name, &encode(record)?, |file| if is_durable { Ok(sync_data(file)?) } else { Ok(()) })?;
        if is_durable { Dir::create(&self.holds.path.join(folder))?.sync() } else { Ok(()) }
    }

    /// Replaces a file whole, and returns it still open. `prepare` has it before anyone else.
    pub(crate) fn put(
        &self,
        folder: &Path,
        name: &FileName,
        bytes: &[u8],
        prepare: impl FnOnce(&File) -> io::Result<()>,
    ) -> Result<File> {
        let subject = Subject::file(folder, name);
        self.enter(subject)?;
        let new = self.holds.path.join(format!("{NEW}{}", subject.0));
        let folder = self.holds.path.join(folder);
        let path = folder.join(name);
        let mut options = File::options();
        options.read(true).write(true).create_new(true);
        let put = || {
            let mut file = options.open(&new).or_else(|_| clear(&new).and_then(|()| options.open(&new)))?;
            file.write_all(bytes).and_then(|()| prepare(&file))?;
            if fs::rename(&new, &path).is_err() {
                make_folder(&folder)?;
                fs::rename(&new, &path)?;
            }
            Ok::<_, io::Error>(file)
        };
        put().map_err(|cause| Error::io("write", &path, cause))
    }

    pub(crate) fn remove(&self, item: &Item) -> Result<()> {
        let (folder, name) = item.address();
        self.remove_file(&folder, name)
    }

    pub(crate) fn remove_file(&self, folder: &Path, name: &FileName) -> Result<()> {
        self.enter(Subject::file(folder, name))?;
        let path = self.holds.path.join(folder).join(name);
        clear(&path).map_err(|cause| Error::io("delete", path, cause))
    }
}

/// Removes whatever is at `path`.
fn clear(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(_) if path.is_dir() => fs::remove_dir_all(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Makes a folder of records, in place of any file that stands in its way.
pub(crate) fn make_folder(folder: &Path) -> io::Result<()> {
    folder.ancestors().take(2).filter(|path| path.is_file()).try_for_each(fs::remove_file)?;
    create_private(folder).map_err(|error| error.errno().into())
}
