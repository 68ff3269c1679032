//! The hooks for Codex, run with nothing on `PATH` but `st`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox};
use crate::{json, name};

fn hook(sandbox: &Sandbox, script: &str) -> Command {
    let mut command = sandbox.command("/bin/bash");
    command.arg(sandbox.script("codex", script)).env("ST_AGENT", "bob");
    command.env("PATH", crate::support::binary().parent().unwrap());
    command
}

fn report(text: &str) -> Value {
    json!({"additionalContext": text, "continue": true})
}

#[test]
fn session_start_reports_what_a_launched_codex_is_told() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let start = || hook(&sandbox, "session-start.sh");
    assert_eq!(start().run().ok(), "");

    sandbox.write("bob/context/now.md", b"\"a\" \\ \x01\xff\n");
    let notes = "<context source=\"st/context/now.md\" agent=\"bob\">\n\"a\" \\ \\u0001\u{ff}\n</context>";
    assert_eq!(json(&start().run().ok()), report(notes));

    sandbox.mail(1, "from: alice\nsubject: lunch");
    sandbox.mail(2, "tags: a");
    let launched = json(&sandbox.st_as("bob", &["hooks", "run", "event", "SessionStart"]).run().ok());
    let text = launched["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    let inbox = format!("## st inbox (2 unread)\n- {}  alice  Subject: \"lunch\"\n- {}  unknown\n", name(1), name(2));
    assert!(text.starts_with(&inbox) && text.ends_with(notes), "{text}");
    assert_eq!(json(&start().run().ok()), report(text));
    assert_eq!(json(&start().arg("--native").run().ok()), launched);
}

/// The heading and the rows that the stop hook reports.
fn rows(printed: &str, key: &str) -> String {
    json(printed)[key].as_str().unwrap().rsplit_once('\n').unwrap().0.into()
}

fn one_new(number: usize) -> String {
    format!("## st inbox (1 new since last check)\n- {}  alice", name(number))
}

#[test]
fn stop_reports_each_message_once_even_if_it_syncs_late_or_another_agent_checked_first() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let stop = || hook(&sandbox, "stop.sh");
    sandbox.mail(5, "from: alice");
    assert_eq!(stop().env("ST_AGENT", "alice").run().ok(), "");

    assert_eq!(rows(&stop().run().ok(), "additionalContext"), one_new(5));
    assert_eq!(stop().run().ok(), "");
    sandbox.mail(1, "from: alice");
    let native = stop().arg("--native").run().ok();
    assert_eq!(json(&native)["decision"], "block");
    assert_eq!(rows(&native, "reason"), one_new(1));
    assert_eq!(stop().arg("--native").run().ok(), "");
}

#[test]
fn stop_keeps_the_rules_and_the_record_of_the_launched_hooks() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let stop = || hook(&sandbox, "stop.sh").run().ok();
    let news = || sandbox.st_as("bob", &["hooks", "run", "news"]).run().ok();
    sandbox.mail(1, "priority: high");
    assert!(news().contains(&name(1)));
    sandbox.mail(2, "priority: low");
    sandbox.mail(3, "from: alice");
    for status in ["busy", "dnd"] {
        sandbox.write("bob/status", status);
        assert_eq!(stop(), "");
    }
    sandbox.write("bob/status", "available");
    assert_eq!(rows(&stop(), "additionalContext"), one_new(3));
    assert_eq!(news(), "");
}

#[test]
fn no_agent_is_no_error_and_the_root_has_a_default_and_a_later_failure_is_a_system_message() {
    let sandbox = Sandbox::new();
    for script in ["session-start.sh", "stop.sh"] {
        hook(&sandbox, script).env_remove("ST_ROOT").run().ok();
        assert!(sandbox.home.join(".local/state/smalltalk/bob").is_dir());
        assert_eq!(hook(&sandbox, script).env("ST_AGENT", "").env("PATH", "/nowhere").run().ok(), "");
        hook(&sandbox, script).env("PATH", "/nowhere").run().fails(1, "st-codex-hook: st not on PATH");
        let answer = json(&hook(&sandbox, script).env("ST_AGENT", "a \"b\"\n\\c").run().ok());
        let message = answer["systemMessage"].as_str().unwrap();
        assert!(
            message.starts_with("st hook failed: ") && message.contains("\"b") && !message.contains('\n'),
            "{message}"
        );
        assert_eq!(answer["continue"], true);
    }
}
