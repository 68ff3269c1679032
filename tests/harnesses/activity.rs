//! What an agent is doing, from what the real harnesses were seen to send to their hooks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use smalltalk_store::activity::{Activity, STALE_AFTER};

use crate::support::{Background, Run, Sandbox, eventually, snapshot};
use crate::{json, source};

/// A script of the harness, what it is sent, and what bob is then doing.
type Step<'a> = (&'a str, Value, &'a str);

fn activity(sandbox: &Sandbox) -> Option<Activity> {
    sandbox.store().activity(&"bob".parse().unwrap())
}

fn doing(sandbox: &Sandbox) -> String {
    let members = json(&sandbox.st(&["agents", "--json", "--enrich"]).run().ok());
    let bob = members.as_array().unwrap().iter().find(|member| member["identity"] == "bob").unwrap();
    ["state", "detail"].map(|key| bob["activity"][key].as_str().unwrap_or_default()).join(" ").trim().into()
}

fn session(sandbox: &Sandbox) -> Background {
    let server = sandbox.st_as("bob", &["mcp"]).start();
    eventually("it has a session", || {
        sandbox.store().local_state().unwrap().path().join("holds/sessions/bob").exists()
    });
    server
}

fn hook(sandbox: &Sandbox, harness: &str, script: &str) -> Command {
    if ["pi", "opencode"].contains(&harness) {
        return sandbox.st_as("bob", &["hooks", "run", "activity", harness, script]);
    }
    let mut command = sandbox.command(sandbox.script(harness, script));
    command.env("ST_AGENT", "bob");
    command
}

#[track_caller]
fn play(sandbox: &Sandbox, harness: &str, steps: &[Step]) {
    for (script, details, expected) in steps {
        let mut sent = json!({"session_id": "a5cb0b08", "cwd": "/project"});
        sent.as_object_mut().unwrap().extend(details.as_object().unwrap().clone());
        let mut command = hook(sandbox, harness, script);
        if harness == "claude-code" && ["wake.sh", "session-start.sh"].contains(script) {
            // These wait for mail once they have noted the event.
            let waiter = sandbox.store().local_state().unwrap().path().join("hooks/bob/claude-waiter");
            let mut running = command.start();
            std::io::Write::write_all(&mut running.take_stdin(), sent.to_string().as_bytes()).unwrap();
            let pid = running.pid().as_raw_nonzero().to_string();
            eventually("it waits", || fs::read_to_string(&waiter).is_ok_and(|text| text == pid));
        } else {
            let ran = command.run_with(sent.to_string());
            let is_about_a_dialog = script.starts_with("dialog") || *script == "answered.sh";
            assert!((ran.ok() + &ran.stderr).is_empty() || !is_about_a_dialog, "{script} spoke");
        }
        assert_eq!(doing(sandbox), *expected, "after {script} {details}");
    }
}

fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

fn with(mut details: Value, key: &str, value: &str) -> Value {
    details[key] = value.into();
    details
}

fn questions(tool: &str) -> Value {
    json!({"tool_name": tool, "tool_input": {"questions": [{"question": "Which colour?", "header": "Colour"}]}})
}

#[test]
fn claude_works_waits_fails_and_ends() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let prompt = || json!({"hook_event_name": "UserPromptSubmit", "prompt": "Go on."});
    let notification = |kind| json!({"notification_type": kind, "message": "Claude needs your permission"});
    let failure = json!({"error": "rate_limit", "last_assistant_message": "API Error: 429"});
    let steps = [
        ("session-start.sh", json!({"source": "startup"}), "idle"),
        ("prompt.sh", prompt(), "working"),
        ("session-start.sh", json!({"source": "startup"}), "working"),
        ("session-start.sh", json!({"source": "compact"}), "working"),
        ("dialog.sh", bash("touch a"), "waiting Bash: touch a"),
        ("dialog.sh", notification("permission_prompt"), "waiting Bash: touch a"),
        ("after-tool.sh", bash("touch a"), "working"),
        ("dialog.sh", notification("permission_prompt"), "waiting permission: Claude needs your permission"),
        ("answered.sh", with(bash("false"), "error", "Exit code 1"), "working"),
        ("dialog.sh", questions("AskUserQuestion"), "waiting question: Which colour?"),
        ("prompt.sh", prompt(), "working"),
        ("wake.sh", json!({}), "idle"),
        ("dialog.sh", notification("idle_prompt"), "idle"),
        ("stop-failure.sh", failure, "error rate_limit: API Error: 429"),
        ("wake.sh", json!({}), "error rate_limit: API Error: 429"),
        ("prompt.sh", prompt(), "working"),
        ("answered.sh", json!({"is_interrupt": true}), "idle"),
        ("session-end.sh", json!({"session_id": "earlier", "reason": "clear"}), "idle"),
        ("session-end.sh", json!({"reason": "prompt_input_exit"}), ""),
    ];
    play(&sandbox, "claude-code", &steps);
}

