//! Desks side by side with the top: the same commands in a model and in a mount, compared after each.

mod commands;
pub mod jobs;
mod reference;

use std::collections::{BTreeMap, BTreeSet};

pub use commands::DESKS;
use commands::{Command, GUEST, Source};
use reference::{Last, Model, Refusal, Seat, Sending};

use crate::mounted::Mounted;
use crate::reference::Mode;
use crate::reference::names::{Text, is_attachment, owner, split};
use crate::run::{Answer, Subject, same};
use crate::steps::{Call, caller};
use crate::support::{Sandbox, snapshot};

type Verdict = Result<(), String>;

pub struct Run<'a> {
    sandbox: &'a Sandbox,
    subject: Mounted<'a>,
    model: Model,
    /// The refusals and the kinds of message that came up.
    pub seen: BTreeSet<&'static str>,
}

impl<'a> Run<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let model = Model { agents: DESKS.map(String::from).into(), ..Model::default() };
        Self { sandbox, subject: Mounted::start(sandbox), model, seen: BTreeSet::new() }
    }

    pub fn go(&mut self, seed: u64, commands: usize) {
        let (mut source, mut history) = (Source::new(seed), String::new());
        for _ in 0..commands {
            let (seat, command) = source.next(&self.model);
            history += &format!("\n{seat:?} {command:?}");
            if let Err(difference) = self.take(seat, &command).and_then(|()| self.compare()) {
                panic!("{history}\nseed {seed}: the mount and the model disagree: {difference}");
            }
        }
    }

    fn call(&mut self, seat: Seat, call: impl FnOnce(&dyn Fn(&str) -> String) -> Call) -> Answer {
        let seated = |path: &str| seat.desk.map_or(path.into(), |desk| format!("@{desk}/{path}"));
        self.subject.call(seat.caller, &call(&seated))
    }

    /// A refusal counts only if it comes before the close, whose error a shell ignores.
    fn write(&mut self, seat: Seat, path: &str, text: &str) -> Answer {
        self.call(seat, |at| Call::Open { path: at(path), mode: Mode::Truncate, descriptor: 0 })?;
        let written = self.subject.call(seat.caller, &Call::Write(0, text.into()));
        let closed = self.subject.call(seat.caller, &Call::Close(0));
        assert!(written.is_err() || closed.is_ok(), "{seat:?}: only the close of {path} failed: {closed:?}");
        written
    }

    fn take(&mut self, seat: Seat, command: &Command) -> Verdict {
        let key = |path: &String| (seat.desk.unwrap(), path.clone());
        match command {
            Command::Write(path, text) => {
                let answer = self.write(seat, path, text);
                self.sent(seat, path, answer, self.model.send(seat, path, text))
            }
            Command::Edit(path) => {
                agree(self.call(seat, |at| Call::Open { path: at(path), mode: Mode::Append, descriptor: 0 }), None)?;
                self.seen.insert("edit");
                let why = self.call(seat, |at| Call::Read(at(".st/why"))).unwrap_or_default();
                if why.contains("already sent as") { Ok(()) } else { Err(format!("why says {why:?}")) }
            }
            Command::Scratch(path, text) => {
                self.model.scratch.insert(key(path), text.clone());
                self.last(seat).waiting.insert(path.clone());
                agree(self.write(seat, path, text), Some(""))
            }
            Command::Rename(from, to) => {
                let answer = self.call(seat, |at| Call::Rename(at(from), at(to)));
                let Some(text) = self.model.scratch.get(&key(from)) else { return agree(answer, None) };
                let expected = self.model.send(seat, to, text);
                if expected.is_ok() {
                    self.model.scratch.remove(&key(from));
                    self.seen.insert("renamed");
                }
                self.sent(seat, to, answer, expected)
            }
            Command::Read(path) => {
                let answer = self.call(seat, |at| Call::Read(at(path)));
                agree(answer, self.model.scratch.get(&key(path)).map(String::as_str))
            }
            Command::Delete(path) => {
                self.last(seat).waiting.remove(path);
                agree(self.call(seat, |at| Call::Unlink(at(path))), self.model.scratch.remove(&key(path)).map(|_| ""))
            }
            Command::Archive(path) => {
                let archived = path.replace("/inbox/", "/archive/");
                if seat.desk.is_some_and(|desk| desk != owner(path)) && self.model.has_sent(owner(path)) {
                    self.seen.insert("another's inbox");
                    return agree(self.call(seat, |at| Call::Rename(at(path), at(&archived))), None);
                }
                let text = self.model.files.remove(path).unwrap();
                self.model.files.insert(archived.clone(), text);
                agree(self.call(seat, |at| Call::Rename(at(path), at(&archived))), Some(""))
            }
            Command::MakeGuest => {
                let is_made = seat.desk.is_none() && self.model.agents.insert(GUEST.into());
                agree(self.call(seat, |at| Call::MakeFolder(at(GUEST))), is_made.then_some(""))
            }
            Command::RemoveGuest => {
                let is_removed = !self.model.holds_a_file(GUEST) && self.model.agents.remove(GUEST);
                self.seen.extend(is_removed.then_some("removed"));
                agree(self.call(seat, |at| Call::RemoveFolder(at(GUEST))), is_removed.then_some(""))
            }
        }
    }

    fn last(&mut self, seat: Seat) -> &mut Last {
        self.model.last.entry(seat.desk.unwrap_or("the top")).or_default()
    }

    fn sent(&mut self, seat: Seat, path: &str, answer: Answer, expected: Result<Sending, Refusal>) -> Verdict {
        agree(answer, expected.as_ref().ok().map(|_| ""))
            .map_err(|difference| format!("{difference}: {expected:?}"))?;
        match expected {
            Err(rule) => {
                self.seen.insert(rule);
                self.last(seat).is_sure = false;
            }
            Ok(sending) => {
                self.seen.extend((sending.recipients.len() > 1).then_some("group"));
                self.seen.extend(sending.attachment.as_ref().map(|_| "attachment"));
                self.seen.extend(sending.text.get("in-reply-to").map(|_| "reply"));
                let typed = sending.name.is_none().then(|| path.into());
                *self.last(seat) =
                    Last { names: self.find_copies(&sending)?, is_sure: true, typed, waiting: BTreeSet::new() };
            }
        }
        Ok(())
    }

    /// Adds each recipient's one new message to the model, if it is the one expected, and gives their names.
    fn find_copies(&mut self, sending: &Sending) -> Result<Vec<String>, String> {
        let (tree, mut names) = (self.tree(), Vec::<String>::new());
        for recipient in &sending.recipients {
            let is_new =
                |path: &str| split(path).0 == format!("{recipient}/inbox") && !self.model.files.contains_key(path);
            let found = tree.iter().find(|(path, _)| is_new(path) && !is_attachment(split(path).1));
            let (path, bytes) = found.ok_or_else(|| format!("{recipient} did not get {sending:?}"))?;
            let (name, text, mut expected) = (split(path).1, Text::parse(bytes), sending.text.clone());
            expected.header.extend(names.first().map(|first| ("copy-of".into(), first.clone())));
            if let Some((suffix, bytes)) = &sending.attachment {
                expected.body.clone_from(&text.body);
                self.model.files.insert(path.replace(".md", &format!(".{suffix}")), bytes.clone());
            }
            if text != expected || names.iter().any(|other| other == name) || sending.name.iter().any(|own| own != name)
            {
                return Err(format!("{path} holds {text:?}, not {expected:?} of {sending:?}"));
            }
            self.model.files.insert(path.clone(), bytes.clone());
            names.push(name.into());
        }
        Ok(names)
    }

    fn tree(&mut self) -> BTreeMap<String, String> {
        self.subject.settle();
        let files = snapshot(&self.sandbox.root).into_iter().filter_map(|(path, bytes)| Some((path, bytes?)));
        files.map(|(path, bytes)| (path.to_str().unwrap().into(), String::from_utf8(bytes).unwrap())).collect()
    }

    /// Each desk is looked at by a process that has done nothing there, and whose environment names bob.
    fn compare(&mut self) -> Verdict {
        same("the plain tree", self.tree().iter().collect(), self.model.files.iter().collect())?;
        same("the agents", self.sandbox.names("").into_iter().collect(), self.model.agents.clone())?;
        for desk in DESKS {
            let seat = Seat { caller: caller(2), desk: Some(desk) };
            let mut read =
                |path| self.call(seat, |at| Call::Read(at(path))).map_err(|errno| format!("{path}: {errno}"));
            let [me, last, inbox] = [read(".st/me")?, read(".st/last")?, read("INBOX")?];
            let Last { names, is_sure, waiting, .. } = self.last(seat).clone();
            let named: Vec<_> = last.lines().map(|path| split(path).1).filter(|name| name.ends_with(".md")).collect();
            let is_right = named.iter().all(|name| names.iter().any(|own| own == name))
                && if waiting.is_empty() { !is_sure || !named.is_empty() } else { named.is_empty() };
            if me.trim() != desk || !is_right {
                return Err(format!(
                    "at {desk}'s desk, me is {me:?} and last is {last:?}, not one of {names:?}, with {waiting:?} waiting"
                ));
            }
            let rows: Vec<_> = inbox.lines().filter_map(|row| Some(split(row.split_once('\t')?.0).1)).collect();
            if !rows.iter().eq(self.model.waiting(desk).iter().take(50)) {
                return Err(format!("{desk}'s INBOX is {inbox}, not {:?}", self.model.waiting(desk)));
            }
        }
        Ok(())
    }
}

/// `None` expects a refusal.
fn agree(answer: Answer, expected: Option<&str>) -> Verdict {
    if answer.as_deref().ok() == expected { Ok(()) } else { Err(format!("it gave {answer:?}, not {expected:?}")) }
}
