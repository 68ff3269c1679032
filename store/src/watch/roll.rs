//! The names in a polled folder. Comparing them tells what came and went, so that one arrival or a new status
//! does not cast doubt on all of an agent's mail.

use std::time::Instant;

use foldhash::HashMap;

use super::Event;
use super::new_files::PATIENCE;
use crate::{Dir, FileName, Kind, Meta};

pub(super) struct Roll {
    /// Outside a mailbox files are few and get replaced, so each comes with how it looked.
    names: HashMap<FileName, Option<Box<Meta>>>,
    is_mailbox: bool,
    /// The newcomers, which may still be being written: how each looked last, and when.
    recent: Vec<(FileName, Meta, Instant)>,
}

impl Roll {
    pub fn take(dir: &Dir, is_mailbox: bool) -> Option<Self> {
        let mut names = HashMap::default();
        let listed = dir.for_each(|name, kind| {
            let look = (kind == Kind::File && !is_mailbox).then(|| dir.stat(&name).ok()?).flatten();
            names.insert(name, look.map(Box::new));
        });
        listed.ok().map(|()| Self { names, is_mailbox, recent: Vec::new() })
    }

    pub fn has(&self, name: &FileName) -> bool {
        self.names.contains_key(name)
    }

    /// What came and went in a folder that has changed. `None` if the names do not tell.
    pub fn call(&mut self, dir: &Dir) -> Option<Vec<(FileName, Event)>> {
        let before = std::mem::replace(&mut self.names, Self::take(dir, self.is_mailbox)?.names);
        let came = self.names.iter().filter(|(name, look)| before.get(*name) != Some(look));
        let mut events: Vec<_> = came.map(|(name, _)| (name.clone(), Event::Ready)).collect();
        events.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let files =
            events.iter().filter_map(|(name, _)| Some((name.clone(), dir.stat_file(name).ok()??, Instant::now())));
        self.recent.extend(files);
        events.extend(before.into_keys().filter(|name| !self.has(name)).map(|name| (name, Event::Removed)));
        // If a mailbox has the same names, then one of them may be another file's.
        Some(events).filter(|events| !(events.is_empty() && self.is_mailbox))
    }

    /// The newcomers that have changed since the last look.
    pub fn grown(&mut self, dir: &Dir) -> Vec<(FileName, Event)> {
        let mut grown = Vec::new();
        self.recent.retain_mut(|(name, seen, since)| {
            let Ok(Some(now)) = dir.stat_file(name) else { return false };
            if (now.size, now.modified) != (seen.size, seen.modified) {
                (*seen, *since) = (now, Instant::now());
                grown.push((name.clone(), Event::Ready));
            }
            since.elapsed() < PATIENCE
        });
        grown
    }
}
