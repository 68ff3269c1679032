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

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_agents(&["bob"]);
    sandbox.program("pty", PTY);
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

/// The `pty send` commands, once there are `count`.
#[track_caller]
fn sent(sandbox: &Sandbox, count: usize) -> Vec<String> {
    eventually(&format!("{count} are sent"), || sandbox.get("sent").matches('\0').count() >= count);
    sandbox.get("sent").split_terminator('\0').map(String::from).collect()
}

fn typed(line: &str) -> String {
    format!("send|main|--with-delay|0.5|--seq|[DING] {line}|--seq|key:return")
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
        notice("000001", "a [0m b", "alice"),
        notice("000002", &"é".repeat(160), &"x".repeat(80)),
        notice("000003", "(no subject)", "unknown"),
        notice("my notes", "(no subject)", "outside"),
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
            _ => vec![typed(&format!("{count} new smalltalk messages: [id:{count:06}]; check your inbox"))],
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
fn abandoned_input_gets_the_paste_form_unless_a_guard_is_off() {
    let line = "[DING] new smalltalk message: [id:000001] (no subject) (from alice); check your inbox";
    let pasted = vec![format!("send|main|--paste|\n{line}"), "send|main|--with-delay|0.5|--seq|key:return".into()];
    for (variable, value, expected) in [
        ("ST_DING_INPUT_PATTERN", "(", pasted),
        ("ST_DING_INPUT_PATTERN", "^% .", vec![from_alice(1)]),
        ("ST_DING_INPUT_GUARD", "off", vec![from_alice(1)]),
        ("ST_DING_PANE_GUARD", "0", vec![from_alice(1)]),
    ] {
        let sandbox = sandbox();
        sandbox.put("screen", "❯ half a thought\n\n");
        sandbox.mail(1, "from: alice");
        let ding = start(ding(&sandbox).env(variable, value));
        assert_eq!(sent(&sandbox, expected.len()), expected);
        assert_eq!(ding.stderr().contains("WARN: ST_DING_INPUT_PATTERN"), value == "(");
    }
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
        assert!(sent(&sandbox, 2)[1].ends_with("key:return"));
    }
}

/// Which of one notice's sends are Returns, if each send brings up the next of `screens`.
fn sends_as_the_screen_changes(screens: &[&str], last_words: &str) -> Vec<bool> {
    let sandbox = sandbox();
    sandbox.program("pty", &format!("{PTY}\n[ $1 != send ] || mv \"$(ls next* | head -n 1)\" screen"));
    sandbox.put("screen", captured("idle/codex-fresh"));
    screens.iter().enumerate().for_each(|(at, screen)| _ = sandbox.put(&format!("next{at}"), captured(screen)));
    sandbox.mail(1, "from: alice");
    logs(&start(&mut ding(&sandbox)), last_words, 1);
    sent(&sandbox, 1).iter().map(|send| send.ends_with("key:return")).collect()
}

#[test]
fn return_is_pressed_again_while_the_line_stays_in_the_box_and_never_once_a_dialog_opens() {
    let (stuck, dialog) = ("typed/codex-unsubmitted", "question/codex-dialog");
    assert_eq!(sends_as_the_screen_changes(&[stuck, stuck, dialog], "submitted: "), [false, true, true]);
    assert_eq!(sends_as_the_screen_changes(&[dialog], "was not submitted"), [false]);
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
