//! The little that threading needs to know about a message.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::header::Head;
use crate::text::clip;
use crate::{Dir, Error, FileName, MessageId, Meta};

/// Bounds the memory that a tree full of 64 KiB subjects can take.
const MAX_TEXT: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    pub parent: Option<MessageId>,
    pub from: Option<String>,
    pub subject: Option<String>,
    /// Whether `from` or `subject` is longer than what is held here.
    pub is_clipped: bool,
    /// A checksum of the size and the first 4 KiB; 0 for a file that is empty or unreadable.
    pub fingerprint: u32,
    /// The file's [`stamp`], or 0 if that could miss a change.
    pub stamp: u64,
    /// Whether a [shortage](Error::is_shortage) kept the file from being read.
    pub is_provisional: bool,
}

impl Summary {
    /// `None` if the file is gone. One that cannot be read is a message with no header.
    pub fn read(dir: &Dir, name: &FileName) -> Option<Self> {
        Self::try_read(dir, name)
            .unwrap_or_else(|error| Some(Self { is_provisional: error.is_shortage(), ..Self::default() }))
    }

    fn try_read(dir: &Dir, name: &FileName) -> Result<Option<Self>, Error> {
        let Some((file, meta)) = dir.open_listed(name)? else { return Ok(None) };
        let (head, start) = Head::read(&file, meta.size).map_err(|cause| dir.error("read", name, cause))?;
        let header = head.header.unwrap_or_default();
        let texts = [header.from(), header.subject()];
        let [from, subject] = texts.map(|text| text.map(|text| clip(text, MAX_TEXT).to_owned()));
        // A second change within the same tick of the kernel's clock would leave the same times.
        let is_settled =
            SystemTime::now().duration_since(meta.changed).is_ok_and(|age| age > Duration::from_millis(20));
        Ok(Some(Self {
            parent: header.in_reply_to(),
            from,
            subject,
            is_clipped: texts.iter().flatten().any(|text| text.len() > MAX_TEXT),
            fingerprint: if start.is_empty() { 0 } else { (crc32fast::hash(&start) ^ meta.size as u32).max(1) },
            stamp: if is_settled { stamp(&meta) } else { 0 },
            is_provisional: false,
        }))
    }
}

/// A number that changes whenever the file does. No program can set a ctime back.
pub(super) fn stamp(meta: &Meta) -> u64 {
    let changed = meta.changed.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    let mix = |sum: u64, part: u64| (sum ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    [changed, meta.size, meta.identity.1].into_iter().fold(0, mix).max(1)
}
