//! Retiring and undoing across two machines.

use crate::rig::{Machine, Pair, every_way, machine};
use crate::support::{Run, Sandbox, snapshot};

fn is_retired(machine: &Sandbox) -> bool {
    machine.store().is_retired(&"bob".parse().unwrap())
}

#[test]
fn a_retirement_and_its_undo_travel_every_way() {
    every_way(|pair @ Pair { from, to, .. }| {
        from.write("bob/status", "offline\n");
        for (script, is_to_be_retired) in [("st retire bob", true), ("st retire bob --undo", false)] {
            from.bash(script).run().ok();
            pair.transfer();
            assert_eq!(is_retired(to), is_to_be_retired);
        }
    });
}

#[test]
fn an_undo_takes_back_only_the_retirements_that_it_knew_of() {
    let (one, two) = (machine(), machine());
    let sync = || ["push", "pull"].map(|verb| one.sync(&[verb, &two.local()]).run().ok());
    for machine in [&one, &two] {
        machine.bash("mkdir -p $ST_ROOT/bob/inbox; st retire bob").run().ok();
    }
    one.st(&["retire", "bob", "--undo"]).run().ok();
    sync();
    assert!(is_retired(&one) && is_retired(&two));
    two.st(&["retire", "bob", "--undo"]).run().ok();
    sync();
    assert!(!is_retired(&one) && !is_retired(&two));
}

#[test]
fn mail_that_crossed_is_kept_and_its_sender_is_told_once_by_two_machines() {
    let (one, two, before) = (machine(), machine(), machine());
    let pull = |to: &Sandbox, from: &Sandbox| {
        let ran = to.sync(&["pull", &from.local()]).run();
        ran.ok();
        ran.stderr
    };
    one.bash("export ST_AGENT=alice; st send bob read --subject read; st send bob left; st send workers job")
        .run()
        .ok();
    pull(&two, &one);
    let crossed = two.st_as("alice", &["send", "bob", "crossed"]).run().ok();
    two.bash("st message claim workers; st lock add a").env("ST_AGENT", "bob").run().ok();
    one.bash("st message archive bob $(ls $ST_ROOT/bob/inbox | head -n 1); st retire bob").run().ok();

    // Each machine finds it without having seen the other's notice.
    pull(&before, &two);
    for said in [pull(&two, &one), pull(&one, &before)] {
        assert!(said.contains("bob has retired, and 1 message crossed"), "{said}");
    }
    assert_eq!(two.store().holds().unwrap().holdings().unwrap(), Default::default());
    for said in [pull(&one, &two), pull(&two, &one)] {
        assert!(!said.contains("# sync:"), "{said}");
    }
    assert_eq!(snapshot(&one.root.join("alice/inbox")), snapshot(&two.root.join("alice/inbox")));
    let notices: Vec<_> = one.unread("alice").iter().map(|name| one.read(format!("alice/inbox/{name}"))).collect();
    assert_eq!((notices.len(), notices.iter().filter(|text| text.contains(crossed.trim())).count()), (2, 1));
    for machine in [&one, &two] {
        assert_eq!(machine.unread("bob").len(), 2);
        assert_eq!(machine.bash("st check | cut -f2,3 || true").run().ok(), format!("retired\tbob/inbox/{crossed}"));
    }
}
