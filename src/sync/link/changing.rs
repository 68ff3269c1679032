//! The part of a transfer that moves the files that change, and their records. The store decides what happens to each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::Result;
use smalltalk_store::replica::{Acquaintance, Changes, Concern, Revision, TreePath};
use smalltalk_store::versions::{Key, Versioned};
use smalltalk_store::{Role, Store};

use super::Direction;
use super::case::is_one_file;
use super::transfer::Transfer;
use crate::sync::download::Download;
use crate::sync::plan::Batch;
use crate::sync::rsync::{Files, Run};
use crate::sync::survey::Survey;

/// Records are listed before any file is read, so a file is never older than its records.
const WHOLE_FOLDERS: [&str; 2] = ["--recursive", "--no-inc-recursive"];
const MOST_FETCHES: usize = 4;
const TIME_TO_RECORD: Duration = Duration::from_millis(100);

/// The files that the two trees may not agree on.
#[derive(Default)]
pub(super) struct Differing {
    files: BTreeMap<Key, Difference>,
    has_displaced: bool,
    clashes: Vec<TreePath>,
}

#[derive(Default)]
struct Difference {
    /// `None` if only the peer's records can tell.
    file: Option<Versioned>,
    /// Whether only the sender has the file, and whether both have it.
    is_new: bool,
    is_changed: bool,
    /// How the sender listed what it alone has.
    offer: String,
}

type Round = Vec<(Key, Difference)>;

impl Differing {
    /// Takes them out of `survey`.
    pub fn take_from(survey: &mut Survey, store: &Store, direction: Direction) -> Self {
        let mut this = Self { clashes: survey.clashes.clone(), ..Self::default() };
        for offer in survey.offers.iter().filter(|offer| offer.size.is_some()) {
            match offer.path.concern() {
                Some(Concern::Record(key)) => this.files.entry(key).or_default().offer += &format!("{offer:?}"),
                Some(Concern::Displaced) => this.has_displaced = direction == Direction::Pull,
                _ => {}
            }
        }
        if store.is_marked() {
            this.add_unrecorded(survey);
        }
        // Whether a resource was deleted shows in the receiver's records, which a push has yet to fetch.
        let is_ours = |this: &Self, file: &Versioned| {
            file.role() != Role::Resource || this.files.contains_key(&file.key()) || store.has_records(&file.key())
        };
        survey.offers.retain(|offer| match offer.path.concern() {
            Some(Concern::File(file))
                if offer.size.is_some() && (direction == Direction::Push || is_ours(&this, &file)) =>
            {
                let difference = this.add(file);
                difference.is_new = true;
                difference.offer += &format!("{offer:?}");
                false
            }
            concern => matches!(concern, None | Some(Concern::File(_) | Concern::Kept)),
        });
        // A record or a kept text is named after its bytes, so its time does not matter.
        survey.changed.retain(|path| match path.concern() {
            Some(Concern::File(file)) if is_ours(&this, &file) => {
                this.add(file).is_changed = true;
                false
            }
            concern => matches!(concern, None | Some(Concern::File(_))),
        });
        this
    }

    /// Adds the files that both have and the sender has no record of. That they agree must be on record before either
    /// changes, or else that change would look like a conflict.
    fn add_unrecorded(&mut self, survey: &Survey) {
        let mut recorded = HashSet::new();
        let mut files = Vec::new();
        for concern in survey.same.iter().chain(&survey.changed).filter_map(TreePath::concern) {
            match concern {
                Concern::Record(key) => drop(recorded.insert(key)),
                Concern::File(file) if file.role() != Role::Resource => files.push(file),
                _ => {}
            }
        }
        for file in files.into_iter().filter(|file| !recorded.contains(&file.key())) {
            self.add(file).offer += "unrecorded";
        }
    }

    fn add(&mut self, file: Versioned) -> &mut Difference {
        let difference = self.files.entry(file.key()).or_default();
        difference.file = Some(file);
        difference
    }

    fn is_clear(&self, path: &TreePath) -> bool {
        !self.clashes.iter().any(|clash| path == clash || path.is_under(clash))
    }

    /// No round has two names that differ only by case. A name that goes comes before one that may take its place.
    fn rounds(&mut self, store: &Store) -> Vec<Round> {
        let mut files: Vec<_> = std::mem::take(&mut self.files).into_iter().collect();
        files.sort_by_key(|(_, difference)| difference.is_new || difference.is_changed);
        let mut rounds = Vec::from_iter(self.has_displaced.then(Round::new));
        let mut seen = HashMap::new();
        for (key, mut difference) in files {
            difference.file = difference.file.or_else(|| store.versioned_by(&key).ok()?);
            let path = difference.file.as_ref().map(TreePath::of_versioned);
            if path.iter().chain([&TreePath::of_key(&key)]).all(|path| self.is_clear(path)) {
                let round =
                    path.map_or(0, |path| *seen.entry(path.folded()).and_modify(|round| *round += 1).or_insert(0));
                rounds.resize_with(rounds.len().max(round + 1), Round::new);
                rounds[round].push((key, difference));
            }
        }
        rounds
    }
}

