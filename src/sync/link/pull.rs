//! A pull: rsync writes in a folder of its own, and the store decides what enters the tree.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use smalltalk_store::replica::{Redundant, TreePath};

use super::changing::Differing;
use super::records::Records;
use super::transfer::{Transfer, shown};
use crate::output::progress::Progress;
use crate::sync::download::Download;
use crate::sync::plan::{Batch, batches};
use crate::sync::rsync::Files;
use crate::sync::survey::{Offer, Survey};

impl Transfer<'_> {
    pub fn pull(&mut self) -> Result<()> {
        let mut survey = self.survey()?;
        self.mend_halves(&mut survey, Vec::new())?;
        let mut redundant = Redundant::of(self.store, &self.peer.to_string());
        survey.offers.retain(|offer| !offer.mail().is_some_and(|mail| redundant.has(&mail)));
        self.add_missed_markers(&mut survey)?;
        self.note_offers(&survey);
        self.leave_marks(&survey);
        let differing = Differing::take_from(&mut survey, self.store, self.direction);
        let mut records = Records::take_from(&mut survey);
        self.pull_records(records.take_homes())?;
        let fetched = self.fetch_all(&survey, differing, &mut redundant).and_then(|()| self.pull_records(records));
        redundant.save(matches!(self.files, Files::AllBut([])));
        fetched.and_then(|()| self.note_differences(survey))
    }

    fn fetch_all(&mut self, survey: &Survey, differing: Differing, redundant: &mut Redundant) -> Result<()> {
        // What is redundant is remembered by its time in seconds, so that second must be over before it is read.
        if survey.of_this_second().filter_map(Offer::mail).any(|mail| redundant.may_be(&mail)) {
            std::thread::sleep(Duration::from_secs(1));
        }
        let offers: HashMap<_, _> = survey.offers.iter().map(|offer| (&offer.path, offer)).collect();
        let [first, attachments, mut last] = batches(&survey.offers);
        let attached = attachments.paths.clone();
        let store = self.store;
        let mut fetch = |this: &mut Self, batch: Batch| {
            let mut parts = batch.apart().into_iter().filter(|part| !part.paths.is_empty());
            parts.try_for_each(|part| this.fetch(part, &offers, redundant))
        };
        fetch(self, first)?;
        self.pull_changing(differing)?;
        fetch(self, attachments)?;
        last.hold_back_failed(attached.iter().filter(|path| !matches!(store.stat_path(path), Ok(Some(_)))));
        fetch(self, last)
    }

    /// Brings a batch into the tree, and notes the part that was redundant.
    fn fetch(
        &mut self,
        mut batch: Batch,
        offers: &HashMap<&TreePath, &Offer>,
        redundant: &mut Redundant,
    ) -> Result<()> {
        let download = Download::new(self.store)?;
        // Even after a failure, each file that has its name there is whole and worth keeping.
        let copied = self.copy(&batch, (&self.peer.clone(), &download.location()), &[]);
        let arrived = download.tree();
        let is_growing = |path: &TreePath| {
            let offered = offers.get(path).and_then(|offer| offer.size);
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
        let left_out = receipt.redundant.iter().filter_map(|path| offers.get(path)?.mail());
        left_out.for_each(|mail| redundant.learn(&mail, &arrived));
        if self.is_two_way {
            self.archive_trimmed_at_peer(&download, &receipt.redundant)?;
        }
        copied.map(drop)
    }
}
