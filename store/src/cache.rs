//! Files in local state that only spare work. Each is used only while its checksum holds, and one that
//! cannot be saved is done without.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Dir, Error, FileName, Result, Staged, Store};

/// A folder of such files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cache {
    path: Option<PathBuf>,
    /// What each file starts with. It changes whenever their layout or meaning does.
    version: &'static [u8],
}

impl Cache {
    pub fn of(store: &Store, folder: impl AsRef<Path>, version: &'static [u8]) -> Self {
        Self { path: store.local_state().ok().map(|state| state.cache().join(folder)), version }
    }

    pub(crate) fn load(&self, name: &FileName) -> Option<Vec<u8>> {
        let mut bytes = std::fs::read(self.path.as_ref()?.join(name)).ok()?;
        let (content, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(content) != u32::from_le_bytes(*checksum) || !content.starts_with(self.version) {
            return None;
        }
        bytes.truncate(content.len());
        bytes.drain(..self.version.len());
        Some(bytes)
    }

    /// Saves the parts as one file, and says whether it could.
    pub(crate) fn save<'a>(&self, name: &FileName, parts: impl IntoIterator<Item = &'a [u8]>) -> bool {
        let Some(path) = &self.path else { return false };
        let saved = replace(path, name, [self.version].into_iter().chain(parts));
        saved.inspect_err(|error| tracing::debug!(%error, "a cache was not saved")).is_ok()
    }
}

fn replace<'a>(folder: &Path, name: &FileName, mut parts: impl Iterator<Item = &'a [u8]>) -> Result<()> {
    crate::local::create_private(folder)?;
    let mut staged = Staged::new(&Dir::create(folder)?)?;
    let (mut checksum, mut file) = (crc32fast::Hasher::new(), BufWriter::with_capacity(64 << 10, staged.file()));
    let written = parts.try_for_each(|part| {
        checksum.update(part);
        file.write_all(part)
    });
    let written = written.and_then(|()| file.write_all(&checksum.finalize().to_le_bytes())).and_then(|()| file.flush());
    drop(file);
    written.map_err(|cause| Error::io("write in", folder, cause))?;
    staged.replace(name)
}
