//! Noticing a trim that holds on this machine alone. Its record is not in the tree, so only its deletions tell of it.

use foldhash::{HashMap, HashSet};

use super::{Change, Event};
use crate::{Agent, FileName, Folder, Place, Store};

/// The records that each agent had when mail last left its archive.
#[derive(Default)]
pub(super) struct LocalTrims(HashMap<Agent, Vec<FileName>>);

impl LocalTrims {
    /// Adds to `changes` a rescan of each archive that has a new record.
    pub fn notice(&mut self, store: &Store, changes: &mut Vec<Change>) {
        let agents = changes.iter().filter_map(|change| match change {
            Change::Entry { place: Place::Folder(agent, Folder::Archive), event: Event::Removed, .. } => Some(agent),
            _ => None,
        });
        for agent in agents.collect::<HashSet<_>>().into_iter().cloned().collect::<Vec<_>>() {
            let Ok(Some((_, records))) = store.records_of_trims_here(&agent) else { continue };
            if self.0.get(&agent) != Some(&records) {
                changes.push(Change::Rescan(Place::Folder(agent.clone(), Folder::Archive)));
                self.0.insert(agent, records);
            }
        }
    }
}
