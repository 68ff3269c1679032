//! Trim records, which keep trimmed mail from coming back. `docs/sync.md` gives the format.

use std::fs::File;
use std::io::{self, Read};

use sha2::{Digest, Sha256};

use super::Mailboxes;
use crate::text::hex;
use crate::{Dir, Error, FileName, Mailbox, MessageId, Place, Result};

const PREFIX: &str = FileName::TRIM_PREFIX;
const FIRST_LINE: &str = "smalltalk-trim 1\n";
/// At most 830 bytes each, so a record always fits [`MAX_RECORD`].
const NAMES_PER_RECORD: usize = 10_000;
const MAX_RECORD: u64 = 16 << 20;

type Hash = [u8; 32];

/// Whether `name`, in an archive, is that of a trim record.
pub fn is_trim_record(name: &FileName) -> bool {
    name.is_trim_record()
}

/// What one archive's trim records list.
#[derive(Debug, Default)]
pub struct Trimmed {
    /// Sorted.
    entries: Vec<(FileName, Hash)>,
    damaged: Vec<FileName>,
    pub(super) is_partial: bool,
}

impl Trimmed {
    pub(super) fn load(archive: &Dir, records: &[FileName]) -> Self {
        let mut trimmed = Self::default();
        for record in records {
            let read = archive.read(record, MAX_RECORD);
            if read.as_ref().is_err_and(Error::is_shortage) {
                trimmed.is_partial = true;
                continue;
            }
            match read.ok().flatten().and_then(|(bytes, _)| parse_record(&bytes)) {
                Some(entries) => trimmed.entries.extend(entries),
                None => trimmed.damaged.push(record.clone()),
            }
        }
        trimmed.entries.sort_unstable();
        trimmed.entries.dedup();
        trimmed.entries.shrink_to_fit();
        trimmed
    }

    /// Whether nothing is listed.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether a [shortage](Error::is_shortage) may have hidden some record, so that this should not be kept.
    pub(crate) fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The records that are damaged or of an unknown version, and so list nothing.
    pub fn damaged(&self) -> &[FileName] {
        &self.damaged
    }

    /// Whether some bytes were trimmed under this name.
    pub fn lists(&self, name: &FileName) -> bool {
        self.entries.binary_search_by(|(listed, _)| listed.cmp(name)).is_ok()
    }

    /// Whether the file in `dir` has the very name and bytes of something trimmed.
    pub(crate) fn covers(&self, dir: &Dir, name: &FileName) -> bool {
        self.lists(name)
            && matches!(hash_file(dir, name), Ok(Some(hash)) if self.entries.binary_search(&(name.clone(), hash)).is_ok())
    }
}

impl Mailboxes {
    /// Records that these archive files are trimmed on every machine. It deletes nothing itself.
    pub fn record_trim(&self, names: &[FileName]) -> Result<()> {
        let Some(archive) = &self.archive else { return Ok(()) };
        for names in names.chunks(NAMES_PER_RECORD) {
            let mut text = String::from(FIRST_LINE);
            for name in names {
                if let Some(hash) = hash_file(archive, name)? {
                    text += &format!("{} {}\n", hex(&hash), escape(name));
                }
            }
            text += &format!("end {}\n", hex(&Sha256::digest(&text)));
            let place = Place::mailbox(&self.agent, Mailbox::Archive);
            self.store
                .write_new(&place, text.as_bytes(), || FileName::new(format!("{PREFIX}{}", MessageId::fresh()?)))?;
        }
        Ok(())
    }
}

fn parse_record(bytes: &[u8]) -> Option<Vec<(FileName, Hash)>> {
    let (listed, last_line) = str::from_utf8(bytes).ok()?.rsplit_once("end ")?;
    if last_line.strip_suffix('\n')? != hex(&Sha256::digest(listed)) {
        return None;
    }
    let entries = listed.strip_prefix(FIRST_LINE)?.lines().map(|line| {
        let (hash, name) = line.split_once(' ')?;
        let hash: Vec<u8> = hash.as_bytes().chunks(2).map(hex_byte).collect::<Option<_>>()?;
        Some((unescape(name)?, hash.try_into().ok()?))
    });
    entries.collect()
}

fn escape(name: &FileName) -> String {
    let escaped = name.as_bytes().iter().map(|&byte| match byte {
        b'!'..=b'~' if byte != b'%' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    });
    escaped.collect()
}

fn unescape(text: &str) -> Option<FileName> {
    let mut parts = text.as_bytes().split(|byte| *byte == b'%');
    let mut name = parts.next()?.to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        name.push(hex_byte(digits)?);
        name.extend(rest);
    }
    FileName::from_bytes(&name).ok()
}

fn hex_byte(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

fn hash_file(dir: &Dir, name: &FileName) -> Result<Option<Hash>> {
    let digest = |mut file: File| {
        let (mut hasher, mut buffer) = (Sha256::new(), [0; 32 << 10]);
        loop {
            match file.read(&mut buffer)? {
                0 => return io::Result::Ok(hasher.finalize().into()),
                count => hasher.update(&buffer[..count]),
            }
        }
    };
    dir.open_file(name)?.map(|(file, _)| digest(file).map_err(|cause| dir.error("read", name, cause))).transpose()
}
