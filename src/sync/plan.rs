//! The order in which new files travel.

use std::collections::HashSet;

use smalltalk_store::plan::Marker;
use smalltalk_store::replica::TreePath;
use smalltalk_store::{Agent, MessageId};

use super::survey::Offer;

/// What one run of rsync moves.
#[derive(Default)]
pub struct Batch {
    pub paths: Vec<TreePath>,
    pub files: usize,
    pub bytes: u64,
}

impl Batch {
    /// Leaves out each job whose mark of failure is among `strayed`, since without it the job could pass for done.
    pub fn hold_back_failed<'a>(&mut self, strayed: impl Iterator<Item = &'a TreePath>) {
        let markers = strayed.filter(|path| Marker::of(path.name()) == Some(Marker::Failed));
        let jobs: HashSet<_> = markers.filter_map(family).collect();
        let before = self.paths.len();
        self.paths.retain(|path| family(path).is_none_or(|job| !jobs.contains(&job)));
        self.files = self.files.saturating_sub(before - self.paths.len());
    }
}

fn family(path: &TreePath) -> Option<(Agent, MessageId)> {
    path.mail().and_then(|mail| Some((mail.agent, mail.name.family()?)))
}

/// Small things go first, so that a large attachment holds up only its own message, which follows it.
///
/// Within a batch rsync goes by name: trim records, then the archive, then the inbox. So a transfer
/// that is cut short leaves nothing unread that had been dealt with.
pub fn batches(offers: &[Offer]) -> [Batch; 3] {
    let attachments = offers.iter().filter(|offer| offer.path.name().is_attachment());
    let waiting: HashSet<_> = attachments.filter_map(|offer| family(&offer.path)).collect();
    let mut batches = <[Batch; 3]>::default();
    for Offer { path, size, .. } in offers {
        let batch = match family(path).filter(|family| waiting.contains(family)) {
            None => &mut batches[0],
            Some(_) if path.name().is_attachment() => &mut batches[1],
            Some(_) => &mut batches[2],
        };
        batch.paths.push(path.clone());
        batch.files += usize::from(size.is_some());
        batch.bytes += size.unwrap_or(0);
    }
    batches
}
