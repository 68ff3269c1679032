//! `st resource`, `st context` and `st journal`.

use crate::support::{Run, Sandbox};
use crate::{A, pair};

#[test]
fn a_resource_is_added_read_and_removed() {
    let sandbox = pair();
    let flags = "--relation owns --tag a,b --tag c --title 'The PR' --body-stdin < <(printf why)";
    let name = sandbox.line("alice", &format!("resource add https://example.com/9 {flags}"));
    let header = "---\nurl: \"https://example.com/9\"\ntitle: \"The PR\"\ntags: [a, b, c]\nrelation: owns\n---\n";
    assert_eq!(sandbox.read(format!("alice/resources/{name}")), format!("{header}why"));
    let text = "url: https://example.com/9\ntitle: The PR\ntags: a, b, c\nrelation: owns\n\nwhy\n";
    sandbox.run("bob", &format!("resource read alice {name}")).prints(text, "");
    sandbox.run("bob", "resource ls alice").prints(&format!("{name}\n"), "");
    sandbox.refuses("bob", &[(&format!("resource rm {name}"), &format!("resource not found: bob/resources/{name}"))]);
    sandbox.run("alice", &format!("resource remove {name}")).prints(&format!("alice/{name}: removed\n"), "");
    sandbox.run("alice", "resource ls --json").prints("[]\n", "");

    let name = sandbox.line("alice", "resource add mailto:bob@example.com");
    sandbox.run("alice", &format!("resource read {name}")).prints("url: mailto:bob@example.com\n", "");
    assert_eq!(
        sandbox.line("alice", &format!("resource read {name} --json")),
        format!(
            r#"{{"identity":"alice","filename":"{name}","url":"mailto:bob@example.com","title":null,"tags":[],"relation":null,"body":""}}"#
        )
    );
}

#[test]
fn context_keeps_the_present_and_a_log_of_decisions() {
    let sandbox = pair();
    sandbox.run("bob", "context read --full").prints("", "");
    let line = sandbox.run("bob", "context append --decision ' use sqlite. ' --why 'one file..'").ok();
    let (time, text) = line.strip_prefix("- ").unwrap().split_once(' ').unwrap();
    assert_eq!((time.len(), text), (24, "use sqlite. why: one file..\n"));
    let millis = time.parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert!(sandbox.names("bob/context/decisions")[0].starts_with(&millis.to_string()));
    sandbox.run("bob", "context read --full").prints(&format!("# decisions/\n{line}"), "");

    let wrote = format!("wrote 3 bytes to {}/bob/context/now.md\n", sandbox.root.display());
    sandbox.st_as("bob", &["context", "write"]).run_with("é").prints(&wrote, "");
    sandbox.write("bob/context/decisions/blank.md", " \n");
    sandbox.run("", "context read bob").prints("é\n", "");
    sandbox.run("bob", "context read --decisions").prints(&line, "");
    sandbox.run("bob", "context read --full").prints(&format!("# now.md\né\n\n\n# decisions/\n{line}"), "");
}

#[test]
fn a_journal_entry_is_named_after_its_first_words() {
    let sandbox = pair();
    for (arguments, slug, text) in [
        ("' Shipped it! '", "shipped-it", "Shipped it!\n"),
        ("日本語", "entry", "日本語\n"),
        ("--stdin --slug '../My Slug' --tag a --topic t <<<x", "my-slug", "---\ntopic: t\ntags: [a]\n---\nx\n"),
    ] {
        let name = sandbox.line("bob", &format!("journal new {arguments}"));
        assert_eq!(name[13..], format!("-{slug}.md"));
        sandbox.run("", &format!("journal cat bob {name}")).prints(text, "");
    }
    let name = sandbox.st_as("bob", &["journal", "new", "--edit"]).env("VISUAL", "echo typed >").run().ok();
    assert_eq!(sandbox.read(format!("bob/journal/{}", name.trim())), "typed\n");
}

#[test]
fn a_journal_reads_newest_first() {
    let (sandbox, old, new) = (pair(), "1780000000000-old.md", "1780000001000-new.md");
    sandbox.write(format!("bob/journal/{old}"), "first");
    sandbox.put("bob/journal", new, "topic: x\ntags: [a, b]");
    sandbox.write("bob/journal/stray.md", "");
    sandbox.run("bob", "journal ls").prints(&format!("{new}\n{old}\n"), "");
    sandbox.run("", "journal ls bob --since 1780000001000").prints(&format!("{new}\n"), "");
    let newest = format!("── {new} ──\ntopic: x\ntags: a, b\n\ntext\n");
    sandbox.run("bob", "journal tail -n 1").prints(&newest, "");
    sandbox.run("bob", "journal tail").prints(&format!("{newest}\n── {old} ──\nfirst\n"), "");
    sandbox.run("", "journal tail nobody").prints("", "");
}

#[test]
fn bad_notes_are_refused() {
    Sandbox::new().refuses(
        "bob",
        &[
            ("resource add", "resource add requires a <url>"),
            ("resource add example.com", "invalid resource url: \"example.com\""),
            ("resource add 'note: two words'", "invalid resource url"),
            ("resource read bob", "resource read requires [<identity>] <filename>"),
            ("resource read x.md", "invalid filename"),
            ("resource rm", "resource rm requires a <filename>"),
            (&format!("resource rm ../inbox/{A}"), "invalid filename"),
            ("context append --why y", "--decision <text> is required"),
            ("context append --decision x --why ' '", "--why is required and cannot be empty"),
            (r"context append --decision $'x\ny' --why z", "must be single lines"),
            ("journal new", "body is required"),
            ("journal new ' '", "body is required"),
            ("journal new x --stdin", "mutually exclusive"),
            ("journal new --edit", "$EDITOR or $VISUAL must be set"),
            ("journal ls --since x", "--since must be a non-negative integer"),
            ("journal tail -n 0", "-n must be a positive integer"),
            ("journal cat", "<filename> is required"),
            ("journal cat x.md", "invalid journal filename: x.md"),
            (&format!("journal cat alice {A}"), &format!("journal entry not found: alice/{A}")),
        ],
    );
}
