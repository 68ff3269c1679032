//! The steps of a run, and a seeded source of them.

use crate::dice::Dice;
use crate::reference::names::*;
use crate::reference::{Caller, Mode, Model, lock_for};

#[derive(Clone, Debug)]
pub enum Call {
    Open {
        path: String,
        mode: Mode,
        descriptor: u32,
    },
    Write(u32, String),
    /// A child of the caller writes through its descriptor, and ends.
    Help {
        descriptor: u32,
        text: String,
        is_killed: bool,
    },
    Seek(u32, usize),
    Resize(u32, usize),
    Close(u32),
    Read(String),
    List(String),
    /// Lists through a handle that the caller keeps, and rewinds.
    Relist(String),
    Touch(String),
    Unlink(String),
    Rename(String, String),
    MakeFolder(String),
    RemoveFolder(String),
}

#[derive(Clone, Debug)]
pub enum Step {
    Call(Caller, Call),
    Kill(Caller),
    /// A file that appears in the plain tree, as by sync.
    Put(String, String),
    /// A file that goes from the plain tree, as by trim.
    Remove(String),
    /// A message that is archived in the plain tree.
    Archive(String),
    Pass(u64),
    /// The time of day is stepped to this many seconds from the truth.
    Skew(i64),
    Restart(Ending),
    /// A restart just after a close.
    CloseAndRestart(Caller, u32, Ending),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Clean,
    Crash,
    /// A crash after the deliveries, before the spool has been told of them.
    LateCrash,
}

/// Who a process is follows from its number.
const CAST: [Option<&str>; 5] = [Some("alice"), Some("alice"), Some("bob"), None, None];
const AGENTS: [&str; 8] = ["alice", "alice", "alice", "bob", "bob", "bob", "bob", "carol"];
const IDS: u64 = 6;
/// More than is ever written to one file.
const HOLE: usize = 300;

pub fn caller(process: u32) -> Caller {
    Caller { process, agent: CAST[process as usize % CAST.len()] }
}

fn id(number: u64) -> String {
    format!("170000000000{number}-abcdef")
}

/// Every message with one id has one header, so that no thread is in doubt.
fn header_of(name: &str) -> String {
    match name.as_bytes()[12] - b'0' {
        0 => String::new(),
        1 => "---\nfrom: alice\nsubject: plan\n---\n".into(),
        2 | 3 => format!("---\nfrom: bob\nsubject: idea\nin-reply-to: {}.md\n---\n", id(1)),
        number => format!("---\nfrom: alice\nin-reply-to: {}.md\n---\n", id(u64::from(number) - 1)),
    }
}

/// An open, `calls`, and a close.
fn session(path: String, mode: Mode, descriptor: u32, calls: &[Call]) -> Vec<Call> {
    [&[Call::Open { path, mode, descriptor }], calls, &[Call::Close(descriptor)]].concat()
}

pub struct Source {
    dice: Dice,
    count: u32,
    processes: [u32; 5],
    /// Steps that are to follow, last first.
    planned: Vec<Step>,
    /// Without a clock to hold still, no step's outcome may depend on the time.
    has_clock: bool,
}

impl Source {
    pub fn new(seed: u64, has_clock: bool) -> Self {
        Self { dice: Dice(seed), count: 0, processes: [10, 11, 12, 13, 14], planned: Vec::new(), has_clock }
    }

    fn mail_name(&mut self) -> String {
        id(self.dice.below(IDS)) + &self.dice.word(".md .md .md .json")
    }

    fn new_path(&mut self) -> String {
        let agent = self.dice.pick(&AGENTS).unwrap();
        let folder = self.dice.word(
            "inbox inbox inbox inbox inbox inbox tasks tasks journal resources context context/decisions archive . .",
        );
        match self.dice.below(40) {
            0 => self.dice.word("stray.md members/dave unread/dave"),
            _ => self.path_in(format!("{agent}/{folder}").trim_end_matches("/.")),
        }
    }

    fn path_in(&mut self, folder: &str) -> String {
        let name = match (place(&format!("{folder}/x")), self.dice.below(10)) {
            (_, 0 | 1) => self.dice.word(".draft .draft msg.md.tmp.12.ab sedAb12Cd msg.md~ 4913 now.md.1888112012"),
            (Place::Home, _) => self.dice.word("status status status name name status~ name~ other"),
            (Place::Context, _) => self.dice.word("now.md now.md now.md now.md~ other.md"),
            (Place::Inbox | Place::Archive, 2 | 3) => self.mail_name(),
            (Place::Inbox, 4) => format!("re-{}.md", id(self.dice.below(IDS))),
            (Place::Inbox, 5) => self.dice.word("NOTE.MD tmp.md note.txt outside.md .msg.md.swp .msg.md.swp"),
            (Place::Tasks, 2) => self.dice.word(".gitignore .msg.md.swp msg.md.bak note.txt"),
            _ => self.dice.word("msg.md msg.md msg.md two.md"),
        };
        format!("{folder}/{name}")
    }

