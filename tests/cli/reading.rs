//! `message ls` and `message read`.

use serde_json::json;

use crate::support::Sandbox;
use crate::{A, B, C, D, attached, pair};

fn inbox() -> Sandbox {
    let sandbox = pair();
    let header =
        format!("from: alice\nsubject: \"é\\tb\"\nin-reply-to: {D}\ntags: [ops, \"q 3\"]\npriority: high\nx: y");
    sandbox.put("bob/inbox", A, &header);
    sandbox.write(format!("bob/inbox/{B}"), "no header");
    sandbox.put("bob/inbox", "notes.md", "from: alice\nsubject: untrusted");
    for ignored in [".hidden.md", "notes.txt", &attached(A, "notes.md"), &attached(C, "json")] {
        sandbox.write(format!("bob/inbox/{ignored}"), "x");
    }
    sandbox
}

#[test]
fn ls_lists_messages_and_counts_them_on_stderr() {
    let sandbox = inbox();
    sandbox.run("bob", "message ls").prints(&format!("{A}\n{B}\nnotes.md\n"), "# 3 messages in inbox\n");
    sandbox.run("bob", "message ls --from alice").prints(&format!("{A}\n"), "# 1 message in inbox\n");
    sandbox.run("bob", "message ls --archive").prints("", "# 0 messages in archive\n");
    sandbox.run("bob", "message ls --from outside --count").prints("1\n", "");
    sandbox.run("bob", "message ls --with-subject").prints(
        &format!("{A} alice    Subject: é b\n{B} -        Subject: \nnotes.md outside  Subject: \n"),
        "# 3 messages in inbox\n",
    );
}

#[test]
fn since_takes_an_outside_message_by_its_mtime() {
    let sandbox = inbox();
    let file = std::fs::File::open(sandbox.root.join("bob/inbox/notes.md")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_millis(1_780_000_000_500)).unwrap();
    assert_eq!(sandbox.run("bob", "message ls --since 1780000000500").ok(), format!("{B}\nnotes.md\n"));
    assert_eq!(sandbox.run("bob", "message ls --since 1780000001000").ok(), format!("{B}\n"));
}

#[test]
fn ls_as_json_has_every_key_in_order() {
    let sandbox = inbox();
    let expected = format!(
        r#"[{{"filename":"{A}","ts":1780000000000,"from":"alice","subject":"é\tb","inReplyTo":"{D}","tags":["ops","q 3"],"priority":"high"}}]"#
    );
    sandbox.run("bob", "message ls --json --from alice").prints(&(expected + "\n"), "");
    let all = sandbox.run("bob", "message ls --json").json();
    assert_eq!((&all[1]["from"], &all[2]["from"], &all[2]["subject"]), (&json!(null), &json!("outside"), &json!(null)));
}

#[test]
fn orphans_are_attachments_without_their_message() {
    let (sandbox, orphan) = (inbox(), attached(C, "json"));
    sandbox.run("bob", "message ls --orphans").prints(&format!("{orphan}\n"), "# 1 orphan attachment in inbox\n");
    assert_eq!(
        sandbox.run("bob", "message ls --orphans --json").json(),
        json!([{"filename": orphan, "ts": 1_780_000_002_000_u64}])
    );
}

#[test]
fn read_puts_the_header_on_stderr() {
    let sandbox = inbox();
    let header = format!(
        "# inbox/{A}\nto:          bob  (derived from path)\nts:          1780000000000  (derived from filename)\n\
         from:        alice\nsubject:     é b\nin-reply-to: {D}\ntags:        ops,q 3\npriority:    high\n\n\
         # attachment: bob/inbox/1780000000000-aaaaaa.notes.md\n"
    );
    sandbox.run("", &format!("message read bob {A}")).prints("text\n", &header);
    sandbox
        .run("bob", &format!("message read {B}"))
        .prints("no header", &format!("# inbox/{B} (untyped: no frontmatter)\n"));
    let whole = sandbox.read("bob/inbox/notes.md");
    sandbox.run("bob", "message read notes.md").prints(&whole, "# inbox/notes.md (outside: non-canonical filename)\n");
    sandbox.run("bob", &format!("message read {A} --raw")).prints(&sandbox.read(format!("bob/inbox/{A}")), "");
}

#[test]
fn read_as_json_leaves_out_what_is_absent() {
    let sandbox = inbox();
    let bare = "1780000009000-eeeeee.md";
    sandbox.write(format!("bob/archive/{bare}"), b"---\npriority: top\n---\na\xffb");
    let notes = attached(A, "notes.md");
    let start = r#""identity":"bob","folder":"#;
    let full = format!(
        r#""from":"alice","body":"text\n","subject":"é\tb","inReplyTo":"{D}","tags":["ops","q 3"],"priority":"high","attachments":["{notes}"]"#
    );
    for (name, folder, message) in [(A, "inbox", full.as_str()), (bare, "archive", "\"from\":\"\",\"body\":\"aÿb\"")] {
        let expected = format!("{{\"filename\":\"{name}\",{start}\"{folder}\",\"message\":{{{message}}}}}\n");
        sandbox.run("bob", &format!("message read {name} --json")).prints(&expected, "");
    }
}

#[test]
fn twins_are_never_shown_and_go_when_they_are_met() {
    let sandbox = pair();
    for (name, archived) in [(A, "from: alice"), (B, "from: alice"), (C, "from: other")] {
        sandbox.put("bob/inbox", name, "from: alice");
        sandbox.put("bob/archive", name, archived);
    }
    assert_eq!(sandbox.run("", "agents --json --enrich").json()[1]["inbox"], 1);
    assert_eq!(sandbox.run("bob", &format!("message read {A} --json")).json()["folder"], "archive");
    assert_eq!(sandbox.names("bob/inbox"), [B, C]);
    sandbox.run("bob", "message ls --count").prints("1\n", "");
    assert_eq!(sandbox.names("bob/inbox"), [C]);
    assert_eq!(sandbox.run("bob", &format!("message read {C} --json --archive")).json()["message"]["from"], "other");
}

#[test]
fn bad_requests_to_list_or_read_are_refused() {
    inbox().refuses(
        "bob",
        &[
            ("message ls --since -1", "--since must be a unix-ms integer"),
            ("message ls --json --count", "--count and --json are mutually exclusive"),
            ("message ls --with-subject --json", "--json and --with-subject are mutually exclusive"),
            ("message ls --from a --orphans", "--orphans and --from are mutually exclusive"),
            (&format!("message read {A} --json --raw"), "--raw and --json are mutually exclusive"),
            ("message read", "<filename> required"),
            ("message read bob", "<filename> required"),
            ("message read nobody", "<filename> required"),
            ("message read a b c", "too many arguments"),
            ("message read bob notes.txt", "invalid filename: notes.txt"),
            ("message read .hidden.md", "invalid filename: .hidden.md"),
            (&format!("message read {}", attached(A, "notes.md")), "invalid filename"),
            (&format!("message read {D}"), &format!("not found in inbox or archive: {D}")),
        ],
    );
}
