//! Keeping what came from a file as mere text, in a prompt and at a terminal.
//!
//! Escapes are those of JSON, so a model can read them and can give an odd file name back to a tool.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use smalltalk_store::text::is_control;

/// These start a tag, attach a file, name a skill or run a command, in one harness or another.
const MARKUP: &str = "<＜@`$";
/// These could end a quotation or an attribute, or pass for one of our own marks.
const DELIMITERS: &str = "\"\\>＞[]";

/// Whether a model or a terminal would get more from `c` than a person sees.
fn is_hidden(c: char) -> bool {
    is_control(c) || matches!(c, '\u{200b}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

fn escape(c: char) -> String {
    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

/// The start of `text` that fits in `most` bytes once it is escaped. An ellipsis marks a cut.
fn escaped(text: &str, most: usize, needs_escape: impl Fn(char) -> bool) -> String {
    let mut result = String::new();
    for c in text.chars() {
        let piece = if needs_escape(c) { escape(c) } else { c.into() };
        if result.len() + piece.len() > most {
            return result + "…";
        }
        result += &piece;
    }
    result
}

/// `text` as a JSON string of about `most` bytes, on one line and with no markup.
pub fn quoted(text: &str, most: usize) -> String {
    format!("\"{}\"", escaped(text, most, |c| is_hidden(c) || MARKUP.contains(c) || DELIMITERS.contains(c)))
}

/// About `most` bytes of `text` to go inside an element, with its lines kept and no markup.
pub fn element_text(text: &str, most: usize) -> String {
    escaped(text, most, |c| MARKUP.contains(c) || is_hidden(c) && !"\n\r\t".contains(c))
}

/// `text` for a harness to put in an attribute.
pub fn attribute(text: &str) -> String {
    escaped(text, usize::MAX, |c| is_hidden(c) || "<>\"@".contains(c))
}

/// A message for a harness to wrap in a tag. Code stays as it is, except for what could pass for a tag of the
/// harness's own or attach a file.
pub fn wrapped_body(text: &str) -> String {
    #[allow(clippy::unwrap_used)]
    static ACTIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)<(?:[^a-z0-9<@]*(?:channel|system)|/[a-z]+[-_:])|\B@").unwrap());
    let defuse = |found: &Captures| escaped(&found[0], usize::MAX, |c| "<@".contains(c));
    ACTIVE.replace_all(text, defuse).into()
}

/// The words in the first `most` characters of `text`, without anything that a shell or a harness acts on.
/// A backslash is one such thing, so there are no escapes here.
pub fn typable(text: &str, most: usize) -> String {
    let is_kept = |c: char| match c.is_ascii() {
        true => c.is_ascii_alphanumeric() || ".,:?-_/".contains(c),
        false => !c.is_whitespace() && !is_hidden(c) && !MARKUP.contains(c),
    };
    // A harness takes a whole path that comes in one burst for a file that was dropped on it.
    let words = text.split(|c| !is_kept(c)).map(|word| word.trim_start_matches('/')).filter(|word| !word.is_empty());
    let text: String = words.flat_map(|word| word.chars().chain([' '])).take(most).collect();
    text.trim_end().into()
}
