//! The format of a trim record, which `docs/sync-rules.md` gives.

use std::fs::File;
use std::io::{self, Read};

use sha2::{Digest, Sha256};

use crate::text::hex;
use crate::{Dir, FileName, MessageId, Result, Staged, Store, read_at};

const PREFIX: &str = FileName::TRIM_PREFIX;
const FIRST_LINE: &str = "smalltalk-trim 1\n";
const MAX_LINE: usize = 64 + 1 + 3 * FileName::MAX_LEN + 2;
/// So few that a record always fits [`MAX_SIZE`].
const NAMES_PER_RECORD: usize = 10_000;
pub(super) const MAX_SIZE: u64 = 16 << 20;

pub(crate) type Hash = [u8; 32];

/// Writes as many records in `folder` as it takes to list these files of `archive`.
pub(in crate::mail) fn write(store: &Store, folder: &Dir, archive: &Dir, names: &[FileName]) -> Result<()> {
    for names in names.chunks(NAMES_PER_RECORD) {
        let mut text = String::from(FIRST_LINE);
        for name in names {
            if let Some(hash) = hash_file(archive, name)? {
                text += &format!("{} {}\n", hex(&hash), escape(name));
            }
        }
        text += &format!("end {}\n", hex(&Sha256::digest(&text)));
        let mut staged = Staged::new(folder)?;
        staged.write(text.as_bytes())?;
        store.sync_staged(&staged)?;
        store.publish_new(staged, || FileName::new(format!("{PREFIX}{}", MessageId::fresh()?)))?;
    }
    Ok(())
}

/// Each name that the record lists, with the offset of its line. `None` if it is damaged or of an unknown version.
pub(super) fn read(archive: &Dir, record: &FileName) -> Result<Option<Vec<(FileName, u32)>>> {
    Ok(archive.read(record, MAX_SIZE)?.and_then(|(bytes, _)| parse_record(&bytes)))
}

/// What the line at `offset` lists.
pub(super) fn line_at(archive: &Dir, record: &FileName, offset: u32) -> Option<(FileName, Hash)> {
    let (file, _) = archive.open_listed(record).ok()??;
    parse_line(String::from_utf8_lossy(&read_at(&file, offset.into(), MAX_LINE).ok()?).lines().next()?)
}

fn parse_record(bytes: &[u8]) -> Option<Vec<(FileName, u32)>> {
    let (listed, last_line) = str::from_utf8(bytes).ok()?.rsplit_once("end ")?;
    if last_line.strip_suffix('\n')? != hex(&Sha256::digest(listed)) {
        return None;
    }
    let offset = |line: &str| (line.as_ptr().addr() - bytes.as_ptr().addr()) as u32;
    listed.strip_prefix(FIRST_LINE)?.lines().map(|line| Some((parse_line(line)?.0, offset(line)))).collect()
}

fn parse_line(line: &str) -> Option<(FileName, Hash)> {
    let ((digits, name), mut hash) = (line.split_once(' ').filter(|(digits, _)| digits.len() == 64)?, Hash::default());
    for (byte, digits) in hash.iter_mut().zip(digits.as_bytes().chunks(2)) {
        *byte = hex_byte(digits)?;
    }
    Some((unescape(name)?, hash))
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
    digits.iter().try_fold(0, |byte, digit| Some(byte << 4 | char::from(*digit).to_digit(16)? as u8))
}

pub(crate) fn hash_file(dir: &Dir, name: &FileName) -> Result<Option<Hash>> {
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
