//! Reading one value. YAML gets only a quoted or block scalar, in which an alias is plain text.

use std::borrow::Cow;

use super::split_tags;

pub(super) fn is_block_start(first: &str) -> bool {
    matches!(first.as_bytes(), [b'|' | b'>', flags @ ..]
        if flags.len() <= 2 && flags.iter().all(|flag| matches!(flag, b'+' | b'-' | b'1'..=b'9')))
}

pub(super) fn is_open_quote(first: &str) -> bool {
    first.starts_with(['"', '\'']) && closing_quote(first).is_none()
}

/// Where the quote that opens `text` closes.
fn closing_quote(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = *bytes.first().filter(|quote| matches!(quote, b'"' | b'\''))?;
    let mut position = 1;
    loop {
        match bytes.get(position..)? {
            [] => return None,
            [b'\\', ..] if quote == b'"' => position += 2,
            [b'\'', b'\'', ..] if quote == b'\'' => position += 2,
            [byte, ..] if *byte == quote => return Some(position),
            _ => position += 1,
        }
    }
}

/// Where `text` has a `#` that is in no quoted value or item.
pub(super) fn unquoted_hashes(text: &str) -> impl Iterator<Item = usize> {
    let (mut position, mut may_open) = (0, true);
    std::iter::from_fn(move || {
        loop {
            let byte = *text.as_bytes().get(position)?;
            if may_open && matches!(byte, b'"' | b'\'') {
                position += closing_quote(&text[position..])?;
            }
            may_open = matches!(byte, b'[' | b',') || may_open && matches!(byte, b' ' | b'\t' | b'-');
            position += 1;
            if byte == b'#' {
                return Some(position - 1);
            }
        }
    })
}

/// The text of a value that starts with `first` and goes on through the lines of `more`.
pub(super) fn text<'a>(first: &'a str, more: &[&str]) -> Cow<'a, str> {
    if more.is_empty() { unquote(first).map_or(first.into(), Cow::from) } else { long_text(first, more).into() }
}

fn long_text(first: &str, more: &[&str]) -> String {
    if is_block_start(first) {
        // The fence's own line end is no part of the value.
        return yaml(&format!("{first}\n{}\n", more.join("\n")))
            .map_or_else(|| fold("", more), |text| text.trim_end_matches('\n').into());
    }
    unquote(format!("{first}\n{}", more.join("\n")).trim()).unwrap_or_else(|| fold(first, more))
}

fn fold(first: &str, more: &[&str]) -> String {
    let mut text = first.to_owned();
    for line in more.iter().map(|line| line.trim()) {
        if line.is_empty() {
            text.push('\n');
        } else if !text.is_empty() && !text.ends_with('\n') {
            text.push(' ');
        }
        text.push_str(line);
    }
    text
}

fn yaml(scalar: &str) -> Option<String> {
    serde_yaml::from_str(scalar).ok()
}

/// The meaning of `text` if it is one quoted string.
fn unquote(text: &str) -> Option<String> {
    let close = closing_quote(text)?;
    let (quoted, after) = text.split_at(close + 1);
    if !after.is_empty() && !after.trim_start().starts_with("# ") {
        // `'it's late'` is one string with a slip in it; `'a' or 'b'` is not.
        let inside = text.strip_prefix('\'')?.strip_suffix('\'')?;
        return after.starts_with(char::is_alphabetic).then(|| inside.into());
    }
    let inside = &quoted[1..close];
    Some(match (quoted.starts_with('"'), inside.contains('\n')) {
        (true, false) if !inside.contains('\\') => inside.into(),
        (true, _) => yaml(quoted).unwrap_or_else(|| unescape(inside)),
        (false, false) => inside.replace("''", "'"),
        (false, true) => yaml(quoted).unwrap_or_else(|| inside.into()),
    })
}

/// For strings that YAML rejects: an unknown escape gives its own character.
fn unescape(inside: &str) -> String {
    let mut characters = inside.chars();
    std::iter::from_fn(|| {
        Some(match characters.next()? {
            '\\' => match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            other => other,
        })
    })
    .collect()
}

/// The items of a flow list, a block list or a text with commas.
pub(super) fn list(first: &str, more: &[&str]) -> Vec<String> {
    let item = |text: &str| Some(self::text(text.trim(), &[]).into_owned()).filter(|item| !item.is_empty());
    if first.is_empty() && more.iter().any(|line| line.trim().starts_with("- ")) {
        return more.iter().filter_map(|line| item(line.trim().strip_prefix('-')?)).collect();
    }
    let folded = fold(first, more);
    if is_block_start(first) || unquote(&folded).is_some() {
        return split_tags(&text(first, more));
    }
    let mut rest = folded.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(&folded);
    let mut items = Vec::new();
    // Once a quote is left open, none is searched for again: that would be quadratic.
    let mut quotes_close = true;
    while !rest.is_empty() {
        rest = rest.trim_start();
        let close = if quotes_close { closing_quote(rest) } else { None };
        quotes_close &= close.is_some() || !rest.starts_with(['"', '\'']);
        let start = close.unwrap_or(0);
        let end = rest[start..].find(',').map_or(rest.len(), |comma| start + comma);
        items.extend(item(&rest[..end]));
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    items
}
