//! Not pushing what the peer has trimmed for itself.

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
            survey.offers.retain(|offer| !offer.path.mail().is_some_and(|mail| notices.covers(&mail)));
        }
        Ok(())
    }
}

/// Whether `peer` could be the root that its own machine calls `root`.
fn may_be_at(peer: &Location, root: &Path) -> bool {
    match peer {
        Location::Local(path) => local::resolve(path) == root,
        Location::Remote { path, .. } => root.ends_with(path.trim_start_matches("~/").trim_start_matches("./")),
    }
}
