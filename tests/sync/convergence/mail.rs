//! What the machines do with mail, and what must come of it.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::Index;

use super::{AGENTS, BARE, Machines};
use crate::rig::Machine;
use crate::support::{Run, Sandbox, names_in};

/// Gets the messages that are written in place. Its archive is never trimmed, since a hash cannot tell a half.
const READER: &str = "dave";

#[derive(Clone, Debug)]
pub enum Step {
    Send {
        to: usize,
    },
    Archive(Index),
    Trim {
        whose: usize,
        is_everywhere: bool,
    },
    /// Finishes the message that this machine is writing in place, or begins one.
    Write,
}

pub fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..2usize).prop_map(|to| Step::Send { to }),
        5 => any::<Index>().prop_map(Step::Archive),
        3 => (0..2usize, any::<bool>()).prop_map(|(whose, is_everywhere)| Step::Trim { whose, is_everywhere }),
        1 => Just(Step::Write),
    ]
}

/// A message: its recipient and its name.
type Key = (&'static str, String);

#[derive(Default)]
pub struct Model {
    sent: BTreeMap<Key, String>,
    archived: BTreeSet<Key>,
    trimmed_everywhere: BTreeSet<Key>,
    trimmed_on: [BTreeSet<Key>; 3],
    /// What each machine has held at some time, and what it has known to be dealt with.
    held: [BTreeSet<Key>; 4],
    dealt_with: [BTreeSet<Key>; 4],
    /// The messages that were written in place, the one that each machine has yet to finish, and those whose half
    /// was archived.
    in_place: Vec<String>,
    unfinished: [Option<String>; 3],
    read_as_half: BTreeSet<String>,
}

fn unread(machine: &Sandbox) -> Vec<Key> {
    let agents = AGENTS.into_iter().chain([READER]);
    agents.flat_map(|agent| machine.unread(agent).into_iter().map(move |name| (agent, name))).collect()
}

fn copies(machine: &Sandbox, (agent, name): &Key) -> [Option<String>; 2] {
    ["inbox", "archive"].map(|mailbox| std::fs::read_to_string(machine.root.join(agent).join(mailbox).join(name)).ok())
}

fn half(name: &str) -> String {
    format!("---\nfrom: alice\n---\n{name} begins")
}

fn whole(name: &str) -> String {
    half(name) + " and ends.\n"
}

impl Model {
    pub fn take(&mut self, machines: &Machines, at: usize, step: &Step) -> Option<&'static str> {
        let here = &machines.0[at];
        match *step {
            Step::Send { to } => {
                let body = format!("message {}\n", self.sent.len()).repeat(40);
                let name = machines.st(at, &["message", "send", AGENTS[to], "-m", &body]).run().ok();
                self.sent.insert((AGENTS[to], name.trim().into()), format!("---\nfrom: {}\n---\n{body}", AGENTS[at]));
                None
            }
            Step::Archive(which) => {
                let mut unread = unread(here);
                // Until a sweep, a whole that lies beside its archived half cannot be archived.
                unread.retain(|key| copies(here, key)[1].is_none());
                let key = (!unread.is_empty()).then(|| which.get(&unread).clone())?;
                machines.st(at, &["message", "archive", key.0, &key.1]).run().ok();
                let is_half = copies(here, &key)[1] == Some(half(&key.1));
                self.read_as_half.extend(is_half.then(|| key.1.clone()));
                self.archived.insert(key);
                is_half.then_some("half")
            }
            Step::Trim { whose, is_everywhere } => {
                let mut trim = machines.st(at, &["message", "archive", "trim", AGENTS[whose], "--keep-last", "0"]);
                let names = trim.args(is_everywhere.then_some("--everywhere")).run().ok();
                let trimmed = if is_everywhere { &mut self.trimmed_everywhere } else { &mut self.trimmed_on[at] };
                trimmed.extend(names.lines().map(|name| (AGENTS[whose], name.to_owned())));
                (!names.is_empty()).then_some(if is_everywhere { "trim everywhere" } else { "trim here" })
            }
            Step::Write => {
                if let Some(name) = self.unfinished[at].take() {
                    here.write(format!("{READER}/inbox/{name}"), whole(&name));
                } else {
                    let name = format!("17800000{:02}000-abcdef.md", self.in_place.len());
                    here.write(format!("{READER}/inbox/{name}"), half(&name));
                    self.in_place.push(name.clone());
                    self.unfinished[at] = Some(name);
                }
                None
            }
        }
    }

    pub fn finish_halves(&mut self, machines: &Machines) {
        for at in 0..BARE {
            if self.unfinished[at].is_some() {
                self.take(machines, at, &Step::Write);
            }
        }
    }

    pub fn check(&mut self, machines: &Machines) {
        for (at, machine) in machines.0.iter().enumerate() {
            for (key, text) in &self.sent {
                let copies = copies(machine, key);
                assert!(copies.iter().flatten().all(|copy| copy == text), "{key:?} is not whole on {at}");
                self.dealt_with[at].extend(copies[1].is_some().then(|| key.clone()));
                if copies.iter().any(Option::is_some) {
                    self.held[at].insert(key.clone());
                } else {
                    assert!(!self.held[at].contains(key) || self.is_trimmed(at, key), "{key:?} is lost on {at}");
                }
            }
            assert!(unread(machine).iter().all(|key| !self.dealt_with[at].contains(key)), "unread again on {at}");
        }
    }

    fn is_trimmed(&self, at: usize, key: &Key) -> bool {
        at != BARE && (self.trimmed_everywhere.contains(key) || self.trimmed_on[at].contains(key))
    }

    pub fn check_converged(&self, machines: &Machines) {
        for key in self.sent.keys() {
            let found = |machine| copies(machine, key).map(|copy| copy.is_some());
            // A trim may have taken the only archived copy, or the only copy, before any peer had it.
            let [in_an_inbox, in_an_archive] = [0, 1].map(|mailbox| machines.0.iter().any(|one| found(one)[mailbox]));
            let kept = [in_an_inbox && !in_an_archive, in_an_archive];
            if (0..BARE).all(|at| !self.is_trimmed(at, key)) {
                assert_eq!(kept, [!self.archived.contains(key), self.archived.contains(key)], "{key:?}");
            }
            for (at, machine) in machines.with_st().iter().enumerate() {
                assert_eq!(found(machine), if self.is_trimmed(at, key) { [false; 2] } else { kept }, "{key:?} on {at}");
            }
        }
        let [first, others @ ..] = [0, 1, 2].map(|at| texts_of_reader(&machines.0[at]));
        assert!(others.iter().all(|texts| *texts == first), "{first:?} {others:?}");
        for name in &self.in_place {
            let texts: Vec<_> = first.values().filter(|text| text.contains(name)).collect();
            let deliveries = 1 + usize::from(self.read_as_half.contains(name));
            assert_eq!(texts, vec![&whole(name); deliveries], "{first:?}");
        }
    }
}

fn texts_of_reader(machine: &Sandbox) -> BTreeMap<String, String> {
    let folders = ["inbox", "archive"].map(|mailbox| format!("{READER}/{mailbox}"));
    let paths = folders.iter().filter(|folder| machine.has(folder)).flat_map(|folder| {
        let names = names_in(&machine.root.join(folder)).into_iter().filter(|name| !name.starts_with('.'));
        names.map(move |name| format!("{folder}/{name}"))
    });
    paths.map(|path| (path.clone(), machine.read(path))).collect()
}
