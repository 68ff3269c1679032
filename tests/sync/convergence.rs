//! Three machines whose clocks are a day apart do things at random. They sync one way at a time, with each other and
//! with a peer that runs no `st`.

mod mail;
mod tasks;

use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::rig::{CUTTING_SSH, Machine};
use crate::support::{Run, Sandbox};

const AGENTS: [&str; 3] = ["alice", "bob", "sam"];
const STATES: [&str; 4] = ["busy", "away", "dnd", "available"];
/// The fourth machine, which only ever has rsync run on it.
const BARE: usize = 3;
const DAY: Duration = Duration::from_secs(86_400);

/// What makes a program see another time. Files still get the kernel's.
static FAKETIME: LazyLock<String> = LazyLock::new(|| match cfg!(target_os = "linux") {
    true => Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).run().ok().trim().into(),
    false => String::new(),
});

#[derive(Clone, Debug)]
enum Step {
    Mail(mail::Step),
    Task(tasks::Step),
    Status(usize),
    /// With one of the others, and killed after `cut` bytes.
    Sync {
        peer: Index,
        is_push: bool,
        cut: Option<u32>,
    },
}

fn steps(seed: u64) -> Vec<(usize, Step)> {
    let sync = (any::<Index>(), any::<bool>(), prop::option::weighted(0.3, 50..2500u32));
    let step = prop_oneof![
        12 => mail::step().prop_map(Step::Mail),
        9 => tasks::step().prop_map(Step::Task),
        1 => (0..4usize).prop_map(Step::Status),
        11 => sync.prop_map(|(peer, is_push, cut)| Step::Sync { peer, is_push, cut }),
    ];
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    prop::collection::vec((0..3usize, step), 70).new_tree(&mut runner).unwrap().current()
}

struct Machines([Sandbox; 4]);

impl Machines {
    fn new() -> Self {
        let machines = [(); 4].map(|()| Sandbox::with_agents(&AGENTS));
        machines.iter().for_each(|machine| machine.stand_in("ssh", CUTTING_SSH));
        // Otherwise a machine that has yet to sync would record no deletion.
        machines[..BARE].iter().for_each(|machine| _ = machine.sync(&["mark"]).run().ok());
        Self(machines)
    }

    /// `st`, by the clock of that machine.
    fn st(&self, at: usize, arguments: &[&str]) -> Command {
        let mut command = self.0[at].with_stand_ins(arguments);
        command.env("LD_PRELOAD", &*FAKETIME).env("FAKETIME", ["+0", "+1d", "-1d"][at]).env("ST_AGENT", AGENTS[at]);
        command.envs([("NO_FAKE_STAT", "1"), ("FAKE_UTIME", "0"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        command.envs([("FAKETIME_DISABLE_SHM", "1"), ("ST_FSYNC", "0")]);
        command
    }

    /// Gives a file that has just been written the time of that machine.
    fn date(&self, at: usize, path: &str) {
        let now = SystemTime::now();
        let file = std::fs::File::open(self.0[at].root.join(path)).unwrap();
        file.set_modified([now, now + DAY, now - DAY, now][at]).unwrap();
    }

    /// Says whether it was killed.
    fn sync(&self, at: usize, peer: usize, is_push: bool, cut: Option<u32>) -> bool {
        let mut sync = self.st(at, &["sync", if is_push { "push" } else { "pull" }, &self.0[peer].remote()]);
        let ran = sync.env("BLOCK", "1").env("CUT", cut.map(|cut| cut.to_string()).unwrap_or_default()).run();
        let was_killed = cut.is_some() && ran.status.code().is_none();
        assert!(was_killed || ran.status.success() && !ran.stderr.contains(" differs from "), "{ran}");
        was_killed
    }

    fn with_st(&self) -> &[Sandbox] {
        &self.0[..BARE]
    }
}

/// Plays one seed, and returns what kinds of thing happened.
fn play(seed: u64) -> Vec<&'static str> {
    let machines = Machines::new();
    let mut mail = mail::Model::default();
    let mut tasks = tasks::Model::default();
    let mut statuses = [None; 3];
    let mut happened = Vec::new();
    for (at, step) in steps(seed) {
        let deed = match step {
            Step::Mail(ref step) => mail.take(&machines, at, step),
            Step::Task(ref step) => tasks.take(&machines, at, step),
            Step::Status(state) => {
                machines.st(at, &["status", "--set", STATES[state]]).run().ok();
                machines.date(at, &format!("{}/status", AGENTS[at]));
                statuses[at] = Some(STATES[state]);
                None
            }
            Step::Sync { peer, is_push, cut } => {
                machines.sync(at, (at + 1 + peer.index(3)) % 4, is_push, cut).then_some("kill")
            }
        };
        println!("seed {seed}, machine {at}: {step:?} {deed:?}");
        happened.extend(deed);
        mail.check(&machines);
    }
    mail.finish_halves(&machines);
    // A pull is enough to hear of everything, but mail that one machine has trimmed goes on only from the others.
    for (at, peer) in [(0, 1), (0, 2), (0, BARE), (1, 2), (1, BARE), (2, BARE), (1, 0), (2, 0), (2, 1)] {
        machines.sync(at, peer, false, None);
    }
    for (at, peer) in [(0, 2), (0, 1), (1, 2), (1, 0), (2, 0)] {
        machines.sync(at, peer, false, None);
    }
    machines.sync(0, BARE, true, None);
    mail.check(&machines);
    mail.check_converged(&machines);
    happened.extend(tasks.check_converged(&machines));
    for (agent, state) in AGENTS.iter().zip(statuses).filter_map(|(agent, state)| Some((agent, state?))) {
        machines.0.iter().for_each(|machine| assert_eq!(machine.read(format!("{agent}/status")).trim(), state));
    }
    happened
}

/// `SEEDS='7 8 9'` plays others.
#[test]
fn the_trees_converge_with_no_text_lost_and_nothing_unread_again() {
    let chosen = std::env::var("SEEDS").ok();
    let seeds = chosen.as_deref().unwrap_or("1 2 3").split_whitespace().map(|seed| seed.parse().unwrap());
    // A play mostly waits for rsync.
    let happened: Vec<_> = std::thread::scope(|scope| {
        let start =
            |seed| std::thread::Builder::new().name(format!("seed {seed}")).spawn_scoped(scope, move || play(seed));
        let plays: Vec<_> = seeds.map(|seed| start(seed).unwrap()).collect();
        plays.into_iter().flat_map(|play| play.join().unwrap()).collect()
    });
    for kind in ["kill", "trim here", "trim everywhere", "half", "edit", "rename", "delete", "kept"] {
        assert!(chosen.is_some() || happened.contains(&kind), "the seeds must reach a {kind}");
    }
}
