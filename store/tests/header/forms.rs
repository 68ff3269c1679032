//! Each way in which people and editors write a header reads as the clean form does.

use std::ops::ControlFlow;

use smalltalk_store::header::Head;
use smalltalk_store::{Dir, Document, FileName, Header};

const PARENT: &str = "1780000000000-abcdef";
const CLEAN: &str =
    "---\nfrom: alice\nsubject: café\nin-reply-to: 1780000000000-abcdef.md\ntags: [a, b]\n---\ndéjà\n---\nvu\n";

fn open(bytes: &[u8]) -> Document {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("x.md"), bytes).unwrap();
    let dir = Dir::open(folder.path()).unwrap().unwrap();
    Document::open(&dir, &FileName::new("x.md").unwrap()).unwrap().unwrap()
}

fn streamed(document: &Document) -> String {
    let mut text = String::new();
    let flow = document.for_each_text(|piece| {
        text.push_str(piece);
        ControlFlow::<()>::Continue(())
    });
    assert!(flow.unwrap().is_continue());
    text
}

fn header(lines: &str) -> Header {
    Head::parse(format!("---\n{lines}\n---\n").as_bytes(), true).header.unwrap()
}

#[track_caller]
fn assert_reads_clean(bytes: &[u8]) {
    let (document, shown) = (open(bytes), bytes.escape_ascii());
    let header = document.header().unwrap_or_else(|| panic!("untyped: {shown}"));
    assert_eq!((header.from(), header.subject()), (Some("alice"), Some("café")), "{shown}");
    assert_eq!(header.in_reply_to().unwrap().to_string(), PARENT, "{shown}");
    assert_eq!(header.tags(), ["a", "b"], "{shown}");
    assert_eq!([document.body_text().unwrap(), streamed(&document)], ["déjà\n---\nvu\n"; 2], "{shown}");
}

