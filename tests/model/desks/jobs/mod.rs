//! Jobs at desks: the same commands in a model and in a mount, compared after each.
//!
//! The notices that `st` writes come when they will, and have no `from`. The model knows nothing of them.

mod commands;
mod reference;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::read_to_string;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use commands::{Command, Job};
use reference::{Model, Priority, QUEUE, WORKERS};

use super::{DESKS, Verdict, agree};
use crate::dice::Dice;
use crate::mounted::Mounted;
use crate::reference::Mode;
use crate::reference::names::{Text, id_of, split};
use crate::run::{Answer, Subject, same};
use crate::steps::{Call, caller};
use crate::support::Sandbox;

const MOST_ROWS: usize = 50;

pub struct Run<'a> {
    sandbox: &'a Sandbox,
    subject: Mounted<'a>,
    model: Model,
    /// The refusals, the states and the turns of a plan that came up.
    pub seen: BTreeSet<&'static str>,
}

impl<'a> Run<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        sandbox.store().create_agent(&QUEUE.parse().unwrap()).unwrap();
        WORKERS.iter().for_each(|worker| sandbox.write(format!("{worker}/queues"), format!("{QUEUE}\n")));
        Self { sandbox, subject: Mounted::start(sandbox), model: Model::default(), seen: BTreeSet::new() }
    }

    pub fn go(&mut self, seed: u64, commands: usize) {
        let mut dice = Dice(seed);
        let mut history = String::new();
        for _ in 0..commands {
            let (by, command) = commands::next(&mut dice, &self.model);
            history += &format!("\n[{}] {by} {command:?}", self.model.messages.len());
            // Whether a job was sent before a failure, or is its retry, is told by the millisecond.
            std::thread::sleep(Duration::from_millis(2));
            let reader = dice.pick(&DESKS).unwrap();
            if let Err(difference) = self.take(by, &command).and_then(|()| self.compare(reader)) {
                panic!("{history}\nseed {seed}: the mount and the model disagree: {difference}");
            }
        }
    }

    fn read(&mut self, desk: &str, path: &str) -> Answer {
        self.subject.call(caller(2), &Call::Read(format!("@{desk}/{path}")))
    }

    /// A refusal counts only if it comes before the close, whose error a shell ignores.
    fn write(&mut self, desk: &str, path: &str, text: &str) -> Answer {
        let open = Call::Open { path: format!("@{desk}/{path}"), mode: Mode::Truncate, descriptor: 0 };
        self.subject.call(caller(2), &open)?;
        let written = self.subject.call(caller(2), &Call::Write(0, text.into()));
        let closed = self.subject.call(caller(2), &Call::Close(0));
        assert!(written.is_err() || closed.is_ok(), "only the close of {path} failed: {closed:?}");
        written
    }

    fn is_notice(&self, path: &str) -> bool {
        Text::parse(&self.sandbox.read(path)).get("from").is_none()
    }

    /// What `.st/work` gives once the notices are dealt with.
    fn work(&mut self, desk: &str) -> Answer {
        loop {
            let path = self.sandbox.home.join(format!("st/@{desk}/.st/work"));
            let text = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).and_then(read_to_string);
            let text = text.map_err(|error| error.raw_os_error().unwrap())?;
            let path = text.lines().next().unwrap();
            if !self.is_notice(path) {
                return Ok(text);
            }
            self.write(desk, &format!(".st/finish/{}", split(path).1), "seen\n").unwrap();
        }
    }

    fn header(&self, job: &Job) -> String {
        let words: Vec<_> = job.after.iter().map(|word| word.typed(&self.model)).collect();
        let lines = [
            job.name.map(|name| format!("job: {name}\n")),
            (!words.is_empty()).then(|| format!("after: [{}]\n", words.join(", "))),
            (job.priority != Priority::Normal).then(|| format!("priority: {:?}\n", job.priority).to_lowercase()),
        ];
        let lines: String = lines.into_iter().flatten().collect();
        if lines.is_empty() { lines } else { format!("---\n{lines}---\n") }
    }

    fn take(&mut self, by: &'static str, command: &Command) -> Verdict {
        let text = format!("text {}\n", self.model.messages.len());
        let answer = match *command {
            Command::Send(ref job) => self.write(by, &format!("{}/inbox/x.md", job.to), &(self.header(job) + &text)),
            Command::Work => {
                let given = self.work(by);
                self.check_work(by, &given)?;
                given.map(|_| String::new())
            }
            Command::Finish(_, word) => self.write(by, &format!(".st/finish/{}", word.typed(&self.model)), &text),
            Command::Fail(_, word) => self.write(by, &format!(".st/fail/{}", word.typed(&self.model)), &text),
            Command::Archive(job) => {
                let path = format!("@{by}/{}", self.model.messages[job].path());
                self.subject.call(caller(2), &Call::Rename(path.clone(), path.replace("/inbox/", "/archive/")))
            }
            Command::Reply(job) => {
                let job = &self.model.messages[job];
                let inbox = if job.to == QUEUE { QUEUE } else { by };
                self.write(by, &format!("{inbox}/inbox/re-{}.md", job.id), &text)
            }
        };
        let expected = self.model.take(by, command);
        self.seen.extend(expected.err());
        agree(answer, expected.ok().map(|()| "")).map_err(|difference| {
            format!("{difference}: {expected:?}; why says {}", self.read(by, ".st/why").unwrap_or_default())
        })
    }

    fn check_work(&mut self, desk: &str, given: &Answer) -> Verdict {
        let (Some(job), Ok(text)) = (self.model.next_for(desk), given) else {
            return same("the error of .st/work", [given.clone().err()].into(), [Some(libc::EAGAIN)].into());
        };
        let awaited = self.model.awaited(job);
        self.seen.extend((!awaited.is_empty()).then_some("given after a wait"));
        let named = &self.model.messages[job].after;
        self.seen.extend(awaited.iter().any(|job| !named.contains(job)).then_some("given after a retry"));
        let label = |job: &usize| {
            let job = &self.model.messages[*job];
            job.name.unwrap_or(&job.id)
        };
        let answered = text.lines().filter_map(|line| line.strip_prefix(":: answer to ")?.split(' ').next());
        let path = self.model.messages[job].path();
        match text.lines().next() == Some(&path) && answered.eq(awaited.iter().map(label)) {
            true => Ok(()),
            false => Err(format!("{desk} was given {text}, not {path} with the answers to {awaited:?}")),
        }
    }

    /// The views are read first, since they must show a command's effect with no wait.
    fn compare(&mut self, desk: &str) -> Verdict {
        let [board, inbox] = ["BOARD", "INBOX"].map(|view| self.read(desk, view).unwrap());
        self.compare_tree()?;
        self.seen.extend((0..self.model.messages.len()).map(|job| self.model.state(job)));
        self.compare_board(desk, &board)?;
        let cells: Vec<_> = inbox.lines().filter_map(|row| Some(row.split_once('\t')?.0)).collect();
        let is_mail = |cell: &&str| cell.contains('/') || !self.is_notice(&format!("{desk}/inbox/{cell}"));
        let mail: Vec<_> = cells.iter().copied().filter(is_mail).collect();
        let expected = self.model.inbox(desk);
        match mail.iter().eq(expected.iter().take(MOST_ROWS - (cells.len() - mail.len()))) {
            true => Ok(()),
            false => Err(format!("{desk}'s INBOX is\n{inbox}not {expected:?}")),
        }
    }

    /// Also learns the id of the message that the last command added.
    fn compare_tree(&mut self) -> Verdict {
        self.subject.settle();
        let known: BTreeSet<_> = self.model.messages.iter().map(|message| message.id.clone()).collect();
        let is_new = |id: &&str| !known.contains(*id);
        let mut paths = BTreeSet::new();
        for agent in DESKS.into_iter().chain([QUEUE]) {
            for folder in ["inbox", "archive"].map(|mailbox| format!("{agent}/{mailbox}")) {
                paths.extend(self.sandbox.names(&folder).iter().map(|name| format!("{folder}/{name}")));
            }
        }
        paths.retain(|path| {
            path.ends_with(".md") && id_of(split(path).1).is_some_and(|id| !is_new(&id) || !self.is_notice(path))
        });
        if let Some(id) = paths.iter().filter_map(|path| id_of(split(path).1)).find(is_new)
            && let Some(new) = self.model.messages.last_mut().filter(|message| message.id.is_empty())
        {
            new.id = id.into();
        }
        same("the messages", paths, self.model.messages.iter().map(|message| message.path()).collect())
    }

    fn compare_board(&self, desk: &str, board: &str) -> Verdict {
        let row = |line: &str| {
            let cells: Vec<_> = line.split('\t').collect();
            Some(cells.get(..if cells[0] == "doing" { 3 } else { 2 })?.join("\t"))
        };
        let rows: Vec<_> = board.lines().filter_map(row).collect();
        let [open, mut ended] = self.model.board(desk);
        let difference = format!("{desk}'s BOARD is\n{board}not {open:?} and then {ended:?}");
        let is_right = rows.len() == MOST_ROWS.min(open.len() + ended.len())
            && rows.iter().zip(&open).all(|(row, expected)| row == expected)
            && rows.iter().skip(open.len()).all(|row| {
                ended.iter().position(|expected| expected == row).map(|found| ended.swap_remove(found)).is_some()
            });
        if is_right { Ok(()) } else { Err(difference) }
    }
}
