//! Each agent's summaries, saved so that the next scan can `stat` a file instead of reading it.
//!
//! An entry is used only while its stamp matches the file, and a cache file only while its checksum
//! does, so a stale, damaged or missing cache costs time and changes no answer. A folder's own times
//! would be cheaper to check, but they miss a message that is edited in place.

use std::path::PathBuf;

use foldhash::HashMap;

use super::summary::{Summaries, Summary};
use crate::{Agent, Dir, Mailbox, MessageId, Result, Staged, Store};

/// Changes whenever the layout or the reading of headers does.
const MAGIC: &[u8] = b"st-threads 4\n";
const MAX_SIZE: u64 = 1 << 30;

/// A folder with a file for each agent.
pub(super) struct Cache {
    path: Option<PathBuf>,
    existing: Option<Dir>,
}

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
        let path = store.local_state().ok().map(|state| state.cache().join("threads"));
        Self { existing: path.as_ref().and_then(|path| Dir::open(path).ok()?), path }
    }

    pub fn load(&self, agent: &Agent) -> Option<Saved> {
        let (bytes, _) = self.existing.as_ref()?.read(&agent.folder_name(), MAX_SIZE).ok()??;
        let (content, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(content) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let mut rest = content.strip_prefix(MAGIC)?;
        let mut offsets = HashMap::with_capacity_and_hasher(rest.len() / 64, Default::default());
        while !rest.is_empty() {
            let offset = (content.len() - rest.len()) as u32;
            let summary = Summary::unpack(&mut rest)?;
            offsets.insert((summary.id, summary.mailbox), offset);
        }
        Some(Saved { bytes, offsets })
    }

    pub fn save(&self, agent: &Agent, batches: &[Summaries]) {
        if let Err(error) = self.write(agent, batches) {
            tracing::debug!(%error, "the thread cache was not saved");
        }
    }

    fn write(&self, agent: &Agent, batches: &[Summaries]) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        crate::local::create_private(path)?;
        let mut staged = Staged::new(&Dir::create(path)?)?;
        let (mut checksum, mut buffer) = (crc32fast::Hasher::new(), MAGIC.to_vec());
        for batch in batches {
            buffer.extend(&batch.bytes);
            if buffer.len() > 48 << 10 {
                checksum.update(&buffer);
                staged.write(&buffer)?;
                buffer.clear();
            }
        }
        checksum.update(&buffer);
        buffer.extend(checksum.finalize().to_le_bytes());
        staged.write(&buffer)?;
        staged.replace(&agent.folder_name())
    }
}
