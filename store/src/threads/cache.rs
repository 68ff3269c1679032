//! Each agent's summaries, saved so that the next scan can `stat` a file instead of reading it.
//!
//! An entry is used only while its stamp matches the file, so a stale cache costs time and changes no
//! answer. A folder's own times would be cheaper to check, but they miss a message that is edited in place.

use foldhash::HashMap;

use super::summary::{Summaries, Summary};
use crate::{Agent, Mailbox, MessageId, Store};

/// Changes whenever the layout or the reading of headers does.
const VERSION: &[u8] = b"st-threads 7\n";

/// A folder with a file for each agent.
pub(super) struct Cache(crate::cache::Cache);

/// One agent's saved summaries.
#[derive(Default)]
pub(super) struct Saved {
    bytes: Vec<u8>,
    offsets: HashMap<(MessageId, Mailbox), u32>,
}

impl Saved {
    pub fn get(&self, id: MessageId, mailbox: Mailbox) -> Option<Summary<'_>> {
        Summary::unpack(&mut self.bytes.get(*self.offsets.get(&(id, mailbox))? as usize..)?)
    }
}

impl Cache {
    pub fn of(store: &Store) -> Self {
        Self(crate::cache::Cache::of(store, "threads", VERSION))
    }

    pub(crate) fn load(&self, agent: &Agent) -> Option<Saved> {
        let bytes = self.0.load(&agent.folder_name())?;
        let mut rest = &bytes[..];
        let mut offsets = HashMap::with_capacity_and_hasher(rest.len() / 64, Default::default());
        while !rest.is_empty() {
            let offset = (bytes.len() - rest.len()) as u32;
            let summary = Summary::unpack(&mut rest)?;
            offsets.insert((summary.id, summary.mailbox), offset);
        }
        Some(Saved { bytes, offsets })
    }

    pub(crate) fn save(&self, agent: &Agent, batches: &[Summaries]) {
        self.0.save(&agent.folder_name(), batches.iter().map(|batch| &batch.bytes[..]));
    }
}
