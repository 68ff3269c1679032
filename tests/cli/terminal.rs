//! What changes on a terminal.

use std::process::Command;

use crate::support::{Run, Sandbox, eventually};
use crate::{A, pair};

/// Runs a shell command as bob, with a pseudo-terminal for all three streams.
fn on_terminal(sandbox: &Sandbox, command: &str) -> Command {
    let mut script = sandbox.command("script");
    script.args(["-qefc", command, "/dev/null"]).env("ST_AGENT", "bob").env("TERM", "xterm").env("SHELL", "/bin/bash");
    script
}

fn screen(sandbox: &Sandbox, command: &str) -> String {
    on_terminal(sandbox, command).start().wait().ok().replace("\r\n", "\n")
}

#[test]
fn members_are_aligned_and_coloured_unless_no_color_is_set() {
    let sandbox = pair();
    sandbox.write("alice/name", "Alice");
    sandbox.write("bob/status", "busy");
    assert_eq!(screen(&sandbox, "NO_COLOR=1 st members"), "alice    offline    Alice\nbob      busy\n");
    assert!(screen(&sandbox, "st members").contains("\x1b[36mbob     \x1b[0m \x1b[33mbusy\x1b[0m"));
}

#[test]
fn control_characters_reach_a_terminal_only_when_asked_for_raw() {
    let sandbox = pair();
    let text =
        "---\nfrom: \"a\\e[2J\"\nsubject: \"b\\e[2J\\x9b\"\nurl: \"x:\\e\"\n---\n# c\x1b]0;x\x07\u{9b}\r\u{202e}\td\n";
    for folder in ["inbox", "tasks", "journal", "resources"] {
        sandbox.write(format!("bob/{folder}/{A}"), text);
    }
    sandbox.write("bob/context/now.md", text);
    sandbox.write("bob/inbox/e\x1b[2J.md", "");
    let verbs = format!(
        "export NO_COLOR=1; set -e; st message read {A}; st message read {A} --json; st message ls --with-subject
         st message thread {A}; st message search c; st watch bob --once --with-subject; st overview; st tasks
         st journal tail; st journal cat {A}; st resource read {A}; st context read; st message next"
    );
    let shown = screen(&sandbox, &verbs);
    assert!(shown.contains("c␛]0;x␇"), "{shown}");
    assert!(!shown.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']), "{shown:?}");
    assert!(screen(&sandbox, &format!("st message read {A} --raw")).contains('\x1b'));
}

#[test]
fn send_does_not_wait_for_a_body_from_a_keyboard() {
    let ran = on_terminal(&pair(), "st message send alice").start().wait();
    assert!(ran.status.code() == Some(1) && ran.stdout.contains("no message body — pass -m"), "{ran}");
}

#[test]
fn a_new_task_opens_in_the_editor_unless_told_not_to() {
    let sandbox = pair();
    screen(&sandbox, "export EDITOR='sed -i s/todo/doing/'; st task new one; st task new two --no-edit");
    let tasks = sandbox.run("bob", "task ls --json").json();
    assert_eq!([&tasks[0]["status"], &tasks[1]["status"]], ["doing", "todo"]);
}

#[test]
fn slow_work_shows_a_progress_bar() {
    let sandbox = pair();
    let send = "stty cols 80 rows 24; st message send alice hi --attach <(until [ -e go ]; do sleep 0.05; done)";
    let sender = on_terminal(&sandbox, send).start();
    eventually("the bar shows", || sender.stdout().contains("attaching"));
    std::fs::write(sandbox.home.join("go"), "").unwrap();
    assert!(sender.wait().ok().ends_with(".md\r\n"));
}
