//! `message archive`, `message next` and `message archive trim`.

use std::collections::BTreeSet;
use std::time::SystemTime;

use smalltalk_store::unix_millis;

use crate::support::{Run, Sandbox};
use crate::{A, B, C, D, attached, pair};

const AGAIN: &str = "archived (idempotent: archive copy already present)\n";

#[test]
fn archiving_moves_once_and_then_is_idempotent() {
    let sandbox = Sandbox::new();
    sandbox.put("bob/inbox", A, "from: alice");
    sandbox.write(format!("bob/inbox/{}", attached(A, "json")), "{}");
    let archive = format!("message archive bob {A}");
    sandbox.run("", &archive).prints("", "archived\n");
    sandbox.run("", &archive).prints("", AGAIN);
    sandbox.put("bob/inbox", A, "from: alice");
    sandbox.run("", &archive).prints("", AGAIN);
    assert_eq!(sandbox.names("bob/inbox"), [attached(A, "json")]);

    let report = format!("{AGAIN}# also archived 1 attachment\n  {}: archived\n", attached(A, "json"));
    sandbox.run("", &format!("{archive} --with-attachments")).prints("", &report);
    assert_eq!(sandbox.names("bob/archive"), [attached(A, "json"), A.into()]);
}

#[test]
fn a_conflict_anywhere_in_a_family_moves_nothing() {
    let (sandbox, file) = (pair(), attached(A, "txt"));
    sandbox.put("bob/inbox", A, "from: alice");
    for name in [&file, B] {
        sandbox.write(format!("bob/inbox/{name}"), "one");
        sandbox.write(format!("bob/archive/{name}"), "two");
    }
    sandbox.refuses(
        "bob",
        &[
            (&format!("message archive {A} --with-attachments"), &format!("refuse to archive: archive/{file}")),
            (&format!("message archive {B}"), &format!("archive/{B} exists and differs from inbox/{B}")),
            (&format!("message archive {C}"), "not found in inbox or archive"),
            (&format!("message archive {A} --all"), "mutually exclusive"),
        ],
    );
}

#[test]
fn archive_all_goes_on_past_a_conflict() {
    let sandbox = pair();
    for name in [A, B, C, "notes.md", &attached(C, "txt"), &attached(D, "txt")] {
        sandbox.put("bob/inbox", name, "from: alice");
    }
    sandbox.write(format!("bob/archive/{B}"), "other");
    let ran = sandbox.run("", "message archive bob --all --with-attachments");
    ran.fails(1, "# archived 3 messages\n# also archived 1 attachment\nst: refuse to archive");
    assert_eq!(sandbox.names("bob/inbox"), [B.into(), attached(D, "txt")]);
    sandbox.run("alice", "message archive --all").prints("", "# archived 0 messages\n");
}

