//! Telling the backup that a tool makes of a draft from a file that someone means to send.
//!
//! A name cannot tell, since `cp main.c main.c.orig bob/inbox/` means both. What its process does can.

use super::Drafts;
use super::draft::Draft;
use super::state::{Delay, Event, Stage};
use crate::model::{Address, Target};

impl Drafts {
    /// Whether any editor has a lock on this name.
    pub(super) fn is_in_an_editor(&self, address: &Address) -> bool {
        address.name.editor_lock().is_some_and(|lock| self.table.named(&address.beside(lock)).next().is_some())
    }

    /// Whether `writer` is an editor that names a new file after the one that it has open.
    pub(super) fn is_editors_backup(&self, address: &Address, target: &Target, writer: Option<u32>) -> bool {
        let is_lock_of_original = |lock: &Draft| {
            is_beside(lock, address, writer)
                && lock.address.name.locked_name().is_some_and(|original| address.name.extends(&original))
        };
        address.desk.is_some() && target.is_attachment() && self.table.iter().any(is_lock_of_original)
    }

    /// Settles the doubtful drafts that `writer` has just made way with, now that it gives a file this name.
    pub(super) fn take_name(&mut self, address: &Address, writer: Option<u32>, is_rename: bool) {
        if address.desk.is_none() {
            return;
        }
        let is_waiting = |draft: &&Draft| draft.state.stage() == Stage::Closed(Delay::Doubtful);
        let is_backup = |draft: &&Draft| {
            // `patch -b` makes an empty backup of a file that is new.
            let stands_for_nothing = is_rename && draft.bytes.size == 0 && draft.address.name.extends(&address.name);
            is_beside(draft, address, writer)
                && (stands_for_nothing || draft.moved_aside_from.as_ref() == Some(&address.name))
        };
        let backups: Vec<_> = self.table.iter().filter(is_waiting).filter(is_backup).map(|draft| draft.id).collect();
        for id in backups {
            if let Ok(draft) = self.table.get_mut(id) {
                draft.target = Target::Scratch;
            }
            self.describe_anew(id);
            self.apply(id, Event::Renamed);
        }
        // A caller from another PID namespace is not shown the file that it touched, and so makes it anew.
        let touched = self.table.named(address).filter(is_waiting).filter(|draft| draft.bytes.size == 0);
        touched.map(|draft| draft.id).collect::<Vec<_>>().into_iter().for_each(|id| self.clear(id));
    }
}

/// Whether `writer` may have put `draft` in the same folder as `address`.
fn is_beside(draft: &Draft, address: &Address, writer: Option<u32>) -> bool {
    (draft.writers.include(writer) || writer.is_none() && draft.writers.all.is_empty())
        && draft.address.beside(address.name.clone()) == *address
}
