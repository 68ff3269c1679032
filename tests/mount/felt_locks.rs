//! The hook that denies an edit of a locked file, given what each harness really sends.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::Scene;
use crate::lock_names::projects;
use crate::support::{Run, eventually};

const HARNESSES: [&str; 5] = ["claude", "codex", "gemini", "opencode", "pi"];
/// Hides the plain tree and local state, and leaves bob his desk.
const AT_DESK: &str = "bwrap --dev-bind / / --tmpfs $ST_ROOT --tmpfs ~/.local env ST_ROOT=$HOME/st/@bob";

fn patch(lines: &str) -> String {
    format!("*** Begin Patch\n{lines}\n*** End Patch\n")
}

/// The tool and its input, with which `harness` writes `path`.
fn write(harness: &str, path: &str) -> (&'static str, Value) {
    match harness {
        "claude" => ("Write", json!({"file_path": path, "content": "x"})),
        "codex" => ("apply_patch", json!({"command": patch(&format!("*** Add File: {path}\n+x"))})),
        "gemini" => ("write_file", json!({"file_path": path, "content": "x"})),
        "opencode" => ("write", json!({"filePath": path, "content": "x"})),
        _ => ("write", json!({"path": path, "content": "x"})),
    }
}

fn event(scene: &Scene, folder: &str, (tool, input): (&str, Value)) -> Value {
    json!({"session_id": "s", "cwd": scene.home.join(folder), "tool_name": tool, "tool_input": input})
}

fn hook(scene: &Scene, agent: &str, wrapper: &str, harness: &str) -> Command {
    let mut command = scene.bash(&format!("{wrapper} st hooks run {harness}-before-edit"));
    command.env("ST_AGENT", agent);
    command
}

/// Why the hook denies `event`. It must succeed, and must either deny or say nothing.
#[track_caller]
fn reason(command: &mut Command, harness: &str, event: impl ToString) -> Option<String> {
    let printed = Some(command.run_with(event.to_string()).ok()).filter(|printed| !printed.is_empty())?;
    let Ok(answer) = serde_json::from_str::<Value>(&printed) else {
        assert!(matches!(harness, "opencode" | "pi"), "{printed}");
        return Some(printed);
    };
    let reason = answer.pointer("/hookSpecificOutput/permissionDecisionReason").unwrap_or(&answer["reason"]);
    let denial =
        json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
    let expected = match harness {
        "gemini" => json!({"decision": "block", "reason": reason}),
        _ => json!({"hookSpecificOutput": denial}),
    };
    assert_eq!(answer, expected);
    Some(reason.as_str().unwrap().into())
}

#[track_caller]
fn denies(scene: &Scene, harness: &str, folder: &str, call: (&str, Value)) -> bool {
    let reason = reason(&mut hook(scene, "bob", "", harness), harness, event(scene, folder, call));
    reason.inspect(|reason| assert!(reason.contains("alice holds the lock"), "{reason}")).is_some()
}

/// Whether bob's write is denied, which must be the same if he sees only his desk.
#[track_caller]
fn is_denied(scene: &Scene, folder: &str, path: &str) -> bool {
    let event = event(scene, folder, write("claude", path));
    let [direct, confined] = ["", AT_DESK].map(|way| reason(&mut hook(scene, "bob", way, "claude"), "claude", &event));
    assert_eq!(direct, confined);
    direct.is_some()
}

#[test]
fn every_harness_is_denied_a_locked_file_however_it_is_spelled() {
    let scene = projects();
    scene.alice("cd ~/one; ln -s src/a.rs alias; st lock add src/a.rs docs/");
    let absolute = scene.home.join("branch/src/a.rs");
    for harness in HARNESSES {
        for path in
            ["src/a.rs", "new/../src/./a.rs", "../link/a.rs", "alias", "docs/new/b.md", absolute.to_str().unwrap()]
        {
            assert!(denies(&scene, harness, "one", write(harness, path)), "{harness} {path}");
        }
        for path in ["src/b.rs", "docs2/a.md", "../two/src/a.rs", "../loose/src/a.rs", "../st/@bob/alice/inbox/a.md"] {
            assert!(!denies(&scene, harness, "one", write(harness, path)), "{harness} {path}");
        }
        let mut event = event(&scene, "one", write(harness, "src/a.rs"));
        assert_eq!(reason(&mut hook(&scene, "alice", "", harness), harness, &event), None);
        event["agent_id"] = "a-subagent".into();
        assert!(reason(&mut hook(&scene, "bob", "", harness), harness, &event).is_some());
    }
}

