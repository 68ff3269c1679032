//! Whole commands, and a seeded source of them.

use super::reference::{Model, Seat};
use crate::dice::Dice;
use crate::reference::names::{id_of, split};
use crate::steps::caller;

pub const DESKS: [&str; 3] = ["alice", "bob", "carol"];
/// An agent that comes and goes, and has no desk in use.
pub const GUEST: &str = "dave";

#[derive(Debug)]
pub enum Command {
    /// Opens a path, writes a text and closes it.
    Write(String, String),
    /// Appends to the name that the desk has just sent a message under.
    Edit(String),
    /// Writes under a scratch name.
    Scratch(String, String),
    /// Gives a scratch name a real one.
    Rename(String, String),
    /// Reads a scratch name.
    Read(String),
    /// Deletes a scratch name.
    Delete(String),
    Archive(String),
    MakeGuest,
    RemoveGuest,
}

pub struct Source {
    dice: Dice,
    count: u64,
}

impl Source {
    pub fn new(seed: u64) -> Self {
        Self { dice: Dice(seed), count: 0 }
    }

    /// Any process may sit at any desk, whatever its environment says.
    pub fn next(&mut self, model: &Model) -> (Seat, Command) {
        self.count += 1;
        let desk = self.dice.pick(&DESKS).filter(|_| self.dice.below(5) > 0);
        let seat = Seat { caller: caller(10 + self.dice.below(5) as u32), desk };
        let folder =
            self.dice.word("alice bob carol alice bob carol bob,carol carol,alice,bob bob,dave dave") + "/inbox";
        let scratch = self.dice.word("bob/inbox/.draft bob/inbox/.draft carol/inbox/x.md.tmp bob,carol/inbox/.draft");
        let unread: Vec<_> = model.messages().filter(|path| path.contains("/inbox/")).cloned().collect();
        let command = match (self.dice.below(20), desk) {
            (0..3, Some(_)) => Command::Scratch(scratch, self.text(seat)),
            (3..6, Some(_)) => Command::Rename(scratch.clone(), self.path(model, seat, split(&scratch).0, true)),
            (6, Some(_)) => Command::Read(scratch),
            (7, Some(_)) => Command::Delete(scratch),
            (8 | 9, _) if !unread.is_empty() => Command::Archive(self.dice.pick(&unread).unwrap()),
            (12, Some(desk)) if let Some(path) = model.last.get(desk).and_then(|last| last.typed.clone()) => {
                Command::Edit(path)
            }
            (10, _) => Command::MakeGuest,
            (11, _) => Command::RemoveGuest,
            _ => Command::Write(self.path(model, seat, &folder, false), self.text(seat)),
        };
        (seat, command)
    }

    /// A rename onto a name that was just sent is an edit, so `is_unique` avoids the common names.
    fn path(&mut self, model: &Model, seat: Seat, folder: &str, is_unique: bool) -> String {
        let ids: Vec<_> = model.messages().filter_map(|path| id_of(split(path).1)).collect();
        let unknown = "1600000000000-zzzzzz";
        let id = self.dice.pick(&ids).filter(|_| self.dice.below(8) > 0).unwrap_or(unknown);
        let reference = if self.dice.below(3) == 0 { &id[14..] } else { id };
        let archive = folder.replace("/inbox", "/archive");
        let archived = model.messages().find(|path| split(path).0 == archive).filter(|_| seat.desk.is_some());
        let (is_group, number) = (folder.contains(','), self.count);
        let name = match (self.dice.below(12), archived) {
            (0, _) if !is_group => format!("{}-{number:06}.md", 1_700_000_000_000 + number),
            (1, Some(path)) => split(path).1.into(),
            (2, _) => format!("patch-{number}.diff"),
            (3, _) => format!("re-{reference}.patch-{number}.diff"),
            _ if is_unique => format!("note-{number}.md"),
            (4..7, _) => format!("re-{reference}.md"),
            (7..9, _) if !is_group => format!("re-all-{reference}.md"),
            _ => "x.md".into(),
        };
        format!("{folder}/{name}")
    }

    fn text(&mut self, seat: Seat) -> String {
        let someone = self.dice.pick(&DESKS).unwrap();
        let header = match (self.dice.below(10), seat.agent()) {
            (0, Some(me)) => format!("from: {me}"),
            (1, _) if seat.desk.is_some() => format!("from: {someone}"),
            (2, _) => format!("to: {someone}"),
            (3, _) => format!("cc: {someone}"),
            (4, _) => "priority: high".into(),
            (5 | 6, _) => format!("subject: topic{}", self.count),
            _ => return format!("text {}\n", self.count),
        };
        format!("---\n{header}\n---\ntext {}\n", self.count)
    }
}
