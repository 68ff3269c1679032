//! A message as a transcript shows it.

use std::borrow::Cow;

use crate::Message;
use crate::text::{clip, is_control, one_line};

const MAX_FIELD: usize = 255;

/// A message's texts, bounded and safe for a terminal. It holds `None` if the message cannot be read.
#[derive(Debug)]
pub struct Excerpt(pub Option<Message>);

impl Excerpt {
    fn field(&self, field: fn(&Message) -> Option<&str>) -> Option<Cow<'_, str>> {
        self.0.as_ref().and_then(field).map(|text| one_line(clip(text, MAX_FIELD)))
    }

    /// The `from` text, or `unknown`.
    pub fn from(&self) -> Cow<'_, str> {
        self.field(Message::from).unwrap_or("unknown".into())
    }

    /// The subject.
    pub fn subject(&self) -> Option<Cow<'_, str>> {
        self.field(Message::subject)
    }

    /// The first `limit` bytes of the body as whole lines, in which a tab is the only control
    /// character left, and a last line that says so if there is more.
    pub fn body(&self, limit: u64) -> String {
        let start = self.0.as_ref().map(|message| (&message.document, message.document.body_start(limit)));
        let Some((document, Ok(body))) = start else { return "[this message cannot be read]\n".into() };
        let mut text = String::with_capacity(body.len() + 1);
        for line in body.lines() {
            text.push_str(&line.replace(|character| character != '\t' && is_control(character), " "));
            text.push('\n');
        }
        if document.meta().size.saturating_sub(document.head().body_offset) > limit {
            text.push_str("[cut here; the message's own file has the rest]\n");
        }
        text
    }
}
