//! Mail that one side has trimmed for itself. It is not sent there again, and does not stay unread on the other side.

use std::path::Path;

use anyhow::Result;
use smalltalk_store::local;
use smalltalk_store::replica::{TreePath, TrimNotices};

use super::transfer::Transfer;
use crate::sync::Location;
use crate::sync::download::Download;
use crate::sync::plan::Batch;
use crate::sync::survey::Survey;

impl Transfer<'_> {
    pub fn leave_out_trimmed(&mut self, survey: &mut Survey) -> Result<()> {
        let download = Download::new(self.store)?;
        let notices = TreePath::of_trim_notices();
        let folder = download.tree().root().join(notices.to_string());
        let batch = Batch { paths: vec![notices], ..Batch::default() };
        self.copy(&batch, (&self.peer.clone(), &download.location()), &["--recursive"])?;
        if let Some(mut notices) = TrimNotices::open(self.store, &folder, |root| may_be_at(&self.peer, root)) {
            let covered = survey.offers.extract_if(.., |offer| offer.path.mail().is_some_and(|it| notices.covers(&it)));
            for mail in covered.filter_map(|offer| offer.path.mail()).collect::<Vec<_>>() {
                self.outcome.errors.extend(notices.archive(&mail).err().map(|error| error.to_string()));
            }
        }
        Ok(())
    }

    /// Gives the peer an archived copy of each of its unread files that was trimmed here, which makes those twins.
    pub fn archive_trimmed_at_peer(&mut self, download: &Download, redundant: &[TreePath]) -> Result<()> {
        let paths = self.store.archive_trimmed_in(&download.tree(), redundant)?;
        let flags = [&["--ignore-existing"], self.writing_flags(paths.len())].concat();
        self.copy(&Batch { paths, ..Batch::default() }, (&download.location(), &self.peer.clone()), &flags).map(drop)
    }
}

/// Whether `peer` could be the root that its own machine calls `root`.
fn may_be_at(peer: &Location, root: &Path) -> bool {
    match peer {
        Location::Local(path) => local::resolve(path) == root,
        Location::Remote { path, .. } => root.ends_with(path.trim_start_matches("~/").trim_start_matches("./")),
    }
}
