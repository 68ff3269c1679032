//! `message send` and `message reply`.

use std::fs;
use std::io::Write;

use crate::support::{Run, Sandbox, eventually};
use crate::{A, B, C, D, attached, pair};

#[test]
fn a_message_has_its_keys_in_order() {
    let sandbox = Sandbox::new();
    let flags = format!("--priority high --tags 'ops, q 3,,007' --in-reply-to {A} --subject 'ship: now'");
    let name = sandbox.line("alice", &format!("message send bob -m ready? {flags}"));
    assert_eq!(
        sandbox.read(format!("bob/inbox/{name}")),
        format!(
            "---\nfrom: alice\nsubject: \"ship: now\"\nin-reply-to: {A}\ntags: [ops, \"q 3\", \"007\"]\npriority: high\n---\nready?\n"
        )
    );
    assert_eq!(sandbox.names("bob"), ["inbox"]);
}

#[test]
fn a_body_from_stdin_arrives_byte_for_byte() {
    let sandbox = pair();
    let body = b"---\r\n\xff\0\x1b[31m \n";
    let name = sandbox.st_as("alice", &["message", "send", "bob"]).run_with(body).ok();
    assert_eq!(sandbox.run("bob", &format!("message read {name}")).stdout_bytes, body);
}

#[test]
fn a_refused_send_writes_nothing() {
    Sandbox::new().refuses(
        "alice",
        &[
            ("message send", "<to> is required"),
            ("message send bob", "message body is empty"),
            ("message send bob -m ''", "message body is empty"),
            ("message send bob x -m y", "unexpected arg: x"),
            ("message send bob x --priority top", "priority must be one of: low, normal, high"),
            ("message send bob x --in-reply-to notes.md", "invalid filename: notes.md"),
            ("message send bob,Carol x", "invalid agent name: Carol"),
            ("message send ../bob x", "invalid agent name: ../bob"),
            ("message send bob x --attach nothing", "cannot attach nothing"),
            ("message send bob x --attach .", "it is a folder"),
            ("message send bob x --attach /bin/sh --attach /bin/sh", "two attachments are called sh"),
            ("message send bob,carol x --attach <(echo)", "read only once"),
            ("message send bob x --subject $(printf %070000d 1)", "over the limit of 64 KiB"),
            ("message send bob </dev/zero", "over the limit of 64 MiB"),
        ],
    );
}

#[test]
fn an_open_stdin_times_out_unless_the_body_is_inline() {
    let sandbox = pair();
    let mut waiting = sandbox.st_as("alice", &["message", "send", "bob"]).env("ST_STDIN_TIMEOUT_MS", "50").start();
    let _stdin = waiting.take_stdin();
    waiting.wait().fails(1, "no message body — timed out reading stdin");
    sandbox.st_as("alice", &["message", "send", "bob", "hi"]).start().wait().ok();
    assert_eq!(sandbox.names("bob/inbox").len(), 1);
}

#[test]
fn each_recipient_gets_a_copy_with_the_attachments() {
    let sandbox = pair();
    fs::write(sandbox.home.join("plan.md"), "plan").unwrap();
    fs::write(sandbox.home.join("a b.bin"), "\0").unwrap();
    let names = sandbox.run("alice", "message send carol,bob,carol hi --attach plan.md --attach 'a b.bin'").ok();
    assert_eq!(names.lines().count(), 2);
    for (agent, name) in ["carol", "bob"].into_iter().zip(names.lines()) {
        let inbox = format!("{agent}/inbox");
        assert_eq!(sandbox.names(&inbox), [attached(name, "a b.bin"), name.into(), attached(name, "plan.md")]);
        assert_eq!(sandbox.read(format!("{inbox}/{}", attached(name, "plan.md"))), "plan");
    }
}

#[test]
fn a_message_does_not_appear_while_its_attachment_is_streaming() {
    let sandbox = pair();
    let mut sender = sandbox.st_as("alice", &["message", "send", "bob", "hi", "--attach", "/dev/stdin"]).start();
    let mut stdin = sender.take_stdin();
    // More than a pipe holds, so the sender is reading by the time that this returns.
    stdin.write_all(&vec![b'x'; 2 << 20]).unwrap();
    assert!(sandbox.names("bob/inbox").iter().all(|name| name.starts_with('.')));
    drop(stdin);
    eventually("the message appears", || sandbox.names("bob/inbox").iter().any(|name| name.ends_with(".md")));
    let name = sender.wait().ok();
    assert_eq!(sandbox.read(format!("bob/inbox/{}", attached(name.trim(), "stdin"))).len(), 2 << 20);
}

#[test]
fn a_reply_goes_to_the_sender_wherever_the_original_is() {
    let sandbox = pair();
    sandbox.put("bob/inbox", A, "from: alice\nsubject: plan");
    sandbox.put("bob/archive", B, "from: alice\nsubject: RE: plan");
    sandbox.put("carol/inbox", C, "from: alice");
    for (original, arguments, subject) in [
        (A, "aaaaaa", "subject: \"re: plan\"\n"),
        (A, &format!("{A} --subject ''"), ""),
        (A, &format!("{A} --subject other"), "subject: other\n"),
        (B, B, "subject: \"RE: plan\"\n"),
        (C, C, ""),
    ] {
        let name = sandbox.line("", &format!("message reply {arguments} -m yes --from bob"));
        let expected = format!("---\nfrom: bob\n{subject}in-reply-to: {original}\n---\nyes\n");
        assert_eq!(sandbox.read(format!("alice/inbox/{name}")), expected);
    }
    assert_eq!(sandbox.names("bob/inbox"), [A]);
}

#[test]
fn a_reply_needs_an_original_with_a_sender() {
    let sandbox = pair();
    sandbox.put("bob/inbox", A, "subject: anonymous");
    sandbox.put("bob/inbox", B, "from: ../x");
    sandbox.put("bob/inbox", "notes.md", "from: alice");
    sandbox.refuses(
        "bob",
        &[
            ("message reply -m x", "<thread-filename> is required"),
            (&format!("message reply {A} -m x"), "has no usable `from`"),
            (&format!("message reply {B} -m x"), "invalid agent name"),
            (&format!("message reply {D} -m x"), "not found in inbox or archive"),
            ("message reply notes.md -m x", "invalid filename: notes.md"),
        ],
    );
}
