//! A pull: rsync writes in a folder of its own, and the store decides what enters the tree.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use smalltalk_store::replica::{Travel, TreePath};

use super::transfer::{Transfer, shown};
use crate::output::progress::Progress;
use crate::sync::download::Download;
use crate::sync::plan::{Batch, batches};
use crate::sync::survey::Offer;

impl Transfer<'_> {
    /// `redundant` is what earlier pulls fetched for nothing, and is brought up to date.
    pub fn pull(&mut self, redundant: &mut HashSet<Offer>) -> Result<()> {
        let mut survey = self.survey()?;
        *redundant = survey.offers.extract_if(.., |offer| redundant.contains(offer)).collect();
        self.note_offers(&survey);
        let offers: HashMap<_, _> = survey.offers.iter().map(|offer| (&offer.path, offer)).collect();
        let mut batches = batches(&survey.offers);
        batches[0].paths.extend(survey.revised());
        for batch in batches.into_iter().flat_map(Batch::apart).filter(|batch| !batch.paths.is_empty()) {
            let left_out = self.fetch(batch, &offers)?;
            redundant.extend(left_out.iter().filter_map(|path| offers.get(path).copied().cloned()));
        }
        self.note_differences(survey)
    }

    /// Brings a batch into the tree, and gives the part that was redundant.
    fn fetch(&mut self, mut batch: Batch, offers: &HashMap<&TreePath, &Offer>) -> Result<Vec<TreePath>> {
        let download = Download::new(self.store)?;
        // Even after a failure, each file that has its name there is whole and worth keeping.
        let copied = self.copy(&batch, (&self.peer.clone(), &download.location()), &[]);
        let arrived = download.tree();
        let is_growing = |path: &TreePath| {
            let offered = offers.get(path).and_then(|offer| offer.size).filter(|_| path.travel() == Travel::Once);
            offered.is_some_and(|size| matches!(arrived.stat_path(path), Ok(Some(meta)) if meta.size != size))
        };
        batch.paths.retain(|path| !is_growing(path) && !arrived.awaits_its_text(path));
        let bar = shown(|| Progress::steps("filing", batch.paths.len()));
        let receipt = self.store.receive(&arrived, &batch.paths, |count| {
            bar.iter().for_each(|(bar, _)| bar.advance(count as u64));
            !self.rsync.is_halted()
        });
        self.outcome.files += receipt.written;
        self.outcome.divergent.extend(receipt.divergent);
        self.outcome.errors.extend(receipt.errors.iter().map(ToString::to_string));
        self.rsync.check_halt()?;
        copied.map(|_| receipt.redundant)
    }
}
