//! `st hooks path` and `st hooks install`.

use std::fs;

use serde_json::json;
use toml_edit::DocumentMut;

use crate::support::{Run, Sandbox, snapshot};
use crate::{json, source};

const CLAUDE: &str = ".claude/settings.local.json";
const CODEX: &str = ".codex/config.toml";
const PI: &str = ".pi/agent/extensions/smalltalk.ts";
const GEMINI: &str = ".gemini/settings.json";
const OPENCODE: &str = ".config/opencode/plugins/smalltalk.js";

#[test]
fn path_and_a_dry_run_change_nothing_and_installing_twice_is_installing_once() {
    for (family, target, scripts) in [
        ("claude-code", CLAUDE, &["session-start.sh", "pre-compact.sh", "pre-compact.impl.sh", "stop-failure.sh"][..]),
        ("codex", CODEX, &["session-start.sh", "stop.sh"]),
        ("pi", PI, &["smalltalk.ts"]),
        ("gemini", GEMINI, &["before-agent.sh", "after-tool.sh", "after-agent.sh"]),
        ("opencode", OPENCODE, &["smalltalk.js"]),
    ] {
        let sandbox = Sandbox::new();
        let hooks = |arguments: &[&str]| sandbox.st(&["hooks"]).args(arguments).args(["--for", family]).run();
        let folder = sandbox.home.join(".local/share/smalltalk/hooks").join(family);

        let before = json(&hooks(&["path", "--json"]).ok());
        assert_eq!((&before["hooksDir"], &before["scriptsPresent"]), (&json!(folder), &json!(false)));
        assert!(before["settingsTarget"].as_str().unwrap().ends_with(target));
        let listed: Vec<_> = before["scripts"].as_array().unwrap().iter().map(|script| &script["name"]).collect();
        assert_eq!(listed, scripts);
        assert!(hooks(&["path"]).ok().contains("[MISSING]"));
        hooks(&["install", "--dry-run"]).fails(0, "would write");
        assert!(snapshot(&sandbox.home).is_empty());

        hooks(&["install"]).fails(0, target);
        assert_eq!(snapshot(&folder), snapshot(&source("scripts/hooks").join(family)));
        assert!(sandbox.home.join(target).is_file());
        let skills = if family == "claude-code" { ".claude" } else { ".agents" };
        assert!(sandbox.get(&format!("{skills}/skills/smalltalk/SKILL.md")).starts_with("---\nname: smalltalk\n"));
        assert_eq!(json(&hooks(&["path", "--json"]).ok())["scriptsPresent"], true);
        assert!(!hooks(&["path"]).ok().contains("[MISSING]"));

        let installed = snapshot(&sandbox.home);
        hooks(&["install"]).fails(0, "already installed");
        sandbox.st(&["hooks", "install", family]).run().fails(0, "already installed");
        assert_eq!(snapshot(&sandbox.home), installed);
    }
}

#[test]
fn a_missing_or_unknown_subcommand_family_or_folder_exits_1() {
    let sandbox = Sandbox::new();
    sandbox.st(&["hooks"]).run().fails(1, "usage:");
    sandbox.st(&["hooks", "wire"]).run().fails(1, "unknown subcommand");
    sandbox.st(&["hooks", "path", "--for", "vim"]).run().fails(1, "claude-code, codex, pi");
    sandbox.st(&["hooks", "install", "nowhere"]).run().fails(1, "target directory does not exist");
}

#[test]
fn claudes_other_settings_are_kept_and_a_moved_hook_is_repointed_and_runs() {
    let sandbox = Sandbox::new();
    let own = json!({"matcher": "startup", "hooks": [{"type": "command", "command": "mine"}]});
    sandbox.put(CLAUDE, json!({"model": "x", "hooks": {"SessionStart": [own], "Stop": []}}).to_string());
    sandbox.st(&["hooks", "install"]).run().ok();
    let data = sandbox.home.join("it's $(odd) data");
    sandbox.st(&["hooks", "install"]).env("XDG_DATA_HOME", &data).run().ok();

    let ours =
        &json(&sandbox.st(&["hooks", "path", "--json"]).env("XDG_DATA_HOME", &data).run().ok())["settings"]["hooks"];
    let start = &ours["SessionStart"][0];
    let hooks = json!({"SessionStart": [own, start], "Stop": [], "PreCompact": ours["PreCompact"], "StopFailure": ours["StopFailure"]});
    assert_eq!(json(&sandbox.get(CLAUDE)), json!({"model": "x", "hooks": hooks}));
    let handler = &start["hooks"][0];
    assert_eq!((&handler["async"], &handler["asyncRewake"]), (&json!(true), &json!(true)));
    sandbox.write("bob/inbox/note.md", "x");
    sandbox.bash(handler["command"].as_str().unwrap()).env("ST_AGENT", "bob").run().fails(2, "note.md");
    let context = sandbox.bash(start["hooks"][1]["command"].as_str().unwrap()).env("ST_AGENT", "bob").run().ok();
    assert!(context.contains("additionalContext"));
}