#[test]
fn only_its_dialogs_show_of_a_subagent() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let of = |subagent, command| with(bash(command), "agent_id", subagent);
    let steps = [
        ("wake.sh", json!({}), "idle"),
        ("after-tool.sh", of("a1", "ls"), "idle"),
        ("dialog.sh", with(json!({"notification_type": "auth_success"}), "agent_id", "a1"), "idle"),
        ("dialog.sh", of("a1", "one"), "waiting Bash: one"),
        ("dialog.sh", of("a2", "two"), "waiting Bash: one"),
        ("after-tool.sh", bash("own"), "waiting Bash: one"),
        ("wake.sh", json!({}), "waiting Bash: one"),
        ("after-tool.sh", of("a1", "one"), "waiting Bash: two"),
        ("answered.sh", json!({"hook_event_name": "SubagentStop", "agent_id": "a2"}), "idle"),
    ];
    play(&sandbox, "claude-code", &steps);
}

#[test]
fn a_nested_harness_changes_nothing() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let script = r#"st hooks run claude-prompt <<<'{}'
        (exec -a claude bash -c 'st hooks run claude-dialog <<<{}; st hooks run claude-session-end <<<{}; :'); :"#;
    sandbox.bash(r#"exec -a claude bash -c "$0""#).arg(script).env("ST_AGENT", "bob").run().ok();
    assert_eq!(doing(&sandbox), "working");
}

#[test]
fn codex_waits_until_the_command_that_asked_has_run() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let run = |command| with(bash(command), "turn_id", "01a2c579");
    let steps = [
        ("prompt.sh", json!({"prompt": "Go on."}), "working"),
        ("before-tool.sh", run("touch a"), "working"),
        ("dialog.sh", run("touch a"), "waiting Bash: touch a"),
        ("after-tool.sh", run("ls"), "waiting Bash: touch a"),
        ("after-tool.sh", run("touch a"), "working"),
        ("dialog.sh", run("touch b"), "waiting Bash: touch b"),
        ("interrupt.sh", json!({}), "idle"),
        ("before-tool.sh", questions("request_user_input"), "waiting question: Which colour?"),
        ("after-tool.sh", questions("request_user_input"), "working"),
        ("stop.sh", json!({"stop_hook_active": false}), "idle"),
        ("session-end.sh", json!({"reason": "other"}), ""),
    ];
    play(&sandbox, "codex", &steps);
}

#[test]
fn gemini_waits_for_a_subagent_too_and_works_on_when_mail_keeps_its_turn_going() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let tool = |name| json!({"tool_name": name, "tool_input": {}});
    let dialog = |details| json!({"notification_type": "ToolPermission", "message": "Confirm", "details": details});
    let exec = json!({"type": "exec", "title": "Confirm Shell Command", "command": "touch a", "rootCommand": "touch"});
    let answer = |text| json!({"prompt": "Go on.", "prompt_response": text, "stop_hook_active": false});
    let steps = [
        ("session-start.sh", json!({"source": "startup"}), "idle"),
        ("before-agent.sh", json!({"prompt": "Go on."}), "working"),
        ("before-tool.sh", tool("invoke_agent"), "working"),
        ("dialog.sh", dialog(exec), "waiting exec: touch a"),
        ("after-tool.sh", tool("run_shell_command"), "working"),
        ("after-tool.sh", tool("invoke_agent"), "working"),
        ("dialog.sh", dialog(json!({"type": "ask_user", "title": "Ask User"})), "waiting question: Ask User"),
        ("after-agent.sh", answer("[no response text]"), "error no response"),
        ("before-agent.sh", json!({"prompt": "Go on."}), "working"),
    ];
    play(&sandbox, "gemini", &steps);
    sandbox.mail(1, "from: alice");
    let steps = [
        ("after-agent.sh", answer("Done."), "working"),
        ("after-agent.sh", answer("Done."), "idle"),
        ("session-end.sh", json!({"reason": "exit"}), ""),
    ];
    play(&sandbox, "gemini", &steps);
}

#[test]
fn a_module_closes_each_dialog_by_its_id() {
    for harness in ["opencode", "pi"] {
        let sandbox = Sandbox::with_agents(&["bob"]);
        let asked = |id| json!({"dialog_id": id, "tool_name": "bash", "text": id});
        let steps = [
            ("ready", json!({}), "idle"),
            ("turn-starts", json!({}), "working"),
            ("dialog-opens", asked("per_1"), "waiting bash: per_1"),
            ("dialog-opens", asked("per_2"), "waiting bash: per_1"),
            ("dialog-closes", json!({"dialog_id": "per_1"}), "waiting bash: per_2"),
            ("turn-fails", json!({"error": "HTTP 401", "error_details": "No key."}), "error HTTP 401: No key."),
            ("turn-ends", json!({}), "error HTTP 401: No key."),
            ("turn-interrupted", json!({}), "idle"),
            ("session-ends", json!({}), ""),
        ];
        play(&sandbox, harness, &steps);
    }
}

