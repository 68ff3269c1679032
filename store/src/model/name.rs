//! File names, and what a name says about its file.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::text::one_line;
use crate::{Error, MessageId, Result};

/// One path component: never empty, `.` or `..`, and free of `/` and NUL. It need not be UTF-8.
///
/// Names order bytewise. `Display` is safe for a terminal, and so not always exact.
#[derive(PartialEq, Eq, Hash)]
pub struct FileName(SmallVec<[u8; 24]>);

/// What a file in an inbox or an archive is, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MailKind {
    /// `<id>.md`.
    Message(MessageId),
    /// `<id>.<anything else>`.
    Attachment(MessageId),
    /// Any other `*.md`.
    Outside,
}

impl FileName {
    /// The most bytes that a name may have.
    pub const MAX_LEN: usize = 255;
    pub(crate) const TRIM_PREFIX: &str = ".trimmed-";

    /// Checks `name`.
    pub fn new(name: impl AsRef<OsStr>) -> Result<Self> {
        Self::from_bytes(name.as_ref().as_bytes())
    }

    /// Checks `name`.
    pub fn from_bytes(name: &[u8]) -> Result<Self> {
        let is_special = matches!(name, b"" | b"." | b"..");
        if is_special || name.len() > Self::MAX_LEN || name.contains(&b'/') || name.contains(&0) {
            return Err(Error::InvalidFileName(String::from_utf8_lossy(name).into()));
        }
        Ok(Self::trusted(name))
    }

    /// For names from the kernel or from this crate's own constants.
    pub(crate) fn trusted(name: impl AsRef<[u8]>) -> Self {
        Self(SmallVec::from_slice(name.as_ref()))
    }

    /// `<13-digit ms>-<slug>.md`, as tasks and journal entries are named.
    pub(crate) fn dated(millis: u64, slug: &str) -> Self {
        Self::trusted(format!("{millis:013}-{slug}.md"))
    }

    /// The error for an operation that does not take this name.
    pub fn invalid(&self) -> Error {
        Error::InvalidFileName(self.to_string_lossy().into())
    }

    /// The exact bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The exact name.
    pub fn as_os_str(&self) -> &OsStr {
        OsStr::from_bytes(&self.0)
    }

    /// The name, if it is UTF-8.
    pub fn to_str(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }

    /// The name, with U+FFFD for what is not UTF-8.
    pub fn to_string_lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    /// What all names have in common that differ only by case.
    pub(crate) fn folded(&self) -> String {
        self.to_string_lossy().to_lowercase()
    }

    /// What the file is in an inbox or an archive, or `None` if it is not mail.
    pub fn mail_kind(&self) -> Option<MailKind> {
        let name = self.as_bytes();
        let family = name.split_at_checked(MessageId::LEN);
        match family.and_then(|(id, rest)| Some((MessageId::parse(id)?, rest))) {
            Some((id, b".md")) => Some(MailKind::Message(id)),
            _ if self.is_hidden() || self.is_sync_conflict() => None,
            Some((id, [b'.', _, ..])) => Some(MailKind::Attachment(id)),
            _ => (name.ends_with(b".md") && !name.contains(&b'\\')).then_some(MailKind::Outside),
        }
    }

    /// The id, if the name is `<id>.md`.
    pub fn message_id(&self) -> Option<MessageId> {
        MessageId::parse(self.0.strip_suffix(b".md")?)
    }

    /// The id of the message that this is, or is attached to.
    pub fn family(&self) -> Option<MessageId> {
        match self.mail_kind()? {
            MailKind::Message(id) | MailKind::Attachment(id) => Some(id),
            MailKind::Outside => None,
        }
    }

    /// Whether this is a message or an outside message: what listings count.
    pub fn is_message(&self) -> bool {
        matches!(self.mail_kind(), Some(MailKind::Message(_) | MailKind::Outside))
    }

