//! A push: rsync writes in the peer's tree, which needs nothing of ours installed.

use anyhow::Result;
use parking_lot::ReentrantMutex;
use smalltalk_store::replica::TreePath;

use super::changing::Differing;
use super::records::Records;
use super::transfer::Transfer;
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
        let differing = Differing::take_from(&mut survey, self.store, self.direction);
        let mut records = Records::take_from(&mut survey);
        let homes = records.take_homes();
        self.push_records(if was_marked { homes } else { homes.with_first_homes(self.store) }, Vec::new())?;
        let [first, attachments, mut last] = batches(&survey.offers);
        // What a push of named files is sending meanwhile need not go twice.
        drop(turn.lock());
        self.send_new(first, &mut survey.changed)?;
        let alone = turn.lock();
        let resources = self.push_changing(differing, unfinished)?;
        drop(alone);
        self.send_new(resources, &mut survey.changed)?;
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
        let flags = [flags, self.writing_flags(batch.files)].concat();
        let is_whole = self.copy(batch, (&self.here.clone(), &self.peer.clone()), &flags)?;
        self.outcome.files += if is_whole { batch.files } else { 0 };
        Ok(is_whole)
    }

    pub fn writing_flags(&self, files: usize) -> &'static [&'static str] {
        if self.store.is_durable() && files <= MOST_SYNCED { &["--mkpath", "--fsync"] } else { &["--mkpath"] }
    }
}
