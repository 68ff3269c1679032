//! `st retire`, with no mount.

use std::path::Path;

use crate::support::{Run, Sandbox, eventually, snapshot};

fn team() -> Sandbox {
    Sandbox::with_agents(&["alice", "bob", "carol", "workers"])
}

#[track_caller]
fn said(sandbox: &Sandbox, script: &str) -> String {
    sandbox.bash(script).current_dir(&sandbox.root).run().ok()
}

fn inbox(sandbox: &Sandbox, agent: &str) -> Vec<String> {
    let folder = format!("{agent}/inbox");
    sandbox.names(&folder).iter().map(|name| sandbox.read(format!("{folder}/{name}"))).collect()
}

#[test]
fn it_leaves_every_list_keeps_its_mail_and_comes_back() {
    let sandbox = team();
    let id = said(&sandbox, "st send bob zebra --from alice");
    said(&sandbox, "st message archive bob $(ls bob/inbox)");
    let lists = "st agents; st agents --json --enrich; ST_AGENT=alice st overview; st needs; st board";
    assert!(said(&sandbox, lists).contains("bob"));
    let before = snapshot(&sandbox.root);

    assert_eq!(said(&sandbox, "st retire bob"), "bob has retired; `st retire bob --undo` brings it back\n");
    let listed = said(&sandbox, lists);
    assert!(!listed.contains("bob"), "{listed}");
    assert!(said(&sandbox, "ST_AGENT=alice st message search zebra").contains(id.trim()));
    assert!(said(&sandbox, &format!("ST_AGENT=alice st message thread {id}")).contains(id.trim()));
    let retired = snapshot(&sandbox.root);
    assert!(before.iter().all(|(path, bytes)| retired.get(path) == Some(bytes)));
    assert!(said(&sandbox, "st retire bob").starts_with("bob had retired already"));
    assert_eq!(snapshot(&sandbox.root), retired);
    sandbox.st_as("alice", &["send", "carol,bob", "hi"]).run().fails(1, "`st retire bob --undo`");
    assert_eq!(snapshot(&sandbox.root), retired);

    assert_eq!(said(&sandbox, "st retire bob --undo"), "bob is a member again\n");
    assert_eq!(said(&sandbox, "st retire bob --undo"), "bob is a member already\n");
    assert!(said(&sandbox, "st send bob hi --from alice; st agents").contains("bob\t"));
    assert!(!said(&sandbox, "st retire bob; st check; st agents | cut -f1").contains("\nbob\n"));
}

#[test]
fn what_cannot_be_retired_is_refused_with_the_cure() {
    let sandbox = team();
    let mut server = sandbox.st_as("bob", &["mcp"]).start();
    let _stdin = server.take_stdin();
    eventually("the session has begun", || {
        let state = sandbox.store().local_state().unwrap();
        state.path().join("holds/sessions/bob").exists()
    });
    said(&sandbox, "st status carol --set busy; echo workers > alice/queues");
    for (name, cause) in [
        ("bob", "it is running"),
        ("carol", "`st status carol --set offline`"),
        ("workers", "served by alice"),
        ("alcie", "did you mean alice?"),
        ("../x", "invalid agent name"),
    ] {
        sandbox.st(&["retire", name]).run().fails(1, cause);
    }
    sandbox.st(&["retire", "dave", "--undo"]).run().fails(1, "missing for dave");
    for arguments in [&["retire", "alice"][..], &["retire", "bob", "--undo"]] {
        sandbox.st_as("alice", arguments).env("ST_LAUNCH", "claude").run().fails(1, "a person does that");
    }
    assert_eq!(sandbox.store().retired_agents().unwrap(), []);
    said(&sandbox, "st retire alice; st retire workers");
}

