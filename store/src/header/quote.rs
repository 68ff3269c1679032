//! Writing values so that a strict YAML parser and a line-by-line reader agree on them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use super::{Entry, Field, MAIL_KEYS, Value};
use crate::text::{is_control, one_line};

/// `text` as a header value: bare if that is safe, else in double quotes.
pub fn write_value(text: &str) -> Cow<'_, str> {
    let is_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    if is_word && !is_typed(text) { text.into() } else { quoted(text).into() }
}

/// `text` in double quotes, on one line.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '\\' | '"' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ if is_unprintable(character) => {
                let _ = write!(quoted, "\\u{:04x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

fn is_unprintable(character: char) -> bool {
    is_control(character) || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether YAML 1.1 or 1.2 would take this unquoted text for something other than a string.
fn is_typed(text: &str) -> bool {
    const WORDS: [&str; 13] = ["true", "false", "yes", "no", "on", "off", "null", "~", "-", "=", "<<", ".inf", ".nan"];
    let unsigned = text.strip_prefix(['-', '+']).filter(|rest| !rest.is_empty()).unwrap_or(text);
    if WORDS.iter().any(|word| word.eq_ignore_ascii_case(unsigned)) {
        return true;
    }
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return false;
    }
    let digits = unsigned.replace(['_', ':'], "");
    let is_radix = ["0x", "0o", "0b"].iter().any(|prefix| {
        digits.strip_prefix(prefix).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
    });
    let is_date = matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', b'0'..=b'9', rest @ ..]
        if rest.contains(&b'-'));
    is_radix || is_date || digits.parse::<f64>().is_ok()
}

pub(super) fn write_entries(entries: &[Entry]) -> String {
    let last: HashMap<_, _> = (entries.iter().enumerate())
        .filter_map(|(position, entry)| match entry {
            Entry::Field(field) => Some((&field.key, position)),
            Entry::Remark(_) => None,
        })
        .collect();
    let mut text = String::new();
    for (position, entry) in entries.iter().enumerate() {
        match entry {
            Entry::Field(field) if last.get(&field.key) == Some(&position) => write_field(field, &mut text),
            Entry::Field(field) => {
                field.source.iter().flat_map(|source| source.lines()).for_each(|line| write_remark(line, &mut text))
            }
            Entry::Remark(line) => write_remark(line, &mut text),
        }
    }
    text
}

fn write_remark(line: &str, text: &mut String) {
    let line = one_line(line).replace(is_unprintable, " ");
    let mark = if line.trim().is_empty() || line.starts_with('#') { "" } else { "# " };
    let _ = writeln!(text, "{mark}{}", line.trim_end());
}

fn write_field(field: &Field, text: &mut String) {
    let key = &field.key;
    let _ = match (field.source.as_deref().filter(|source| is_portable(field, source)), &field.value) {
        (Some(source), _) => writeln!(text, "{source}"),
        (None, Value::Text(value)) => writeln!(text, "{key}: {}", write_value(value)),
        (None, Value::List(items)) => {
            let items: Vec<_> = items.iter().map(|item| write_value(item)).collect();
            writeln!(text, "{key}: [{}]", items.join(", "))
        }
    };
}

/// Whether `source` already means `field` to every reader.
fn is_portable(field: &Field, source: &str) -> bool {
    let Some(written) = source.strip_prefix(&field.key).and_then(|rest| rest.strip_prefix(':')) else { return false };
    if !written.starts_with([' ', '\n']) || written.contains(|c| c != '\n' && is_unprintable(c)) {
        return false;
    }
    let written = written.trim_start_matches(' ');
    match &field.value {
        Value::Text(value) if written == write_value(value) => true,
        // Other keys are for other programs, which may well want a number or a nested map.
        Value::Text(value) if !MAIL_KEYS.contains(&&*field.key) => {
            is_plain(written)
                || (!written.contains(" #") || written.contains('\n') || written != value) && is_small_yaml(source)
        }
        Value::Text(value) => {
            written == quoted(value)
                || !value.contains(['\'', '\n']) && written == format!("'{value}'")
                || written == value && is_plain(value) && !is_typed(value)
        }
        Value::List(_) => false,
    }
}

/// Whether YAML reads this as one unquoted scalar, to its end.
fn is_plain(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && !text.ends_with([':', ' '])
        && !["\n", ": ", " #"].iter().any(|mark| text.contains(mark))
}

/// Whether this is valid YAML with no alias, and too little nesting to make a parser slow.
fn is_small_yaml(source: &str) -> bool {
    !source.contains(['*', '&'])
        && source.matches(['[', '{']).count() <= 32
        && serde_yaml::from_str::<BTreeMap<String, serde::de::IgnoredAny>>(source).is_ok()
}
