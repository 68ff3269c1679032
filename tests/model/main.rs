//! The mount against a reference model, over seeded random lists of operations.
//!
//! `ST_MODEL_SEEDS=100..5000` runs other seeds than the usual ones. `scripts/break-rules` shows that
//! these tests notice a broken rule.

#![cfg(mount)]
#![allow(clippy::unwrap_used)]

mod by_hand;
mod cases;
mod desks;
mod dice;
mod mounted;
mod reference;
mod run;
mod steps;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::ops::Range;

use by_hand::ByHand;
use mounted::Mounted;
use run::Run;
use support::Sandbox;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(chosen) = std::env::var("ST_MODEL_SEEDS") else { return usual };
    let (first, end) = chosen.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_core_agrees_with_the_model_after_every_step() {
    let mut seen = BTreeSet::new();
    for seed in seeds(0..30) {
        let sandbox = Sandbox::new();
        let mut run = Run::new(&sandbox, ByHand::start);
        run.go(seed, 200);
        seen.append(&mut run.seen);
    }
    let outcomes = "Open 0, Open 1, Open 13, Open 30, Write 1, Write 22, Help 0, Resize 0, Resize 1, Close 1, Close 22, \
                    Rename 0, Rename 17, Unlink 0, Relist 0, set aside, \
                    Deleted, StartedOver, Litter, AlreadyHeld, Superseded, StatusWord";
    let missed: Vec<_> = outcomes.split(", ").filter(|outcome| !seen.contains(*outcome)).collect();
    assert!(missed.is_empty() || seeds(0..0) != (0..0), "no step led to {missed:?}");
}

#[test]
fn a_real_mount_agrees_with_the_model_after_every_step() {
    for seed in seeds(0..4) {
        Run::new(&Sandbox::new(), Mounted::start).go(seed, 200);
    }
}

#[test]
fn desks_and_the_top_agree_with_the_model_after_every_command() {
    let mut seen = BTreeSet::new();
    for seed in seeds(0..5) {
        let sandbox = Sandbox::with_agents(&desks::DESKS);
        let mut run = desks::Run::new(&sandbox);
        run.go(seed, 120);
        seen.append(&mut run.seen);
    }
    let outcomes = "group, attachment, edit, reply, renamed, removed, unknown recipient, archived name, a file at the top, \
                    unknown original, no sender, another sender, gets no copy, another's inbox";
    let missed: Vec<_> = outcomes.split(", ").filter(|outcome| !seen.contains(outcome)).collect();
    assert!(missed.is_empty() || seeds(0..0) != (0..0), "no command led to {missed:?}");
}

#[test]
fn jobs_agree_with_the_model_after_every_command() {
    let mut seen = BTreeSet::new();
    for seed in seeds(0..4) {
        let sandbox = Sandbox::with_agents(&desks::DESKS);
        let mut run = desks::jobs::Run::new(&sandbox);
        run.go(seed, 150);
        seen.append(&mut run.seen);
    }
    let outcomes = "waiting, ready, doing, done, archived, failed, blocked, given after a wait, given after a retry, \
                    no work, unknown name, waits for itself, cycle, held back, another holds it, another's inbox, \
                    it has ended, not its to fail";
    let missed: Vec<_> = outcomes.split(", ").filter(|outcome| !seen.contains(outcome)).collect();
    assert!(missed.is_empty() || seeds(0..0) != (0..0), "no command led to {missed:?}");
}
