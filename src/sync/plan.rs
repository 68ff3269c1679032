//! The order in which new files travel.

use std::collections::HashSet;

use smalltalk_store::replica::TreePath;

use super::survey::Offer;

/// What one run of rsync moves.
#[derive(Default)]
pub struct Batch {
    pub paths: Vec<TreePath>,
    pub files: usize,
    pub bytes: u64,
}

/// Small things go first, so that a large attachment holds up only its own message, which follows it.
///
/// Within a batch rsync goes by name: trim records, then the archive, then the inbox. So a transfer
/// that is cut short leaves nothing unread that had been dealt with.
pub fn batches(offers: &[Offer]) -> [Batch; 3] {
    let family = |path: &TreePath| path.mail().and_then(|mail| Some((mail.agent, mail.name.family()?)));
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
