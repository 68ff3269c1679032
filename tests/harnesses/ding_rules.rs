//! What `st ding` types and when, seen through a stand-in for `pty` that logs its arguments.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{backdate, name, put_first_on_path, source};

const PTY: &str = r#"
IFS='|'
case $1 in
  peek) if [ -e working ]; then echo "$$"; else cat screen; fi ;;
  send) [ ! -e broken ] || exit 1; printf '%s\0' "$*" >>sent ;;
esac"#;

const RETURN: &str = "send|main|--with-delay|0.5|--seq|key:return\0";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_agents(&["bob"]);
    sandbox.program("pty", PTY);
    sandbox.put("screen", "");
    sandbox
}

fn ding(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.st_as("bob", &["ding", "main", "--interval", "20"]);
    put_first_on_path(&mut command, &sandbox.home.join("bin"));
    command.envs([("ST_DING_DEBUG", "1"), ("ST_DING_PEEK_DIFF_MS", "1"), ("ST_DING_HOLD_RETRY_MS", "20")]);
    command
}

#[track_caller]
fn start(command: &mut Command) -> Background {
    let ding = command.start();
    logs(&ding, "watching bob/inbox", 1);
    ding
}

#[track_caller]
fn logs(ding: &Background, phrase: &str, times: usize) {
    eventually(&format!("ding logs {phrase}"), || ding.stderr().matches(phrase).count() >= times);
}

/// What was submitted, once there are `count` Returns.
#[track_caller]
fn sent(sandbox: &Sandbox, count: usize) -> Vec<String> {
    eventually(&format!("{count} are sent"), || sandbox.get("sent").matches(RETURN).count() >= count);
    let all = sandbox.get("sent");
    all.split_inclusive(RETURN).filter_map(|sends| sends.strip_suffix(RETURN)).map(String::from).collect()
}

fn typed(line: &str) -> String {
    format!("send|main|--seq|[DING] {line}\0")
}

fn notice(id: &str, subject: &str, sender: &str) -> String {
    typed(&format!("new smalltalk message: [id:{id}] {subject} (from {sender}); check your inbox"))
}

fn from_alice(number: usize) -> String {
    notice(&format!("{number:06}"), "(no subject)", "alice")
}

#[test]
fn each_arrival_is_one_plain_line_and_a_signal_exits_0_leaving_the_status() {
    let sandbox = sandbox();
    sandbox.write("bob/status", "away");
    let ding = start(&mut ding(&sandbox));
    sandbox.mail(1, "from: alice\nsubject: \"a\\r\\n\\u001b[0m \\t b\"");
    sandbox.mail(2, &format!("from: {}\nsubject: {}", "x".repeat(99), "é".repeat(200)));
    sandbox.mail(3, "in-reply-to: junk");
    sandbox.write(format!("bob/archive/{}", name(4)), "twin");
    sandbox.write(format!("bob/inbox/{}", name(4)), "twin");
    sandbox.write("bob/inbox/my\nnotes.md", "---\nfrom: alice\n---\n");
    let expected = [
        notice("000001", "\"a 0m b\"", "alice"),
        notice("000002", &format!("\"{}\"", "é".repeat(160)), &format!("\"{}\"", "x".repeat(80))),
        notice("000003", "(no subject)", "unknown"),
        notice("my-notes", "(no subject)", "outside"),
    ];
    assert_eq!(sent(&sandbox, 4), expected);
    ding.signal(Signal::TERM);
    ding.wait().ok();
    assert_eq!(sandbox.read("bob/status"), "away");
}

#[test]
fn at_start_only_mail_newer_than_the_status_is_announced() {
    let sandbox = sandbox();
    sandbox.write("bob/status", "away\n");
    backdate(&sandbox.root.join("bob/status"), 60);
    sandbox.mail(1, "from: alice");
    sandbox.mail(2, "from: alice");
    sandbox.write("bob/inbox/9000000000000-future.md", "x");
    for old in [&name(1), "9000000000000-future.md"] {
        backdate(&sandbox.root.join("bob/inbox").join(old), 120);
    }
    let _ding = start(&mut ding(&sandbox));
    assert_eq!(sent(&sandbox, 2), [from_alice(2), notice("future", "(no subject)", "unknown")]);
}

