//! The three fields that threading needs, read without building a [`Header`].

use std::borrow::Cow;

use super::fields::{split_key, text_value};
use super::{AFTER, COPY_OF, FAILED, FROM, Header, IN_REPLY_TO, JOB, OUTCOME, SUBJECT, TAGS, scalar};
use crate::MessageId;

/// A message's sender, subject and parent. An absent text is empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ThreadFields<'a> {
    /// As [`Header::from`].
    pub from: Cow<'a, str>,
    /// As [`Header::subject`].
    pub subject: Cow<'a, str>,
    /// As [`Header::in_reply_to`].
    pub parent: Option<MessageId>,
}

impl<'a> ThreadFields<'a> {
    /// Reads the start of a file whose header is nothing but UTF-8 `key: value` lines, as nearly all
    /// are. Any other gives `None`, and needs [`Head`](super::Head). The id is [`Header::copy_of`].
    pub fn of_plain(bytes: &'a [u8]) -> Option<(Self, Option<MessageId>)> {
        let mut rest = bytes[..bytes.len().min(super::Head::START)].strip_prefix(b"---\n")?;
        let mut fields = Self::default();
        let mut original = None;
        while !rest.starts_with(b"---\n") {
            let (line, after) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest)?);
            rest = after.strip_prefix(b"\n")?;
            // A dash may start an item of the value above.
            let (key, value) = split_key(str::from_utf8(line).ok().filter(|line| !line.starts_with('-'))?)?;
            match &*key {
                // That may start a comment.
                FROM | IN_REPLY_TO | COPY_OF if value.contains('#') => return None,
                // That may be one of st's reports.
                TAGS if value.contains(FAILED) => return None,
                JOB | AFTER | OUTCOME => return None,
                FROM => fields.from = text_value(FROM, value, &[]),
                SUBJECT => fields.subject = text_value(SUBJECT, value, &[]),
                IN_REPLY_TO => fields.parent = MessageId::from_reference(&scalar::text(value, &[])),
                COPY_OF => original = MessageId::from_reference(&scalar::text(value, &[])),
                _ => {}
            }
        }
        Some((fields, original))
    }
}

impl From<&Header> for ThreadFields<'static> {
    fn from(header: &Header) -> Self {
        let [from, subject] = [header.from(), header.subject()].map(|text| text.unwrap_or_default().to_owned().into());
        Self { from, subject, parent: header.in_reply_to() }
    }
}
