//! Naming a message, `message thread`, `message sent` and `message search`.

use serde_json::json;

use crate::support::{Run, Sandbox};
use crate::{A, B, C, D, pair};

/// B and C answer A, and D answers B.
fn conversation() -> Sandbox {
    let sandbox = pair();
    sandbox.put("bob/archive", A, "from: alice\nsubject: Plan\ntags: [ops]");
    sandbox.put("alice/inbox", B, &format!("from: bob\nsubject: re: Plan\nin-reply-to: {A}"));
    sandbox.put("alice/archive", C, &format!("from: carol\nin-reply-to: {A}"));
    sandbox.write(format!("bob/inbox/{D}"), format!("---\nfrom: alice\nin-reply-to: {B}\n---\nÉtude of the plan\n"));
    sandbox
}

#[test]
fn a_message_is_named_by_its_id_a_path_or_its_last_six_characters() {
    let sandbox = conversation();
    for (agent, reference) in [
        ("bob", "1780000000000-aaaaaa".into()),
        ("bob", "aaaaaa".into()),
        ("", "bob aaaaaa".into()),
        ("", format!("$ST_ROOT/bob/archive/{A}")),
        ("alice", format!("bob/inbox/{A}")),
        ("alice", format!("../root/bob/archive/{A}")),
    ] {
        assert_eq!(sandbox.run(agent, &format!("message read {reference} --json")).json()["filename"], A);
        assert_eq!(sandbox.run(agent, &format!("message thread {reference}")).ok().lines().count(), 4);
        sandbox.run(agent, &format!("message archive {reference}")).ok();
    }
    sandbox.bash(&format!("cd $ST_ROOT/bob/archive; st message read ./{A}")).run().ok();
    let name = sandbox.line("bob", "message send carol x --in-reply-to cccccc");
    assert!(sandbox.read(format!("carol/inbox/{name}")).contains(C));
}

#[test]
fn a_reference_never_leaves_the_tree_or_guesses() {
    let sandbox = conversation();
    sandbox.put("bob/inbox", "1780000009000-aaaaaa.md", "from: alice");
    sandbox.put("bob/inbox", "notes.md", "from: alice");
    std::fs::write(sandbox.home.join("notes.md"), "private").unwrap();
    sandbox.refuses(
        "bob",
        &[
            (
                "message archive aaaaaa",
                &format!("ambiguous; use one of: bob/archive/{A}, bob/inbox/1780000009000-aaaaaa.md"),
            ),
            ("message read bob zzzzzz", "not found in inbox or archive"),
            ("message read ~/notes.md", "invalid filename"),
            ("message read bob /etc/passwd", "invalid filename"),
            (&format!("message read bob ../{A}"), "invalid filename"),
            (&format!("message read ../../alice/inbox/{B}"), "invalid filename"),
            (&format!("message read bob $ST_ROOT/alice/inbox/{B}"), "not found in inbox or archive"),
            ("message thread notes.md", "invalid filename"),
            ("message thread 1780000009999-zzzzzz.md", "not found in inbox or archive"),
        ],
    );
}

#[test]
fn any_member_gives_the_whole_thread() {
    let sandbox = conversation();
    let [a, b, c, d] = [
        format!("{A}\talice\tPlan\n"),
        format!("{B}\tbob\tre: Plan\n"),
        format!("{C}\tcarol\t\n"),
        format!("{D}\talice\t\n"),
    ];
    for member in [A, B, C, D] {
        sandbox.run("bob", &format!("message thread {member}")).prints(&format!("{a}{b}{c}{d}"), "");
        sandbox.run("bob", &format!("message thread {member} --tree")).prints(&format!("{a}  {b}    {d}  {c}"), "");
    }
    assert_eq!(
        sandbox.run("bob", &format!("message thread {A} --tree --json")).json()[2],
        json!({"filename": D, "ts": 1_780_000_003_000_u64, "from": "alice", "subject": null, "inReplyTo": B,
               "identity": "bob", "folder": "inbox", "depth": 2})
    );
}

