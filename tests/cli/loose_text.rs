//! Files as people type them, and replies as they mean them.

use super::*;

#[test]
fn a_reply_to_ones_own_message_goes_to_its_recipient() {
    let sandbox = pair();
    sandbox.put("bob/inbox", A, "from: alice");
    sandbox.put("bob/archive", B, "from: alice");
    sandbox.put("alice/inbox", C, "from: alice");
    let [first, second, note] = [A, B, C].map(|name| sandbox.line("alice", &format!("message reply {name} -m more")));
    assert_eq!(sandbox.names("bob/inbox"), [A, &first, &second]);
    assert_eq!(sandbox.names("alice/inbox"), [C, &note]);
}

#[test]
fn a_tasks_fields_are_read_in_any_case_and_without_their_comments() {
    let sandbox = pair();
    sandbox.put("bob/tasks", "a.md", "status: blocked  # waiting for keys\npriority: High\ntitle: Fix #42");
    sandbox.put("bob/tasks", "b.md", "status: Done\ndue: 2026-01-02 # Friday");
    sandbox.write("bob/tasks/c.md", "---\ntitle: Old\nstatus: In Review\n---\n# New\n");
    let store = sandbox.store();
    let tasks = store.tasks(&"bob".parse().unwrap()).unwrap();
    let fields = tasks.iter().map(|task| (&*task.title, &*task.status, task.priority.as_deref(), task.due.as_deref()));
    assert_eq!(
        fields.collect::<Vec<_>>(),
        [
            ("Fix #42", "blocked", Some("high"), None),
            ("b", "done", None, Some("2026-01-02")),
            ("New", "In Review", None, None)
        ]
    );
    let done = sandbox.line("bob", "tasks bob --status done");
    assert!(done.contains("b.md"), "{done}");
}

#[test]
fn a_status_is_read_in_any_case_spacing_and_encoding() {
    let sandbox = pair();
    for bytes in [&b" BUSY "[..], b"\nBusy\r\nuntil noon", b"\xef\xbb\xbfbusy", b"\xff\xfeb\0u\0s\0y\0\r\0\n\0"] {
        sandbox.write("bob/status", bytes);
        assert_eq!(sandbox.line("alice", "status bob"), "busy");
        sandbox.run("bob", "check").ok();
    }
}

#[test]
fn a_note_between_two_rules_is_shown() {
    let sandbox = pair();
    let note = "---\nDo not deploy today.\nReason: the disk is full\n---\n";
    sandbox.write(format!("bob/inbox/{A}"), note);
    assert!(sandbox.run("bob", &format!("message read {A}")).ok().ends_with(note));
}

#[test]
fn notes_in_several_encodings_are_joined_as_one_text() {
    let sandbox = pair();
    sandbox.write("bob/context/now.md", b"\xff\xfe\xe9\0\n\0");
    sandbox.write(format!("bob/context/decisions/{A}"), b"- caf\xe9\n");
    sandbox.write(format!("bob/context/decisions/{B}"), "\u{feff}- déjà\n");
    assert_eq!(sandbox.run("bob", "context read --full").ok(), "# now.md\né\n\n\n# decisions/\n- café\n- déjà\n");
}
