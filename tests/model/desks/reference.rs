//! What a whole command does at a desk and at the top, by the documented rules alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::reference::Caller;
use crate::reference::names::{Text, id_of, is_attachment, is_markdown, owner, split};

/// Who runs a command, and at whose desk. With none, it is run at the top.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub caller: Caller,
    pub desk: Option<&'static str>,
}

impl Seat {
    pub fn agent(self) -> Option<&'static str> {
        self.desk.or(self.caller.agent)
    }
}

/// A message that must now be in each recipient's inbox.
#[derive(Debug)]
pub struct Sending {
    pub recipients: Vec<String>,
    /// Its name, if the writer chose that.
    pub name: Option<String>,
    pub text: Text,
    /// What follows the id in its attachment's name, and the bytes. The body is then the mount's own.
    pub attachment: Option<(String, String)>,
}

/// What a desk's `.st/last` says.
#[derive(Clone, Debug, Default)]
pub struct Last {
    /// The files of the desk's latest message. No other may be named.
    pub names: Vec<String>,
    /// Whether one must be named. After a refusal it need not be.
    pub is_sure: bool,
    /// The path that it was written at, if the mount chose its name.
    pub typed: Option<String>,
    /// The scratch names that were written since. While one waits, nothing may be named.
    pub waiting: BTreeSet<String>,
}

#[derive(Default)]
pub struct Model {
    pub agents: BTreeSet<String>,
    pub files: BTreeMap<String, String>,
    /// The drafts with scratch names, by desk and path.
    pub scratch: BTreeMap<(&'static str, String), String>,
    pub last: BTreeMap<&'static str, Last>,
}

/// The rule that refuses a command.
pub type Refusal = &'static str;

fn unless(is_broken: bool, rule: Refusal) -> Result<(), Refusal> {
    if is_broken { Err(rule) } else { Ok(()) }
}

fn listed(text: &Text, key: &str) -> Vec<String> {
    let list = text.get(key).unwrap_or_default().trim_matches(['[', ']']);
    list.split_terminator(',').map(|name| name.trim().to_owned()).collect()
}

impl Model {
    pub fn messages(&self) -> impl Iterator<Item = &String> {
        self.files.keys().filter(|path| !is_attachment(split(path).1))
    }

    /// The message that `reference` names: by its id or, at a desk, by the last six characters of that.
    fn original(&self, seat: Seat, reference: &str) -> Option<(&str, &str, Text)> {
        let is_meant = |id: &str| id == reference || seat.desk.is_some() && id[14..] == *reference;
        let path = self.messages().find(|path| id_of(split(path).1).is_some_and(is_meant))?;
        Some((owner(path), split(path).1, Text::parse(&self.files[path])))
    }

    /// What comes of giving `bytes` the name `path`.
    pub fn send(&self, seat: Seat, path: &str, bytes: &str) -> Result<Sending, Refusal> {
        let (name, is_desk) = (split(path).1, seat.desk.is_some());
        let mut recipients: Vec<String> = owner(path).split(',').map(String::from).collect();
        unless(recipients.iter().any(|agent| !self.agents.contains(agent)), "unknown recipient")?;
        unless(is_desk && self.files.contains_key(&path.replace("/inbox/", "/archive/")), "archived name")?;
        let (is_exact, is_file) = (id_of(name).is_some(), !is_markdown(name));
        unless(is_file && !is_desk, "a file at the top")?;

        let mut text = if is_file { Text::default() } else { Text::parse(bytes) };
        let answered = name.strip_prefix("re-").map(|rest| rest.split_once('.').unwrap());
        let file_name = answered.map_or(name, |(_, rest)| rest);
        if is_file {
            text.header.insert("subject".into(), file_name.into());
        }
        if let Some((reference, _)) = answered {
            let to_all = reference.strip_prefix("all-").filter(|_| is_desk);
            let original = self.original(seat, to_all.unwrap_or(reference));
            unless(is_desk && original.is_none(), "unknown original")?;
            if let Some((recipient, parent, original)) = original {
                text.header.insert("in-reply-to".into(), parent.into());
                if let Some(subject) = original.get("subject") {
                    text.header
                        .entry("subject".into())
                        .or_insert(format!("re: {}", subject.trim_start_matches("re: ")));
                }
                if let Some(me) = seat.desk.filter(|me| to_all.is_some() || recipients == [*me]) {
                    recipients = answered_to(me, recipient, &original, to_all.is_some())?;
                    unless(recipients.iter().any(|agent| !self.agents.contains(agent)), "unknown recipient")?;
                }
            } else if id_of(&format!("{reference}.md")).is_some() {
                text.header.insert("in-reply-to".into(), format!("{reference}.md"));
            }
        }

        if is_desk {
            unless(text.get("from").is_some_and(|from| Some(from) != seat.desk), "another sender")?;
            // A writer who names itself has misled nobody.
            let mut named =
                listed(&text, "to").into_iter().chain(listed(&text, "cc")).filter(|agent| Some(&**agent) != seat.desk);
            // A program that names each copy itself writes them one by one.
            let is_a_copy = is_exact && listed(&text, "cc").contains(&recipients[0]);
            let is_left_out = named.any(|agent| self.agents.contains(&agent) && !recipients.contains(&agent));
            unless(is_left_out && !is_a_copy, "gets no copy")?;
        }
        if let Some(agent) = seat.agent().filter(|_| is_desk || !is_exact) {
            text.header.entry("from".into()).or_insert(agent.into());
        }
        if recipients.len() > 1 {
            text.header.insert("cc".into(), format!("[{}]", recipients.join(", ")));
        }
        let attachment = is_file.then(|| (file_name.into(), bytes.into()));
        Ok(Sending { recipients, name: is_exact.then(|| name.into()), text, attachment })
    }

    pub fn has_sent(&self, agent: &str) -> bool {
        self.messages().any(|path| Text::parse(&self.files[path]).get("from") == Some(agent))
    }

    pub fn holds_a_file(&self, agent: &str) -> bool {
        self.files.keys().any(|path| owner(path) == agent)
    }

    /// The names in `agent`'s inbox: the urgent first, and then the oldest.
    pub fn waiting(&self, agent: &str) -> Vec<&str> {
        let mut paths: Vec<_> = self.messages().filter(|path| split(path).0 == format!("{agent}/inbox")).collect();
        paths.sort_by_key(|path| Text::parse(&self.files[*path]).get("priority") != Some("high"));
        paths.into_iter().map(|path| split(path).1).collect()
    }
}

/// Who gets `me`'s reply to `original`, of which `recipient` holds a copy.
fn answered_to(me: &str, recipient: &str, original: &Text, to_all: bool) -> Result<Vec<String>, Refusal> {
    let sender = original.get("from").ok_or("no sender")?;
    let copied = if to_all { listed(original, "cc") } else { Vec::new() };
    let mut everyone = Vec::new();
    for agent in [sender].into_iter().chain(copied.iter().map(String::as_str)).chain([recipient]) {
        if agent != me && !everyone.iter().any(|known| known == agent) && (to_all || everyone.is_empty()) {
            everyone.push(agent.to_owned());
        }
    }
    Ok(if everyone.is_empty() { vec![me.into()] } else { everyone })
}
