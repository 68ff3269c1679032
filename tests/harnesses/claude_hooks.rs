//! The hooks for Claude Code, run as it runs them.

use std::process::Command;

use serde_json::json;

use crate::support::{Run, Sandbox, snapshot};
use crate::{backdate, json, name, put_first_on_path};

const NOW: &str = "bob/context/now.md";
const LOG: &str = "bob/context/.flush-errors.log";

fn hook(sandbox: &Sandbox, script: &str) -> Command {
    let mut command = sandbox.command(sandbox.script("claude-code", script));
    command.env("ST_AGENT", "bob");
    command
}

#[test]
fn session_start_costs_a_turn_only_when_an_agent_has_mail() {
    let sandbox = Sandbox::new();
    let start = || hook(&sandbox, "session-start.sh");
    is_silent(start().env_remove("ST_AGENT").env("ST_BIN", "/nowhere"));
    is_silent(start().env_remove("ST_AGENT").arg("--context"));
    assert!(snapshot(&sandbox.root).is_empty());
    is_silent(&mut start());
    sandbox.mail(1, "priority: low");
    is_silent(&mut start());

    sandbox.mail(2, "from: alice");
    start().run().fails(2, &name(2));
    start().env("ST_AGENT", "").env("ST_IDENTITY", "bob").run().fails(2, &name(2));
    is_silent(start().env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"));
    is_silent(start().env("ST_LAUNCH", "claude"));
}

#[test]
fn session_start_gives_fresh_notes_as_context_and_sets_the_status_itself() {
    let sandbox = Sandbox::new();
    let start = || {
        let mut command = hook(&sandbox, "session-start.sh");
        command.arg("--context");
        command
    };
    sandbox.write(NOW, "50% of $(this)\n`that`");
    let notes =
        "<context source=\"st/context/now.md\" agent=\"bob\">\n50% of \\u0024(this)\n\\u0060that\\u0060\n</context>";
    let answer = json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": notes}});
    assert_eq!(json(&start().run().ok()), answer);
    assert_eq!(sandbox.read("bob/status"), "available\n");
    assert!(start().env("ST_DESK", "/mnt/@bob").run().ok().contains("Your desk is the folder /mnt/@bob"));

    sandbox.write("bob/status", "dnd\n");
    backdate(&sandbox.root.join(NOW), 86_500);
    is_silent(start().env("ST_DESK", "/mnt/@alice"));
    assert_eq!(json(&start().env("ST_REHYDRATE_STALE_S", "90000").run().ok()), answer);
    assert_eq!(sandbox.read("bob/status"), "dnd\n");
}

#[track_caller]
fn is_silent(command: &mut Command) {
    let ran = command.run();
    assert_eq!(ran.ok() + &ran.stderr, "");
}

#[test]
fn pre_compact_writes_a_stub_only_where_there_are_no_notes() {
    let sandbox = Sandbox::new();
    let pre_compact = || {
        let mut command = hook(&sandbox, "pre-compact.sh");
        command.env("ST_PRECOMPACT_TIMEOUT_S", "50");
        // macOS has none.
        put_first_on_path(&mut command, sandbox.program("timeout", "exit 127").parent().unwrap());
        command
    };
    is_silent(pre_compact().env_remove("ST_AGENT"));
    assert!(snapshot(&sandbox.root).is_empty());
    is_silent(&mut pre_compact());
    assert!(sandbox.read(NOW).contains("No state was saved"));

    sandbox.write(NOW, " \n\t\n");
    is_silent(pre_compact().env_remove("ST_AGENT").env("ST_IDENTITY", "bob"));
    assert!(sandbox.read(NOW).contains("No state was saved"));

    sandbox.write(NOW, "real");
    backdate(&sandbox.root.join(NOW), 10_000_000);
    is_silent(&mut pre_compact());
    assert_eq!((sandbox.read(NOW), sandbox.names("bob/context")), ("real".into(), vec!["now.md".into()]));
}

#[test]
fn pre_compact_logs_a_failure_or_a_hang_and_keeps_the_log_short() {
    let sandbox = Sandbox::new();
    sandbox.write(LOG, "old\n".repeat(30_000));
    let pre_compact = || sandbox.st_as("bob", &["hooks", "run", "event", "PreCompact"]);
    let failing = sandbox.program("failing", "echo \"no room for $*\" >&2; exit 1");
    is_silent(pre_compact().env("ST_BIN", failing).env("ST_PRECOMPACT_TIMEOUT_S", "50"));
    assert!(sandbox.read(LOG).ends_with("no room for context write\n"));
    assert_eq!(sandbox.read(LOG).len(), 50 << 10);

    let hanging = sandbox.program("hanging", "exec sleep 600");
    is_silent(pre_compact().env("ST_BIN", hanging).env("ST_PRECOMPACT_TIMEOUT_S", "0.1"));
    assert!(sandbox.read(LOG).ends_with("no answer within 0.1 s\n"));
    is_silent(hook(&sandbox, "pre-compact.sh").env("ST_BIN", "/nowhere"));
}

#[test]
fn stop_failure_sets_the_status_and_tells_the_operator_by_the_kind_of_error() {
    let error = |kind: &str| json!({"last_assistant_message": "{\"error_type\":\"decoy\"}", "error": kind}).to_string();
    for (event, status, subject, priority) in [
        (error("rate_limit"), "away", None, None),
        (
            error("authentication_failed"),
            "offline",
            Some("agent bob: auth failed (authentication_failed)"),
            Some("high"),
        ),
        (
            error("oauth_org_not_allowed"),
            "offline",
            Some("agent bob: auth failed (oauth_org_not_allowed)"),
            Some("high"),
        ),
        (error("account_on_hold"), "offline", Some("agent bob: needs a person (account_on_hold)"), Some("high")),
        (
            error("verification_required"),
            "offline",
            Some("agent bob: needs a person (verification_required)"),
            Some("high"),
        ),
        (
            error("cloud_credential_error"),
            "offline",
            Some("agent bob: needs a person (cloud_credential_error)"),
            Some("high"),
        ),
        (error("max_output_tokens"), "busy", None, None),
        (error("invalid_request"), "busy", None, None),
        (error("model_not_found"), "busy", None, None),
        (error("$(touch x); --y"), "away", Some("agent bob wedged: $(touch x); --y"), None),
        (
            r#"{ "error_type" : "billing_error", "error": "x" }"#.into(),
            "offline",
            Some("agent bob: billing issue"),
            Some("high"),
        ),
        ("not JSON".into(), "away", Some("agent bob wedged: unknown"), None),
    ] {
        let sandbox = Sandbox::with_agents(&["bob", "operator"]);
        sandbox.write("bob/status", "busy\n");
        hook(&sandbox, "stop-failure.sh").env_remove("ST_AGENT").run_with(&event).ok();
        assert_eq!(sandbox.read("bob/status"), "busy\n");

        assert_eq!(hook(&sandbox, "stop-failure.sh").run_with(&event).ok(), "");
        assert_eq!(sandbox.read("bob/status").trim(), status, "{event}");
        let told = &json(&sandbox.st(&["message", "ls", "operator", "--json"]).run().ok())[0];
        assert_eq!((told["subject"].as_str(), told["priority"].as_str()), (subject, priority), "{event}");
        if let Some(name) = told["filename"].as_str() {
            assert!(sandbox.read(format!("operator/inbox/{name}")).contains("error_type="));
        }
        assert!(!sandbox.home.join("x").exists());
    }
}

#[test]
fn the_operator_is_not_woken_by_the_report_of_its_own_failure() {
    let sandbox = Sandbox::with_agents(&["operator"]);
    hook(&sandbox, "stop-failure.sh").env("ST_AGENT", "operator").run_with(r#"{"error":"server_error"}"#).ok();
    assert_eq!(sandbox.read("operator/status"), "away\n");
    assert!(sandbox.names("operator/inbox").is_empty());
}

#[test]
fn a_session_that_starts_with_no_mail_is_woken_by_the_first_and_a_compaction_repeats_nothing() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let waiter = sandbox.store().local_state().unwrap().path().join("hooks/bob/claude-waiter");
    for (number, source) in [(1, "startup"), (2, "compact")] {
        let mut command = sandbox.bash(&format!(r#"echo '{{"source":"{source}"}}' | "$0""#));
        let running = command.arg(sandbox.script("claude-code", "session-start.sh")).env("ST_AGENT", "bob").start();
        crate::support::eventually("it waits", || waiter.exists());
        sandbox.mail(number, "from: alice");
        running.wait().fails(2, &format!("new message in bob/inbox:\n- {}", name(number)));
        std::fs::remove_file(&waiter).unwrap();
    }
}
