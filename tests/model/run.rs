//! Takes the same steps in the model and in a mount, and compares the two after each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use crate::reference::ledger::Reason;
use crate::reference::names::{OPTIONAL_FOLDERS, Place, Text, id_of, place, split};
use crate::reference::{Caller, Model, Outcome, is_status};
use crate::steps::{Call, Ending, Source, Step, caller};
use crate::support::{PATIENCE, Sandbox, names_in, snapshot};

/// What a call read or listed, or its errno.
pub type Answer = Result<String, i32>;

/// A mount under test.
pub trait Subject {
    fn call(&mut self, caller: Caller, call: &Call) -> Answer;
    fn kill(&mut self, caller: Caller);
    fn restart(&mut self, ending: Ending);
    /// Returns when every closed draft has been dealt with.
    fn settle(&mut self);
    /// `None` if it runs on the machine's clock, and so may take a moment to follow the plain tree.
    fn clock(&mut self) -> Option<&mut dyn Time>;
}

/// A clock that stands still until it is moved.
pub trait Time {
    /// The true time of day.
    fn truth(&self) -> SystemTime;
    fn pass(&mut self, seconds: u64);
    fn skew(&mut self, seconds: i64);
}

pub struct Run<'a, S> {
    sandbox: &'a Sandbox,
    subject: S,
    model: Model,
    history: String,
    rewinds: bool,
    /// What each call led to, to show that a run is not all refusals.
    pub seen: BTreeSet<String>,
}

