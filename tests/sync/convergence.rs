//! Three machines that do things at random, and sync one way at a time.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::Index;

use crate::rig::{CUTTING_SSH, Machine};
use crate::support::{Run, Sandbox, seeded, snapshot};

const AGENTS: [&str; 3] = ["alice", "bob", "sam"];
const STATES: [&str; 4] = ["busy", "away", "dnd", "available"];

#[derive(Clone, Debug)]
enum Step {
    Send {
        to: usize,
    },
    Archive(Index),
    Trim {
        keep: usize,
    },
    Status(usize),
    /// With the next machine or the one after, and killed after `cut` bytes.
    Sync {
        hop: usize,
        is_push: bool,
        cut: Option<u32>,
    },
}

fn steps() -> impl Strategy<Value = Vec<(usize, Step)>> {
    let sync = (1..3usize, any::<bool>(), prop::option::weighted(0.4, 50..2500u32));
    let step = prop_oneof![
        5 => (0..3usize).prop_map(|to| Step::Send { to }),
        4 => any::<Index>().prop_map(Step::Archive),
        2 => (0..2usize).prop_map(|keep| Step::Trim { keep }),
        2 => (0..4usize).prop_map(Step::Status),
        6 => sync.prop_map(|(hop, is_push, cut)| Step::Sync { hop, is_push, cut }),
    ];
    prop::collection::vec((0..3usize, step), 50)
}

/// A message: its recipient and its name.
type Key = (&'static str, String);

#[derive(Default)]
struct Model {
    sent: BTreeMap<Key, String>,
    archived: BTreeSet<Key>,
    trimmed: BTreeSet<Key>,
    statuses: BTreeMap<&'static str, &'static str>,
    /// What each machine has at some time known to be dealt with.
    dealt_with: [BTreeSet<Key>; 3],
    kills: usize,
}

fn unread(machine: &Sandbox) -> Vec<Key> {
    AGENTS.iter().flat_map(|&agent| machine.unread(agent).into_iter().map(move |name| (agent, name))).collect()
}

impl Model {
    fn take(&mut self, machines: &[Sandbox; 3], at: usize, step: &Step) {
        let (here, me) = (&machines[at], AGENTS[at]);
        match *step {
            Step::Send { to } => {
                let body = format!("message {}\n", self.sent.len()).repeat(40);
                let name = here.st_as(me, &["message", "send", AGENTS[to], "-m", &body]).run().ok();
                self.sent.insert((AGENTS[to], name.trim().into()), format!("---\nfrom: {me}\n---\n{body}"));
            }
            Step::Archive(which) if !unread(here).is_empty() => {
                let key = which.get(&unread(here)).clone();
                here.st(&["message", "archive", key.0, &key.1]).run().ok();
                self.archived.insert(key);
            }
            Step::Archive(_) => {}
            Step::Trim { keep } => {
                let trim = ["message", "archive", "trim", "--everywhere", "--keep-last", &keep.to_string()];
                self.trimmed.extend(here.st_as(me, &trim).run().ok().lines().map(|name| (me, name.to_owned())));
            }
            Step::Status(state) => {
                here.st_as(me, &["status", "--set", STATES[state]]).run().ok();
                self.statuses.insert(me, STATES[state]);
            }
            Step::Sync { hop, is_push, cut } => {
                let mut sync = here.sync(&[if is_push { "push" } else { "pull" }, &machines[(at + hop) % 3].remote()]);
                let ran = sync.env("BLOCK", "1").env("CUT", cut.map(|cut| cut.to_string()).unwrap_or_default()).run();
                let was_killed = cut.is_some() && ran.status.code().is_none();
                assert!(was_killed || ran.status.success() && !ran.stderr.contains("conflict"), "{ran}");
                self.kills += usize::from(was_killed);
            }
        }
        machines.iter().zip(0..).for_each(|(machine, at)| self.check(machine, at));
    }

    fn check(&mut self, machine: &Sandbox, at: usize) {
        for (key @ (agent, name), text) in &self.sent {
            for path in ["inbox", "archive"].map(|mailbox| format!("{agent}/{mailbox}/{name}")) {
                assert!(!machine.has(&path) || machine.read(&path) == *text, "{path} is not whole");
            }
            if machine.has(&format!("{agent}/archive/{name}")) {
                self.dealt_with[at].insert(key.clone());
            }
        }
        assert!(unread(machine).iter().all(|key| !self.dealt_with[at].contains(key)), "unread again on {at}");
    }

    fn check_converged(&self, machines: &[Sandbox; 3]) {
        // What a killed rsync left stays where it is for an hour.
        let is_leftover = |name: &std::ffi::OsStr| smalltalk_store::FileName::new(name).unwrap().is_temporary();
        let [first, others @ ..] = machines.each_ref().map(|machine| {
            let mut tree = snapshot(&machine.root);
            tree.retain(|path, _| !is_leftover(path.file_name().unwrap()));
            tree
        });
        assert!(others.iter().all(|tree| *tree == first), "the trees differ");
        for key @ (agent, name) in self.sent.keys() {
            let found = ["inbox", "archive"].map(|mailbox| machines[0].has(&format!("{agent}/{mailbox}/{name}")));
            let is_archived = self.archived.contains(key);
            assert_eq!(found, [!is_archived, is_archived && !self.trimmed.contains(key)], "{key:?}");
        }
        for (agent, state) in &self.statuses {
            assert_eq!(machines[0].read(format!("{agent}/status")).trim(), *state);
        }
    }
}

#[test]
fn two_full_rounds_make_the_trees_identical_with_nothing_lost_or_unread_again() {
    let (kills, trims) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let config = ProptestConfig { max_shrink_iters: 0, ..seeded(4) };
    proptest!(config, |(steps in steps())| {
        let (machines, mut model) = (AGENTS.map(|agent| Sandbox::with_agents(&[agent])), Model::default());
        machines.iter().for_each(|machine| machine.stand_in("ssh", CUTTING_SSH));
        steps.iter().for_each(|(at, step)| model.take(&machines, *at, step));
        for (at, hop) in (0..6).flat_map(|turn| [(turn % 3, 1), (turn % 3, 2)]) {
            model.take(&machines, at, &Step::Sync { hop, is_push: false, cut: None });
        }
        model.check_converged(&machines);
        kills.set(kills.get() + model.kills);
        trims.set(trims.get() + model.trimmed.len());
    });
    assert!(kills.get() > 0 && trims.get() > 0, "the seed must reach both");
}
