//! A push: rsync writes in the peer's tree, which needs nothing of ours installed.

use anyhow::Result;
use parking_lot::ReentrantMutex;
use smalltalk_store::replica::{TreePath, supersedes};

use super::case::is_one_file;
use super::records::Records;
use super::transfer::Transfer;
use crate::sync::download::Download;
use crate::sync::plan::{Batch, batches};

/// rsync can only wait for the disk after each file, which makes a first push take many minutes.
const MOST_SYNCED: usize = 1000;

impl Transfer<'_> {
    pub fn push(&mut self, unfinished: &dyn Fn(&TreePath) -> bool, turn: &ReentrantMutex<()>) -> Result<()> {
        let newest = self.store.newest_snapshots()?;
        let mut survey = self.survey_for_push(unfinished)?;
        self.add_missed_markers(&mut survey)?;
        self.note_offers(&survey);
        survey.offers.retain(|offer| !unfinished(&offer.path) && !self.store.awaits_its_text(&offer.path));
        if survey.lacks_root && !survey.offers.is_empty() {
            self.rsync.make_private_root(&self.peer)?;
        }
        let was_marked = self.store.is_marked();
        self.leave_marks(&survey);
        let mut records = Records::take_from(&mut survey);
        let homes = records.take_homes();
        self.push_records(if was_marked { homes } else { homes.with_first_homes(self.store) }, Vec::new())?;
        let [first, attachments, mut last] = batches(&survey.offers);
        // What a push of named files is sending meanwhile need not go twice.
        drop(turn.lock());
        self.send_new(first, &mut survey.changed)?;
        // `--update` guards, to the second, against a change there since we looked.
        let alone = turn.lock();
        let newer = self.newer_here(survey.revised())?;
        self.send(&newer, &["--update", "--ignore-times"])?;
        drop(alone);
        let attached = attachments.paths.clone();
        // rsync does not say which files it left out.
        if !self.send_new(attachments, &mut survey.changed)? {
            last.hold_back_failed(attached.iter());
        }
        self.send_new(last, &mut survey.changed)?;
        self.push_records(records, newest)?;
        self.note_differences(survey)
    }

    /// Adds to `doubtful` what may have found its name taken by another spelling, and says whether all of it went.
    fn send_new(&mut self, batch: Batch, doubtful: &mut Vec<TreePath>) -> Result<bool> {
        let parts = batch.apart();
        doubtful.extend(parts[1..].iter().flat_map(|part| part.paths.iter().cloned()));
        parts.iter().try_fold(true, |is_whole, part| Ok(self.send(part, &["--ignore-existing"])? && is_whole))
    }

    fn send(&mut self, batch: &Batch, flags: &[&str]) -> Result<bool> {
        let is_synced = self.store.is_durable() && batch.files <= MOST_SYNCED;
        let flags = [flags, &["--mkpath"], if is_synced { &["--fsync"] } else { &[] }].concat();
        let is_whole = self.copy(batch, (&self.here.clone(), &self.peer.clone()), &flags)?;
        self.outcome.files += if is_whole { batch.files } else { 0 };
        Ok(is_whole)
    }

    /// rsync tells a peer's times only to the second, but keeps them exact on the copies that it makes.
    fn newer_here(&mut self, paths: Vec<TreePath>) -> Result<Batch> {
        let mut newer = Batch::default();
        if paths.is_empty() {
            return Ok(newer);
        }
        let (download, mut wanted) = (Download::new(self.store)?, Batch { paths: paths.clone(), ..Batch::default() });
        for path in &paths {
            wanted.paths.extend(self.store.other_spellings(path)?);
        }
        self.copy(&wanted, (&self.peer.clone(), &download.location()), &[])?;
        for path in paths {
            if is_one_file(self.store, &download.tree(), &path)? {
                self.outcome.errors.push(path.case_clash().to_string());
            } else if let (Some(ours), Some(theirs)) = (self.store.stat_path(&path)?, download.tree().stat_path(&path)?)
                && supersedes(&ours, &theirs)
            {
                newer.paths.push(path);
                newer.files += 1;
                newer.bytes += ours.size;
            }
        }
        Ok(newer)
    }
}