#[test]
fn next_claims_the_oldest_message_with_its_attachments() {
    let sandbox = pair();
    for name in [A, B, C, "z-old.md", &attached(B, "txt")] {
        sandbox.put("bob/inbox", name, "from: alice");
    }
    std::fs::File::open(sandbox.root.join("bob/inbox/z-old.md")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    sandbox.write(format!("bob/archive/{A}"), "other");
    assert_eq!(sandbox.run("bob", "message next --json").json()["filename"], "z-old.md");

    let ran = sandbox.run("bob", "message next");
    assert_eq!(ran.ok(), "text\n");
    for part in ["refuse to archive", &format!("# archive/{B}\n"), &attached(B, "txt")] {
        assert!(ran.stderr.contains(part), "{ran}");
    }
    assert_eq!(sandbox.names("bob/inbox"), [A, C]);
    sandbox.refuses("alice", &[("message next", "no messages")]);
}

#[test]
fn eight_workers_get_each_message_exactly_once() {
    let sandbox = Sandbox::new();
    for job in 0..120 {
        sandbox.write(format!("queue/inbox/1780000000{job:03}-aaaaaa.md"), format!("{job}\n"));
        sandbox.write(format!("queue/inbox/1780000000{job:03}-aaaaaa.json"), "{}");
    }
    let start = |_| sandbox.bash("while st message next queue; do :; done").env("ST_FSYNC", "0").start();
    let workers: Vec<_> = (0..8).map(start).collect();
    let jobs: String = workers.into_iter().map(|worker| worker.wait().ok()).collect();
    assert_eq!((jobs.lines().count(), jobs.lines().collect::<BTreeSet<_>>().len()), (120, 120));
    assert_eq!((sandbox.names("queue/inbox").len(), sandbox.names("queue/archive").len()), (0, 240));
}

/// Messages that are 40, 30, 20 and 0 days old, the first with an attachment and a twin.
fn old_archive() -> (Sandbox, [String; 4]) {
    let sandbox = pair();
    let names = [40, 30, 20, 0].map(|days| format!("{}-aaaaaa.md", unix_millis(SystemTime::now()) - days * 86_400_000));
    for name in names.iter().chain([&attached(&names[0], "txt"), &"notes.md".into()]) {
        sandbox.put("bob/archive", name, "from: alice");
    }
    sandbox.put("bob/inbox", &names[0], "from: alice");
    (sandbox, names)
}

#[test]
fn trim_deletes_only_what_both_rules_select() {
    let (sandbox, names) = old_archive();
    for (rules, count) in [
        ("--older-than 25d", 2),
        ("--keep-last 1", 3),
        ("--older-than 1w --keep-last 3", 1),
        ("--older-than 99999999999999w", 0),
    ] {
        let ran = sandbox.run("bob", &format!("message archive trim {rules} --dry-run"));
        assert_eq!(ran.ok().lines().collect::<Vec<_>>(), names[..count]);
        assert!(ran.stderr.starts_with(&format!("# would trim {count} file")), "{ran}");
    }
    assert_eq!(sandbox.names("bob/archive").len(), 6);
}

#[test]
fn trim_takes_attachments_on_request_and_never_revives_a_twin() {
    let (sandbox, names) = old_archive();
    let listed = format!("{}\n{}\n{}\n", names[0], names[1], attached(&names[0], "txt"));
    let trim = "message archive trim bob --keep-last 2 --with-attachments";
    let summary = "# would trim 2 files (dry run; nothing deleted)\n# would also trim 1 attachment\n";
    sandbox.run("", &format!("{trim} --dry-run")).prints(&listed, summary);
    sandbox.run("", trim).prints(&listed, "# trimmed 2 files\n# also trimmed 1 attachment\n");
    assert_eq!(sandbox.names("bob/archive"), [&names[2], &names[3], "notes.md"]);
    assert!(sandbox.names("bob/inbox").is_empty());
}

#[test]
fn trim_needs_a_sound_rule() {
    old_archive().0.refuses(
        "bob",
        &[
            ("message archive trim", "trim requires --older-than DURATION or --keep-last N"),
            ("message archive trim --older-than 3y", "invalid duration: 3y"),
            ("message archive trim --keep-last -1", "--keep-last must be a non-negative integer"),
        ],
    );
}

#[test]
fn trim_all_trims_every_agent_and_says_whose_each_file_was() {
    let sandbox = pair();
    for path in [
        format!("alice/archive/{A}"),
        format!("alice/archive/{B}"),
        format!("bob/archive/{C}"),
        format!("bob/archive/{D}"),
    ] {
        sandbox.write(path, "hi");
    }
    sandbox.run("", "message archive trim bob --all --keep-last 1").fails(1, "--all");
    sandbox
        .run("", "message archive trim --all --keep-last 1")
        .prints(&format!("alice\t{A}\nbob\t{C}\n"), "# trimmed 2 files\n");
    assert_eq!([sandbox.names("alice/archive"), sandbox.names("bob/archive")], [[B], [D]]);
}