#[test]
fn a_fresh_codex_configuration_is_the_example() {
    let sandbox = Sandbox::new();
    sandbox.st(&["hooks", "install", "--for", "codex"]).run().ok();
    let example = fs::read_to_string(source("scripts/hooks/codex/config.toml.example")).unwrap();
    let (_comment, settings) = example.split_once("\n\n").unwrap();
    assert_eq!(sandbox.get(CODEX), settings.replace('~', sandbox.home.to_str().unwrap()));
}

#[test]
fn codexs_comments_and_settings_are_kept_however_they_are_written() {
    for old in [
        "# mine\nmodel = \"x\" # why\n\n[features]\nother = true\n\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = \"mine\"\n",
        "# mine\nmodel = \"x\" # why\nfeatures.other = true\nmcp_servers = {}\nhooks = { Stop = [{ hooks = [{ command = \"mine\" }] }] }\n",
    ] {
        let sandbox = Sandbox::new();
        sandbox.put(CODEX, old);
        sandbox.st(&["hooks", "install", "--for", "codex"]).run().ok();
        let text = sandbox.get(CODEX);
        assert!(text.starts_with("# mine\nmodel = \"x\" # why\n"), "{text}");
        let config: DocumentMut = text.parse().unwrap();
        assert_eq!(["other", "hooks"].map(|key| config["features"][key].as_bool()), [Some(true); 2]);
        assert_eq!(config["mcp_servers"]["smalltalk"]["command"].as_str(), Some("st"));
        let command =
            |event: &str, index: usize| config["hooks"][event][index]["hooks"][0]["command"].as_str().unwrap();
        assert_eq!(command("Stop", 0), "mine");
        assert!(command("Stop", 1).ends_with("/stop.sh --native"));
        assert!(command("SessionStart", 0).ends_with("/session-start.sh --native"));
        sandbox.st(&["hooks", "install", "--for", "codex"]).run().fails(0, "already installed");
    }
}

#[test]
fn what_an_earlier_release_installed_is_brought_up_to_date() {
    let sandbox = Sandbox::new();
    sandbox.put(CODEX, "[features]\ncodex_hooks = true\n[mcp_servers.smalltalk]\ncommand = 'mine'\nenv_vars = ['X']\n");
    sandbox.st(&["hooks", "install", "codex"]).run().fails(0, "trust the hooks");
    let text = sandbox.get(CODEX);
    assert!(!text.contains("codex_hooks") && ["'mine'", "'X'", "ST_FSYNC"].iter().all(|word| text.contains(word)));

    let old = json!({"command": "/old/smalltalk/hooks/claude-code/session-start.sh", "async": true});
    sandbox.put(CLAUDE, json!({"hooks": {"SessionStart": [{"hooks": [old]}]}}).to_string());
    sandbox.st(&["hooks", "install"]).run().ok();
    let text = sandbox.get(CLAUDE);
    assert!(!text.contains("/old/") && text.matches("session-start.sh").count() == 2 && text.contains("--context"));
}

#[test]
fn settings_that_cannot_be_understood_stop_everything() {
    for (family, target, text) in [
        ("claude-code", CLAUDE, "{ // comment"),
        ("claude-code", CLAUDE, r#"{"hooks":[]}"#),
        ("claude-code", CLAUDE, r#"{"hooks":{"StopFailure":7}}"#),
        ("codex", CODEX, "[features"),
        ("codex", CODEX, "hooks = 7"),
        ("codex", CODEX, "hooks.Stop = 7"),
        ("pi", PI, "// someone else's"),
        ("gemini", GEMINI, r#"{"mcpServers":[]}"#),
        ("opencode", OPENCODE, "// someone else's"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.put(target, text);
        let before = snapshot(&sandbox.home);
        sandbox.st(&["hooks", "install", "--for", family]).run().fails(1, "it was left as it is");
        assert_eq!(snapshot(&sandbox.home), before);
    }
}
