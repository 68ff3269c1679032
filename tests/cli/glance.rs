//! `st inbox`, `wait --done`, the short verbs, days as times, attachments' names and a group's thread.

use serde_json::json;

use crate::support::Run;
use crate::{A, B, C, D, attached, pair};

/// The rows without their ages.
fn without_ages(rows: &str) -> Vec<String> {
    let row = |line: &str| {
        [&line.split('\t').collect::<Vec<_>>()[..1], &line.split('\t').collect::<Vec<_>>()[2..]].concat().join("|")
    };
    rows.lines().map(row).collect()
}

#[test]
fn the_inbox_shows_the_urgent_first_and_then_the_oldest() {
    let sandbox = pair();
    sandbox.run("bob", "inbox").prints("", "");
    sandbox.write(format!("bob/inbox/{A}"), format!("\u{feff}\r\n\r\n a\tb\x1b{}\r\nmore", "é".repeat(200)));
    sandbox.put("bob/inbox", B, "from: alice\nsubject: Plan\npriority: low");
    sandbox.put("bob/inbox", C, "from: carol\npriority: high");
    for suffix in ["a.diff", "notes.md"] {
        sandbox.write(format!("bob/inbox/{}", attached(C, suffix)), "x");
    }
    for twin in ["bob/inbox", "bob/archive"] {
        sandbox.put(twin, D, "from: alice");
    }
    sandbox.write("bob/inbox/notes.md", "dropped\n");
    let between = std::time::UNIX_EPOCH + std::time::Duration::from_millis(1_780_000_000_500);
    std::fs::File::open(sandbox.root.join("bob/inbox/notes.md")).unwrap().set_modified(between).unwrap();
    let expected = [
        format!("{C}|carol|!+2|text"),
        format!("{A}|unknown|-|a b {}", "é".repeat(96)),
        "notes.md|outside|-|dropped".into(),
        format!("{B}|alice|-|Plan"),
    ];
    assert_eq!(without_ages(&sandbox.run("alice", "inbox bob").ok()), expected);
    assert_eq!(
        sandbox.run("bob", "inbox --json").json()[0],
        json!({"filename": C, "ts": 1_780_000_002_000u64, "from": "carol", "priority": "high",
            "attachments": [attached(C, "a.diff"), attached(C, "notes.md")], "headline": "text"})
    );
    sandbox.refuses("bob", &[("inbox nobody", "nobody")]);
}

#[test]
fn past_fifty_rows_a_line_says_how_to_see_the_rest() {
    let sandbox = pair();
    (0..53).for_each(|number| sandbox.put("bob/inbox", &format!("17800000000{number:02}-aaaaaa.md"), "from: alice"));
    let rows = sandbox.run("bob", "inbox").ok();
    let (rows, last) = rows.trim_end().rsplit_once('\n').unwrap();
    assert!(rows.lines().count() == 50 && last.starts_with("3 more") && !last.contains('\t'), "{last}");
    assert_eq!(sandbox.bash(last.rsplit_once(": ").unwrap().1).run().ok().lines().count(), 53);
    assert_eq!(sandbox.run("bob", "inbox --json").json().as_array().unwrap().len(), 53);
}

#[test]
fn send_reply_and_read_need_no_message_before_them_unless_a_plugin_has_the_name() {
    let sandbox = pair();
    let question = sandbox.line("alice", "send bob -m --well?");
    let answer = sandbox.line("bob", &format!("reply {question} yes"));
    assert_eq!(sandbox.line("alice", &format!("read {answer}")), "yes");
    assert_eq!(sandbox.line("bob", &format!("read {question}")), "--well?");
    assert_eq!(sandbox.run("", "help send").ok(), sandbox.run("", "message send --help").ok());
    let plugin = "printf '#!/bin/sh\\necho plugin \"$@\"' > st-send; chmod +x st-send; PATH=$PWD:$PATH st send bob hi";
    assert_eq!(sandbox.bash(plugin).run().ok(), "plugin bob hi\n");
}

