//! The part of a transfer that moves records: the mark, homes and series. None of it is counted or shown.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use smalltalk_store::records::{MARK, Snapshot};
use smalltalk_store::replica::TreePath;
use smalltalk_store::{FileName, Store};

use super::claims;
use super::transfer::Transfer;
use crate::sync::Location;
use crate::sync::download::Download;
use crate::sync::plan::Batch;
use crate::sync::rsync::{Files, Run, pattern};
use crate::sync::survey::Survey;

/// The records that only the sender has. They go after the mail, which they may speak of.
pub(super) struct Records {
    paths: Vec<TreePath>,
    has_clash: bool,
}

impl Records {
    /// Takes them out of `survey`.
    pub fn take_from(survey: &mut Survey) -> Self {
        let offers = survey.offers.extract_if(.., |offer| offer.path.record().is_some() || offer.path.is_records());
        let paths =
            offers.filter(|offer| offer.size.is_some() && !offer.path.is_mark()).map(|offer| offer.path).collect();
        // Two marks mean the same, whatever version wrote them.
        survey.changed.retain(|path| !path.is_mark());
        Self { paths, has_clash: survey.clashes.iter().any(|path| path.record().is_some() || path.is_records()) }
    }

    /// Takes out the records of homes. They go before the mail, or a waiting worker would take a job on its own.
    pub fn take_homes(&mut self) -> Self {
        Self { paths: self.paths.extract_if(.., |path| claims::is_home(path)).collect(), has_clash: self.has_clash }
    }

    /// Adds the homes of the queues that were served here before the tree had its mark.
    pub fn with_first_homes(mut self, store: &Store) -> Self {
        let written = claims::exchange(store).and_then(|()| claims::own_records(store)).unwrap_or_default();
        self.paths.extend(written.into_iter().filter(|path| claims::is_home(path) && !self.has_clash));
        self
    }
}

impl Transfer<'_> {
    /// Marks both trees, once the peer has answered. A tree that may not be written goes without.
    pub fn leave_marks(&mut self, survey: &Survey) {
        let has_answered = survey.compared > 0 || self.outcome.errors.is_empty();
        if has_answered && matches!(self.files, Files::AllBut(_)) {
            let _ = self.store.mark();
            if !survey.peer_has_mark(self.direction == super::Direction::Pull) {
                let _ = self.mark_peer();
            }
        }
    }

    fn mark_peer(&self) -> Result<()> {
        // This tree may have none, and a push needs no local state.
        let folder = tempfile::tempdir()?;
        Store::new(folder.path()).with_durability(false).mark()?;
        let paths = [TreePath::of_record(&[], &FileName::new(MARK)?)];
        let (from, to, files) = (&Location::Local(folder.path().into()), &self.peer, Files::Only(&paths));
        let flags = Survey::flags(&[]);
        let mut survey = Survey::default();
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        self.rsync.run(&Run { from, to, flags: &flags, files }, |line| survey.take(line))?;
        // rsync would make a missing root, and write through a symlink.
        if survey.lacks_root || !survey.clashes.is_empty() || survey.offers.is_empty() {
            return Ok(());
        }
        self.rsync.run(&Run { from, to, flags: &["--ignore-existing"], files }, |_| {})
    }

    /// Sends the records, and deletes at the peer the snapshots that it has better ones for. `newest` is what
    /// [`Store::newest_snapshots`] gave before the survey.
    pub fn push_records(&mut self, records: Records, mut newest: Vec<(FileName, Snapshot)>) -> Result<()> {
        let batch = Batch { paths: records.paths, ..Batch::default() };
        let flags = ["--ignore-existing", "--mkpath", "--fsync"];
        let flags = &flags[..if self.store.is_durable() { 3 } else { 2 }];
        if !self.copy(&batch, (&self.here.clone(), &self.peer.clone()), flags)? || records.has_clash {
            return Ok(());
        }
        newest.retain(|(folder, snapshot)| {
            let path = TreePath::of_record(std::slice::from_ref(folder), &snapshot.name());
            let was_compared = matches!(self.files, Files::AllBut(_)) || batch.paths.contains(&path);
            // One that is gone may have gone before it was sent.
            was_compared && matches!(self.store.stat_path(&path), Ok(Some(_)))
        });
        let superseded = newest.iter().flat_map(|(folder, snapshot)| {
            let path = TreePath::of_record(std::slice::from_ref(folder), &snapshot.name());
            lower_numbers(snapshot).map(move |name| (path.clone(), name))
        });
        // Only tidying, which the next push does again.
        let _ = self.remove_matching(superseded.collect());
        Ok(())
    }

    /// Fetches the records, but no snapshot that a better one supersedes.
    pub fn pull_records(&mut self, Records { mut paths, .. }: Records) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut known = self.store.newest_snapshots()?;
        known.extend(paths.iter().filter_map(TreePath::snapshot));
        paths.retain(|path| {
            path.snapshot().is_none_or(|(folder, offered)| {
                !known.iter().any(|(at, it)| *at == folder && it.writer == offered.writer && it.number > offered.number)
            })
        });
        let download = Download::new(self.store)?;
        let batch = Batch { paths, ..Batch::default() };
        let copied = self.copy(&batch, (&self.peer.clone(), &download.location()), &[]);
        let receipt = self.store.receive(&download.tree(), &batch.paths, |_| !self.rsync.is_halted());
        self.outcome.errors.extend(receipt.errors.iter().map(ToString::to_string));
        copied.map(drop)
    }

    /// Deletes at the peer the files beside each path whose names match its pattern. rsync deletes only what a source
    /// lacks, so it is given empty folders, and told to leave all other names alone.
    fn remove_matching(&self, patterns: Vec<(TreePath, String)>) -> Result<()> {
        if patterns.is_empty() {
            return Ok(());
        }
        let download = Download::new(self.store)?;
        let empty = download.tree();
        let mut includes = BTreeSet::new();
        for (beside, name) in patterns {
            let Some(parent) = beside.parent() else { continue };
            includes.insert(format!("--include={}/{name}", pattern(&parent)));
            let folder = empty.root().join(parent.to_string());
            std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            let folders = std::iter::successors(Some(parent), TreePath::parent);
            includes.extend(folders.map(|folder| format!("--include={}/", pattern(&folder))));
        }
        let flags = ["--delete", "--existing", "--ignore-existing"].into_iter();
        let flags: Vec<_> = flags.chain(includes.iter().map(String::as_str)).chain(["--exclude=*"]).collect();
        let from = download.location();
        self.rsync.run(&Run { from: &from, to: &self.peer, flags: &flags, files: Files::AllBut(&[]) }, |_| {})
    }
}

/// Patterns that together match the names of the snapshots that `newest` supersedes, and no others. With them, a push
/// need not first list the peer's folder.
fn lower_numbers(newest: &Snapshot) -> impl Iterator<Item = String> {
    let name = newest.name().to_string();
    (name.len() - Snapshot::DIGITS..name.len()).filter_map(move |at| {
        let lower = name[at..=at].parse::<u8>().ok()?.checked_sub(1)?;
        Some(format!("{}[0-{lower}]{}", &name[..at], "[0-9]".repeat(name.len() - at - 1)))
    })
}