#[test]
fn sent_finds_mail_in_every_inbox_and_archive_once() {
    let sandbox = conversation();
    sandbox.write(format!("bob/inbox/{A}"), sandbox.read(format!("bob/archive/{A}")));
    sandbox.put("bob/inbox", "forged.md", "from: alice");
    sandbox.run("alice", "message sent").prints(&format!("{A}\tbob\tPlan\n{D}\tbob\t\n"), "");
    assert_eq!(
        sandbox.run("", "message sent bob --json").json(),
        json!([{"filename": B, "ts": 1_780_000_001_000_u64, "from": "bob", "subject": "re: Plan", "inReplyTo": A,
                "tags": [], "priority": null, "identity": "alice", "folder": "inbox"}])
    );
}

#[test]
fn search_wants_every_word_and_every_filter() {
    let sandbox = conversation();
    sandbox.run("", "message search ops").prints(&format!("{A}\talice\tbob\tPlan\n"), "");
    for (query, expected) in [
        ("PLAN", &[A, B, D][..]),
        ("'plan éTUDE'", &[D]),
        ("plan text", &[A, B]),
        ("plan --from alice", &[A, D]),
        ("text --to alice", &[B, C]),
        ("--tag ops", &[A]),
        ("plan --since 1780000001000", &[B, D]),
        ("plan --since 9999w", &[A, B, D]),
        ("subject", &[]),
        ("'p.an'", &[]),
    ] {
        let found = sandbox.run("", &format!("message search {query}")).ok();
        assert_eq!(found.lines().map(|line| &line[..A.len()]).collect::<Vec<_>>(), expected, "{query}");
    }
    sandbox.refuses(
        "",
        &[("message search", "<words> is required"), ("message search x --since soon", "--since must be")],
    );
}

#[test]
fn search_finds_a_word_that_spans_two_reads() {
    let sandbox = pair();
    sandbox.write(format!("bob/inbox/{A}"), format!("{}nÉédle", "x".repeat((64 << 10) - 2)));
    assert_eq!(sandbox.run("", "message search nééDLE --json").json()[0]["filename"], A);
}

#[test]
fn a_search_goes_by_what_a_file_means_and_not_by_its_bytes() {
    let sandbox = pair();
    sandbox.put("bob/inbox", A, r#"subject: "caf\u00e9""#);
    sandbox.put("bob/inbox", B, "subject: 'it''s'\nnote: hidden");
    sandbox.write(format!("bob/inbox/{C}"), b"---\r\nnote: hidden\r\n---\r\nCAF\xc9\r\n");
    sandbox.write(format!("bob/inbox/{D}"), "\n\n---\nnote: hidden\n---\nIt's\n---\nΟΔΟΣ\n");
    for (word, names) in [("café", &[A, C][..]), ("it\\'s", &[B, D]), ("hidden", &[]), ("οδοσ", &[D])] {
        let found = sandbox.run("", &format!("message search {word} | cut -f1")).ok();
        assert_eq!(found.lines().collect::<Vec<_>>(), names, "{word}");
    }
}

#[test]
fn a_search_matches_both_forms_of_an_accent() {
    for (written, other) in [("CAFE\u{301}", "café"), ("café", "cafe\u{301}"), ("\u{1112}\u{1161}\u{11ab}", "한")] {
        let sandbox = pair();
        sandbox.write(format!("bob/inbox/{A}"), format!("---\nfrom: alice\n---\n{written}\n"));
        sandbox.put("bob/inbox", B, &format!("subject: {written}"));
        sandbox.put("bob/inbox", C, &format!("tags: [{}]", written.to_lowercase()));
        // One read ends between the last letter and its accent.
        let last = written.char_indices().last().unwrap().0;
        sandbox.write(format!("bob/inbox/{D}"), format!("{}{written}", "x".repeat((64 << 10) - last)));
        for word in [written, other] {
            sandbox.run("", &format!("message search {word} | cut -f1")).prints(&format!("{A}\n{B}\n{C}\n{D}\n"), "");
        }
        assert_eq!(sandbox.line("", &format!("message search --tag {other} | cut -f1")), C);
    }
}
