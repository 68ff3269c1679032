//! A mistyped name is pointed out, and no hint makes an agent of it.

use crate::pair;
use crate::support::Run;

#[test]
fn a_lookalike_recipient_gets_a_note_at_every_send_until_it_is_active() {
    for sign_of_life in ["status --set away", "message send alice hello", "message archive --all", "journal new x"] {
        let sandbox = pair();
        let note = |to: &str| sandbox.run("alice", &format!("message send {to} hi")).stderr;
        assert_eq!(note("bobb"), "# note: new agent bobb (did you mean bob?)\n");
        assert_eq!(note("bobb,carol"), "# note: bobb has never been active (did you mean bob?)\n");
        sandbox.run("bobb", sign_of_life).ok();
        assert_eq!(note("bobb"), "", "{sign_of_life}");
    }
}

#[test]
fn a_slip_or_a_file_name_is_never_offered_a_folder() {
    let sandbox = pair();
    for (command, hint) in [
        ("message ls obb", "did you mean bob?"),
        ("message send bob hi --from alcie", "did you mean alice?"),
        ("message ls notes.md", "`st agents` lists"),
    ] {
        let ran = sandbox.run("alice", command);
        ran.fails(1, hint);
        assert!(!ran.stderr.contains("mkdir"), "{}", ran.stderr);
    }
}

#[test]
fn check_offers_an_agents_name_only_to_a_folder_with_an_inbox() {
    let sandbox = pair();
    sandbox.write("node_modules/a.js", "");
    sandbox.write("Carol/inbox/.keep", "");
    let found = sandbox.st(&["check"]).run().stdout;
    assert!(found.contains("/carol\n") && found.contains("node_modules ~/\n"), "{found}");
}
