//! The two things in a header that decide a message's turn, and a cache of them in local state.
//!
//! A delivered message never changes, so an entry is believed while a listing shows the same inode under its name.
//! Two kinds are checked by a `stat` as well: a file with no header, which may still be being written in place, and a
//! job with `after`, which a stale entry would hold back for ever.

use std::time::SystemTime;

use foldhash::HashMap;

use super::Mailboxes;
use crate::cache::Cache;
use crate::dir::Stamp;
use crate::{FileName, Mailbox, MessageId, Meta, Priority, Result};

/// Changes whenever the layout or the reading of headers does.
const VERSION: &[u8] = b"st-inbox 2\n";
/// A cache file pays for itself once it would spare this many reads, and one in two hundred of all.
const WORTH_SAVING: usize = 32;
const ID: usize = 12;
/// An id, a stamp and the facts. The entries are in the order of their ids.
type Entry = [u8; ID + size_of::<Stamp>() + 1];

/// What a header says of its message's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    pub priority: Priority,
    pub has_after: bool,
    /// Without a whole header, the other facts may yet change.
    pub has_header: bool,
}

impl Facts {
    const PLAIN: Self = Self { priority: Priority::Normal, has_after: false, has_header: false };

    fn entry(self, id: MessageId, meta: &Meta) -> Entry {
        let mut entry = [(self.priority as u8) << 2 | u8::from(self.has_header) << 1 | u8::from(self.has_after); _];
        entry[..ID].copy_from_slice(&id.pack());
        entry[ID..][..size_of::<Stamp>()].copy_from_slice(&meta.stamp());
        entry
    }

    /// `None` unless the entry is of the file that has the number `inode`, or else of the one that `stat` finds.
    fn of_entry(entry: &Entry, inode: Option<u64>, stat: impl FnOnce() -> Option<Meta>) -> Option<Self> {
        let (bits, stamp) = entry[ID..].split_last()?;
        let priority = *Priority::ALL.get(usize::from(bits >> 2))?;
        let facts = Self { priority, has_after: bits & 1 != 0, has_header: bits & 2 != 0 };
        let is_listed = inode.is_some_and(|inode| stamp.starts_with(&inode.to_le_bytes()));
        (is_listed && facts.has_header && !facts.has_after || *stamp == stat()?.stamp()).then_some(facts)
    }
}

fn id_of(entry: &Entry) -> MessageId {
    MessageId::unpack(std::array::from_fn(|index| entry[index]))
}

impl Mailboxes {
    /// Whether the message `name` lies in the inbox and names something to wait for.
    pub fn has_after(&self, name: &FileName) -> Result<bool> {
        name.message_id().map_or(Ok(false), |id| Ok(self.facts(id)?.has_after))
    }

    /// Those of the inbox's messages `names` that name something to wait for. `names` is best in order.
    pub fn dependents<'a>(&self, names: impl IntoIterator<Item = &'a FileName>) -> Result<Vec<MessageId>> {
        Ok(self.facts_of_all(names)?.into_iter().filter(|(_, facts)| facts.has_after).map(|(id, _)| id).collect())
    }

    pub(super) fn facts(&self, id: MessageId) -> Result<Facts> {
        Ok(self.read_facts(id)?.map_or(Facts::PLAIN, |(facts, _)| facts))
    }

    /// A message that cannot be read still waits, as an ordinary one.
    fn read_facts(&self, id: MessageId) -> Result<Option<(Facts, Meta)>> {
        let message = match self.open_for_scan(Mailbox::Inbox, &id.file_name()) {
            Err(error) if error.is_shortage() => return Err(error),
            opened => opened.ok().flatten(),
        };
        Ok(message.map(|message| {
            let facts = message.header().map_or(Facts::PLAIN, |header| Facts {
                priority: header.priority().unwrap_or(Priority::Normal),
                has_after: !header.after().is_empty(),
                has_header: true,
            });
            (facts, *message.document.meta())
        }))
    }

    /// The facts of each message among `names`, in order. Outside messages have none.
    pub(crate) fn facts_of_all<'a>(
        &self,
        names: impl IntoIterator<Item = &'a FileName>,
    ) -> Result<Vec<(MessageId, Facts)>> {
        let mut ids: Vec<_> = names.into_iter().filter_map(FileName::message_id).collect();
        ids.sort_unstable();
        let Some(inbox) = self.dir(Mailbox::Inbox).filter(|_| ids.len() >= WORTH_SAVING) else {
            return ids.into_iter().map(|id| Ok((id, self.facts(id)?))).collect();
        };
        let start = SystemTime::now();
        let cache = Cache::of(&self.store, "inboxes", VERSION);
        let bytes = cache.load(&self.agent.folder_name()).unwrap_or_default();
        let mut saved = bytes.as_chunks().0.iter().peekable();
        let mut entries: Vec<Entry> = Vec::with_capacity(ids.len());
        let mut found = Vec::with_capacity(ids.len());
        let mut fresh = 0;
        let inodes: HashMap<_, _> = self.inodes.borrow().iter().copied().collect();
        // The next caller may ask about the messages that this one leaves out.
        let is_listed = |entry: &&Entry| inodes.contains_key(&id_of(entry));
        for id in ids {
            entries.extend(std::iter::from_fn(|| saved.next_if(|entry| id_of(entry) < id)).filter(is_listed));
            let stat = || inbox.stat_file(&id.file_name()).ok()?;
            let known = saved
                .next_if(|entry| id_of(entry) == id)
                .and_then(|entry| Some((Facts::of_entry(entry, inodes.get(&id).copied(), stat)?, entry)));
            if let Some((facts, entry)) = known {
                entries.push(*entry);
                found.push((id, facts));
                continue;
            }
            let read = self.read_facts(id)?;
            // A file that changed within a tick of the clock could change again and keep its stamp.
            if let Some((facts, meta)) = read.filter(|(_, meta)| meta.had_settled_by(start)) {
                entries.push(facts.entry(id, &meta));
                fresh += 1;
            }
            found.push((id, read.map_or(Facts::PLAIN, |(facts, _)| facts)));
        }
        if fresh >= WORTH_SAVING.max(found.len() / 200) {
            entries.extend(saved.filter(is_listed));
            cache.save(&self.agent.folder_name(), [entries.as_flattened()]);
        }
        Ok(found)
    }
}
