//! Splitting a header's lines into fields.

use std::borrow::Cow;

use super::{AFTER, DUE, Entry, FROM, Field, Header, IN_REPLY_TO, JOB, MAIL_KEYS, OTHER_KEYS, PRIORITY, STATUS, TAGS};
use super::{Priority, URL, Value, scalar};
use crate::{Agent, MessageId};

/// Reads the text between the fences. `None` if it is prose between two rules, not a header.
pub(super) fn parse(text: &str) -> Option<Header> {
    let margin = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line.get(margin..).unwrap_or_default()).collect();
    let (mut entries, mut indented) = (Vec::new(), Vec::new());
    let (mut has_prose, mut has_our_key) = (false, false);
    let mut rest = &lines[..];
    while let [line, after @ ..] = rest {
        rest = after;
        let Some((key, typed)) = split_key(line.trim_start()) else {
            has_prose |= !line.trim().is_empty() && !line.trim_start().starts_with('#');
            entries.push(Entry::Remark((*line).into()));
            continue;
        };
        // Such as `https://example.com` and `12:30 standup`.
        has_prose |= line.split_once(':').is_some_and(|(_, after)| after.starts_with(|c: char| !c.is_whitespace()));
        has_our_key |= MAIL_KEYS.contains(&&*key) || OTHER_KEYS.contains(&&*key);
        let mut uncomment = |text| {
            let (text, comment) = split_comment(&key, text);
            entries.extend(comment.map(|comment| Entry::Remark(comment.into())));
            text
        };
        let first = uncomment(typed);
        let (more, after) = rest.split_at(continuation(indent(line), first, rest));
        rest = after;
        let is_literal = scalar::is_block_start(first) || scalar::is_open_quote(first);
        let more: Vec<_> = more.iter().map(|line| if is_literal { *line } else { uncomment(*line) }).collect();
        let line = if first == typed { line } else { &line[..line.trim_end().len() - typed.len() + first.len()] };
        let source = more.iter().fold(line.to_owned(), |source, line| source + "\n" + line);
        let field = Entry::Field(Field { value: value(&key, first, &more), key: key.into(), source: Some(source) });
        if indent(line) == 0 { &mut entries } else { &mut indented }.push(field);
    }
    // The last of a key counts, so an indented one goes first, where it can override nothing.
    indented.append(&mut entries);
    let header = Header { entries: indented };
    (has_our_key || !has_prose && !header.is_empty() || text.trim().is_empty()).then_some(header)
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

/// Parts a line of `key`'s value from the comment after it. Free text, such as a subject, has none.
fn split_comment<'a>(key: &str, text: &'a str) -> (&'a str, Option<&'a str>) {
    let is_word = [STATUS, PRIORITY, DUE].contains(&key);
    if !is_word && ![FROM, IN_REPLY_TO, TAGS, URL, JOB].contains(&key) {
        return (text, None);
    }
    let comment = scalar::unquoted_hashes(text).map(|position| text.split_at(position)).find(|(before, comment)| {
        // `#ops` may be a tag and `#3` part of a name, unless the value is plainly over.
        let is_over =
            || is_word && !before.is_empty() || ["]", ".md"].iter().any(|end| before.trim_end().ends_with(end));
        !before.ends_with(|c: char| !c.is_whitespace())
            && (!comment[1..].starts_with(|c: char| !c.is_whitespace()) || is_over())
    });
    comment.map_or((text, None), |(before, comment)| (before.trim_end(), Some(comment)))
}

/// How many of `lines` carry on the value that starts with `first`.
fn continuation(margin: usize, first: &str, lines: &[&str]) -> usize {
    let is_open = first.is_empty() || scalar::is_block_start(first) || scalar::is_open_quote(first);
    let mut count = 0;
    for (position, line) in lines.iter().enumerate() {
        let text = line.trim();
        let belongs = match indent(line) > margin {
            _ if text.is_empty() => continue,
            true => {
                let is_ours = |key: &str| MAIL_KEYS.contains(&key) || key == AFTER;
                is_open || !(text.starts_with("# ") || split_key(text).is_some_and(|(key, _)| is_ours(&key)))
            }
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
        PRIORITY => Priority::from_word(&text.trim().to_ascii_lowercase()).map_or(text, |word| word.as_str().into()),
        _ => text,
    }
}
