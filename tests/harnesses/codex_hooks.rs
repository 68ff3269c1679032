//! The hooks for Codex, run with nothing on `PATH` but `st`.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox};
use crate::{json, name, source};

const CURSOR: &str = ".local/state/st-codex-hooks/last-checked.txt";

fn hook(sandbox: &Sandbox, script: &str) -> Command {
    let mut command = sandbox.command("/bin/bash");
    command.arg(source("scripts/hooks/codex").join(script)).env("ST_AGENT", "bob");
    command.env("PATH", crate::support::binary().parent().unwrap());
    command
}

fn report(text: &str) -> Value {
    json!({"additionalContext": text, "continue": true})
}

#[test]
fn session_start_reports_the_notes_and_the_inbox_whatever_text_they_hold() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let start = || hook(&sandbox, "session-start.sh");
    assert_eq!(start().run().ok(), "");

    sandbox.write("bob/context/now.md", b"\"a\" \\ \x01\xff\n");
    let notes = "<context source=\"st/context/now.md\" agent=\"bob\">\n\"a\" \\ \u{1}\u{ff}\n</context>";
    assert_eq!(json(&start().run().ok()), report(notes));

    sandbox.mail(
        1,
        r#"from: alice
subject: "\"},{\" $(x)\n- forged""#,
    );
    sandbox.mail(2, "tags: a");
    let (first, second) = (name(1), name(2));
    let text = format!(
        "{notes}\n\n## st inbox (2 unread)\n- {first}  alice  Subject: \"}},{{\" $(x) - forged\n- {second}  unknown"
    );
    assert_eq!(json(&start().run().ok()), report(&text));
    let native = json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}});
    assert_eq!(json(&start().arg("--native").run().ok()), native);
}

#[test]
fn stop_reports_each_message_once_even_if_it_syncs_late_or_another_agent_checked_first() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let stop = || hook(&sandbox, "stop.sh");
    let one = |number| format!("## st inbox (1 new since last check)\n- {}  alice", name(number));
    sandbox.mail(5, "from: alice");
    assert_eq!(stop().env("ST_AGENT", "alice").run().ok(), "");
    assert!(sandbox.get(CURSOR).trim().parse::<u64>().unwrap() > 1_700_000_000_005);

    assert_eq!(json(&stop().run().ok()), report(&one(5)));
    assert_eq!(stop().run().ok(), "");
    sandbox.mail(1, "from: alice");
    assert_eq!(json(&stop().arg("--native").run().ok()), json!({"decision": "block", "reason": one(1)}));
    assert_eq!(stop().arg("--native").run().ok(), "");
}

#[test]
fn until_there_is_a_record_the_cursor_decides() {
    for (cursor, count) in [("1700000000002\n", 1), ("junk", 2)] {
        let sandbox = Sandbox::with_agents(&["bob"]);
        sandbox.mail(1, "from: alice");
        sandbox.mail(2, "from: alice");
        sandbox.put(CURSOR, cursor);
        assert!(hook(&sandbox, "stop.sh").run().ok().contains(&format!("({count} new since last check)")));
    }
}

#[test]
fn no_agent_is_no_error_and_the_root_has_a_default_and_a_later_failure_is_a_system_message() {
    let sandbox = Sandbox::new();
    let failing = sandbox.program("st", r#"printf 'a "b"\n\\c\t' >&2; exit 3"#);
    symlink("/bin/bash", sandbox.home.join("bin/bash")).unwrap();
    for script in ["session-start.sh", "stop.sh"] {
        hook(&sandbox, script).env_remove("ST_ROOT").run().ok();
        assert!(sandbox.home.join(".local/state/smalltalk/bob").is_dir());
        assert_eq!(hook(&sandbox, script).env("ST_AGENT", "").env("PATH", "/nowhere").run().ok(), "");
        hook(&sandbox, script).env("PATH", "/nowhere").run().fails(1, "st-codex-hook: st not on PATH");
        let printed = hook(&sandbox, script).env("PATH", failing.parent().unwrap()).run().ok();
        assert_eq!(json(&printed), json!({"systemMessage": "st hook failed: a \"b\" \\c ", "continue": true}));
    }
}
