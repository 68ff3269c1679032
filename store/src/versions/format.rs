//! The format of a version's record, which `docs/sync-rules.md` gives.

use std::os::unix::ffi::OsStrExt;

use super::history::{Record, Text, Version};
use super::path::Versioned;
use crate::text::hex;

const FIRST_LINE: &str = "smalltalk-version 1\n";
const REMOVED: &str = "removed";

pub(crate) fn encode(file: &Versioned, record: &Record) -> Vec<u8> {
    let lines: String = [&record.text.version].into_iter().chain(&record.replaced).map(line).collect();
    let head = format!("{FIRST_LINE}{lines}\n");
    [head.as_bytes(), file.path().as_os_str().as_bytes(), b"\0", &record.text.bytes].concat()
}

/// `None` if it is of an unknown version.
pub(crate) fn decode(bytes: &[u8], mode: u32) -> Option<(Versioned, Record)> {
    let bytes = bytes.strip_prefix(FIRST_LINE.as_bytes())?;
    let (lines, rest) = bytes.split_at(memchr::memmem::find(bytes, b"\n\n")? + 2);
    let (path, text) = rest.split_at(memchr::memchr(0, rest)?);
    let mut versions = str::from_utf8(lines).ok()?.trim_end().lines().map(parse_line);
    let text = Text { version: versions.next()??, bytes: text[1..].into(), mode };
    Some((Versioned::parse(path)?, Record { text, replaced: versions.collect::<Option<_>>()? }))
}

pub(super) fn line(version: &Version) -> String {
    format!("{} {}\n", version.hash.map_or(REMOVED.into(), |hash| hex(&hash)), version.time)
}

fn parse_line(line: &str) -> Option<Version> {
    let (hash, time) = line.split_once(' ')?;
    let hash = if hash == REMOVED { None } else { Some(u128::from_str_radix(hash, 16).ok()?.to_be_bytes()) };
    // Times are rounded and added to, which must not overflow.
    Some(Version { time: time.parse().ok().filter(|time: &i128| time.unsigned_abs() < 1 << 94)?, hash })
}