    fn path(&mut self, model: &Model) -> Option<String> {
        match self.dice.below(6) {
            0 | 1 => self.dice.pick(&model.files.iter().map(|file| file.path.clone()).collect::<Vec<_>>()),
            2 | 3 => self.dice.pick(&model.drafts.iter().map(|draft| draft.path.clone()).collect::<Vec<_>>()),
            _ => Some(self.new_path()),
        }
    }

    fn file_in(&mut self, model: &Model, wanted: Place) -> Option<String> {
        let paths = model.files.iter().map(|file| file.path.clone()).filter(|path| place(path) == wanted);
        self.dice.pick(&paths.collect::<Vec<_>>())
    }

    fn text_of(&mut self, name: &str) -> String {
        let header = if is_attachment(name) { String::new() } else { header_of(name) };
        header + &self.dice.word("same same same other") + "\n"
    }

    /// What to write next in a file that holds `text`.
    fn chunk(&mut self, model: &Model, path: &str, text: &str) -> Option<String> {
        let (name, count) = (split(path).1, self.count);
        Some(match self.dice.below(12) {
            _ if name == "status" && !text.is_empty() => return None,
            _ if name == "status" => self.dice.word("busy\n away \tDND\n available\n unknown\n soon\n"),
            _ if ends_inside_header(text) => "---\n".into(),
            _ if !text.is_empty() => format!("line {count}\n"),
            _ if id_of(name).is_some() => self.text_of(name),
            0 => "---\nfrom: bob\n---\n".into(),
            1 => format!("---\nsubject: topic {count}\n---\nline {count}\n"),
            2 | 3 if self.has_clock => format!("---\nsubject: half {count}\n"),
            4 => {
                let parent = self.file_in(model, Place::Inbox).filter(|path| id_of(split(path).1).is_some())?;
                format!("---\nin-reply-to: {}.md\n---\nline {count}\n", id_of(split(&parent).1)?)
            }
            5 | 6 => format!("https://example.com/{count}\n"),
            7 if place(path) == Place::Home => "offline\n".into(),
            7 if place(path) == Place::Resources => format!("---\nurl: pty://{count}\n---\n"),
            _ => format!("line {count}\n"),
        })
    }

    pub fn next(&mut self, model: &Model) -> Step {
        self.count += 1;
        loop {
            let step = self.planned.pop().or_else(|| self.propose(model));
            if let Some(step) = step.and_then(|step| self.complete(model, step)) {
                return step;
            }
        }
    }

