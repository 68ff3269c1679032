//! A positional `-`.

use crate::pair;
use crate::support::Run;

#[test]
fn a_positional_dash_is_stdin_for_every_verb_that_takes_a_text() {
    for (verb, input, files) in [
        ("message send bob -", "report", "bob/inbox/*"),
        ("message reply $(st message send alice hi --from bob) -", "report", "bob/inbox/*"),
        ("journal new -", "report", "alice/journal/*"),
        ("journal new - --stdin", "report", "alice/journal/*"),
        ("task new -", "report", "alice/tasks/*"),
        ("resource add -", "https://example.com/report", "alice/resources/*"),
        ("context write -", "report", "alice/context/now.md"),
        ("context write alice -", "report", "alice/context/now.md"),
    ] {
        let script = format!("echo {input} | st {verb} > /dev/null; cat $ST_ROOT/{files}");
        let written = pair().bash(&script).env("ST_AGENT", "alice").run().ok();
        assert!(written.contains(input), "{verb}: {written}");
    }
}

#[test]
fn a_dash_as_a_flags_value_is_text() {
    let sandbox = pair();
    let name = sandbox.st_as("alice", &["message", "send", "bob", "-m", "-"]).run_with("report").ok();
    assert_eq!(sandbox.read(format!("bob/inbox/{}", name.trim())), "---\nfrom: alice\n---\n-\n");
}

#[test]
fn a_dash_waits_for_a_slow_writer() {
    let script =
        "(sleep 0.2; echo late) | ST_STDIN_TIMEOUT_MS=1 st message send bob - > /dev/null; st message next bob";
    assert_eq!(pair().bash(script).env("ST_AGENT", "alice").run().ok(), "late\n");
}

#[test]
fn a_dash_with_nothing_on_stdin_or_beside_another_text_is_refused() {
    pair().refuses(
        "alice",
        &[
            ("message send bob -", "body is empty"),
            ("message send bob - -m hi", "unexpected arg: -"),
            ("journal new -", "body"),
            ("task new -", "title"),
            ("context write alice text", "unexpected arg: text"),
        ],
    );
}