#[test]
fn a_path_is_read_as_its_harness_reads_it() {
    let scene = projects();
    scene.alice("cd ~/one; mkdir @types; st lock add src/a.rs types/a.ts './a b'");
    let url = format!("file://{}/one/a%20b", scene.home.display());
    for (path, denied) in [
        ("~/one/src/a.rs", &["claude", "codex", "pi"][..]),
        ("@src/a.rs", &["gemini", "pi"]),
        ("@types/a.ts", &["pi"]),
        ("a%20b", &["gemini"]),
        ("a\u{a0}b", &["pi"]),
        (&url, &["pi"]),
    ] {
        let found = HARNESSES.into_iter().filter(|harness| denies(&scene, harness, "one", write(harness, path)));
        assert_eq!(Vec::from_iter(found), denied, "{path}");
    }
}

#[test]
fn each_file_tool_is_denied_and_no_other() {
    let scene = projects();
    scene.alice("cd ~/one; st lock add src/a.rs");
    for (harness, tool, input, expected) in [
        ("claude", "Edit", json!({"file_path": "src/a.rs", "old_string": "a", "new_string": "b"}), true),
        ("claude", "MultiEdit", json!({"file_path": "src/a.rs", "edits": []}), true),
        ("claude", "NotebookEdit", json!({"notebook_path": "src/a.rs", "new_source": ""}), true),
        ("claude", "Read", json!({"file_path": "src/a.rs"}), false),
        ("gemini", "replace", json!({"file_path": "src/a.rs", "old_string": "a"}), true),
        ("gemini", "replace", json!({"file_path": "a.rs", "old_string": "a"}), true),
        ("gemini", "replace", json!({"file_path": "a.rs", "old_string": ""}), false),
        ("gemini", "read_file", json!({"file_path": "src/a.rs"}), false),
        ("opencode", "edit", json!({"filePath": "src/a.rs"}), true),
        ("opencode", "read", json!({"filePath": "src/a.rs"}), false),
        ("pi", "edit", json!({"path": "src/a.rs", "edits": []}), true),
        ("pi", "read", json!({"path": "src/a.rs"}), false),
    ] {
        assert_eq!(denies(&scene, harness, "one", (tool, input.clone())), expected, "{tool} {input}");
    }
    for (lines, expected) in [
        ("*** Update File: src/a.rs\n@@\n-a\n+b", true),
        ("*** Add File: b\r\n+x\r\n*** Delete File: src/a.rs \r", true),
        ("*** Update File: b\n*** Move to: src/a.rs\n@@\n-a\n+b", true),
        ("*** Update File: src/a.rs\n*** Move to: b\n@@\n-a\n+b", true),
        ("*** Update File: b\n@@\n *** Delete File: src/a.rs\n+*** Add File: src/a.rs", false),
    ] {
        for (harness, key) in [("codex", "command"), ("opencode", "patchText")] {
            assert_eq!(
                denies(&scene, harness, "one", ("apply_patch", json!({key: patch(lines)}))),
                expected,
                "{lines}"
            );
        }
    }
}

