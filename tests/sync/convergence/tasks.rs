//! What the machines do with tasks, and what must come of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use smalltalk_store::{FileName, Folder, Place};

use super::{BARE, Machines};
use crate::rig::Machine;
use crate::support::{Sandbox, snapshot};

const FOLDER: &str = "alice/tasks";
/// So few that machines often change the same one.
const NAMES: [&str; 3] = ["a.md", "b.md", "c.md"];

#[derive(Clone, Debug)]
pub enum Step {
    /// In the plain tree of this machine, or of the peer that has no `st`.
    Write {
        name: usize,
        is_on_bare: bool,
    },
    Rename {
        task: Index,
        to: usize,
    },
    Delete(Index),
}

pub fn step() -> impl Strategy<Value = Step> {
    let name = || 0..NAMES.len();
    prop_oneof![
        5 => (name(), prop::bool::weighted(0.15)).prop_map(|(name, is_on_bare)| Step::Write { name, is_on_bare }),
        2 => (any::<Index>(), name()).prop_map(|(task, to)| Step::Rename { task, to }),
        2 => any::<Index>().prop_map(Step::Delete),
    ]
}

#[derive(Default)]
pub struct Model {
    written: Vec<String>,
    /// The texts that someone replaced or deleted, having them before their eyes.
    given_up: BTreeSet<String>,
    /// Each name with a text that was taken from it, and that no rename has ever given it.
    gone: BTreeSet<(String, String)>,
    renamed_to: BTreeSet<(String, String)>,
}

fn tasks(machine: &Sandbox) -> BTreeMap<String, String> {
    let names = NAMES.iter().filter(|name| machine.has(&format!("{FOLDER}/{name}")));
    names.map(|name| (name.to_string(), machine.read(format!("{FOLDER}/{name}")))).collect()
}

impl Model {
    pub fn take(&mut self, machines: &Machines, at: usize, step: &Step) -> Option<&'static str> {
        let at = if matches!(step, Step::Write { is_on_bare: true, .. }) { BARE } else { at };
        let here = &machines.0[at];
        let before = tasks(here);
        let pick =
            |task: &Index| before.keys().nth(task.index(before.len().max(1))).map(|name| FileName::new(name).unwrap());
        let place = Place::Folder("alice".parse().unwrap(), Folder::Tasks);
        // A mount deletes and renames with these two calls.
        let store = here.store();
        let deed = match step {
            Step::Write { name, .. } => {
                let path = format!("{FOLDER}/{}", NAMES[*name]);
                let text = format!("# text {:02}\n", self.written.len()).repeat(30);
                here.write(&path, &text);
                machines.date(at, &path);
                self.written.push(text);
                before.contains_key(NAMES[*name]).then_some("edit")
            }
            Step::Rename { task, to } => {
                let name = pick(task).filter(|name| name != NAMES[*to])?;
                let dir = store.dir(&place).unwrap().unwrap();
                store.rename_for_good(&dir, &place, &name, &FileName::new(NAMES[*to]).unwrap()).unwrap();
                self.renamed_to.insert((NAMES[*to].into(), before[&name.to_string()].clone()));
                Some("rename")
            }
            Step::Delete(task) => store.remove_for_good(&place, &pick(task)?).unwrap().then_some("delete"),
        };
        let after = tasks(here);
        for (name, text) in before.into_iter().filter(|(name, text)| after.get(name) != Some(text)) {
            let was_moved = matches!(step, Step::Rename { to, .. } if NAMES[*to] != name);
            self.given_up.extend((!was_moved).then(|| text.clone()));
            // The peer with no `st` records nothing, so what it replaces may survive elsewhere and win a conflict.
            self.gone.extend((at != BARE).then_some((name, text)));
        }
        deed
    }

    pub fn check_converged(&self, machines: &Machines) -> Option<&'static str> {
        let live = tasks(&machines.0[0]);
        let kept = kept_texts(&machines.0[0]);
        for (at, machine) in machines.0.iter().enumerate() {
            assert_eq!((tasks(machine), kept_texts(machine)), (live.clone(), kept.clone()), "on {at}");
        }
        for text in self.written.iter().filter(|text| !self.given_up.contains(*text)) {
            assert!(live.values().chain(&kept).any(|other| other == text), "lost: {}", &text[..9]);
        }
        for task in live {
            assert!(!self.gone.contains(&task) || self.renamed_to.contains(&task), "back: {} {}", task.0, &task.1[..9]);
        }
        (!kept.is_empty()).then_some("kept")
    }
}

fn kept_texts(machine: &Sandbox) -> BTreeSet<String> {
    let is_kept = |path: &Path| {
        path.starts_with(".st-sync/kept") && !FileName::new(path.file_name().unwrap()).unwrap().is_temporary()
    };
    let files = snapshot(&machine.root).into_iter().filter(|(path, _)| is_kept(path));
    files.filter_map(|(_, bytes)| String::from_utf8(bytes?).ok()).collect()
}
