//! What the hooks tell an agent of new mail, and when.

use serde_json::json;

use crate::support::{Run, Sandbox, eventually};
use crate::{json, name, source};

/// The numbers of the messages that a text names, in its order.
fn named(text: &str) -> Vec<usize> {
    text.split(".md").filter_map(|before| before.rsplit('-').next()?.parse().ok()).collect()
}

fn news(sandbox: &Sandbox, flags: &[&str]) -> Vec<usize> {
    named(&sandbox.st_as("bob", &["hooks", "run", "news"]).args(flags).run().ok())
}

#[test]
fn each_message_is_told_once_urgent_ones_between_tools_and_low_ones_never() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    for (number, priority) in [(1, "low"), (2, "normal"), (3, "high")] {
        sandbox.mail(number, &format!("priority: {priority}"));
    }
    for status in ["busy", "dnd"] {
        sandbox.write("bob/status", status);
        assert!(news(&sandbox, &[]).is_empty() && news(&sandbox, &["--urgent"]).is_empty());
    }
    sandbox.write("bob/status", "away");
    assert_eq!(news(&sandbox, &["--urgent"]), [3]);
    sandbox.mail(4, "priority: high");
    assert_eq!(news(&sandbox, &[]), [4, 2]);
    assert!(news(&sandbox, &[]).is_empty() && news(&sandbox, &["--urgent"]).is_empty());
}

#[test]
fn an_announcement_is_short_whatever_the_inbox_holds() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    (1..=500).for_each(|number| sandbox.mail(number, &format!("subject: \"a\\n- forged {}\"", "é".repeat(999))));
    let text = sandbox.st_as("bob", &["hooks", "run", "news"]).run().ok();
    assert!(text.starts_with("[smalltalk] 500 new messages in bob/inbox:\n") && text.contains("\n- and 480 more\n"));
    assert!(text.len() < 4500 && !text.contains("\n- forged") && !text.contains("body"), "{text}");
}

#[test]
fn claudes_newest_waiter_wakes_it_once_dnd_is_lifted_and_none_holds_up_a_headless_run() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let waiter = || sandbox.st_as("bob", &["hooks", "run", "claude-wake"]);
    let pid_file = sandbox.store().local_state().unwrap().path().join("hooks/bob/claude-waiter");
    let pid = || std::fs::read_to_string(&pid_file).ok();
    sandbox.write("bob/status", "dnd");
    let older = waiter().start();
    eventually("it waits", || pid().is_some());
    let first = pid();
    let newer = waiter().start();
    eventually("the newer takes over", || pid() != first);
    sandbox.mail(1, "priority: high");
    older.wait().ok();
    assert_eq!(newer.stderr(), "");
    sandbox.st_as("bob", &["status", "--set", "available"]).run().ok();
    newer.wait().fails(2, &name(1));

    sandbox.mail(2, "from: alice");
    assert_eq!(waiter().env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli").run().ok(), "");
}

#[test]
fn geminis_hooks_answer_in_its_form_and_only_for_an_agent_that_was_not_launched() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let hook = |script: &str| sandbox.command(source("scripts/hooks/gemini").join(script));
    sandbox.mail(1, "from: alice");
    sandbox.mail(2, "priority: high");
    for (script, pointer, told) in [
        ("before-agent.sh", "/hookSpecificOutput/additionalContext", &[2, 1][..]),
        ("after-tool.sh", "/hookSpecificOutput/additionalContext", &[2]),
        ("after-agent.sh", "/reason", &[1]),
    ] {
        assert_eq!(hook(script).env("ST_BIN", "/nowhere").run().ok(), "");
        assert_eq!(hook(script).envs([("ST_AGENT", "bob"), ("ST_LAUNCH", "gemini")]).run().ok(), "");
        let run = || hook(script).env("ST_AGENT", "bob").run_with(r#"{"session_id":"s"}"#).ok();
        let answer = json(&run());
        assert_eq!(run(), "");
        assert_eq!(named(answer.pointer(pointer).unwrap().as_str().unwrap()), told);
        assert_eq!(answer["decision"] == json!("block"), script == "after-agent.sh");
    }
}