#[test]
fn busy_and_dnd_queue_notices_in_order_of_arrival_and_archived_mail_drops_out() {
    for status in ["busy", "dnd"] {
        let sandbox = sandbox();
        sandbox.write("bob/status", status);
        let ding = start(&mut ding(&sandbox));
        for number in [3, 2, 1] {
            sandbox.mail(number, "from: alice\npriority: high");
            logs(&ding, &format!("arrived: {}", name(number)), 1);
        }
        sandbox.st_as("bob", &["message", "archive", &name(2)]).run().ok();
        assert_eq!(sandbox.get("sent"), "");
        sandbox.st_as("bob", &["status", "--set", "away"]).run().ok();
        assert_eq!(sent(&sandbox, 2), [from_alice(3), from_alice(1)]);
    }
}

#[test]
fn more_than_five_at_once_are_one_line_and_the_next_is_its_own() {
    for count in [5, 6, 10_000] {
        let sandbox = sandbox();
        (1..=count).for_each(|number| sandbox.mail(number, "from: alice"));
        let _ding = start(ding(&sandbox).env("ST_DING_RESCAN_INTERVAL_MS", "0"));
        let mut expected = match count {
            5 => (1..=5).map(from_alice).collect(),
            _ => vec![typed(&format!(
                "{count} new smalltalk messages: [id:{count:06}] (newest from alice); check your inbox"
            ))],
        };
        sent(&sandbox, expected.len());
        sandbox.mail(0, "from: alice");
        expected.push(from_alice(0));
        assert_eq!(sent(&sandbox, expected.len()), expected);
    }
}

#[test]
fn mail_that_stays_is_announced_again_with_the_same_id() {
    let sandbox = sandbox();
    sandbox.mail(1, "from: alice");
    let _ding = start(ding(&sandbox).envs([("ST_DING_RESCAN_INTERVAL_MS", "10"), ("ST_DING_RESCAN_QUIET_MS", "20")]));
    assert_eq!(sent(&sandbox, 3)[..3], [1, 1, 1].map(from_alice));
}

#[test]
fn a_send_is_tried_five_times_and_then_left_to_the_rescan() {
    let sandbox = sandbox();
    sandbox.put("broken", "");
    sandbox.mail(1, "from: alice");
    let ding = start(ding(&sandbox).env("ST_DING_RESCAN_INTERVAL_MS", "200"));
    let giving_up = format!("giving up on {}", name(1));
    logs(&ding, &giving_up, 1);
    assert_eq!(ding.stderr().split(&giving_up).next().unwrap().matches("st ding: send failed").count(), 5);
    fs::remove_file(sandbox.home.join("broken")).unwrap();
    assert_eq!(sent(&sandbox, 1), [from_alice(1)]);
}

#[test]
fn a_changing_screen_holds_all_but_urgent_mail() {
    let sandbox = sandbox();
    sandbox.put("screen", "> \n");
    sandbox.put("working", "");
    sandbox.mail(1, "from: alice");
    let ding = start(&mut ding(&sandbox));
    logs(&ding, "Hold:", 5);
    sandbox.mail(2, "from: alice\npriority: high");
    assert_eq!(sent(&sandbox, 1), [from_alice(2)]);
    fs::remove_file(sandbox.home.join("working")).unwrap();
    assert_eq!(sent(&sandbox, 2), [2, 1].map(from_alice));
}

#[test]
fn no_priority_or_setting_submits_what_someone_else_typed() {
    let boxes =
        ["claude", "codex", "gemini", "opencode", "pi"].map(|program| captured(&format!("typed/{program}-typed")));
    for screen in boxes.iter().map(String::as_str).chain(["❯ half a thought\n\n"]) {
        let sandbox = sandbox();
        sandbox.put("screen", screen);
        sandbox.mail(1, "from: alice\npriority: high");
        let has_box = screen.lines().count() > 2;
        let input_guard = if has_box { "off" } else { "on" };
        let ding = start(ding(&sandbox).envs([("ST_DING_PANE_GUARD", "off"), ("ST_DING_INPUT_GUARD", input_guard)]));
        logs(&ding, "is sent or cleared", 1);
        logs(&ding, "Hold:", 9);
        let test_for_a_hint = "send|main|--seq| \0send|main|--with-delay|0.5|--seq|key:backspace\0";
        assert_eq!(sandbox.get("sent"), if has_box { test_for_a_hint } else { "" });
    }
}