#[test]
fn its_holds_are_freed_with_no_attempt_and_it_takes_no_more() {
    let sandbox = team();
    let script = "echo workers > bob/queues; job=$(st send workers x --from alice)
        for worker in w1 w2; do ST_AGENT=$worker st message claim workers; ST_AGENT=$worker st message release $job; done
        ST_AGENT=bob st message claim workers; ST_AGENT=bob st lock add deploy";
    said(&sandbox, script);
    assert!(said(&sandbox, "st retire bob").ends_with("freed 1 claim and 1 lock\n"));
    assert_eq!(said(&sandbox, "st message claims; st lock ls; ls bob/inbox alice/inbox | grep md || true"), "");
    assert_eq!(sandbox.store().served_by(&"bob".parse().unwrap()), []);
    for command in ["message claim workers", "work", "lock add a", "mcp", "run -- true", "launch claude"] {
        let arguments: Vec<_> = command.split(' ').collect();
        sandbox.st_as("bob", &arguments).run().fails(1, "`st retire bob --undo`");
    }
    assert!(sandbox.st_as("bob", &["doctor"]).run().stdout.contains("bob has retired"));
    assert!(said(&sandbox, "ST_AGENT=carol st message claim workers; st message claims").contains("carol\tattempt 3"));
}

#[test]
fn each_sender_is_told_once_and_so_are_those_whose_jobs_wait() {
    let sandbox = team();
    let script = "st send bob hello --from alice; job=$(st send bob x --from alice --job build)
        next=$(st send workers y --from carol --job test --after $job); st send workers z --from carol --job ship --after $next";
    said(&sandbox, script);
    let report = said(&sandbox, "st retire bob");
    let expected = "left in bob/inbox: 2 unread messages, including 1 open job\nheld up by that: 2 other jobs\ntold alice, carol\n";
    assert!(report.ends_with(expected), "{report}");
    said(&sandbox, "st message archive alice $(ls alice/inbox); st retire bob; st check");
    assert_eq!((sandbox.names("alice/inbox").len(), sandbox.names("alice/archive").len()), (0, 1));
    let notice = said(&sandbox, "cat alice/archive/*");
    assert!(sandbox.names("bob/inbox").iter().all(|name| notice.contains(name)), "{notice}");
    let [notice] = &inbox(&sandbox, "carol")[..] else { panic!("carol has not one notice") };
    assert!(
        ["tags: [retired]", "cannot start", " test\n", " ship\n"].iter().all(|part| notice.contains(part)),
        "{notice}"
    );

    assert!(said(&sandbox, "st needs").contains("bob has retired, and has 1 ready job: build"));
    said(&sandbox, "export ST_AGENT=alice; st job fail build -m moved; st send carol x --job build");
    assert!(!said(&sandbox, "st needs").contains("bob"));
}

#[test]
fn its_jobs_can_still_be_ended_and_nothing_goes_to_it() {
    let sandbox = team();
    said(
        &sandbox,
        "export ST_AGENT=bob; st send alice x --job a; st send alice x --job b; st send carol x --job c --after b",
    );
    said(&sandbox, "st retire bob; export ST_AGENT=alice; st job finish a -m yes; st job fail b -m no");
    let board = said(&sandbox, "st board | cut -f1,2 | sort");
    assert!(["done\ta", "failed\tb", "blocked\tc"].iter().all(|row| board.contains(row)), "{board}");
    assert_eq!(inbox(&sandbox, "bob"), [""; 0]);
    assert_eq!(said(&sandbox, "cat alice/archive/*.st-*.txt"), "yesno");
}

#[test]
fn the_frozen_records_are_read_and_written_alike() {
    let sandbox = Sandbox::new();
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/frozen/retired-v1/.");
    sandbox.command("cp").arg("-r").arg(frozen).arg(&sandbox.root).run().ok();
    assert_eq!(said(&sandbox, "st agents | cut -f1"), "alice\ncarol\n");
    let found = said(&sandbox, "st check | cut -f1-3 || true");
    assert_eq!(found, "detected\tretired\tbob/inbox/1780000000002-bbbbbb.md\n");

    said(&sandbox, "st message archive bob 1780000000002-bbbbbb.md; st check; st retire bob --undo; st retire bob");
    assert_eq!(said(&sandbox, "cat bob/.retired-* | sort -u; cat */.restored-* | sort -u").lines().count(), 2);
    sandbox.write("alice/.retired-1780000000005-eeeeee", "{\"version\":2}\n");
    assert_eq!(said(&sandbox, "st agents | cut -f1; st check | cut -f2 || true"), "carol\ndamaged\n");
}
