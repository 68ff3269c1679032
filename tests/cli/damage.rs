//! What a power cut leaves.

use std::time::Instant;

use smalltalk_store::audit::Live;
use smalltalk_store::watch::{Change, Event};
use smalltalk_store::{FileName, Folder, Place};

use super::*;

#[test]
fn check_reports_empty_and_nul_filled_texts_and_each_hint_cures_one() {
    let sandbox = pair();
    let folders = ["archive", "context/decisions", "inbox", "journal", "resources"];
    for folder in folders {
        sandbox.write(format!("bob/{folder}/{A}"), "");
        sandbox.write(format!("bob/{folder}/{B}"), [0; 5000]);
    }
    sandbox.write(format!("bob/inbox/{C}"), "---\nfrom: alice\n---\n\0\0\0");
    sandbox.write(format!("bob/inbox/{}", attached(C, "img")), [0; 5000]);
    sandbox.write(format!("bob/inbox/{}", attached(C, "log")), "");
    sandbox.write("bob/tasks/later.md", "");

    let ran = sandbox.run("bob", "check --json");
    ran.fails(1, "");
    let findings: Vec<serde_json::Value> = serde_json::from_str(&ran.stdout).unwrap();
    let found: Vec<_> = findings.iter().map(|found| format!("{} {}", found["rule"], found["path"])).collect();
    let expected = folders.map(|folder| [A, B].map(|name| format!(r#""damaged" "bob/{folder}/{name}""#)));
    assert_eq!(found, expected.as_flattened());

    for finding in &findings {
        sandbox.bash(finding["hint"].as_str().unwrap().split_once(": ").unwrap().1).run().ok();
    }
    assert_eq!(sandbox.run("bob", "check --json").json(), serde_json::json!([]));
}

#[test]
fn the_live_audit_leaves_alone_a_file_that_is_yet_to_be_filled() {
    let sandbox = pair();
    sandbox.write(format!("bob/journal/{A}"), "");
    let (mut audit, now) = (Live::new(&sandbox.store()), Instant::now());
    let place = Place::Folder("bob".parse().unwrap(), Folder::Journal);
    audit.observe(Change::Entry { place, name: FileName::new(A).unwrap(), event: Event::Ready }, now);
    audit.observe(Change::Rescan(Place::Root), now);
    assert_eq!(audit.findings(audit.next_due().unwrap()), []);
}
