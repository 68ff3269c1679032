//! What is done with jobs at a desk, and a seeded source of it.

use super::reference::{Kind, Model, Priority, QUEUE};
use crate::desks::DESKS;
use crate::dice::Dice;

/// So few that retries are common.
const NAMES: [&str; 4] = ["plan", "build", "check", "ship"];

/// A way to name a message.
#[derive(Clone, Copy, Debug)]
pub enum Word {
    Name(&'static str),
    Id(usize),
    /// The last six characters of the id.
    Ending(usize),
}

impl Word {
    pub fn typed(self, model: &Model) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Id(message) => &model.messages[message].id,
            Self::Ending(message) => &model.messages[message].id[14..],
        }
    }
}

#[derive(Debug)]
pub struct Job {
    pub to: &'static str,
    pub name: Option<&'static str>,
    pub after: Vec<Word>,
    pub priority: Priority,
}

#[derive(Debug)]
pub enum Command {
    Send(Job),
    /// Reads `.st/work`, without blocking.
    Work,
    Finish(usize, Word),
    Fail(usize, Word),
    /// A plain `mv`.
    Archive(usize),
    Reply(usize),
}

pub fn next(dice: &mut Dice, model: &Model) -> (&'static str, Command) {
    // An inbox has an owner once its agent has sent something.
    if let Some(silent) = DESKS.get(model.messages.len()) {
        return (silent, Command::Send(Job { to: QUEUE, name: None, after: Vec::new(), priority: Priority::Normal }));
    }
    let by = dice.pick(&DESKS).unwrap();
    let among = |dice: &mut Dice, is_wanted: &dyn Fn(usize) -> bool| {
        let wanted = model.all().filter(|(job, message)| !message.is_filed && is_wanted(*job));
        dice.pick(&wanted.map(|(job, _)| job).collect::<Vec<_>>())
    };
    // Chance alone would seldom retry a job that others wait for, and hardly ever in a cycle.
    if let Some(blocked) = among(dice, &|job| model.state(job) == "blocked").filter(|_| dice.below(12) == 0) {
        let cause = &model.messages[dice.pick(&model.awaited(blocked)).unwrap()];
        let after = Vec::from_iter((dice.below(3) == 0).then_some(Word::Id(blocked)));
        if cause.name.is_some() {
            return (cause.from, Command::Send(Job { to: QUEUE, name: cause.name, after, priority: Priority::High }));
        }
    }
    let target = match dice.below(8) {
        0..3 => among(dice, &|job| model.messages[job].holder == Some(by)),
        3 | 4 => among(dice, &|job| !model.messages[job].is_archived && model.messages[job].name.is_some()),
        5 => among(dice, &|job| model.state(job) == "archived"),
        _ => None,
    };
    let target = target.or_else(|| among(dice, &|_| true)).unwrap();
    let message = &model.messages[target];
    let is_unique =
        |name| model.all().filter(|(_, other)| other.name == Some(name) && other.holder == Some(by)).count() == 1;
    let word = match message.name {
        Some(name) if message.holder == Some(by) && is_unique(name) => Word::Name(name),
        _ => dice.pick(&[Word::Id(target), Word::Ending(target)]).unwrap(),
    };
    let is_party = message.kind != Kind::Report && (message.to == QUEUE || by == message.to || by == message.from);
    let command = match dice.below(20) {
        0..4 => Command::Finish(target, word),
        4..7 => Command::Fail(target, word),
        7 | 8 if !message.is_archived => Command::Archive(target),
        9 | 10 if is_party => Command::Reply(target),
        7..15 => Command::Work,
        // One lead sends most, so that its names meet.
        _ => return (dice.pick(&["alice", "alice", by]).unwrap(), Command::Send(job(dice, target))),
    };
    (by, command)
}

fn job(dice: &mut Dice, target: usize) -> Job {
    let word = |dice: &mut Dice| match dice.below(6) {
        0 => Word::Id(target),
        1 => Word::Ending(target),
        _ => Word::Name(dice.pick(&NAMES).unwrap()),
    };
    Job {
        to: dice.pick(&DESKS).filter(|_| dice.below(3) == 0).unwrap_or(QUEUE),
        name: dice.pick(&NAMES).filter(|_| dice.below(5) > 0),
        after: (0..dice.pick(&[0, 0, 1, 1, 2]).unwrap()).map(|_| word(dice)).collect(),
        priority: dice.pick(&[Priority::High, Priority::Low]).filter(|_| dice.below(3) == 0).unwrap_or_default(),
    }
}
