//! A push: rsync writes in the peer's tree, which needs nothing of ours installed.

use anyhow::Result;
use smalltalk_store::replica::{TreePath, supersedes};

use super::transfer::Transfer;
use crate::sync::download::Download;
use crate::sync::plan::{Batch, batches};

/// rsync can only wait for the disk after each file, which makes a first push take many minutes.
const MOST_SYNCED: usize = 1000;

impl Transfer<'_> {
    pub fn push(&mut self, unfinished: &dyn Fn(&TreePath) -> bool) -> Result<()> {
        let mut survey = self.survey(None)?;
        survey.offers.retain(|offer| !unfinished(&offer.path) && !self.store.awaits_its_text(&offer.path));
        let [first, attachments, last] = batches(&survey.offers);
        self.send(&first, &["--ignore-existing"])?;
        // `--update` guards, to the second, against a change there since we looked.
        let newer = self.newer_here(survey.revised())?;
        self.send(&newer, &["--update", "--ignore-times"])?;
        self.send(&attachments, &["--ignore-existing"])?;
        self.send(&last, &["--ignore-existing"])?;
        self.note_differences(survey)
    }

    fn send(&mut self, batch: &Batch, flags: &[&str]) -> Result<()> {
        let is_synced = self.store.is_durable() && batch.files <= MOST_SYNCED;
        let flags = [flags, &["--mkpath"], if is_synced { &["--fsync"] } else { &[] }].concat();
        if self.copy(batch, (&self.here.clone(), &self.peer.clone()), &flags)? {
            self.outcome.files += batch.files;
        }
        Ok(())
    }

    /// rsync tells a peer's times only to the second, but keeps them exact on the copies that it makes.
    fn newer_here(&mut self, paths: Vec<TreePath>) -> Result<Batch> {
        let mut newer = Batch::default();
        if paths.is_empty() {
            return Ok(newer);
        }
        let (download, wanted) = (Download::new(self.store)?, Batch { paths, ..Batch::default() });
        self.copy(&wanted, (&self.peer.clone(), &download.location()), &[])?;
        for path in wanted.paths {
            if let (Some(ours), Some(theirs)) = (self.store.stat_path(&path)?, download.tree().stat_path(&path)?)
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