#[test]
fn what_a_dialog_asks_is_one_short_line_in_a_private_file_and_no_model_gets_it() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let before = snapshot(&sandbox.root);
    let details = json!({"tool_name": "Ba\x1bsh`", "tool_input": {"command": format!("key=secret\r\n\t\x1b[2J{}", "é".repeat(9999))}});
    play(
        &sandbox,
        "claude-code",
        &[("dialog.sh", details, &format!("waiting Ba sh: key=secret [2J{}…", "é".repeat(51)))],
    );
    assert_eq!(snapshot(&sandbox.root), before);
    let record = sandbox.store().local_state().unwrap().activities().join("bob");
    assert_eq!(record.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let row = sandbox.st(&["agents", "--enrich"]).run().ok();
    assert!(row.starts_with("bob\toffline\t\twaiting ") && row.contains("(Ba sh: key=secret"), "{row}");
    assert_eq!(sandbox.st(&["agents"]).run().ok(), "bob\toffline\t\n");
    for script in [
        "st overview",
        "st overview --json",
        "st board",
        "ST_LAUNCH=claude st agents --enrich",
        r#"st hooks run tool st_agents <<<'{"enrich":true}'"#,
    ] {
        let shown = sandbox.bash(script).env("ST_AGENT", "bob").run().ok();
        assert!(shown.contains("waiting") && shown.contains("Ba sh") && !shown.contains("secret"), "{script}: {shown}");
    }
}

#[test]
fn a_dialogs_hook_is_silent_whatever_it_is_sent_and_whatever_is_broken() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let blocked = sandbox.put("file", "");
    for command in ["claude-dialog", "codex-dialog", "gemini-dialog"] {
        for sent in ["", "{", "[1]", r#"{"tool_name":7,"tool_input":"x","notification_type":"ToolPermission"}"#] {
            let hook = || sandbox.st_as("bob", &["hooks", "run", command]);
            for ran in [hook().run_with(sent), hook().env("XDG_STATE_HOME", &blocked).run_with(sent)] {
                assert_eq!(ran.ok() + &ran.stderr, "");
            }
        }
    }
}

#[test]
fn only_what_can_end_unseen_may_be_stale() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let _session = session(&sandbox);
    for (harness, script, expected, can_go_stale) in [
        ("pi", "turn-starts", "working", true),
        ("pi", "dialog-opens", "waiting question", false),
        ("pi", "turn-ends", "idle", false),
        ("claude-code", "dialog.sh", "waiting question", true),
    ] {
        play(&sandbox, harness, &[(script, json!({}), expected)]);
        let found = activity(&sandbox).unwrap();
        let later = found.since + STALE_AFTER.as_millis() as u64;
        assert!(!found.may_be_stale(later - 1));
        assert_eq!(found.describe(later).contains("5m (may be stale"), can_go_stale, "{script}");
    }
}

#[test]
fn records_of_version_1_stay_readable_and_a_damaged_one_is_none() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let _session = session(&sandbox);
    let folder = sandbox.store().local_state().unwrap().activities();
    sandbox.command("cp").arg("-r").arg(source("tests/harnesses/frozen/activity-v1/.")).arg(&folder).run().ok();
    let shown = sandbox.store().render_activities(1_780_000_600_000);
    assert_eq!(shown, "agents: alice gone 10m (exit 3), bob waiting 9m (may be stale; Bash)\n");
    let bob = activity(&sandbox).unwrap();
    assert_eq!(bob.terminal.unwrap().to_string(), "tmux -S /tmp/tmux-1000/default attach -t %3");
    assert_eq!((bob.harness.as_deref(), bob.session.as_deref()), (Some("claude"), Some("a5cb0b08")));

    fs::write(folder.join("bob"), "{\"version\":1,\"doi").unwrap();
    assert_eq!(doing(&sandbox), "");
    play(&sandbox, "pi", &[("ready", json!({}), "idle")]);
}

#[test]
fn the_board_names_the_stuck_first_and_only_so_many() {
    let sandbox = Sandbox::new();
    let script = "for n in {10..23}; do export ST_AGENT=w$n; st status --set away; st hooks run activity pi ready; done
                  st hooks run activity pi turn-fails";
    sandbox.bash(script).run_with("").ok();
    let board = sandbox.st(&["board"]).run().ok();
    let board = board.strip_prefix("st needs: w23 has an error\n").unwrap();
    assert!(board.starts_with("agents: w23 error ") && board.ends_with(", and 2 more in overview\n"), "{board}");
    assert_eq!((board.lines().count(), board.matches("idle").count(), board.contains('\t')), (1, 11, false));
}