#[test]
fn any_encoding_and_line_end_reads_as_the_same_text() {
    for text in [CLEAN.to_owned(), CLEAN.replace('\n', "\r\n"), CLEAN.replace('\n', "\r")] {
        let marked = format!("\u{feff}{text}");
        assert_reads_clean(text.as_bytes());
        assert_reads_clean(marked.as_bytes());
        assert_reads_clean(&marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_reads_clean(&marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
        assert_reads_clean(&encoding_rs::WINDOWS_1252.encode(&text).0);
    }
}

#[test]
fn loose_spellings_read_as_the_clean_one() {
    let parent = format!("{PARENT}.md");
    for (clean, loose) in [
        ("---\nfrom", "\n \n---  \nfrom"),
        ("---\ndéjà", "--- \t\ndéjà"),
        ("from: ", "From:"),
        ("alice", "Alice "),
        ("subject", "Subject"),
        ("in-reply-to", "In-Reply-To"),
        ("in-reply-to", "in_reply_to"),
        ("café", "'café'"),
        ("café", "\"caf\\u00e9\""),
        ("café", ">\n  café"),
        ("café", "|-\n  café"),
        ("café", "\n  café"),
        ("alice", "alice  # me"),
        ("alice", "'alice' # me"),
        (&parent, &format!("{parent} #2")),
        (&parent, &format!("{PARENT}\t# the plan")),
        ("[a, b]", "[a, b] #both"),
        ("[a, b]", "a, b # it's both, c"),
        ("[a, b]", "# two\n  - a # one\n  # none\n  - b"),
        ("[a, b]", "a, b"),
        ("[a, b]", "\"a,b\""),
        ("[a, b]", "['a', \"b\"]"),
        (" [a, b]", "\n  - a\n  - b"),
        (" [a, b]", "\n- a\n- b"),
        (&parent, PARENT),
        (&parent, &format!("bob/inbox/{parent}")),
        (&parent, &format!("<{parent}>")),
        ("subject", "a broken line\n# a comment\n\nx-unknown: 1\nsubject"),
        ("from: alice", "from: bob\nfrom: alice\nmeta:\n  from: mallory"),
        ("from: alice", "from: alice\n  from: mallory"),
    ] {
        assert_reads_clean(CLEAN.replacen(clean, loose, 1).as_bytes());
    }
}

#[test]
fn a_value_is_all_the_text_after_its_key() {
    for text in [
        "re: deploy",
        "fix #42",
        "[urgent] go",
        "@bob *now*",
        "007",
        "no",
        "null",
        "1.10",
        "2026-01-02",
        "*a",
        "&a b",
        "{a: b}",
        "'a' or 'b'",
    ] {
        assert_eq!(header(&format!("subject: {text}")).subject(), Some(text));
    }
    assert_eq!(header("from: 007").sender().unwrap().as_str(), "007");
}

#[test]
fn quotes_blocks_and_continuations_have_their_yaml_meaning() {
    for (typed, meaning) in [
        ("'it''s'", "it's"),
        (r#""a\"b\\c\td\qe""#, "a\"b\\c\tdqe"),
        (">\n  one\n  two", "one two"),
        ("|\n  one\n  two", "one\ntwo"),
        ("one\n  two", "one two"),
        ("\"one\n  two\"", "one two"),
    ] {
        assert_eq!(header(&format!("subject: {typed}\nfrom: alice")).subject(), Some(meaning));
    }
}

#[test]
fn unknown_keys_and_broken_lines_survive_a_rewrite() {
    let rendered = header("From: Alice\nticket: 42\noops").render().unwrap();
    assert_eq!(rendered, "---\nfrom: alice\nticket: 42\n# oops\n---\n");
}

#[test]
fn a_header_may_end_the_file() {
    assert_eq!(open(b"---\nfrom: alice\n---").header().unwrap().from(), Some("alice"));
}

#[test]
fn a_missing_malformed_or_huge_header_leaves_all_the_text_as_body() {
    let huge = format!("---\nsubject: {}\n---\nx", "x".repeat(64 << 10));
    let notes = [
        "---\nDo not deploy today.\nReason: the disk is full\n---\n",
        "---\nNote: two things\n* disk\n* keys\n---\n",
        "---\nhttps://example.com/plan\n---\n",
        "---\n12:30 standup\n---\n",
    ];
    for text in ["", "hello\n---\nfrom: a\n---\n", "---\nfrom: alice\n", "---\njust prose\n---\n", &huge]
        .into_iter()
        .chain(notes)
    {
        let document = open(text.as_bytes());
        assert!(document.header().is_none());
        assert_eq!(document.body_text().unwrap(), text);
    }
}

#[test]
fn a_streamed_body_is_right_where_a_read_splits_a_character_or_a_line_end() {
    for padding in (64 << 10) - 4..=64 << 10 {
        let padding = "x".repeat(padding);
        assert!(streamed(&open(format!("---\r\n---\r\n{padding}é\r\n").as_bytes())) == format!("{padding}é\n"));
    }
}

#[test]
fn a_streamed_body_is_right_where_a_read_splits_utf16() {
    for padding in (32 << 10) - 4..=32 << 10 {
        let padding = "x".repeat(padding);
        let text = format!("\u{feff}---\r\n---\r\n{padding}🙂\r\n");
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let document = open(&text.encode_utf16().flat_map(order).collect::<Vec<_>>());
            assert!(streamed(&document) == format!("{padding}🙂\n"));
            assert!(std::io::read_to_string(document.body()).unwrap() == format!("{padding}🙂\r\n"));
        }
    }
}

#[test]
fn a_body_need_not_have_its_headers_encoding() {
    for subject in [&b"cafe"[..], "café".as_bytes(), b"caf\xe9"] {
        for (body, text) in [
            (&b"d\xe9j\xe0 \x80"[..], "déjà €"),
            ("déjà €".as_bytes(), "déjà €"),
            (b"\xff\xfed\0\xe9\0", "dé"),
            (b"d\xc3\xa9j\xc3\xa0 \xff", "déjà \u{fffd}"),
        ] {
            let document = open(&[b"---\nsubject: ", subject, b"\n---\n", body].concat());
            assert_eq!([document.body_text().unwrap(), streamed(&document)], [text; 2]);
        }
    }
    assert_eq!(open("aé".as_bytes()).body_start(2).unwrap(), "a");
}

#[test]
fn a_hash_starts_a_comment_only_after_a_word() {
    for (line, value) in [
        ("status: blocked  # waiting for keys", Some("blocked")),
        ("status: # none yet", None),
        ("priority: High #1", Some("high")),
        ("due: 2026-01-02 # or sooner", Some("2026-01-02")),
        ("from: Agent #3", Some("Agent #3")),
        ("from: \"a # b\"", Some("a # b")),
        ("subject: fix # 42", Some("fix # 42")),
        ("title: fix #42", Some("fix #42")),
        ("url: https://example.com/#top # the plan", Some("https://example.com/#top")),
    ] {
        assert_eq!(header(line).get(line.split_once(':').unwrap().0), value, "{line}");
    }
    assert_eq!(header("tags: #ops, c#, 'a # b', #42").tags(), ["#ops", "c#", "a # b", "#42"]);
    assert_eq!(header("from: alice # me").render().unwrap(), "---\n# me\nfrom: alice\n---\n");
}

#[test]
fn any_key_of_ours_makes_a_header_of_a_block_with_prose() {
    for key in ["subject", "status", "due", "title", "topic", "url", "relation"] {
        assert_eq!(header(&format!("a broken line\n{key}: x")).get(key), Some("x"));
    }
    assert_eq!(header("# a comment\nticket: 42").get("ticket"), Some("42"));
}
