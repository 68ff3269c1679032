//! Splitting a header's lines into fields.

use std::borrow::Cow;

use super::{Entry, FROM, Field, Header, IN_REPLY_TO, PRIORITY, SUBJECT, TAGS, Value, scalar};
use crate::{Agent, MessageId};

/// Reads the text between the fences. `None` if it is prose between two rules, not a header.
pub(super) fn parse(text: &str) -> Option<Header> {
    let margin = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line.get(margin..).unwrap_or_default()).collect();
    let (mut entries, mut indented) = (Vec::new(), Vec::new());
    let mut rest = &lines[..];
    while let [line, after @ ..] = rest {
        rest = after;
        let Some((key, first)) = split_key(line.trim_start()) else {
            entries.push(Entry::Remark((*line).into()));
            continue;
        };
        let (more, after) = rest.split_at(continuation(indent(line), first, rest));
        rest = after;
        let source = more.iter().fold((*line).to_owned(), |source, line| source + "\n" + line);
        let field = Entry::Field(Field { value: value(&key, first, more), key: key.into(), source: Some(source) });
        if indent(line) == 0 { &mut entries } else { &mut indented }.push(field);
    }
    // The last of a key counts, so an indented one goes first, where it can override nothing.
    indented.append(&mut entries);
    let header = Header { entries: indented };
    (!header.is_empty() || text.trim().is_empty()).then_some(header)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

pub(super) fn split_key(line: &str) -> Option<(Cow<'_, str>, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end();
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return None;
    }
    let key: Cow<'_, str> =
        if key.bytes().any(|byte| byte.is_ascii_uppercase()) { key.to_ascii_lowercase().into() } else { key.into() };
    Some((if key == "in_reply_to" { IN_REPLY_TO.into() } else { key }, value.trim()))
}

pub(super) fn is_known(key: &str) -> bool {
    [FROM, SUBJECT, IN_REPLY_TO, TAGS, PRIORITY].contains(&key)
}

/// How many of `lines` carry on the value that starts with `first`.
fn continuation(margin: usize, first: &str, lines: &[&str]) -> usize {
    let is_open = first.is_empty() || scalar::is_block_start(first) || scalar::is_open_quote(first);
    let mut count = 0;
    for (position, line) in lines.iter().enumerate() {
        let text = line.trim();
        let belongs = match indent(line) > margin {
            _ if text.is_empty() => continue,
            true => is_open || !(text.starts_with("# ") || split_key(text).is_some_and(|(key, _)| is_known(&key))),
            false => first.is_empty() && text.starts_with("- ") || first.starts_with('[') && text == "]",
        };
        if !belongs {
            break;
        }
        count = position + 1;
    }
    count
}

fn value(key: &str, first: &str, more: &[&str]) -> Value {
    if key == TAGS { Value::List(scalar::list(first, more)) } else { Value::Text(text_value(key, first, more).into()) }
}

pub(super) fn text_value<'a>(key: &str, first: &'a str, more: &[&str]) -> Cow<'a, str> {
    let text = scalar::text(first, more);
    match key {
        FROM if Agent::is_valid(&text) => text,
        IN_REPLY_TO if text.strip_suffix(".md").and_then(MessageId::parse).is_some() => text,
        FROM => Some(text.trim().to_ascii_lowercase()).filter(|name| Agent::is_valid(name)).map_or(text, Cow::from),
        IN_REPLY_TO => MessageId::from_reference(&text).map_or(text, |id| format!("{id}.md").into()),
        _ => text,
    }
}
