//! Random histories of three machines that serve one queue.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::world::{Event, MINUTE, World, worker};

fn mishap(machines: std::ops::Range<usize>) -> impl Strategy<Value = Event> {
    let at = || machines.clone();
    prop_oneof![
        8 => (at(), 0..2usize).prop_map(|(at, agent)| Event::Claim(at, agent)),
        1 => (at(), 0..2usize).prop_map(|(at, agent)| Event::Finish(at, agent)),
        2 => (at(), 0..2usize).prop_map(|(at, agent)| Event::GiveBack(at, agent)),
        1 => (at(), 0..2usize).prop_map(|(at, agent)| Event::Leave(at, agent)),
        6 => at().prop_map(Event::Exchange),
        4 => (at(), at()).prop_map(|(from, to)| Event::Carry(from, to, true)),
        14 => (at(), at()).prop_map(|(from, to)| Event::Carry(from, to, false)),
        2 => (at(), 0..1000usize).prop_map(|(at, which)| Event::Resurrect(at, which)),
        1 => at().prop_map(Event::Backup),
        1 => at().prop_map(Event::RestoreTree),
    ]
}

fn disaster() -> impl Strategy<Value = Event> {
    prop_oneof![
        40 => mishap(0..3),
        1 => (0..3usize).prop_map(Event::RestoreAll),
        1 => (0..3usize).prop_map(Event::TakeBack),
        1 => (0..3usize).prop_map(Event::TakeHome),
        1 => (1..20u64).prop_map(Event::Silence),
    ]
}

fn many(event: impl Strategy<Value = Event>) -> impl Strategy<Value = Vec<Event>> {
    proptest::collection::vec(event, 0..250)
}

fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(32);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn replace_the_home(before: Vec<Event>, after: Vec<Event>, busy: usize) {
    let mut world = World::new(true);
    before.into_iter().for_each(|event| world.happen(event));
    world.exchange(0, true);
    world.carry(0, 1, true);
    world.carry(2, 1, true);
    world.carry(0, 1, false);
    world.machines[0].is_off = true;
    world.happen(Event::TakeHome(1));
    for event in after {
        world.happen(event);
        world.check_once();
    }
    world.heal(busy);
    world.check_once();
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn with_no_lapse_each_job_runs_once_however_the_files_travel(events in many(mishap(0..3)), busy in 0..3usize) {
        let mut world = World::new(true);
        for event in events {
            world.happen(event);
            world.check_once();
        }
        world.heal(busy);
        world.check_once();
    }

    #[test]
    fn a_new_home_keeps_the_claims_that_the_dead_one_told_of(
        before in many(mishap(0..3)),
        after in many(mishap(1..3)),
        busy in 1..3usize,
    ) {
        replace_the_home(before, after, busy);
    }

    #[test]
    fn after_two_homes_lapses_and_backups_each_job_has_one_holder_again(events in many(disaster()), busy in 0..3usize) {
        let mut world = World::new(false);
        (0..2).for_each(|to| world.carry(2, to, true));
        (0..2).for_each(|at| world.claim(at, worker(0)));
        events.into_iter().for_each(|event| world.happen(event));
        world.heal(busy);
    }
}

#[test]
fn a_grant_that_its_home_may_have_let_lapse_is_not_taken_up() {
    for (minutes, is_taken) in [(11, true), (13, false)] {
        let mut world = World::new(true);
        (0..2).for_each(|to| world.carry(2, to, true));
        world.claim(1, worker(0));
        world.carry(1, 0, false);
        world.exchange(0, true);
        world.pass(minutes * MINUTE);
        world.carry(0, 1, false);
        world.claim(1, worker(0));
        assert_eq!(world.held(1, &worker(0)).is_some(), is_taken);
    }
}

#[test]
fn a_new_home_goes_by_the_old_ones_last_word_and_not_by_its_own_stale_copy() {
    use Event::{Carry, Claim, Exchange, Leave};
    let declined = [Carry(2, 0, true), Claim(2, 1), Leave(2, 1), Carry(2, 0, false), Exchange(0), Carry(0, 2, false)];
    let granted_anew = [Claim(2, 0), Carry(0, 1, true), Carry(2, 1, false), Carry(1, 0, false), Claim(0, 0)];
    let copied_late = [Claim(1, 0), Carry(0, 2, false), Exchange(2)];
    replace_the_home([&declined[..], &granted_anew, &copied_late].concat(), vec![Claim(1, 0)], 1);
}
