//! Keeping mailboxes open through a burst of reads, which would otherwise spend most of their time
//! opening the same folders. Whatever changes the tree opens its own.

use std::num::NonZero;
use std::time::Duration;

use smalltalk_store::{Agent, Dir, Folder, Mailboxes, Place};

use super::{Core, Reply};

pub(super) const MOST_OPEN: NonZero<usize> = NonZero::new(4).unwrap();
/// They are closed at every change too. This covers a root that is replaced with no event.
const KEPT_FOR: Duration = Duration::from_millis(50);

impl Core {
    pub(super) fn mailboxes_for_reading(&mut self, agent: &Agent) -> Reply<&Mailboxes> {
        if self.sources.watcher.is_polling() {
            self.open_mailboxes.clear();
        }
        if !self.open_mailboxes.contains(agent) {
            self.tick_within(KEPT_FOR);
        }
        let mailrooms = &self.sources.inboxes.mailrooms;
        Ok(self.open_mailboxes.try_get_or_insert(agent.clone(), || mailrooms.open(agent))?)
    }

    pub(super) fn dir_for_reading(&mut self, place: &Place) -> Reply<Option<Dir>> {
        if let Some((agent, mailbox)) = place.agent().zip(place.folder().and_then(Folder::mailbox))
            && let Some(dir) = self.mailboxes_for_reading(agent)?.dir(mailbox)
        {
            return Ok(Some(dir.clone()));
        }
        Ok(self.store().dir(place)?)
    }
}
