//! Making other people's text safe for a terminal, a shell or a file name.

use std::borrow::Cow;
use std::fmt::Write;
use std::io;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Whether `c` could end a line, start an escape sequence or reorder what a terminal shows.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with each control character turned into one space.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(is_control) { text.replace(is_control, " ").into() } else { text.into() }
}

/// `text` with each letter and its accents as one character, where Unicode has one.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    let is_composed = text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes;
    if is_composed { text.into() } else { text.nfc().collect() }
}

/// `text` as a search compares it: [`composed`], and in a lowercase that does not depend on where in a word a
/// letter stands.
pub fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { composed(&text.to_lowercase()).replace('ς', "σ") }
}

/// Whether `wanted` is among `tags`, in either Unicode form.
pub fn has_tag(tags: &[String], wanted: &str) -> bool {
    tags.iter().any(|tag| composed(tag) == composed(wanted))
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A JSON formatter that also escapes the C1 and direction controls, which JSON allows raw and a
/// terminal would obey.
#[derive(Debug)]
pub struct EscapingControls;

impl serde_json::ser::Formatter for EscapingControls {
    fn write_string_fragment<W: io::Write + ?Sized>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        fragment.chars().try_for_each(|character| match is_control(character) {
            true => write!(writer, "\\u{:04x}", u32::from(character)),
            false => write!(writer, "{character}"),
        })
    }
}

/// The longest start of `text` that fits in `bytes`.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `text` in lowercase, with each run outside `a-z0-9` as one `-`, in at most `max` characters.
pub fn slug(text: &str, max: usize) -> String {
    let mut slug = String::with_capacity(text.len().min(max));
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() >= max {
            break;
        }
        if !slug.is_empty() {
            slug.push('-');
        }
        slug.push_str(word);
    }
    slug.truncate(max);
    slug.truncate(slug.trim_end_matches('-').len());
    slug.make_ascii_lowercase();
    slug
}

/// `bytes` as one shell word on one line.
///
/// Control characters and bytes that are not UTF-8 need the `$'…'` form of bash, zsh and
/// POSIX.1-2024; everything else works in any POSIX shell.
pub fn shell_word(bytes: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./@:+,".contains(byte);
    match str::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && bytes.iter().all(is_plain) => text.to_owned(),
        Ok(text) if !text.contains(is_control) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            let mut word = String::from("$'");
            for byte in bytes {
                if is_plain(byte) {
                    word.push(char::from(*byte));
                } else {
                    let _ = write!(word, "\\{byte:03o}");
                }
            }
            word + "'"
        }
    }
}

/// A path as one shell word; see [`shell_word`].
pub fn shell_path(path: impl AsRef<std::path::Path>) -> String {
    shell_word(path.as_ref().as_os_str().as_encoded_bytes())
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_has_no_hyphen_at_either_end_even_after_a_cut() {
        assert_eq!(slug("  Ship it? / NOW!", 32), "ship-it-now");
        assert_eq!(slug("ship it now", 8), "ship-it");
        assert_eq!(slug("日本語", 8), "");
    }

    #[test]
    fn a_shell_word_reads_back_as_the_same_bytes() {
        for bytes in [&b"a b"[..], b"it's $(x) `y`", b"a\nb\x1b[0m", b"\xff1", b"", b"~x", b"=x"] {
            let word = shell_word(bytes);
            assert!(!word.contains(is_control));
            let script = format!("printf %s {word}");
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, bytes);
        }
    }
}
