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
        (
            "claude-code",
            CLAUDE,
            &[
                "session-start.sh",
                "before-edit.sh",
                "pre-compact.sh",
                "pre-compact.impl.sh",
                "stop-failure.sh",
                "after-tool.sh",
                "wake.sh",
                "prompt.sh",
                "listen.sh",
                "dialog.sh",
                "answered.sh",
                "session-end.sh",
            ][..],
        ),
        (
            "codex",
            CODEX,
            &[
                "session-start.sh",
                "stop.sh",
                "before-edit.sh",
                "prompt.sh",
                "after-tool.sh",
                "pre-compact.sh",
                "before-tool.sh",
                "dialog.sh",
                "interrupt.sh",
                "answered.sh",
                "session-end.sh",
            ],
        ),
        ("pi", PI, &["smalltalk.ts"]),
        (
            "gemini",
            GEMINI,
            &[
                "before-agent.sh",
                "before-tool.sh",
                "before-edit.sh",
                "after-tool.sh",
                "after-agent.sh",
                "session-start.sh",
                "dialog.sh",
                "session-end.sh",
            ],
        ),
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
        if ["pi", "opencode"].contains(&family) {
            assert_eq!(snapshot(&folder), snapshot(&source("scripts/hooks").join(family)));
        }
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
fn claudes_other_settings_are_kept_and_a_hook_is_found_wherever_the_data_is() {
    let sandbox = Sandbox::new();
    let own = json!({"matcher": "startup", "hooks": [{"type": "command", "command": "mine"}]});
    sandbox.put(CLAUDE, json!({"model": "x", "hooks": {"SessionStart": [own], "Setup": []}}).to_string());
    let data = sandbox.home.join("it's $(odd) data");
    sandbox.st(&["hooks", "install"]).env("XDG_DATA_HOME", &data).run().ok();

    let ours = &json(&sandbox.get(CLAUDE))["hooks"];
    let start = &ours["SessionStart"][1];
    let mut hooks = ours.clone();
    hooks["SessionStart"] = json!([own, start]);
    hooks["Setup"] = json!([]);
    assert_eq!(json(&sandbox.get(CLAUDE)), json!({"model": "x", "hooks": hooks}));
    let handler = &start["hooks"][0];
    assert_eq!((&handler["async"], &handler["asyncRewake"]), (&json!(true), &json!(true)));
    sandbox.write("bob/inbox/note.md", "x");
    let run = |handler: &serde_json::Value, agent| {
        sandbox.bash(handler["command"].as_str().unwrap()).env("XDG_DATA_HOME", &data).env("ST_AGENT", agent).run()
    };
    run(handler, "bob").fails(2, "note.md");
    let context = run(&start["hooks"][1], "bob").ok();
    assert!(context.contains("additionalContext"));
    fs::remove_dir_all(&data).unwrap();
    assert_eq!(run(handler, "").ok(), "", "someone who does not use smalltalk is not troubled");
}

#[test]
fn a_fresh_codex_configuration_is_the_example() {
    let sandbox = Sandbox::new();
    sandbox.st(&["hooks", "install", "--for", "codex"]).run().ok();
    let example = sandbox.get(".local/share/smalltalk/hooks/codex/config.toml.example");
    let (_comment, settings) = example.split_once("\n\n").unwrap();
    assert_eq!(sandbox.get(CODEX), settings);
    let server = r#"[mcp_servers.smalltalk]
command = "st"
args = ["mcp"]
env_vars = ["ST_ROOT", "ST_AGENT", "ST_DESK", "ST_MOUNT", "ST_LAUNCH", "ST_FSYNC", "XDG_STATE_HOME"]
env = { ST_ANONYMOUS = "0", ST_DESK_RULES = "1" }
default_tools_approval_mode = "approve"
"#;
    let stop = sandbox.script("codex", "stop.sh");
    let stop =
        format!("[[hooks.Stop.hooks]]\ntype = \"command\"\ncommand = \"{} --native\"\ntimeout = 5\n", stop.display());
    assert!(settings.starts_with(server) && settings.contains(&stop), "{settings}");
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
        assert_eq!(config["features"]["other"].as_bool(), Some(true));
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
fn geminis_comments_and_layout_are_kept() {
    let old = "// Top.\n{\n\t/* Why. */\n\t\"url\": \"http://x/*\\u00e9\", // Beside.\n\t\"hooks\": {},\n\t\"hooks\": {\n\t\t\"AfterTool\": [\n\t\t\t// None yet.\n\t\t]\n\t}\n}\n";
    for old in [old, &old.replace('\n', "\r\n"), "// Nothing else.\n", "", "{}"] {
        let sandbox = Sandbox::new();
        sandbox.put(GEMINI, old);
        sandbox.st(&["hooks", "install", "gemini"]).run().ok();
        let new = sandbox.get(GEMINI);
        let mut rest = new.chars();
        assert!(old.chars().all(|kept| rest.any(|found| found == kept)), "{new}");
        assert!(!old.contains('\r') || !new.replace("\r\n", "").contains('\n'), "{new}");
        let settings: serde_json::Value = jsonc_parser::parse_to_serde_value(&new, &Default::default()).unwrap();
        let wanted = &json(&sandbox.st(&["hooks", "path", "--json", "--for", "gemini"]).run().ok())["settings"];
        assert_eq!([&settings["hooks"], &settings["mcpServers"]], [&wanted["hooks"], &wanted["mcpServers"]]);
        sandbox.st(&["hooks", "install", "gemini"]).run().fails(0, "already installed");
    }
}

#[test]
fn a_projects_files_hold_no_path_of_this_machine_even_where_they_did() {
    for (family, own, target) in [
        ("claude-code", CLAUDE, CLAUDE),
        ("codex", CODEX, CODEX),
        ("gemini", GEMINI, GEMINI),
        ("pi", PI, ".pi/extensions/smalltalk.ts"),
        ("opencode", OPENCODE, ".opencode/plugins/smalltalk.js"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.st(&["hooks", "install", family]).run().ok();
        // An earlier release wrote into a project what it wrote into the user's own settings.
        sandbox.bash(&format!("mkdir -p $(dirname project/{target}); mv {own} project/{target}")).run().ok();
        let install = || sandbox.st(&["hooks", "install", "project", "--for", family]).run();
        install().ok();
        assert_eq!(sandbox.bash("find project -type l; ! grep -r \"$HOME\" project").run().ok(), "");
        install().fails(0, "already installed");
    }
}

#[test]
fn settings_that_cannot_be_understood_stop_everything() {
    for (family, target, text) in [
        ("claude-code", CLAUDE, "{ // comment"),
        ("claude-code", CLAUDE, r#"{"hooks":[]}"#),
        ("claude-code", CLAUDE, r#"{"hooks":{"StopFailure":7}}"#),
        ("claude-code", CLAUDE, "{} // Claude Code would ignore this file."),
        ("gemini", GEMINI, r#"{"trailing":1,}"#),
        ("codex", CODEX, "features.hooks = false"),
        ("codex", CODEX, "features.codex_hooks = false"),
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