impl Transfer<'_> {
    /// Leaves out the files that are `unfinished`. Returns the resources that are simply new, for the caller to send.
    pub fn push_changing(&mut self, mut differing: Differing, unfinished: &dyn Fn(&TreePath) -> bool) -> Result<Batch> {
        let mut peer = Acquaintance::new(self.store, &self.peer.to_string());
        if matches!(self.files, Files::AllBut(_)) {
            peer.take_outdated().into_iter().for_each(|key| _ = differing.files.entry(key).or_default());
        }
        let mut resources = Batch::default();
        for round in differing.rounds(self.store) {
            let (download, is_whole) = self.fetch_versions(&round, &peer)?;
            let copies = download.tree();
            let mut displaced = peer.review_displaced(&copies)?;
            let mut all = Vec::new();
            for (_, Difference { file, is_new, .. }) in round {
                let Some((path, file)) = file.map(|file| (TreePath::of_versioned(&file), file)) else { continue };
                // A file that could not be fetched must not be taken for absent.
                if unfinished(&path) || !is_whole && !is_new && copies.stat_path(&path)?.is_none() {
                    continue;
                }
                if self.store.stat_path(&path)?.is_some() && is_one_file(self.store, &copies, &path)? {
                    self.outcome.errors.push(path.case_clash().to_string());
                    continue;
                }
                match peer.give(&copies, &file) {
                    Ok(Some(changes)) => all.push((path, changes)),
                    Ok(None) => resources.paths.push(path),
                    Err(error) => self.outcome.errors.push(error.to_string()),
                }
            }
            let may_have_displaced = self.revise_peer(&download, &mut all)?;
            let is_recorded = self.send_from(&download, all.iter().flat_map(|(_, changes)| &changes.added), &[])?;
            if may_have_displaced {
                self.fetch_into(&download, vec![TreePath::of_displaced()])?;
                displaced = peer.review_displaced(&copies)?;
            }
            displaced.extend(all.into_iter().filter(|_| is_recorded).flat_map(|(_, changes)| changes.dropped));
            self.remove_fetched(&download, &displaced)?;
        }
        peer.save();
        resources.files = resources.paths.len();
        Ok(resources)
    }

    /// Sends the kept texts and then the files, and leaves in `all` those that went. Says whether any was to replace
    /// a text. Someone may write there just now, so rsync sets aside what it replaces.
    fn revise_peer(&mut self, download: &Download, all: &mut Vec<(TreePath, Changes)>) -> Result<bool> {
        if !self.send_from(download, all.iter().flat_map(|(_, changes)| &changes.kept), &["--ignore-existing"])? {
            all.retain(|(_, changes)| changes.kept.is_empty());
        }
        let revised = |wanted: &[Revision]| -> Vec<_> {
            let revised = all.iter().filter(|(_, changes)| changes.file.is_some_and(|file| wanted.contains(&file)));
            revised.map(|(path, _)| path.clone()).collect()
        };
        let statuses = revised(&[Revision::Refresh]);
        let texts = revised(&[Revision::Write, Revision::Remove]);
        let backup = format!("--backup-dir={}", TreePath::of_displaced());
        // `--update` guards, to the second, against a change there since we looked.
        let is_whole = self.send_from(download, statuses.iter(), &["--ignore-times", "--update"])?
            & self.send_from(
                download,
                texts.iter(),
                &["--ignore-times", "--delete-missing-args", "--backup", &backup],
            )?;
        if !is_whole {
            // rsync does not say which files it left out, and a record must not go ahead of its file.
            let now = Download::new(self.store)?;
            self.fetch_into(&now, [statuses, texts.clone()].concat())?;
            let look = |download: &Download, path| {
                download.tree().stat_path(path).ok().flatten().map(|meta| (meta.size, meta.modified))
            };
            let went: Vec<_> = all
                .iter()
                .map(|(path, changes)| changes.file.is_none() || look(download, path) == look(&now, path))
                .collect();
            let mut went = went.into_iter();
            all.retain(|_| went.next() == Some(true));
        }
        self.outcome.files += all.iter().filter(|(_, changes)| changes.file.is_some()).count();
        Ok(!texts.is_empty())
    }

    pub fn pull_changing(&mut self, mut differing: Differing) -> Result<()> {
        let mut peer = Acquaintance::new(self.store, &self.peer.to_string());
        differing.files.retain(|key, difference| difference.is_changed || !peer.is_outdated(key, &difference.offer));
        for round in differing.rounds(self.store) {
            let (download, _) = self.fetch_versions(&round, &peer)?;
            let copies = download.tree();
            let mut superseded = peer.review_displaced(&copies)?;
            let mut all = Vec::new();
            for (key, Difference { file, offer, .. }) in round {
                let file = file.or_else(|| copies.versioned_by(&key).ok()?);
                let Some(file) = file.filter(|file| differing.is_clear(&TreePath::of_versioned(file))) else {
                    continue;
                };
                match peer.observe(&copies, &file) {
                    Ok(changes) => all.push((file, offer, changes)),
                    Err(error) => self.outcome.errors.push(error.to_string()),
                }
            }
            // A pull needs no right to write there, so neither of these failures is an error.
            let added: Vec<_> = all.iter().flat_map(|(.., changes)| changes.added.clone()).collect();
            let run = Run { from: &download.location(), to: &self.peer, flags: &[], files: Files::Only(&added) };
            if added.is_empty() || self.rsync.run(&run, |_| {}).is_ok() {
                superseded.extend(all.iter().flat_map(|(.., changes)| changes.dropped.clone()));
                let _ = self.remove_fetched(&download, &superseded);
                // The peer will list these otherwise from now on.
                let recorded = all.iter_mut().filter(|(.., changes)| !changes.added.is_empty());
                recorded.for_each(|(_, offer, _)| offer.clear());
            } else {
                all.iter().for_each(|(file, _, changes)| peer.note_unsent(file, changes));
            }
            for (file, offer, _) in all {
                self.rsync.check_halt()?;
                match peer.take(&copies, &file, &offer) {
                    Ok(has_changed) => self.outcome.files += usize::from(has_changed),
                    Err(error) => self.outcome.errors.push(error.to_string()),
                }
            }
        }
        peer.save();
        Ok(())
    }

    /// The peer's files and their records, and whether all of them came.
    fn fetch_versions(&mut self, round: &Round, peer: &Acquaintance<'_>) -> Result<(Download, bool)> {
        let mut paths = vec![TreePath::of_displaced()];
        for (key, difference) in round {
            paths.push(TreePath::of_key(key));
            if let Some(path) = difference.file.as_ref().map(TreePath::of_versioned) {
                if self.direction == Direction::Push && difference.is_changed {
                    paths.extend(self.store.other_spellings(&path)?);
                }
                paths.push(path);
            }
        }
        // An `st` that runs there is about to record an edit. If it records a later one first, the two would conflict.
        let mut earlier = Vec::new();
        let mut fetches = 0;
        loop {
            let download = Download::new(self.store)?;
            let is_whole = self.fetch_into(&download, paths.clone())?;
            let files = round.iter().map(|(_, difference)| difference.file.as_ref());
            let edits: Vec<_> = files.map(|file| peer.unrecorded_edit(&download.tree(), file?)).collect();
            fetches += 1;
            let has_stood = |(at, edit): (usize, &Option<_>)| edit.is_none() || earlier.get(at) == Some(edit);
            if fetches == MOST_FETCHES || edits.iter().enumerate().all(has_stood) {
                return Ok((download, is_whole));
            }
            earlier = edits;
            std::thread::sleep(TIME_TO_RECORD);
        }
    }

    /// Deletes files that `download` has too. Their names may be any bytes, which no pattern could match.
    fn remove_fetched(&self, download: &Download, paths: &[TreePath]) -> Result<()> {
        let root = download.tree().root().to_owned();
        paths.iter().for_each(|path| _ = std::fs::remove_file(root.join(OsStr::from_bytes(&path.to_bytes()))));
        let flags = &["--delete-missing-args"];
        let run = Run { from: &download.location(), to: &self.peer, flags, files: Files::Only(paths) };
        if paths.is_empty() { Ok(()) } else { self.rsync.run(&run, |_| {}) }
    }

    fn fetch_into(&mut self, download: &Download, paths: Vec<TreePath>) -> Result<bool> {
        self.copy(&Batch { paths, ..Batch::default() }, (&self.peer.clone(), &download.location()), &WHOLE_FOLDERS)
    }

    fn send_from<'a>(
        &mut self,
        download: &Download,
        paths: impl Iterator<Item = &'a TreePath>,
        flags: &[&str],
    ) -> Result<bool> {
        let batch = Batch { paths: paths.cloned().collect(), ..Batch::default() };
        let flags = [flags, self.writing_flags(batch.paths.len())].concat();
        self.copy(&batch, (&download.location(), &self.peer.clone()), &flags)
    }
}