#[test]
fn a_wait_for_a_message_to_be_done_ends_when_it_is_archived() {
    let sandbox = pair();
    sandbox.put("bob/inbox", A, "from: alice");
    sandbox.run("bob", &format!("read {A}")).ok();
    sandbox.run("", "wait --done aaaaaa --timeout 0s").fails(124, "");
    let waiting = sandbox.st(&["wait", "--done", A]).start();
    sandbox.run("bob", &format!("message archive {A}")).ok();
    assert_eq!(waiting.wait().ok(), format!("bob/archive/{A}\n"));
    assert_eq!(sandbox.line("", &format!("wait --done bob/inbox/{A}")), format!("bob/archive/{A}"));
    let both = format!("wait --done {A} --reply-to {A}");
    sandbox.refuses("", &[(&format!("wait --done {B}"), "not found"), (&both, "mutually exclusive")]);
}

#[test]
fn a_day_is_a_time_in_the_local_zone() {
    let sandbox = pair();
    // A was sent at 20:26 UTC on 28 May 2026.
    sandbox.put("bob/archive", A, "from: alice");
    let new = format!("{}\n", sandbox.line("alice", "send bob text"));
    let names = |zone: &str, arguments: &str| {
        sandbox.bash(&format!("st {arguments} | cut -f1")).envs([("TZ", zone), ("ST_AGENT", "bob")]).run().ok()
    };
    let old = format!("{A}\n");
    assert_eq!(names("UTC0", "message search text --since 2026-05-28 --until 2026-05-28"), old);
    assert_eq!(names("JST-9", "message search --until 2026-05-28"), "");
    assert_eq!(names("JST-9", "message sent alice --until 2026-05-29"), old);
    assert_eq!(names("UTC0", "message search text --until 1780000000000"), old);
    assert_eq!(names("UTC0", "message search text --since 0001-01-01 --until 9999-12-31"), format!("{old}{new}"));
    assert_eq!(names("UTC0", "message search text --since yesterday --until today"), new);
    assert_eq!(names("UTC0", "message ls --since yesterday"), new);
    assert_eq!(names("UTC0", "watch bob --once --since yesterday"), new);
    assert_eq!(names("UTC0", "message archive trim --older-than 2026-05-28 --dry-run"), "");
    assert_eq!(names("UTC0", "message archive trim --older-than 2026-05-29 --dry-run"), old);
    assert_eq!(names("UTC0", "journal ls --since today") + &names("UTC0", "violations --since today"), "");
    sandbox.refuses(
        "bob",
        &[("message search x --until 2026-02-30", "--until must be"), ("violations --since x", "today")],
    );
}

#[test]
fn reading_names_the_attachments_wherever_they_are() {
    let sandbox = pair();
    let file = attached(A, "plan.pdf");
    sandbox.put("bob/archive", A, "from: alice");
    sandbox.put("bob/inbox", B, "from: alice");
    sandbox.write(format!("bob/inbox/{file}"), "x");
    assert!(sandbox.run("bob", "read aaaaaa").stderr.ends_with(&format!("# attachment: bob/inbox/{file}\n")));
    assert_eq!(sandbox.run("bob", "read aaaaaa --json").json()["message"]["attachments"], json!([file]));
    assert_eq!(sandbox.run("bob", "read bbbbbb --json").json()["message"], json!({"from": "alice", "body": "text\n"}));
}

#[test]
fn a_groups_copies_share_a_thread_and_are_no_replies() {
    let sandbox = pair();
    sandbox.put("bob/inbox", A, "from: alice\ncc: [bob, carol]");
    sandbox.put("carol/inbox", B, &format!("from: alice\ncc: [bob, carol]\ncopy-of: {A}"));
    sandbox.put("alice/inbox", C, &format!("from: carol\nin-reply-to: {B}"));
    sandbox.run("", &format!("wait --reply-to {A} --timeout 0s")).fails(124, "");
    sandbox.put("alice/inbox", D, &format!("from: bob\nin-reply-to: {A}"));
    let tree = format!("{A}\talice\t\n  {D}\tbob\t\n{B}\talice\t\n  {C}\tcarol\t\n");
    assert_eq!(sandbox.run("alice", "message thread cccccc --tree").ok(), tree);
    assert_eq!(sandbox.run("alice", "message thread cccccc --json").json()[1]["inReplyTo"], json!(null));
}
