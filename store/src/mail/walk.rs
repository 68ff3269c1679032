//! Going through a mailbox of any size in flat memory.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::{Mailboxes, Standing, Trimmed};
use crate::{FileName, Kind, MailKind, Mailbox, Result};

impl Mailboxes {
    /// Calls `visit` with each message, outside message and attachment, in no order.
    pub(crate) fn walk(&self, mailbox: Mailbox, mut visit: impl FnMut(FileName, Standing)) -> Result<()> {
        let Some(dir) = self.dir(mailbox) else { return Ok(()) };
        let (mut archived, mut lookups) = (None, 0..self.lookups_in_a_listing());
        dir.for_each(|name, kind| {
            if kind == Kind::File && name.mail_kind().is_some() {
                let may_be_twin = mailbox == Mailbox::Inbox
                    && (lookups.next().is_some()
                        || archived.get_or_insert_with(|| self.archive_filter()).may_hold(&name));
                let standing = self.judge(dir, &name, may_be_twin);
                visit(name, standing);
            }
        })
    }

    /// Calls `visit` with all mail, whether it counts or not, in one pass over each folder. Returns what
    /// was trimmed.
    pub(crate) fn for_each_copy(&self, mut visit: impl FnMut(Mailbox, FileName, MailKind)) -> Result<&Arc<Trimmed>> {
        let mut records = Vec::new();
        for mailbox in Mailbox::BOTH {
            let Some(dir) = self.dir(mailbox) else { continue };
            dir.for_each(|name, kind| match name.mail_kind() {
                Some(mail) if kind == Kind::File => visit(mailbox, name, mail),
                _ => records.extend((mailbox == Mailbox::Archive && name.is_trim_record()).then_some(name)),
            })?;
        }
        Ok(self.trimmed.get_or_init(|| self.load_trimmed(&records).into()))
    }

    fn archive_filter(&self) -> BloomFilter {
        let mut filter = BloomFilter::default();
        let _ = self.trimmed.set(self.list_archive(|name| filter.add(name)).into());
        filter
    }
}

/// A set of names in at most 1 MiB, which now and then claims one that it was never given.
#[derive(Default)]
struct BloomFilter {
    bits: Vec<u64>,
    hasher: RandomState,
}

impl BloomFilter {
    const WORDS: usize = 1 << 17;

    fn position(&self, name: &FileName) -> (usize, u64) {
        let hash = self.hasher.hash_one(name);
        ((hash >> 12) as usize % Self::WORDS, 1 << (hash % 64) | 1 << ((hash >> 6) % 64))
    }

    fn add(&mut self, name: &FileName) {
        if self.bits.is_empty() {
            self.bits = vec![0; Self::WORDS];
        }
        let (word, mask) = self.position(name);
        self.bits[word] |= mask;
    }

    fn may_hold(&self, name: &FileName) -> bool {
        let (word, mask) = self.position(name);
        self.bits.get(word).is_some_and(|bits| bits & mask == mask)
    }
}
