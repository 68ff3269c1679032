//! One mailbox's summaries, saved so that the next scan can `stat` a file instead of reading it.
//!
//! An entry is used only while its stamp matches the file, and a cache file only while its checksum
//! does, so a stale, damaged or missing cache costs time and changes no answer.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::summary::Summary;
use crate::text::hex;
use crate::{Dir, FileName, MessageId, Place, Staged, Store};

/// Changes whenever the layout or the reading of headers does.
const MAGIC: &[u8] = b"st-threads 1\n";
const NO_PARENT: [u8; MessageId::LEN] = [0; MessageId::LEN];

pub(super) struct Cache {
    folder: PathBuf,
    name: FileName,
}

impl Cache {
    pub fn of(store: &Store, place: &Place) -> Option<Self> {
        let digest = Sha256::digest(place.path().as_os_str().as_encoded_bytes());
        let name = FileName::trusted(format!("threads-{}", hex(&digest[..12])));
        Some(Self { folder: store.local_state().ok()?.cache(), name })
    }

    /// The saved summaries, in id order.
    pub fn load(&self) -> Option<Vec<(MessageId, Summary)>> {
        let (bytes, _) = Dir::open(&self.folder).ok()??.read(&self.name, 1 << 30).ok()??;
        let (content, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(content) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let mut rest = content.strip_prefix(MAGIC)?;
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let id = MessageId::parse(take::<{ MessageId::LEN }>(&mut rest)?)?;
            let summary = Summary {
                parent: MessageId::parse(take::<{ MessageId::LEN }>(&mut rest)?),
                stamp: u64::from_le_bytes(take(&mut rest)?),
                fingerprint: u32::from_le_bytes(take(&mut rest)?),
                is_clipped: take(&mut rest)? == [1],
                from: take_text(&mut rest)?,
                subject: take_text(&mut rest)?,
                is_provisional: false,
            };
            entries.push((id, summary));
        }
        Some(entries)
    }

    pub fn save(&self, entries: &[(MessageId, Summary)]) {
        let mut bytes = MAGIC.to_vec();
        for (id, summary) in entries {
            bytes.extend(id.to_bytes());
            bytes.extend(summary.parent.map_or(NO_PARENT, MessageId::to_bytes));
            bytes.extend(summary.stamp.to_le_bytes());
            bytes.extend(summary.fingerprint.to_le_bytes());
            bytes.push(summary.is_clipped.into());
            for text in [&summary.from, &summary.subject].map(|text| text.as_deref().unwrap_or_default()) {
                bytes.push(text.len() as u8);
                bytes.extend(text.as_bytes());
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        if let Err(error) = write(&self.folder, &self.name, &bytes) {
            tracing::debug!(%error, "the thread cache was not saved");
        }
    }
}

fn write(folder: &Path, name: &FileName, bytes: &[u8]) -> crate::Result<()> {
    crate::local::create_private(folder)?;
    let mut staged = Staged::new(&Dir::create(folder)?)?;
    staged.write(bytes)?;
    staged.replace(name)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn take_text(bytes: &mut &[u8]) -> Option<Option<String>> {
    let [length] = take(bytes)?;
    let text = str::from_utf8(bytes.split_off(..usize::from(length))?).ok()?;
    Some((!text.is_empty()).then(|| text.to_owned()))
}