#[test]
fn what_counts_as_an_unknown_programs_input_can_be_set() {
    for (variable, value, screen) in [
        ("ST_DING_INPUT_PATTERN", "(", "> "),
        ("ST_DING_INPUT_PATTERN", "^% .", "> model: large"),
        ("ST_DING_INPUT_GUARD", "off", "> model: large"),
    ] {
        let sandbox = sandbox();
        sandbox.put("screen", screen);
        sandbox.mail(1, "from: alice");
        let ding = start(ding(&sandbox).env(variable, value));
        assert_eq!(sent(&sandbox, 1), [from_alice(1)]);
        assert_eq!(ding.stderr().contains("WARN: ST_DING_INPUT_PATTERN"), value == "(");
    }
}

#[test]
fn nothing_is_typed_at_a_screen_that_cannot_be_read() {
    let sandbox = sandbox();
    fs::remove_file(sandbox.home.join("screen")).unwrap();
    sandbox.mail(1, "priority: high");
    logs(&start(&mut ding(&sandbox)), "giving up", 1);
    assert_eq!(sandbox.get("sent"), "");
}

fn captured(screen: &str) -> String {
    fs::read_to_string(source(&format!("tests/harnesses/screens/{screen}.txt"))).unwrap()
}

#[test]
fn no_priority_setting_or_tidy_check_types_at_a_real_dialog() {
    for program in ["claude", "codex", "gemini", "opencode", "pi"] {
        let sandbox = sandbox();
        sandbox.put("screen", captured(&format!("question/{program}-dialog")));
        sandbox.write("bob/status", "away\n");
        backdate(&sandbox.root.join("bob/status"), 60);
        sandbox.mail(1, "from: alice\npriority: high");
        sandbox.mail(2, "from: alice");
        backdate(&sandbox.root.join("bob/inbox").join(name(2)), 7200);
        let ding = start(ding(&sandbox).args(["--tidy-interval-ms", "10"]).env("ST_DING_PANE_GUARD", "off"));
        logs(&ding, "Hold:", 5);
        assert_eq!(sandbox.get("sent"), "");
        let idle = sandbox.put("next", captured(&format!("idle/{program}-refused")));
        fs::rename(idle, sandbox.home.join("screen")).unwrap();
        assert!(sent(&sandbox, 1)[0].contains("[DING]"));
    }
}

const LINE: &str = "[DING] new smalltalk message: [id:000001] (no subject) (from alice); check your inbox";

fn in_box(text: &str) -> String {
    captured("typed/codex-typed").replace("half a thought", text)
}

/// Which of one notice's sends are Returns, if each send brings up the next of `screens`.
fn sends_as_the_screen_changes(screens: &[&str], last_words: &str) -> Vec<bool> {
    let sandbox = sandbox();
    sandbox.program("pty", &format!("{PTY}\n[ $1 != send ] || mv \"$(ls next* | head -n 1)\" screen"));
    sandbox.put("screen", screens[0]);
    screens[1..].iter().enumerate().for_each(|(at, screen)| _ = sandbox.put(&format!("next{at}"), screen));
    sandbox.mail(1, "from: alice");
    logs(&start(ding(&sandbox).env("ST_DING_HOLD_RETRY_MS", "200")), last_words, 1);
    sandbox.get("sent").split_inclusive('\0').map(|send| send == RETURN).collect()
}

#[test]
fn return_is_pressed_again_while_the_line_stays_in_the_box_and_never_once_a_dialog_opens() {
    let empty = &captured("idle/codex-fresh");
    let dialog = &captured("question/codex-dialog");
    let stuck = &in_box(LINE);
    assert_eq!(sends_as_the_screen_changes(&[empty, stuck, stuck, dialog], "submitted: "), [false, true, true]);
    assert_eq!(sends_as_the_screen_changes(&[empty, dialog], "was not submitted"), [false]);
    assert_eq!(sends_as_the_screen_changes(&[stuck, empty], "submitted: "), [true]);
}

