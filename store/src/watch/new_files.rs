//! Telling a new file's first bytes from an edit.
//!
//! A file that is linked into place is whole at once. One that is created in place, as the Node
//! tool and a shell's `>` do, is whole when it is first closed with something in it. Both start
//! with the same event.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Event;
use crate::{FileName, Kind, Meta, Place};

/// How long a file may stay empty or open before it is announced as it is.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// How long an unfinished file may still be filled without that counting as an edit.
const MEMORY: Duration = Duration::from_secs(600);
/// How long an event may trail the write that it reports.
const EVENT_LAG: Duration = Duration::from_secs(1);
/// How long a file found in a new folder may go on growing, since its creation went unseen.
const FOUND_GRACE: Duration = Duration::from_millis(100);

pub(super) type Key = (Place, FileName);

#[derive(Debug)]
enum Stage {
    /// Created, and not yet looked at.
    Unseen,
    Empty,
    /// Written to, and not yet closed.
    Filling,
    /// It had bytes and no write was reported, so it was taken for whole.
    Presumed(Meta),
}

#[derive(Debug)]
struct NewFile {
    stage: Stage,
    since: Instant,
    was_found: bool,
    is_announced: bool,
}

#[derive(Debug, Default)]
pub(super) struct NewFiles {
    files: HashMap<Key, NewFile>,
    unseen: Vec<Key>,
    next_check: Option<Instant>,
}

impl NewFiles {
    /// `was_found` says that the file was met in a new folder rather than seen being created.
    pub fn created(&mut self, key: Key, was_found: bool) {
        let since = Instant::now();
        self.next_check.get_or_insert(since + EVENT_LAG);
        self.unseen.push(key.clone());
        self.files.insert(key, NewFile { stage: Stage::Unseen, since, was_found, is_announced: false });
    }

    pub fn forget(&mut self, key: &Key) {
        self.files.remove(key);
    }

    pub fn written(&mut self, key: &Key, stat: impl FnOnce() -> Option<Meta>) -> Event {
        let Some(file) = self.files.get_mut(key) else { return Event::Edited };
        if let Stage::Presumed(seen) = file.stage
            && !(file.was_found && file.since.elapsed() < FOUND_GRACE)
            && stat().is_some_and(|now| (now.size, now.modified) != (seen.size, seen.modified))
        {
            self.files.remove(key);
            return Event::Edited;
        }
        (file.stage, file.since) = (Stage::Filling, Instant::now());
        Event::Begun
    }

    pub fn closed(&mut self, key: &Key) -> Option<Event> {
        matches!(self.files.get(key)?.stage, Stage::Filling).then(|| {
            self.files.remove(key);
            Event::Ready
        })
    }

    /// The files to `stat` and, once the events up to then are in, to pass to [`seen`](Self::seen).
    pub fn take_unseen(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.unseen)
    }

    pub fn seen(&mut self, key: &Key, meta: Option<Meta>) -> Option<Event> {
        let file = self.files.get_mut(key).filter(|file| matches!(file.stage, Stage::Unseen))?;
        match meta.filter(|meta| meta.size > 0 || meta.kind != Kind::File) {
            Some(meta) => (file.stage, file.is_announced) = (Stage::Presumed(meta), true),
            None => file.stage = Stage::Empty,
        }
        file.is_announced.then_some(Event::Ready)
    }

    pub fn is_unfinished(&self, key: &Key) -> bool {
        self.files.get(key).is_some_and(|file| !file.is_announced)
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Key> {
        self.files.iter().filter(|(_, file)| !file.is_announced).map(|(key, _)| key)
    }

    pub fn next_check(&self) -> Option<Instant> {
        self.next_check
    }

    /// The files that have been waited for long enough.
    pub fn overdue(&mut self) -> Vec<Key> {
        let now = Instant::now();
        let mut overdue = Vec::new();
        if self.next_check.is_none_or(|due| now < due) {
            return overdue;
        }
        self.files.retain(|key, file| {
            if !file.is_announced && now - file.since >= PATIENCE {
                file.is_announced = true;
                overdue.push(key.clone());
            }
            now - file.since < if matches!(file.stage, Stage::Presumed(_)) { EVENT_LAG } else { MEMORY }
        });
        self.files.shrink_to(2 * self.files.len());
        self.next_check = (!self.files.is_empty()).then_some(now + EVENT_LAG);
        overdue
    }
}
