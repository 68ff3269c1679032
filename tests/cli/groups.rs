//! `message send --group` and `message reply --all`.

use std::fs;
use std::io::Write;

use crate::support::{Run, Sandbox};
use crate::{A, B, C, attached};

fn team() -> Sandbox {
    Sandbox::with_agents(&["alice", "bob", "carol", "dave"])
}

#[test]
fn every_copy_names_the_group_and_the_later_ones_name_the_first() {
    let sandbox = team();
    fs::write(sandbox.home.join("a.diff"), "patch").unwrap();
    let names = sandbox.run("alice", "message send carol,bob,carol,dave hi --group --attach a.diff").ok();
    let names: Vec<_> = names.lines().collect();
    assert_eq!(names.len(), 3);
    for (agent, name) in ["carol", "bob", "dave"].into_iter().zip(&names) {
        let copy_of = if agent == "carol" { String::new() } else { format!("copy-of: {}\n", names[0]) };
        let expected = format!("---\nfrom: alice\ncc: [carol, bob, dave]\n{copy_of}---\nhi\n");
        assert_eq!(sandbox.read(format!("{agent}/inbox/{name}")), expected);
        assert_eq!(sandbox.read(format!("{agent}/inbox/{}", attached(name, "a.diff"))), "patch");
    }
}

#[test]
fn without_the_flag_or_with_one_recipient_there_is_no_group() {
    let sandbox = team();
    sandbox.run("alice", "message send bob,carol hi").ok();
    sandbox.run("alice", "message send dave hi --group").ok();
    for inbox in ["bob/inbox", "carol/inbox", "dave/inbox"] {
        assert_eq!(sandbox.read(format!("{inbox}/{}", sandbox.names(inbox)[0])), "---\nfrom: alice\n---\nhi\n");
    }
}

#[test]
fn one_recipient_that_cannot_get_a_copy_refuses_all() {
    let sandbox = team();
    sandbox.put("bob/inbox", A, "from: alice\ncc: [bob, gone]");
    sandbox.write("erin/status", "busy\n");
    sandbox.write("erin/inbox", "a file in the way");
    sandbox.refuses(
        "bob",
        &[
            ("message send alice,carlo hi --group", "agent folder missing for carlo — did you mean carol?"),
            ("message send alice,erin hi --group", "stands where a folder belongs"),
            (&format!("message reply {A} hi --all"), "agent folder missing for gone"),
        ],
    );
}

#[test]
fn a_failure_midway_says_who_got_a_copy() {
    let sandbox = team();
    sandbox.write("erin/inbox", "a file in the way");
    let ran = sandbox.run("alice", "message send bob,erin,dave hi");
    ran.fails(1, "# sent to bob, dave; failed for erin");
    assert_eq!(Vec::from_iter(ran.stdout.lines()), [sandbox.names("bob/inbox"), sandbox.names("dave/inbox")].concat());
}

#[test]
fn a_reply_to_all_goes_to_the_sender_and_the_others_but_not_to_oneself() {
    for (replier, original, recipients) in [
        ("bob", A, &["alice", "carol", "dave"][..]),
        ("alice", A, &["bob", "carol", "dave"]),
        ("bob", B, &["alice"]),
        ("carol", B, &["alice", "bob"]),
        ("bob", C, &["bob"]),
    ] {
        let sandbox = team();
        sandbox.put("bob/archive", A, "from: alice\nCc: Bob, @carol, dave, alice");
        sandbox.put("bob/archive", B, "from: alice");
        sandbox.put("bob/archive", C, "from: bob");
        let names = sandbox.run(replier, &format!("message reply {original} yes --all")).ok();
        assert_eq!(names.lines().count(), recipients.len(), "{replier} {original}");
        for (agent, name) in recipients.iter().zip(names.lines()) {
            let text = sandbox.read(format!("{agent}/inbox/{name}"));
            assert!(text.contains(&format!("in-reply-to: {original}\n")), "{text}");
            assert_eq!(text.contains(&format!("cc: [{}]\n", recipients.join(", "))), recipients.len() > 1, "{text}");
        }
    }
}

#[test]
fn a_plain_reply_to_a_group_goes_to_one_agent() {
    let sandbox = team();
    sandbox.put("carol/inbox", A, "from: alice\ncc: [bob, carol]");
    for (replier, recipient) in [("carol", "alice"), ("alice", "carol")] {
        let name = sandbox.line(replier, &format!("message reply {A} yes"));
        assert!(!sandbox.read(format!("{recipient}/inbox/{name}")).contains("cc:"));
    }
    assert!(sandbox.names("bob/inbox").is_empty());
}

#[test]
fn mcp_writes_to_a_group_answers_all_and_points_out_a_slip() {
    let sandbox = team();
    sandbox.put("alice/archive", A, "from: bob\ncc: [alice, dave]");
    let calls = [
        ("st_msg_send", r#"{"to":"bob,carlo","body":"hi"}"#.to_owned(), "did you mean carol?"),
        ("st_msg_send", r#"{"to":"bob, carol","body":"hi"}"#.into(), ".md, carol/"),
        ("st_msg_reply", format!(r#"{{"thread":"{A}","body":"yes","all":true}}"#), ".md, dave/"),
        ("st_msg_send", r#"{"to":"daev","body":"hi"}"#.into(), "new agent daev (did you mean dave?)"),
        ("st_msg_send", r#"{"to":"daev","body":"hi"}"#.into(), "daev has never been active (did you mean dave?)"),
    ];
    let mut server = sandbox.st_as("alice", &["mcp", "--channel"]).start();
    let mut stdin = server.take_stdin();
    let hello = r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}"#;
    writeln!(stdin, r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{hello}}}"#).unwrap();
    for (id, (tool, arguments, expected)) in (1..).zip(calls) {
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        writeln!(stdin, r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#).unwrap();
        crate::support::eventually(expected, || server.stdout().contains(expected));
    }
    let texts = sandbox.names("bob/inbox").into_iter().map(|name| sandbox.read(format!("bob/inbox/{name}")));
    let groups: Vec<_> =
        texts.map(|text| text.lines().find(|line| line.starts_with("cc")).unwrap().to_owned()).collect();
    assert_eq!(groups, ["cc: [bob, carol]", "cc: [bob, dave]"]);
}

#[test]
fn a_reader_is_told_who_else_got_the_message() {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "carol"]);
    sandbox.st_as("alice", &["send", "bob,carol", "--group", "-m", "hi"]).run().ok();
    let name = &sandbox.names("bob/inbox")[0];
    assert!(sandbox.st_as("bob", &["read", name]).run().stderr.contains("cc:          bob,carol\n"));
    assert!(sandbox.st_as("bob", &["read", name, "--json"]).run().ok().contains(r#""cc":["bob","carol"]"#));
}