    fn propose(&mut self, model: &Model) -> Option<Step> {
        let slot = self.dice.below(5) as usize;
        let (who, descriptor) = (caller(self.processes[slot]), self.count);
        let open =
            self.dice.pick(&model.descriptors.iter().map(|(number, open)| (*number, open.holder)).collect::<Vec<_>>());
        let write = |descriptor| Call::Write(descriptor, String::new());
        let mode = self.dice.pick(&[Mode::Truncate, Mode::Truncate, Mode::Truncate, Mode::Append])?;
        let call = match self.dice.below(122) {
            0..20 => {
                let (path, writes) = (self.path(model)?, self.dice.below(8) != 0);
                return self.plan(who, &session(path, mode, descriptor, &[write(descriptor)][..usize::from(writes)]));
            }
            20..22 => {
                let path = self.path(model).filter(|path| split(path).1 == "msg.md")?;
                return self.plan(who, &session(lock_for(&path), Mode::Truncate, descriptor, &[]));
            }
            22..31 => {
                let path = self.path(model)?;
                return self.plan(who, &[Call::Open { path, mode, descriptor }, write(descriptor)]);
            }
            100..104 => return self.edit(who),
            104..110 => return self.overwrite(who),
            110..113 => {
                let (path, help) = (self.new_path(), self.help(descriptor));
                let calls = [write(descriptor), help, write(descriptor)];
                let (first, end) = (self.dice.below(2) as usize, 2 + self.dice.below(2) as usize);
                return self.plan(who, &session(path, Mode::Truncate, descriptor, &calls[first..end]));
            }
            113..115 => return open.map(|(number, holder)| Step::Call(holder, self.help(number))),
            115..118 => return open.map(|(number, holder)| Step::Call(holder, Call::Resize(number, 0))),
            118..120 => {
                let stem = format!("{}/inbox/{}", self.dice.pick(&AGENTS)?, id(self.dice.below(IDS)));
                let ends = [self.dice.word("conf.orig conf.orig md.bak md~"), "md".into()];
                let calls = ends.map(|end| session(format!("{stem}.{end}"), mode, descriptor, &[write(descriptor)]));
                return self.plan(who, &calls.concat());
            }
            120..122 => Call::Relist(split(&self.path(model)?).0.into()),
            31..36 => return open.map(|(number, holder)| Step::Call(holder, Call::Write(number, String::new()))),
            36..42 => return open.map(|(number, holder)| Step::Call(holder, Call::Close(number))),
            42..47 => Call::Read(self.path(model)?),
            47..51 => Call::List(split(&self.path(model)?).0.into()),
            51..53 => Call::Touch(self.path(model)?),
            53..59 => Call::Unlink(self.path(model)?),
            59..68 => {
                let from = self.path(model)?;
                let to = if self.dice.below(3) == 0 { self.path(model)? } else { self.path_in(split(&from).0) };
                Call::Rename(from, to)
            }
            68..74 => {
                let from = self.file_in(model, Place::Inbox)?;
                Call::Rename(from.clone(), from.replace("/inbox/", "/archive/"))
            }
            74 => Call::MakeFolder(self.dice.word("carol carol Carol inbox members/dave alice/other bob/inbox/sub")),
            75 | 76 => Call::MakeFolder(format!("{}/{}", self.dice.pick(&AGENTS)?, self.dice.pick(&OPTIONAL_FOLDERS)?)),
            77 => Call::RemoveFolder(split(&self.path(model)?).0.into()),
            78 | 79 => return open.map(|(_, holder)| Step::Kill(holder)),
            80..90 => return self.change_from_below(model),
            90..97 if self.has_clock => {
                return self.dice.pick(&[1, 1, 2, 4, 5, 9, 10, 300, 599, 600, 901]).map(Step::Pass);
            }
            97 if self.has_clock => return self.dice.pick(&[-3600, 0, 0, 600]).map(Step::Skew),
            98 if self.dice.below(2) == 0 => return self.dice.pick(&[Ending::Clean, Ending::Crash]).map(Step::Restart),
            99 if self.has_clock => {
                let ((number, holder), ending) =
                    (open?, self.dice.pick(&[Ending::Clean, Ending::Crash, Ending::LateCrash])?);
                // Whether a crash lets an old file be replaced hangs on the filesystem's timestamps.
                let replaces = matches!(place(model.tail(number)?.0), Place::Home | Place::Context | Place::Tasks);
                return (!replaces || ending != Ending::Crash).then_some(Step::CloseAndRestart(holder, number, ending));
            }
            _ => return None,
        };
        Some(Step::Call(who, call))
    }

    /// Returns the first call, and plans the rest.
    fn plan(&mut self, who: Caller, calls: &[Call]) -> Option<Step> {
        self.planned.extend(calls.iter().rev().map(|call| Step::Call(who, call.clone())));
        self.planned.pop()
    }

    fn help(&mut self, descriptor: u32) -> Call {
        Call::Help { descriptor, text: String::new(), is_killed: self.dice.below(4) != 0 }
    }

    /// An editor locks a name and saves. Then it quits, is killed, or stays.
    fn edit(&mut self, who: Caller) -> Option<Step> {
        let path = self.dice.word("bob/inbox/msg.md bob/inbox/msg.md alice/journal/msg.md");
        let (lock, file) = (self.count, self.count + 1);
        let write = |descriptor| [Call::Write(descriptor, String::new())];
        let mut calls = session(lock_for(&path), Mode::Truncate, lock, &write(lock));
        // Vim keeps its lock open, and nano does not.
        calls.truncate(2 + self.dice.below(2) as usize);
        for _ in 0..self.dice.below(3) {
            calls.extend(session(path.clone(), Mode::Truncate, file, &write(file)));
        }
        match self.dice.below(3) {
            0 => calls.extend([Call::Close(lock), Call::Unlink(lock_for(&path))]),
            1 => self.planned.push(Step::Kill(who)),
            _ => {}
        }
        self.plan(who, &calls)
    }

    /// A tool that opens without truncating, and may seek first or set the length afterwards.
    fn overwrite(&mut self, who: Caller) -> Option<Step> {
        let (path, descriptor) = (self.dice.word("alice/name alice/context/now.md alice/context/now.md"), self.count);
        let write = Call::Write(descriptor, String::new());
        let calls = match self.dice.below(8) {
            0 => vec![Call::Seek(descriptor, 2), write, Call::Resize(descriptor, 0)],
            1 | 2 => vec![write, Call::Resize(descriptor, 0)],
            3 | 4 => vec![write.clone(), write],
            _ => vec![write],
        };
        let calls = session(path, Mode::Overwrite, descriptor, &calls);
        let stays_open = self.dice.below(6) == 0;
        self.plan(who, &calls[..calls.len() - usize::from(stays_open)])
    }

