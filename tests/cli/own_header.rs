//! A text that begins with a header of its own.

use std::fs;
use std::io::Write;

use crate::support::{Run, Sandbox, eventually};
use crate::{A, B};

fn team() -> Sandbox {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "carol"]);
    sandbox.put("alice/archive", A, "from: bob\nsubject: plan");
    sandbox
}

/// What bob gets when alice pipes `text` to this command.
#[track_caller]
fn received(arguments: &str, text: impl AsRef<[u8]>) -> String {
    let sandbox = team();
    fs::write(sandbox.home.join("text"), text).unwrap();
    let names = sandbox.run("alice", &format!("message {arguments} < text")).ok();
    sandbox.read(format!("bob/inbox/{}", names.lines().next().unwrap()))
}

#[test]
fn it_is_the_messages_header_and_flags_outrank_it() {
    let own = format!("subject: mine\npriority: low\ntags: [a]\nticket: 42\nin-reply-to: {B}\n");
    let flagged = format!("subject: other\npriority: high\ntags: [b]\nticket: 42\nin-reply-to: {A}\n");
    for (arguments, typed, delivered) in [
        ("send bob -", &*own, &*own),
        ("send bob -m \"$(cat text)\"", &own, &own),
        (&format!("send bob - --subject other --priority high --tags b --in-reply-to {A}"), &own, &flagged),
        ("send bob - --subject ''", "subject: mine\n", ""),
        ("send bob", "From: Alice\n", ""),
        ("send bob", "", ""),
        (&format!("reply {A} -"), &own, &own.replace(B, A)),
        (&format!("reply {A} -"), "ticket: 42\n", &format!("ticket: 42\nsubject: \"re: plan\"\nin-reply-to: {A}\n")),
    ] {
        let expected = format!("---\nfrom: alice\n{delivered}---\nhi\n");
        assert_eq!(received(arguments, format!("---\n{typed}---\nhi")), expected, "{arguments}");
    }
}

#[test]
fn forwarded_mail_and_prose_between_two_rules_stay_body() {
    for text in [
        "---\nfrom: carol\nsubject: hers\ncc: [alice, carol]\n---\nhi\n",
        "---\nfrom: Carol <c@example.com>\n---\nhi\n",
        "---\nA word of warning: this is prose.\n---\nhi\n",
        "---\nsubject: never closed\n",
    ] {
        assert_eq!(received("send bob -", text), format!("---\nfrom: alice\n---\n{text}"));
    }
}

#[test]
fn a_header_alone_is_a_message_with_no_body() {
    for text in ["---\nsubject: done\n---\n", "---\nsubject: done\n---"] {
        assert_eq!(received("send bob -", text), "---\nfrom: alice\nsubject: done\n---\n");
    }
}

#[test]
fn it_is_read_in_any_encoding_and_before_a_text_of_any_size() {
    for body in ["déjà vu\n".to_owned(), "é\n".repeat(50_000), "é\n".repeat(1 << 20)] {
        let text = format!("---\nsubject: café\n---\n{body}");
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1 = text.trim_end().chars().map(|letter| letter as u8).collect();
        for typed in [text.trim_end().as_bytes().to_vec(), utf16, latin1] {
            assert!(received("send bob -", typed) == format!("---\nfrom: alice\nsubject: café\n---\n{body}"));
        }
    }
}

#[test]
fn it_cannot_name_an_agent_who_gets_no_copy() {
    let text = |line: &str| format!("-m $'---\\n{line}\\n---\\nhi'");
    let cure = "send it to bob,carol as a group";
    team().refuses(
        "alice",
        &[
            (&format!("message send bob {}", text("cc: carol")), cure),
            (&format!("message send bob,carol {}", text("to: bob and carol")), cure),
            (&format!("message reply {A} {}", text("cc: [alice, carol]")), cure),
        ],
    );
    let delivered = received("send bob,carol --group -", "---\ncc: carol\n---\nhi\n");
    assert_eq!(delivered, "---\nfrom: alice\ncc: [bob, carol]\n---\nhi\n");
}

#[test]
fn it_cannot_make_a_new_message_a_copy_of_an_old_one() {
    let text = format!("---\ncopy-of: {A}\n---\nhi\n");
    assert_eq!(received("send bob -", &text), "---\nfrom: alice\n---\nhi\n");
    assert_eq!(received("send bob,carol --group -", &text), "---\nfrom: alice\ncc: [bob, carol]\n---\nhi\n");
}

#[test]
fn mcp_reads_it_too() {
    let sandbox = team();
    let mut server = sandbox.st_as("alice", &["mcp"]).start();
    let mut stdin = server.take_stdin();
    let hello = r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}"#;
    writeln!(stdin, r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{hello}}}"#).unwrap();
    let letter = r#"{"to":"bob","body":"---\nsubject: mine\npriority: low\n---\nhi","priority":"high"}"#;
    let call = format!(r#"{{"name":"st_msg_send","arguments":{letter}}}"#);
    writeln!(stdin, r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{call}}}"#).unwrap();
    eventually("the message is sent", || server.stdout().contains("sent: bob/"));
    let delivered = sandbox.read(format!("bob/inbox/{}", sandbox.names("bob/inbox")[0]));
    assert_eq!(delivered, "---\nfrom: alice\nsubject: mine\npriority: high\n---\nhi\n");
}
