//! Files that are huge, special, unreadable or oddly named stop no verb.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Run, Sandbox};
use crate::{A, B, C, D, pair};

const LISTINGS: &str = "
    st message ls --with-subject; st message ls --json; st message sent alice; st watch bob --once --with-subject
    st overview; st agents --json --enrich; st tasks; st journal ls; st context read --decisions; st sweep";

/// A script that runs as bob, in 12 MiB of heap.
fn capped(sandbox: &Sandbox, script: &str) -> String {
    sandbox.bash(&format!("ulimit -d 12288; {script}")).env("ST_AGENT", "bob").run().ok()
}

#[test]
fn a_huge_message_is_streamed() {
    let sandbox = pair();
    sandbox.write(format!("bob/inbox/{A}"), "---\n---\n");
    capped(&sandbox, &format!("truncate -s +2G $ST_ROOT/bob/inbox/{A}; {LISTINGS}; st message thread {A}"));
    assert_eq!(capped(&sandbox, "st message next | wc -c"), "2147483648\n");

    sandbox.write(format!("alice/inbox/{B}"), "x".repeat(13 << 20) + "needle");
    assert!(capped(&sandbox, &format!("st message read alice {B} --json | tail -c 20")).ends_with("xneedle\"}}\n"));
    assert!(capped(&sandbox, "st message search needle --to alice").starts_with(B));
}

#[test]
fn symlinks_and_fifos_are_never_followed_or_opened() {
    let sandbox = pair();
    let setup = format!(
        "echo secret >secret; cd $ST_ROOT/bob; mkdir -p tasks journal resources context/decisions; mkfifo status name context/now.md
         for folder in inbox archive tasks journal resources context/decisions; do
           mkfifo $folder/{A}; ln -s ~/secret $folder/{B}; mkdir $folder/{C}
         done"
    );
    sandbox.bash(&setup).run().ok();
    let output =
        capped(&sandbox, &format!("{LISTINGS}; st message search secret; st journal tail; st context read --full"));
    assert!(![A, B, C, "secret"].iter().any(|text| output.contains(text)), "{output}");
    for name in [A, B, C] {
        for verb in ["message read", "message archive", "message thread", "journal cat", "resource read", "task done"] {
            sandbox.run("bob", &format!("{verb} {name}")).fails(1, "not found");
        }
    }
    sandbox.run("bob", "message next").fails(1, "no messages");
}

#[test]
fn a_name_that_cannot_be_printed_exactly_works_as_printed() {
    let sandbox = pair();
    for name in [&b"bob/inbox/caf\xe9.md"[..], b"bob/inbox/two\nlines.md"] {
        sandbox.write(OsStr::from_bytes(name), "text\n");
    }
    capped(&sandbox, LISTINGS);
    assert_eq!(sandbox.run("bob", "message ls").ok(), "caf\u{fffd}.md\ntwo lines.md\n");
    assert_eq!(sandbox.run("bob", r"message read $'caf\xe9.md'").ok(), "text\n");
    capped(&sandbox, r#"st message ls | while read -r name; do st message archive "$name"; done"#);
    assert_eq!(sandbox.names("bob/archive").len(), 2);
}

#[test]
fn an_unreadable_file_stops_no_listing_and_is_not_claimed() {
    let sandbox = pair();
    for folder in ["inbox", "tasks", "journal", "context/decisions"] {
        sandbox.put(&format!("bob/{folder}"), A, "from: alice");
        sandbox.put(&format!("bob/{folder}"), B, "from: alice");
    }
    sandbox.put("bob/archive", D, "from: alice");
    sandbox
        .bash(&format!("chmod 0 $ST_ROOT/bob/{{inbox,tasks,journal,context/decisions}}/{A} $ST_ROOT/alice/inbox"))
        .run()
        .ok();
    // Root must first give up its right to read anything.
    let rights = "-dac_override,-dac_read_search";
    let plain = format!("[ $UID != 0 ] || st() {{ setpriv --bounding-set={rights} --inh-caps={rights} st \"$@\"; }}");
    let run = |script: &str| sandbox.bash(&format!("{plain}\n{script}")).env("ST_AGENT", "bob").run();

    run(&format!("{LISTINGS}; st journal tail; st message thread {B}")).ok();
    let listed = run("st message ls --json").json();
    assert!(listed[0]["from"].is_null() && listed[1]["from"] == "alice", "{listed}");
    assert_eq!(run("st message next --json").json()["filename"], B);
    run(&format!("st message read {A}")).fails(1, "check its owner and permissions");
    run("chmod 500 $ST_ROOT/bob/archive; st message archive trim --keep-last 1").fails(1, "cannot delete");
    sandbox.bash("chmod -R u+rwX $ST_ROOT").run().ok();
}

#[test]
fn a_deep_chain_prints_as_a_tree() {
    const DEPTH: u64 = 2100;
    let sandbox = pair();
    let name = |depth: u64| format!("{}-aaaaaa.md", 1_780_000_000_000 + depth);
    for depth in 1..=DEPTH {
        let text = format!("---\nin-reply-to: {}\n---\n", name(depth - 1));
        std::fs::write(sandbox.root.join("bob/inbox").join(name(depth)), text).unwrap();
    }
    let size: u64 = (0..DEPTH).map(|depth| 2 * depth + 26).sum();
    assert_eq!(sandbox.line("bob", &format!("message thread {} --tree | wc -c", name(1))), size.to_string());
}