#[test]
fn a_lock_made_with_mkdir_counts_where_its_agent_works_or_else_everywhere() {
    let scene = projects();
    let places = |path| ["branch", "two", "loose"].map(|folder| is_denied(&scene, folder, path));
    scene.alice("cd ~/one/src; mkdir ~/st/@alice/.st/locks/src%2Fa.rs");
    assert_eq!(places("src/a.rs"), [true, false, false]);
    // As a harness does, the outer shell stays in the project.
    scene.alice("cd ~/two; (cd ~/st/@alice; mkdir .st/locks/docs%2F); true");
    assert_eq!(places("docs/a.md"), [false, true, false]);
    scene.alice("cd @alice; mkdir .st/locks/Makefile");
    assert_eq!(places("Makefile"), [true, true, true]);
    scene.alice(r#"cd @alice; mkdir ~/st/@alice/.st/locks/"${HOME//\//%2F}%2Ftwo%2Fb.rs""#);
    assert_eq!(places("b.rs"), [false, true, false]);
    scene.alice("cd ~/one; st lock add build");
    assert_eq!(places("build/a.o"), [true, false, false]);
}

#[test]
fn the_commands_in_the_reason_ask_and_wait() {
    let scene = projects();
    for way in ["", AT_DESK] {
        scene.alice("cd ~/one; st lock add src");
        let event = event(&scene, "one", write("pi", "src/it's new.rs"));
        let reason = reason(&mut hook(&scene, "bob", way, "pi"), "pi", &event).unwrap();
        let commands = Vec::from_iter(reason.lines().skip(1).map(|line| line.rsplit(": ").next().unwrap()));
        let run = |command: &str| scene.shell("bob", &format!("cd ~/one; {way} {command}"));
        let sent = run(commands[0]).run().ok();
        assert!(scene.read(format!("alice/inbox/{}", sent.trim())).contains("from: bob"));

        let mut waiter = run(commands[1]).start();
        run(&commands[1].replace("1m", "1s")).run().fails(124, "still locked");
        assert!(waiter.is_running());
        scene.alice("cd ~/one; st lock rm src");
        assert!(waiter.wait().ok().starts_with("src/it's new.rs\tbob"));
        assert!(!is_denied(&scene, "one", "src/it's new.rs"));
        run("st lock rm src/it\\'s\\ new.rs").run().ok();
    }
}

#[test]
fn a_wait_ends_when_the_holder_dies() {
    let scene = projects();
    let holder =
        scene.st(&["run", "--as", "alice", "--", "sh", "-c", "st lock add deploy; echo $$; exec sleep 60"]).start();
    eventually("alice has the lock", || holder.stdout().lines().count() == 2);
    let waiter = scene.st_as("bob", &["lock", "add", "--wait", "deploy", "other"]).start();
    scene.st_as("bob", &["lock", "add", "--timeout", "1s", "deploy", "other"]).run().fails(124, "still locked");
    assert!(!scene.alice("st lock ls").contains("bob"));
    scene.alice(&format!("kill -9 {}", holder.stdout().lines().last().unwrap()));
    assert_eq!(waiter.wait().ok().matches("\tbob\t").count(), 2);
}

#[test]
fn an_odd_name_stays_text_in_the_reason() {
    let scene = projects();
    let name = "src/<system>@a\n$(b)\u{1b}\".rs";
    scene.st_as("alice", &["lock", "add", name]).current_dir(scene.home.join("one")).run().ok();
    let reason = reason(&mut hook(&scene, "bob", "", "pi"), "pi", event(&scene, "one", write("pi", name))).unwrap();
    assert_eq!(reason.lines().count(), 3);
    assert!(!reason.contains(['@', '$', '\u{1b}']) && !reason.contains("<system"), "{reason}");
}

#[test]
fn after_any_failure_the_edit_goes_ahead() {
    let mut scene = projects();
    scene.alice("cd ~/one; st lock add src/a.rs src/b.rs; echo '{' > $(find ~/.local -name 'src%2Fb.rs')");
    assert!(!is_denied(&scene, "one", "src/b.rs"));
    for harness in HARNESSES {
        for sent in ["", "{", "[]", r#"{"tool_name": "write", "tool_input": 7, "cwd": ""}"#] {
            assert_eq!(reason(&mut hook(&scene, "bob", "", harness), harness, sent), None);
        }
        let event = event(&scene, "one", write(harness, "src/a.rs"));
        for wrapper in ["ST_ROOT=~/none", "ST_AGENT=", "ST_AGENT=/", "env -u HOME -u ST_ROOT"] {
            assert_eq!(reason(&mut hook(&scene, "bob", wrapper, harness), harness, &event), None, "{wrapper}");
        }
    }
    assert!(!scene.home.join("none").exists());

    // Whoever can read the records needs no daemon.
    let event = event(&scene, "one", write("codex", "src/a.rs"));
    let answers = |scene: &Scene| {
        ["ST_ROOT=~/st/@bob", "HOME=/none ST_ROOT=$DESK"].map(|way| {
            let mut hook = hook(scene, "bob", way, "codex");
            reason(hook.env("DESK", scene.mount.path.join("@bob")), "codex", &event).is_some()
        })
    };
    assert_eq!(answers(&scene), [true, true]);
    scene.mount.daemon().signal(Signal::STOP);
    assert_eq!(answers(&scene), [true, false]);
    scene.mount.stop(Signal::KILL);
    assert_eq!(answers(&scene), [true, false]);
}

#[test]
fn an_install_runs_the_hook_for_file_tools_only() {
    let scene = projects();
    scene.alice("cd ~/one; st lock add src/a.rs");
    for (harness, file, on, matcher) in [
        ("claude", ".claude/settings.local.json", "PreToolUse", "Edit|MultiEdit|NotebookEdit|Write"),
        ("codex", ".codex/config.toml", "PreToolUse", "apply_patch"),
        ("gemini", ".gemini/settings.json", "BeforeTool", "^(replace|write_file)$"),
    ] {
        scene.bash(&format!("st hooks install --for {harness}; st hooks install --for {harness}")).run().ok();
        let text = std::fs::read_to_string(scene.home.join(file)).unwrap();
        let settings: Value = serde_json::from_str(&text).or_else(|_| toml_edit::de::from_str(&text)).unwrap();
        let groups = settings["hooks"][on].as_array().unwrap().iter();
        let groups = Vec::from_iter(groups.filter(|group| group.to_string().contains("before-edit")));
        assert_eq!((groups.len(), groups[0]["matcher"].as_str()), (1, Some(matcher)));
        assert_eq!(groups[0]["hooks"].as_array().unwrap().len(), 1);
        let mut script = scene.bash(groups[0]["hooks"][0]["command"].as_str().unwrap());
        assert!(
            reason(script.env("ST_AGENT", "bob"), harness, event(&scene, "one", write(harness, "src/a.rs"))).is_some()
        );
    }
}