    /// Whether this is an attachment.
    pub fn is_attachment(&self) -> bool {
        self.0.get(MessageId::LEN..) != Some(b".md") && matches!(self.mail_kind(), Some(MailKind::Attachment(_)))
    }

    /// Whether this, in an archive, is the name of a trim record.
    pub fn is_trim_record(&self) -> bool {
        self.0.strip_prefix(Self::TRIM_PREFIX.as_bytes()).and_then(MessageId::parse).is_some()
    }

    /// Whether the name starts with a dot.
    pub fn is_hidden(&self) -> bool {
        self.0.starts_with(b".")
    }

    /// Whether this is the copy that Syncthing keeps of the losing side of a conflict.
    pub(crate) fn is_sync_conflict(&self) -> bool {
        self.contains(b".sync-conflict-")
    }

    /// Whether `part` occurs in the name.
    pub fn contains(&self, part: &[u8]) -> bool {
        self.0.windows(part.len().max(1)).any(|window| window == part)
    }
}

// A derived clone would copy byte by byte.
impl Clone for FileName {
    fn clone(&self) -> Self {
        Self::trusted(self.as_bytes())
    }
}

impl Ord for FileName {
    /// Most names differ in their first 16 bytes, which compare as one number.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.0.first_chunk(), other.0.first_chunk()) {
            (Some(one), Some(two)) if one != two => u128::from_be_bytes(*one).cmp(&u128::from_be_bytes(*two)),
            _ => self.as_bytes().cmp(other.as_bytes()),
        }
    }
}

impl PartialOrd for FileName {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl AsRef<Path> for FileName {
    fn as_ref(&self) -> &Path {
        self.as_os_str().as_ref()
    }
}

impl PartialEq<str> for FileName {
    fn eq(&self, other: &str) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl TryFrom<String> for FileName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        Self::new(name)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&one_line(&self.to_string_lossy()))
    }
}

impl fmt::Debug for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_os_str().fmt(f)
    }
}

/// Only a format that is not text gets the exact bytes.
impl Serialize for FileName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.serialize_str(&self.to_string_lossy()),
            false => serializer.serialize_bytes(self.as_bytes()),
        }
    }
}

impl<'de> Deserialize<'de> for FileName {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = match deserializer.is_human_readable() {
            true => Self::new(String::deserialize(deserializer)?),
            false => Self::from_bytes(<&[u8]>::deserialize(deserializer)?),
        };
        name.map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_says_what_kind_of_mail_it_is() {
        let id = MessageId::parse("1780000000000-abcdef").unwrap();
        for (name, kind) in [
            ("1780000000000-abcdef.md", Some(MailKind::Message(id))),
            ("1780000000000-abcdef.notes.md", Some(MailKind::Attachment(id))),
            ("1780000000000-abcdef.json", Some(MailKind::Attachment(id))),
            ("1780000000000-abcdef-x.md", Some(MailKind::Outside)),
            ("notes.md", Some(MailKind::Outside)),
            ("1780000000000-abcdef", None),
            ("1780000000000-abcdef.sync-conflict-20260101-101010-ABCDEFG.md", None),
            (".hidden.md", None),
            ("a\\b.md", None),
            ("notes.txt", None),
        ] {
            assert_eq!(FileName::new(name).unwrap().mail_kind(), kind, "{name}");
        }
    }

    #[test]
    fn names_order_as_their_bytes_do() {
        let names = [
            "1780000000000-ab",
            "1780000000000-abc",
            "1780000000000-abd",
            "1780000000001-aa",
            "2",
            "é-------------------",
        ];
        for (one, other) in names.iter().flat_map(|one| names.map(|other| (*one, other))) {
            assert_eq!(FileName::trusted(one).cmp(&FileName::trusted(other)), one.cmp(other), "{one} {other}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_folder() {
        for name in ["", ".", "..", "a/b", "/a", "a\0b", &"x".repeat(256)] {
            assert!(FileName::new(name).is_err(), "{name}");
        }
    }
}