impl<'a, S: Subject> Run<'a, S> {
    /// Alice starts with every folder, and bob with an inbox only.
    pub fn new(sandbox: &'a Sandbox, start: impl FnOnce(&'a Sandbox) -> S) -> Self {
        let mut model = Model::default();
        let folders = OPTIONAL_FOLDERS.iter().chain(&["inbox", "archive"]).map(|folder| format!("alice/{folder}"));
        model.folders.extend(folders.chain(["alice", "bob", "bob/inbox"].map(String::from)));
        model.folders.iter().for_each(|folder| fs::create_dir_all(sandbox.root.join(folder)).unwrap());
        Self { sandbox, subject: start(sandbox), model, history: String::new(), rewinds: false, seen: BTreeSet::new() }
    }

    pub fn go(&mut self, seed: u64, steps: usize) {
        let mut source = Source::new(seed, self.subject.clock().is_some());
        for _ in 0..steps {
            let step = source.next(&self.model);
            self.rewinds = !self.rewinds;
            self.history += &format!("\n{step:?}");
            if let Err(difference) = self.take(&step).and_then(|()| self.compare()) {
                panic!("{}\nseed {seed}: the mount and the model disagree: {difference}", self.history);
            }
        }
        self.seen.extend(self.model.ledger.reasons.iter().map(|reason| format!("{reason:?}")));
    }

    fn take(&mut self, step: &Step) -> Result<(), String> {
        let root = &self.sandbox.root;
        match step {
            Step::Call(caller, call) => return self.call(*caller, call),
            Step::Kill(caller) => {
                self.model.kill(*caller);
                self.subject.kill(*caller);
            }
            Step::Put(path, text) => {
                self.model.put(path, text);
                self.model.ledger.accept(text);
                let staged = self.sandbox.home.join("staged");
                fs::write(&staged, text).unwrap();
                fs::create_dir_all(root.join(split(path).0)).unwrap();
                fs::rename(staged, root.join(path)).unwrap();
            }
            Step::Remove(path) => {
                self.model.remove(path, Reason::Deleted);
                fs::remove_file(root.join(path)).unwrap();
            }
            Step::Archive(path) => {
                let archived = path.replace("/inbox/", "/archive/");
                self.model.shift(path, &archived);
                fs::create_dir_all(root.join(split(&archived).0)).unwrap();
                fs::rename(root.join(path), root.join(archived)).unwrap();
            }
            Step::Pass(seconds) => self.pass(*seconds),
            Step::Skew(seconds) => {
                self.model.skew = *seconds;
                self.subject.clock().unwrap().skew(*seconds);
            }
            Step::Restart(ending) | Step::CloseAndRestart(_, _, ending) => {
                if let Step::CloseAndRestart(caller, descriptor, _) = step {
                    self.call(*caller, &Call::Close(*descriptor))?;
                }
                self.model.restart();
                self.subject.restart(*ending);
            }
        }
        Ok(())
    }

    /// Files get their times from the machine, so the time of day stays and each status is made older.
    fn pass(&mut self, seconds: u64) {
        let clock = self.subject.clock().unwrap();
        for status in self.model.files.iter().filter(|file| split(&file.path).1 == "status") {
            let file = File::open(self.sandbox.root.join(&status.path)).unwrap();
            let modified = file.metadata().unwrap().modified().unwrap().min(clock.truth());
            file.set_modified(modified - Duration::from_secs(seconds)).unwrap();
        }
        clock.pass(seconds);
        self.model.pass(seconds);
    }

    fn call(&mut self, caller: Caller, call: &Call) -> Result<(), String> {
        let (model, quiet) = (&mut self.model, |outcome: Outcome| outcome.map(|()| String::new()));
        let expected = match call {
            Call::Open { path, mode, descriptor } => quiet(model.open(caller, path, *mode, *descriptor)),
            Call::Write(descriptor, text) => quiet(model.write(*descriptor, text)),
            Call::Help { descriptor, text, is_killed } => quiet(model.help(*descriptor, text, *is_killed)),
            Call::Seek(descriptor, offset) => {
                model.seek(*descriptor, *offset);
                Ok(String::new())
            }
            Call::Resize(descriptor, size) => quiet(model.resize(*descriptor, *size)),
            Call::Close(descriptor) => quiet(model.close(*descriptor)),
            Call::Read(path) => model.read(caller, path),
            Call::List(path) | Call::Relist(path) => model.list(path),
            Call::Touch(path) => quiet(model.touch(caller, path)),
            Call::Unlink(path) => quiet(model.unlink(caller, path)),
            Call::Rename(from, to) => quiet(model.rename(caller, from, to)),
            Call::MakeFolder(path) => quiet(model.make_folder(caller, path)),
            Call::RemoveFolder(path) => quiet(model.remove_folder(path)),
        };
        let answer = self.subject.call(caller, call);
        if let (Call::Write(_, text) | Call::Help { text, .. }, Ok(_)) = (call, &answer) {
            self.model.ledger.accept(text);
        }
        self.history += &format!(" = {answer:?}");
        let verb: String = format!("{call:?}").chars().take_while(char::is_ascii_alphabetic).collect();
        self.seen.insert(format!("{verb} {}", answer.as_ref().err().unwrap_or(&0)));
        match (&expected, &answer) {
            (Ok(expected), Ok(answer)) if expected == answer => Ok(()),
            (Err(expected), Err(errno)) if expected.contains(errno) => Ok(()),
            _ => Err(format!("the call gave {answer:?}, not {expected:?}")),
        }
    }

    fn compare(&mut self) -> Result<(), String> {
        // The views are read first, since they must wait for a delivery by themselves.
        let mut views = self.read_views();
        self.subject.settle();
        self.account_for_every_byte()?;
        self.compare_tree()?;
        self.compare_set_aside()?;
        self.compare_waiting()?;
        let start = Instant::now();
        loop {
            match views.and_then(|views| self.compare_views(&views)) {
                Err(_) if self.subject.clock().is_none() && start.elapsed() < PATIENCE / 4 => {
                    std::thread::sleep(Duration::from_millis(10));
                    views = self.read_views();
                }
                verdict => return verdict,
            }
        }
    }

    /// Looks only at the disk, and at what the mount itself has accepted.
    fn account_for_every_byte(&self) -> Result<(), String> {
        let state = self.sandbox.store().local_state().unwrap();
        let spools = names_in(&state.spools()).into_iter().map(|name| state.spools().join(name));
        let mut pending: Vec<_> =
            spools.flat_map(|spool| texts_in(&spool, |name| name.parse::<u32>().is_ok())).collect();
        let set_aside = texts_in(&state.undelivered(), |_| true);
        let delivered = snapshot(&self.sandbox.root).into_values().flatten();
        let delivered: Vec<_> = delivered.map(|bytes| String::from_utf8(bytes).unwrap()).collect();
        // A status word is excused when its descriptor is closed, but is never spooled.
        let (words, drafts): (Vec<_>, Vec<_>) = self.model.drafts.iter().partition(|draft| is_status(&draft.path));
        let everywhere = delivered.iter().chain(&set_aside).chain(&pending).chain(words.iter().map(|word| &word.text));
        let missing = self.model.ledger.missing_from(everywhere);
        if !missing.is_empty() {
            return Err(format!("{missing:?} was accepted, and is not delivered, set aside or pending"));
        }
        for draft in drafts.iter().filter(|draft| !draft.text.is_empty()) {
            let spooled = pending.iter().position(|text| *text == draft.text);
            pending.swap_remove(spooled.ok_or_else(|| format!("{:?} of {} is not spooled", draft.text, draft.path))?);
        }
        Ok(())
    }

    fn compare_waiting(&mut self) -> Result<(), String> {
        let mut found = Vec::new();
        for author in self.look(Call::List(".st/drafts".into()))?.lines() {
            let texts = self.read_folder(&format!(".st/drafts/{author}"))?.into_iter();
            found.extend(texts.map(|(_, text)| format!("{author}: {text}")));
        }
        let closed = self.model.drafts.iter().filter(|draft| !self.model.is_open(draft));
        let mut expected: Vec<_> =
            closed.map(|draft| format!("{}: {}", draft.author.agent.unwrap_or("unknown"), draft.text)).collect();
        found.sort();
        expected.sort();
        if found == expected { Ok(()) } else { Err(format!("waiting are {found:?}, not {expected:?}")) }
    }

    fn compare_tree(&mut self) -> Result<(), String> {
        let (mut files, mut folders) = (BTreeMap::new(), BTreeSet::new());
        for (path, bytes) in snapshot(&self.sandbox.root) {
            let path = path.to_str().unwrap().to_owned();
            match bytes {
                Some(bytes) => _ = files.insert(path, String::from_utf8(bytes).unwrap()),
                None => _ = folders.insert(path),
            }
        }
        for fresh in std::mem::take(&mut self.model.fresh) {
            let found = files.iter().find(|(path, text)| {
                let (folder, name) = split(path);
                let is_well_named = match place(path) {
                    Place::Journal => name.split_once('-').is_some_and(|(time, _)| time.len() == 13),
                    _ => id_of(name).is_some(),
                };
                let is_new = self.model.file(path).is_none() && name.ends_with(".md");
                let mut text = Text::parse(text);
                if text.get("tags") == Some("[undelivered]") {
                    text.body.clear();
                }
                is_new && is_well_named && folder == fresh.folder && text == fresh.text
            });
            let unknown = || files.iter().filter(|(path, _)| self.model.file(path).is_none()).collect::<Vec<_>>();
            let (path, text) = found.ok_or_else(|| format!("{fresh:?} was not delivered; new are {:?}", unknown()))?;
            self.model.put(path, text);
        }
        let expected = self.model.files.iter().map(|file| (&file.path, &file.text));
        same("the plain tree", files.iter().collect(), expected.collect())?;
        same("the folders", folders.iter().collect(), self.model.folders.iter().collect())
    }

    fn compare_set_aside(&mut self) -> Result<(), String> {
        let mut found: Vec<_> = self.read_folder(".st/undelivered")?.into_iter().map(|(_, text)| text).collect();
        found.sort();
        self.model.set_aside.sort();
        if !found.is_empty() {
            self.seen.insert("set aside".into());
        }
        match found == self.model.set_aside {
            true => Ok(()),
            false => Err(format!("set aside are {found:?}, not {:?}", self.model.set_aside)),
        }
    }

    fn compare_views(&self, found: &BTreeMap<String, String>) -> Result<(), String> {
        let expected = self.model.views();
        let (transcripts, files): (Vec<_>, Vec<_>) = found.iter().partition(|(path, _)| path.ends_with("/transcript"));
        same("the views", files.iter().map(|(path, _)| *path).collect(), expected.keys().collect())?;
        if let Some((path, text)) = files.iter().find(|(path, text)| !expected[*path].contains(*text)) {
            return Err(format!("{path} holds {text:?}, not {:?}", expected[*path]));
        }
        let threads = expected.keys().filter(|path| path.starts_with("by-thread/")).map(|path| split(path).0);
        same("the transcripts", transcripts.iter().map(|(path, _)| split(path).0).collect(), threads.collect())?;
        for (path, texts) in expected.iter().filter(|(path, _)| path.starts_with("by-thread/") && path.ends_with(".md"))
        {
            let transcript = &found[&format!("{}/transcript", split(path).0)];
            if !texts.iter().any(|text| Text::parse(text).body.lines().all(|line| transcript.contains(line))) {
                return Err(format!("{path} is missing from its transcript: {transcript:?}"));
            }
        }
        Ok(())
    }

    fn read_views(&mut self) -> Result<BTreeMap<String, String>, String> {
        let mut found = self.read_folder("members")?;
        for view in ["unread", "by-thread", ".st/sent"] {
            for name in self.list(view)?.lines() {
                let files = self.read_folder(&format!("{view}/{name}"))?;
                if files.is_empty() && view != ".st/sent" {
                    return Err(format!("{view}/{name} is listed, and empty"));
                }
                found.extend(files);
            }
        }
        Ok(found.into_iter().collect())
    }

    fn read_folder(&mut self, folder: &str) -> Result<Vec<(String, String)>, String> {
        let names = self.list(folder)?;
        let paths = names.lines().map(|name| format!("{folder}/{name}"));
        paths.map(|path| Ok((path.clone(), self.look(Call::Read(path))?))).collect()
    }

    /// After every other step, a folder that lasts is rewound instead of opened.
    fn list(&mut self, folder: &str) -> Result<String, String> {
        let lasts = !folder.contains('/') || folder.starts_with("unread/") || folder == ".st/sent";
        self.look(if self.rewinds && lasts { Call::Relist(folder.into()) } else { Call::List(folder.into()) })
    }

    /// A call by a bystander.
    fn look(&mut self, call: Call) -> Result<String, String> {
        self.subject.call(caller(4), &call).map_err(|errno| format!("{call:?} gave the error {errno}"))
    }
}

/// A file that goes meanwhile is left out.
fn texts_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let names = names_in(folder).into_iter().filter(|name| is_wanted(name));
    names.filter_map(|name| fs::read_to_string(folder.join(name)).ok()).collect()
}

pub fn same<T: Ord + std::fmt::Debug>(what: &str, found: BTreeSet<T>, expected: BTreeSet<T>) -> Result<(), String> {
    let [extra, missing] = [found.difference(&expected), expected.difference(&found)].map(Iterator::collect::<Vec<_>>);
    if found == expected { Ok(()) } else { Err(format!("in {what}, {extra:?} is extra and {missing:?} is missing")) }
}