#[test]
fn return_is_not_pressed_once_someone_types_beside_the_line() {
    let empty = &captured("idle/codex-fresh");
    for screens in [
        [empty, &in_box(&format!("{LINE}rm"))],
        [empty, &in_box(&format!("do not {LINE}"))],
        [&"> ".into(), &format!("> {LINE}rm")],
    ] {
        assert_eq!(sends_as_the_screen_changes(&screens.map(String::as_str), "someone else is typing"), [false]);
    }
}

#[test]
fn a_suggestion_that_a_space_hides_is_no_input() {
    let hint = &in_box("run the tests");
    let empty = &in_box("");
    let stuck = &in_box(LINE);
    let screens = [hint, empty, hint, stuck, empty].map(String::as_str);
    assert_eq!(sends_as_the_screen_changes(&screens, "submitted: "), [false, false, false, true]);
}

#[test]
fn low_priority_can_be_skipped() {
    let sandbox = sandbox();
    sandbox.mail(1, "from: alice\npriority: low");
    sandbox.mail(2, "from: alice");
    let _ding = start(ding(&sandbox).arg("--skip-low"));
    assert_eq!(sent(&sandbox, 1), [from_alice(2)]);
}

#[test]
fn the_heartbeat_keeps_the_status_fresh_and_the_tidy_check_speaks_once() {
    let sandbox = sandbox();
    sandbox.mail(1, "from: alice");
    backdate(&sandbox.root.join("bob/inbox").join(name(1)), 7200);
    sandbox.write("bob/status", "away\n");
    backdate(&sandbox.root.join("bob/status"), 3600);
    let _ding = start(ding(&sandbox).args(["--status-refresh-interval-ms", "20", "--tidy-interval-ms", "10"]));
    sent(&sandbox, 1);
    assert_eq!(sandbox.st(&["status", "bob"]).run().ok(), "away\n");

    fs::remove_file(sandbox.root.join("bob/status")).unwrap();
    eventually("the status is back", || sandbox.root.join("bob/status").exists());
    assert_eq!(sandbox.read("bob/status"), "available\n");
    sandbox.mail(2, "from: alice");
    assert_eq!(sent(&sandbox, 2), [typed("tidy-check: inbox=1 (oldest 2h)."), from_alice(2)]);
}

#[test]
fn bad_arguments_exit_1_and_a_missing_program_exits_2_with_nothing_created() {
    let sandbox = Sandbox::new();
    let ding = |arguments: &[&str]| sandbox.st_as("bob", &["ding"]).args(arguments).env("PATH", "/nowhere").run();
    ding(&[]).fails(1, "<pty-session> is required");
    ding(&["main", "--interval", "soon"]).fails(1, "--interval must be");
    ding(&["main", "--identity", "Bob"]).fails(1, "invalid agent name");
    ding(&["--", "--follow"]).fails(1, "invalid session name");
    sandbox.st(&["ding", "main"]).run().fails(1, "--identity");
    ding(&["main"]).fails(2, "pty is not available on PATH");
    ding(&["main", "--tmux"]).fails(2, "tmux is not available on PATH");
    assert!(sandbox.names("").is_empty());
}

#[test]
fn several_likely_roots_raise_a_warning_unless_one_was_chosen() {
    let sandbox = sandbox();
    sandbox.put(".local/state/smalltalk/bob/inbox/.keep", "");
    sandbox.put(".local/state/coord/bob/inbox/.keep", "");
    let warning = start(ding(&sandbox).env_remove("ST_ROOT")).stderr();
    assert!(warning.contains("[st ding] WARN:") && warning.contains("state/coord"), "{warning}");

    let chosen = start(ding(&sandbox).env_remove("ST_ROOT").args(["--st-root", "fresh"]));
    assert!(!chosen.stderr().contains("WARN") && sandbox.home.join("fresh/bob/archive").is_dir());
}
