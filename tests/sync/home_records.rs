//! Which machine is a queue's home, and `st home`.

use std::fs;

use smalltalk_store::Agent;
use smalltalk_store::homes::Home;

use crate::rig::{Machine, frozen, machine};
use crate::support::{Run, Sandbox, snapshot};

fn workers() -> Agent {
    Agent::new("workers").unwrap()
}

/// A marked root with the queue `workers`.
fn with_queue() -> Sandbox {
    let here = machine();
    here.write("w1/queues", "workers\n");
    here.write("w1/status", "offline\n");
    here.store().create_agent(&workers()).unwrap();
    here.sync(&["mark"]).run().ok();
    here
}

/// The first `count` columns of `st home`.
fn listed(machine: &Sandbox, count: usize) -> Vec<String> {
    let rows = machine.st(&["home"]).run().ok();
    rows.lines().map(|row| row.split('\t').take(count).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn the_frozen_records_name_the_latest_move_or_else_the_earliest_home() {
    let here = machine();
    here.command("cp").arg("-R").arg(frozen("records-v1/root/.st-sync")).arg(&here.root).run().ok();
    let state = here.store().local_state().unwrap();
    fs::create_dir_all(state.path()).unwrap();
    fs::copy(frozen("records-v1/state/machine"), state.path().join("machine")).unwrap();
    assert_eq!(listed(&here, 3), ["docs here laptop:/home/sam/st", "workers away box:/srv/st"]);

    here.write(".st-sync/homes/docs/7-1780000000000-00000000000000aa", "from a later version");
    here.write(".st-sync/homes/workers/9-notes", "no record");
    assert_eq!(listed(&here, 3), ["docs away 00000000000000aa", "workers away box:/srv/st"]);
}

#[test]
fn of_two_first_homes_the_earlier_stays_until_a_person_moves_it() {
    let (first, second) = (with_queue(), with_queue());
    assert_eq!(first.store().become_home(&workers()).unwrap(), Home::Here);
    assert_eq!(second.store().become_home(&workers()).unwrap(), Home::Here);
    first.set_peers(format!("second: {}\n", second.local()));
    first.sync(&[]).run().ok();
    assert_eq!([listed(&first, 2), listed(&second, 2)], [["workers here"], ["workers away"]]);

    assert!(second.st(&["home", "take", "workers"]).run().ok().contains(&*first.root.to_string_lossy()));
    assert!(second.st(&["home", "take", "workers"]).run().ok().contains("already"));
    first.sync(&[]).run().ok();
    assert_eq!([listed(&first, 2), listed(&second, 2)], [["workers away"], ["workers here"]]);
}

#[test]
fn a_root_that_was_moved_says_where_it_was_and_takes_its_homes_back() {
    let mut here = with_queue();
    here.store().become_home(&workers()).unwrap();
    let old = std::mem::replace(&mut here.root, here.home.join("moved"));
    fs::rename(&old, &here.root).unwrap();
    let row = &listed(&here, 3)[0];
    assert!(row.starts_with("workers away ") && row.ends_with(&*old.to_string_lossy()), "{row}");
    here.st(&["home", "take", "--all"]).run().ok();
    assert_eq!(listed(&here, 2), ["workers here"]);
}

#[test]
fn a_home_is_taken_only_by_a_person_for_a_queue_in_a_marked_root() {
    let here = with_queue();
    let before = snapshot(&here.root);
    here.st(&["home", "take", "workers", "w1"]).run().fails(1, "own inbox has no home");
    here.st(&["home", "take", "wrokers"]).run().fails(1, "did you mean workers");
    here.st_as("w1", &["home", "take", "workers"]).env("ST_LAUNCH", "1").run().fails(1, "a person does that");
    assert!(!here.st(&["home", "take"]).run().status.success());
    assert_eq!(snapshot(&here.root), before);

    fs::remove_dir_all(here.root.join(".st-sync")).unwrap();
    for words in [&["home"][..], &["home", "take", "workers"], &["home", "take", "--all"]] {
        here.st(words).run().fails(1, "`st sync mark`");
    }
    assert!(!here.has(".st-sync"));
}

#[cfg(mount)]
#[test]
fn a_desk_sees_the_homes_and_cannot_move_one() {
    let here = with_queue();
    let mount = here.mount(&[]);
    here.st(&["home", "take", "workers"]).env("ST_ROOT", &mount.path).run().ok();
    let at_desk = |words: &[&str]| here.st(words).env("ST_ROOT", mount.path.join("@w1")).run();
    assert_eq!(at_desk(&["home", "--json"]).ok(), here.st(&["home", "--json"]).run().ok());
    assert!(fs::read_to_string(mount.path.join("@w1/.st/homes")).unwrap().contains(r#""isHere":true"#));
    at_desk(&["home", "take", "workers"]).fails(1, "a person does that");
}