    fn change_from_below(&mut self, model: &Model) -> Option<Step> {
        let agent = self.dice.pick(&AGENTS)?;
        let (path, text) = match self.dice.below(10) {
            0 | 1 => return self.file_in(model, Place::Archive).map(Step::Remove),
            2 => {
                let path = self.file_in(model, Place::Inbox)?;
                return model.file(&path.replace("/inbox/", "/archive/")).is_none().then_some(Step::Archive(path));
            }
            3..6 => {
                let path = self.file_in(model, Place::Archive)?;
                (path.replace("/archive/", "/inbox/"), model.file(&path)?.text.clone() + &self.dice.word("   more\n"))
            }
            6 => (format!("{agent}/inbox/outside.md"), "from outside\n".into()),
            _ => {
                let name = self.mail_name();
                (format!("{agent}/{}/{name}", self.dice.word("inbox inbox archive")), self.text_of(&name))
            }
        };
        model.file(&path).is_none().then_some(Step::Put(path, text))
    }

    /// Fills in a write or a length, and drops a step that cannot be taken or whose outcome is left open.
    fn complete(&mut self, model: &Model, step: Step) -> Option<Step> {
        let (who, call) = match &step {
            Step::Call(who, call) => (who, call),
            // After a crash, a draft that was deleted while open may or may not be set aside.
            Step::Restart(ending) | Step::CloseAndRestart(_, _, ending) if *ending != Ending::Clean => {
                return model
                    .descriptors
                    .keys()
                    .all(|descriptor| model.contents(*descriptor).is_some())
                    .then_some(step);
            }
            Step::Kill(who) => {
                self.processes[who.process as usize % CAST.len()] += CAST.len() as u32;
                return Some(step);
            }
            _ => return Some(step),
        };
        let is_sure = |path: &str| self.has_clock || !model.is_fading(path);
        let is_checked = |path: &str| place(path) == Place::Resources || split(path).1 == "status";
        let is_fit = match call {
            Call::Write(descriptor, _) => {
                model.descriptors.get(descriptor)?;
                let (path, text) = model.tail(*descriptor)?;
                return Some(Step::Call(*who, Call::Write(*descriptor, self.chunk(model, path, text)?)));
            }
            Call::Help { descriptor, is_killed, .. } => {
                model.descriptors.get(descriptor)?;
                let (path, text) = model.tail(*descriptor).filter(|(path, _)| !is_checked(path) && !is_litter(path))?;
                let text = self.chunk(model, path, text)?;
                return Some(Step::Call(*who, Call::Help { descriptor: *descriptor, text, is_killed: *is_killed }));
            }
            Call::Resize(descriptor, _) => {
                model.descriptors.get(descriptor)?;
                let (path, text) = model.contents(*descriptor)?;
                let size = self.dice.pick(&[0, text.len(), text.len(), text.len() + HOLE])?;
                let is_open_to_doubt = model.draft_of(*descriptor).is_some_and(|draft| draft.is_cut_short);
                return (!is_checked(path) && !is_open_to_doubt)
                    .then_some(Step::Call(*who, Call::Resize(*descriptor, size)));
            }
            Call::Seek(descriptor, _) => model.descriptors.get(descriptor)?.untruncated.is_some(),
            Call::Close(descriptor) => model.descriptors.contains_key(descriptor),
            Call::Open { path, mode, .. } => is_sure(path) || *mode == Mode::Truncate && split(path).1 == "msg.md",
            Call::Read(path) | Call::Touch(path) | Call::Unlink(path) => is_sure(path),
            Call::Rename(from, to) => {
                let (name, draft) = (split(to).1, model.draft_at(*who, from).map(|index| &model.drafts[index]));
                let changes_header = |text: &str| {
                    let header = header_of(name);
                    place(to) != Place::Inbox
                        || !text.starts_with(&header)
                        || header.is_empty() && text.starts_with("---")
                };
                let is_ambiguous = id_of(name).is_some() && draft.is_some_and(|draft| changes_header(&draft.text));
                let is_left_open = draft.is_some_and(|draft| {
                    let is_flawed = draft.has_hole() || draft.is_cut_short || draft.is_too_short();
                    model.is_open(draft) && (is_flawed || place(to) == Place::Tasks)
                });
                from != to && is_sure(from) && is_sure(to) && !is_ambiguous && !is_left_open
            }
            Call::List(path) | Call::Relist(path) | Call::RemoveFolder(path) => {
                !matches!(place(&format!("{path}/x")), Place::Top | Place::View)
            }
            Call::MakeFolder(_) => true,
        };
        is_fit.then_some(step)
    }
}
