//! The text of `peers.yaml`. It is read by line, because `box: sam@box:` and `a:b` are fine in the
//! flat form and are not YAML. YAML reads only what lines cannot: quotes, blocks and braces.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use serde_yaml::{Mapping, Value};
use smalltalk_store::header::decode_text;

use super::Peer;

pub const HEADING: &str = "peers";
const BOM: &str = "\u{feff}";

#[derive(Clone, Default)]
pub struct Document {
    has_bom: bool,
    /// With their line ends.
    lines: Vec<String>,
    entries: Vec<Entry>,
    /// The line of `peers:`.
    heading: Option<usize>,
}

#[derive(Clone)]
struct Entry {
    peer: Peer,
    lines: Range<usize>,
    /// Whether it shares its lines with others, between `{` and `}`.
    is_braced: bool,
}

impl Document {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Self::parse(&decode_text(bytes), bytes.starts_with(BOM.as_bytes()))
    }

    fn parse(text: &str, has_bom: bool) -> Result<Self> {
        let lines = text.split_inclusive('\n').flat_map(|line| {
            let (rest, end) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
            let mut lines: Vec<_> = rest.split_inclusive('\r').map(String::from).collect();
            let last = lines.pop().unwrap_or_default() + end;
            lines.into_iter().chain([last])
        });
        let mut document = Self { has_bom, lines: lines.collect(), ..Self::default() };
        let mut next = 0;
        while next < document.lines.len() {
            next = document.read_at(next).with_context(|| format!("line {}", next + 1))?;
        }
        document.drop_other_settings();
        Ok(document)
    }

    /// Reads what starts on a line, and says where the next thing starts.
    fn read_at(&mut self, start: usize) -> Result<usize> {
        let line = self.lines[start].trim();
        if line.starts_with('{') {
            return self.read_braces(start..self.lines.len());
        }
        let Some((name, value)) = split_entry(line) else { return Ok(start + 1) };
        let block = start..self.block_end(start);
        let nested = &self.lines[start + 1..block.end];
        let (spec, lines) = match value.chars().next() {
            _ if line.starts_with("- ") => bail!("peers are `name: spec` lines, not a list; remove the dash"),
            None | Some('{') if name == HEADING => {
                self.heading = Some(start);
                let mut inside = nested.iter().map(|line| line.trim()).filter(|line| !is_blank(line));
                let is_braced = !value.is_empty() || inside.next().is_some_and(|line| line.starts_with('{'));
                return if is_braced { self.read_braces(start..self.braces_end(start)) } else { Ok(start + 1) };
            }
            None if self.is_in_map(start) && nested.iter().any(|line| line.contains(": ")) => {
                bail!("a peer is one `name: spec` line, such as `{name}: sam@box:/srv/st`")
            }
            // Some other heading, or a spec that starts on the next line.
            None if nested.iter().any(|line| line.contains(": ")) => return Ok(start + 1),
            None | Some('>' | '|') => (self.yaml_value(block.clone()).unwrap_or_default(), block),
            Some('"' | '\'') => (unquote(value), start..start + 1),
            Some(_) => (value.to_owned(), start..start + 1),
        };
        if !name.is_empty() && !spec.is_empty() && !["~", "null", "[]"].contains(&spec.as_str()) {
            self.entries.push(Entry { peer: Peer { name, spec }, lines: lines.clone(), is_braced: false });
        }
        Ok(lines.end)
    }

    fn read_braces(&mut self, lines: Range<usize>) -> Result<usize> {
        let map: Mapping = serde_yaml::from_str(&self.lines[lines.clone()].concat())?;
        for (name, spec) in map.get(HEADING).and_then(Value::as_mapping).unwrap_or(&map) {
            if let (Some(name), Some(spec)) = (scalar(name), scalar(spec)) {
                self.entries.push(Entry { peer: Peer { name, spec }, lines: lines.clone(), is_braced: true });
            }
        }
        Ok(lines.end)
    }

    fn yaml_value(&self, lines: Range<usize>) -> Option<String> {
        scalar(serde_yaml::from_str::<Mapping>(&self.lines[lines].concat()).ok()?.values().next()?)
    }

    /// Where the lines that are indented under `start` end.
    fn block_end(&self, start: usize) -> usize {
        let later = self.lines.iter().enumerate().skip(start + 1).filter(|(_, line)| !is_blank(line));
        let nested = later.take_while(|(_, line)| indent(line).len() > indent(&self.lines[start]).len());
        nested.last().map_or(start, |(number, _)| number) + 1
    }

    fn braces_end(&self, start: usize) -> usize {
        let end = self.block_end(start);
        end + usize::from(self.lines.get(end).is_some_and(|line| line.trim().starts_with('}')))
    }

    fn is_in_map(&self, line: usize) -> bool {
        self.heading.is_some_and(|heading| (heading..self.block_end(heading)).contains(&line))
    }

    /// Beside a `peers:` map, `version: 1` is a setting, while `backup: local:/mnt` is still a peer.
    fn drop_other_settings(&mut self) {
        let Some(heading) = self.heading else { return };
        let map = heading..self.block_end(heading);
        let is_flat = !self.entries.iter().any(|entry| map.contains(&entry.lines.start));
        let other_maps: Vec<_> = (0..self.lines.len())
            .filter(|&line| line != heading && split_entry(&self.lines[line]).is_some_and(|(_, rest)| rest.is_empty()))
            .map(|line| line + 1..self.block_end(line))
            .collect();
        self.entries.retain(|Entry { peer, lines, .. }| {
            let is_at_top = !other_maps.iter().any(|other| other.contains(&lines.start));
            let is_place = peer.spec.contains(':') || peer.spec.starts_with('/');
            let is_number = peer.spec.parse::<f64>().is_ok();
            map.contains(&lines.start) || is_at_top && (is_place || is_flat && lines.start > heading && !is_number)
        });
    }

    pub fn peers(&self) -> Vec<Peer> {
        self.entries.iter().map(|entry| entry.peer.clone()).collect()
    }

    pub fn text(&self) -> String {
        [if self.has_bom { BOM } else { "" }, &self.lines.concat()].concat()
    }

    /// With `peer` added, or `None` if this layout cannot be changed safely.
    pub fn with(self, peer: &Peer) -> Option<Self> {
        let mut document = self.unbraced()?;
        let in_map = document.entries.iter().rposition(|entry| document.is_in_map(entry.lines.start));
        let (position, line, margin) = match (in_map.or(document.entries.len().checked_sub(1)), document.heading) {
            (Some(last), _) => {
                let lines = &document.entries[last].lines;
                (last + 1, lines.end, indent(&document.lines[lines.start]).to_owned())
            }
            (None, Some(heading)) => (0, heading + 1, format!("{}  ", indent(&document.lines[heading]))),
            (None, None) => (0, document.lines.len(), String::new()),
        };
        let (mut expected, end) = (document.peers(), document.line_end());
        expected.insert(position, peer.clone());
        if let Some(previous) = document.lines[..line].last_mut().filter(|previous| !previous.ends_with(['\n', '\r'])) {
            previous.push_str(end);
        }
        document.lines.insert(line, render(&margin, peer, end)?);
        document.checked(&expected)
    }

    /// Without any peer called `name`, or `None` if this layout cannot be changed safely.
    pub fn without(self, name: &str) -> Option<Self> {
        let mut document = self.unbraced()?;
        for entry in document.entries.iter().rev().filter(|entry| entry.peer.name == name) {
            document.lines.drain(entry.lines.clone());
        }
        let expected: Vec<_> = document.peers().into_iter().filter(|peer| peer.name != name).collect();
        document.checked(&expected)
    }

    /// With `peers: {…}` laid out a peer to a line, under whatever comments it held.
    fn unbraced(mut self) -> Option<Self> {
        let braced: Vec<_> = self.entries.iter().filter(|entry| entry.is_braced).collect();
        let Some(heading) = self.heading else { return braced.is_empty().then_some(self) };
        if braced.is_empty() && !self.lines[heading].split('#').next()?.contains('{') {
            return Some(self);
        }
        let (old, end, margin) = (heading..self.braces_end(heading), self.line_end(), indent(&self.lines[heading]));
        let mut new = vec![format!("{margin}{HEADING}:{end}")];
        let comments = self.lines[old.clone()].iter().filter_map(|line| Some(&line[comment_start(line)?..]));
        new.extend(comments.map(|comment| format!("{margin}  {}{end}", comment.trim())));
        for entry in braced {
            new.push(render(&format!("{margin}  "), &entry.peer, end)?);
        }
        let expected = self.peers();
        self.lines.splice(old, new);
        self.checked(&expected)
    }

    fn line_end(&self) -> &'static str {
        let first = self.lines.first().map_or("", String::as_str);
        ["\r\n", "\r"].into_iter().find(|end| first.ends_with(end)).unwrap_or("\n")
    }

    fn checked(&self, expected: &[Peer]) -> Option<Self> {
        Self::parse(&self.lines.concat(), self.has_bom).ok().filter(|reread| reread.peers() == expected)
    }
}

/// The name, and the value without its comment unless it is quoted.
fn split_entry(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once(':').filter(|_| !is_blank(line))?;
    let is_quoted = value.trim_start().starts_with(['"', '\'']);
    let comment = comment_start(value).filter(|_| !is_quoted);
    Some((unquote(name.trim()), value[..comment.unwrap_or(value.len())].trim()))
}

fn comment_start(text: &str) -> Option<usize> {
    text.match_indices('#').map(|(at, _)| at).find(|&at| at == 0 || text[..at].ends_with([' ', '\t']))
}

fn unquote(text: &str) -> String {
    let Some(quote) = text.chars().next().filter(|first| ['"', '\''].contains(first)) else { return text.into() };
    serde_yaml::from_str(text).unwrap_or_else(|_| text[1..].split(quote).next().unwrap_or_default().into())
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Quoted only where YAML needs it, since other implementations take quotes for part of a path.
fn render(margin: &str, peer: &Peer, end: &str) -> Option<String> {
    let word = |text: &str| serde_yaml::to_string(text).ok().map(|word| word.trim_end().to_owned());
    Some(format!("{margin}{}: {}{end}", word(&peer.name)?, word(&peer.spec)?))
}

fn is_blank(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
