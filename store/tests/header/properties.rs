//! What holds for every header.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_yaml::Value;
use smalltalk_store::Header;
use smalltalk_store::header::{Head, ThreadFields};

const KNOWN_TEXTS: [&str; 4] = ["from", "subject", "in-reply-to", "priority"];

/// Text made of what YAML and line readers trip over.
fn tricky_text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a",
        "b c",
        "é",
        " ",
        "\t",
        "\n",
        "\r",
        "\n  ",
        "\n- ",
        "---",
        "...",
        ":",
        ": ",
        "#",
        " #",
        "# ",
        ",",
        "'",
        "\"",
        "\\",
        "[",
        "]",
        "{",
        "}",
        "*",
        "&",
        "!",
        "|",
        ">",
        "%",
        "@",
        "`",
        "-",
        "?",
        "~",
        ".",
        "_",
        "0",
        "1",
        "e",
        "0x",
        "null",
        "true",
        "No",
        ".inf",
        "2026-01-02",
        "\0",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        "\u{feff}",
    ];
    let piece = prop_oneof![9 => select(PIECES).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    vec(piece, 1..6).prop_map(|pieces| pieces.concat())
}

fn typed_header() -> impl Strategy<Value = String> {
    const STARTS: &[&str] = &[
        "from: ",
        "Subject:",
        "subject: ",
        "in_reply_to: ",
        "tags: ",
        "priority: ",
        "x: ",
        "y:",
        "  z: ",
        "1: ",
        "null: ",
        "",
        "  ",
    ];
    vec((select(STARTS), tricky_text()), 1..5).prop_map(|lines| {
        lines.iter().fold("---\n".to_owned(), |text, (start, rest)| text + start + rest + "\n") + "---\n"
    })
}

fn nearly_plain_header() -> impl Strategy<Value = String> {
    let key = select(&["from", "FROM ", "subject", "in-reply-to", "In_Reply_To", "tags", "-", "---", " from"][..]);
    let value = select(
        &["", " Bob ", "1780000000000-abcdef.md", " <a/1780000000000-abcdef>", " |", " \"", " [", " 'a'", " bob # me"]
            [..],
    );
    let line = (key, prop_oneof![value.prop_map(String::from), tricky_text()]);
    vec(line, 0..5).prop_map(|lines| {
        lines.iter().fold("---\n".to_owned(), |text, (key, value)| text + key + ":" + value + "\n") + "---\nfrom: x\n"
    })
}

/// Asserts that our reader and a strict YAML parser both get `header` back from its rendering.
fn assert_reads_back(header: &Header) {
    let text = header.render().unwrap();
    let head = Head::parse(text.as_bytes(), true);
    assert_eq!(head.body_offset, text.len() as u64, "{text:?}");
    let ours = head.header.unwrap();
    let inside = &text[4..text.len() - 4];
    let strict: BTreeMap<String, Value> =
        serde_yaml::from_str(inside).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    for key in KNOWN_TEXTS {
        assert_eq!(ours.get(key), header.get(key), "{text:?}");
        let value = strict.get(key).map(|value| value.as_str().unwrap_or_else(|| panic!("{text:?}: {value:?}")));
        assert_eq!(value.filter(|value| !value.is_empty()), header.get(key), "{text:?}");
    }
    assert_eq!((ours.tags(), ours.get("x")), (header.tags(), header.get("x")), "{text:?}");
    let tags = strict.get("tags").map(|tags| tags.as_sequence().unwrap().clone()).unwrap_or_default();
    assert_eq!(tags, header.tags().iter().map(|tag| Value::from(tag.as_str())).collect::<Vec<_>>(), "{text:?}");
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_we_write_reads_back_exactly(from in "[0-9a-z][0-9ex.-]{0,3}[0-9]", subject in tricky_text(), x in tricky_text(), tags in vec(tricky_text(), 0..3)) {
        let mut header = Header::default();
        header.set_from(&from.parse().unwrap()).set("subject", &subject).set("x", &x).set_tags(&tags);
        assert_reads_back(&header);
        assert_eq!(ThreadFields::of_plain(header.render().unwrap().as_bytes()), Some((ThreadFields::from(&header), header.copy_of())));
    }

    #[test]
    fn what_we_rewrite_reads_back_exactly(text in typed_header()) {
        if let Some(header) = Head::parse(text.as_bytes(), true).header {
            assert_reads_back(&header);
        }
    }

    #[test]
    fn the_shortcut_for_plain_headers_reads_what_the_parser_does(text in prop_oneof![typed_header(), nearly_plain_header()]) {
        if let Some((fields, _)) = ThreadFields::of_plain(text.as_bytes()) {
            let header = Head::parse(text.as_bytes(), true).header.unwrap_or_default();
            assert_eq!(fields, ThreadFields::from(&header), "{text:?}");
        }
    }

    #[test]
    fn no_bytes_make_the_parser_panic(
        text in typed_header(),
        mark in select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]),
        damage in vec((any::<usize>(), any::<u8>()), 0..4),
        is_whole: bool,
    ) {
        let mut bytes = mark.to_vec();
        match mark {
            b"\xff\xfe" => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            b"\xfe\xff" => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            _ => bytes.extend(text.bytes()),
        }
        for (position, byte) in damage {
            let position = position % bytes.len();
            bytes[position] = byte;
        }
        let head = Head::parse(&bytes, is_whole);
        assert!(head.body_offset <= bytes.len() as u64);
        head.header.iter().for_each(assert_reads_back);
    }
}

#[test]
fn the_largest_adversarial_headers_are_read_and_rewritten() {
    let starts = ["subject: ", "subject: \"", "subject: |", "tags: ", "tags: [", "tags:", "x: ", "x:\n  "];
    let fillers = [
        "[", "{a: ", "\"", "\",", "',", "\\", "&a [*a,", "- ", "? ", "\n", "\n x", "\n- a", "\nk: \"", "\n k:", "\r",
        " ", " #a", "#",
    ];
    for (start, filler) in starts.into_iter().flat_map(|start| fillers.map(|filler| (start, filler))) {
        let text = format!("---\n{start}{}\nfrom: alice\n---\n", filler.repeat(65_000 / filler.len()));
        let header = Head::parse(text.as_bytes(), true).header.unwrap();
        assert_eq!(header.from(), Some("alice"), "{start:?} {filler:?}");
        // Quoting may take a header past the size limit, and that is the only way to fail.
        assert!(matches!(header.render(), Ok(_) | Err(smalltalk_store::Error::TooLarge(_))));
    }
}
