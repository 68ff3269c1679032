//! The large archives, of which a pass compares only what can be new.
//!
//! The watcher names what has changed here. Of the peer's folder we know only that its time has changed, and our own
//! push does that too. So a pull then looks for what [can be found cheaply](Skim), and the whole archive is compared
//! somewhat later, once for all the changes until then.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use smalltalk_store::replica::{Extent, Skim, TreePath};
use smalltalk_store::watch::Change;
use smalltalk_store::{Agent, FileName, Folder, Mailbox, Place, Store};

use crate::sync::{Direction, Outcome};

/// A folder of no more bytes holds about a thousand names, and is compared whole whenever it changes.
const SMALL_FOLDER: u64 = 32 << 10;
/// More names than this are left to a whole comparison.
const MOST_NAMED: usize = 2000;
const LONGEST_UNSURE: Duration = Duration::from_secs(3600);

/// What passes in one direction know of them. An archive that is not in here is compared whole.
#[derive(Default)]
pub(super) struct Archives(Mutex<HashMap<Agent, Archive>>);

struct Archive {
    /// What has come here since the last pass began, or was offered in it and may not have gone.
    names: BTreeSet<FileName>,
    /// The peer's folder before the last pass, unless a later change could leave it the same.
    there: Option<Vec<u8>>,
    /// When that pass began.
    looked: SystemTime,
    /// For how many passes, and since when, the peer may have had a change that only a whole comparison finds.
    unsure: Option<(usize, Instant)>,
    /// Whether the pass that is under way is to compare any of it.
    is_in_pass: bool,
}

/// An archive that both trees have.
pub(super) struct Look<'a> {
    pub agent: &'a Agent,
    pub size_here: u64,
    /// `None` while it keeps changing.
    pub there: Option<&'a [u8]>,
}

impl Archives {
    pub fn add(&self, changes: &[Change]) {
        let mut archives = self.0.lock();
        for change in changes {
            if let Some(place) = change.stale_mail() {
                archives.retain(|agent, _| place.agent().is_some_and(|stale| stale != agent));
            } else if let Change::Entry { place: Place::Folder(agent, Folder::Archive), name, .. } = change
                && let Some(archive) = archives.get_mut(agent)
            {
                archive.names.insert(name.clone());
                if archive.names.len() > MOST_NAMED {
                    archives.remove(agent);
                }
            }
        }
    }

    /// Spares the next pass the files that have gone by name.
    pub fn strike<'a>(&self, paths: impl Iterator<Item = &'a TreePath>) {
        for mail in paths.filter_map(TreePath::mail).filter(|mail| mail.mailbox == Mailbox::Archive) {
            self.0.lock().get_mut(&mail.agent).map(|archive| archive.names.remove(&mail.name));
        }
    }

    /// Has every archive compared whole.
    pub fn forget(&self) {
        self.0.lock().clear();
    }

    /// Puts in `extent` what is to be done with the large ones of `looks`. None stays unsure for more than `patience`
    /// passes.
    pub fn plan(&self, store: &Store, direction: Direction, looks: &[Look], patience: usize, extent: &mut Extent) {
        let mut archives = self.0.lock();
        for look in looks.iter().filter(|look| look.size_here > SMALL_FOLDER) {
            let place = Place::mailbox(look.agent, Mailbox::Archive);
            let there = look.there.map(Vec::from);
            let looked = SystemTime::now();
            let mut next = Archive { names: BTreeSet::new(), there, looked, unsure: None, is_in_pass: true };
            extent.skipped.remove(&place);
            if let Some(last) = archives.remove(look.agent)
                && last.unsure.is_none_or(|(passes, since)| passes < patience && since.elapsed() < LONGEST_UNSURE)
            {
                let has_changed = next.there.is_none() || next.there != last.there;
                let unsure = last.unsure.or(has_changed.then(|| (0, Instant::now())));
                next.unsure = unsure.map(|(passes, since)| (passes + 1, since));
                let since = Some(last.looked).filter(|_| has_changed && direction == Direction::Pull);
                next.is_in_pass = since.is_some() || !last.names.is_empty();
                if next.is_in_pass {
                    let mut names = last.names;
                    if let (Direction::Pull, Ok(Some(dir))) = (direction, store.dir(&place)) {
                        names.retain(|name| !matches!(dir.stat(name), Ok(Some(_))));
                    }
                    extent.skimmed.insert(look.agent.clone(), Skim { names, since });
                }
                extent.skipped.insert(place);
            }
            archives.insert(look.agent.clone(), next);
        }
    }

    /// Learns from the pass that was planned last.
    pub fn note(&self, outcome: &Outcome) {
        let mut archives = self.0.lock();
        // After an error, what it was to find may have been missed.
        archives.retain(|_, archive| !std::mem::take(&mut archive.is_in_pass) || outcome.errors.is_empty());
        for path in &outcome.offered {
            if let Some(Place::Folder(agent, Folder::Archive)) = path.place()
                && let Some(archive) = archives.get_mut(&agent)
                && archive.names.len() <= MOST_NAMED
            {
                archive.names.insert(path.name().clone());
            }
        }
        archives.retain(|_, archive| archive.names.len() <= MOST_NAMED);
    }
}
