//! `st launch`, with stand-ins for the programs. scripts/test-harnesses runs the real ones.

use std::process::Command;

use serde_json::{Value, json};
use toml_edit::DocumentMut;

use crate::support::{Run, Sandbox, eventually, snapshot};
use crate::{json, put_first_on_path};

const PROGRAMS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "pi"];

fn launch(sandbox: &Sandbox, program: &str) -> Command {
    let mut command = sandbox.st(&["launch", program, "--as", "bob"]);
    put_first_on_path(&mut command, &sandbox.home.join("bin"));
    command
}

/// The arguments that the printed command would give the program.
fn printed_arguments(sandbox: &Sandbox, program: &str, own: &[&str]) -> Vec<String> {
    sandbox.harness(program, r#"printf '%s\0' "$@""#);
    let script = launch(sandbox, program).args(["--print", "--"]).args(own).run().ok();
    let printed = sandbox.bash(&format!("PATH=~/bin:$PATH\n{script}")).run().ok();
    printed.split_terminator('\0').map(String::from).collect()
}

#[test]
fn print_shows_the_desk_and_turns_nothing_off_and_like_a_missing_program_changes_nothing() {
    for program in PROGRAMS {
        let sandbox = Sandbox::new();
        let text = launch(&sandbox, program).arg("--print").env("PATH", "/nowhere").run().ok();
        assert!(text.contains(&format!("\nST_DESK={}/st/@bob \\\n", sandbox.home.display())), "{text}");
        assert!(text.contains("You are `bob`"));
        assert!(
            !["danger", "bypass", "yolo", "--auto", "trust_", "--skip-trust"].iter().any(|word| text.contains(word))
        );
        assert_eq!(text.contains("st ding"), program == "gemini");
        launch(&sandbox, program).env("PATH", "/nowhere").run().fails(127, "npm install -g");
        assert!(snapshot(&sandbox.home).is_empty() && snapshot(&sandbox.root).is_empty());
    }
    Sandbox::new().st(&["launch", "vim", "--as", "bob"]).run().fails(1, "claude, codex, gemini, opencode, pi");
    Sandbox::new().st(&["launch", "pi"]).run().fails(1, "agent required");
}

#[test]
fn each_program_runs_at_its_desk_with_the_users_arguments_last_and_no_setting_is_edited() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    let mount = sandbox.mount_at(&sandbox.home.join("it's $(odd)"), &[]);
    for program in PROGRAMS {
        sandbox
            .harness(program, r#"echo hi >"$ST_DESK/alice/inbox/x.md"; echo "$ST_ROOT $(st status) ${*: -2}"; exit 7"#);
        let ran = launch(&sandbox, program).args(["--", "--flag", "a prompt"]).run();
        ran.fails(7, "");
        assert_eq!(ran.stdout, format!("{}/@bob available --flag a prompt\n", mount.path.display()));
        assert_eq!(sandbox.read("bob/status"), "offline\n");
    }
    assert_eq!(sandbox.st(&["message", "ls", "alice", "--from", "bob", "--count"]).run().ok(), "5\n");
    assert_eq!(crate::support::names_in(&sandbox.home.join(".gemini")), ["extensions"]);
    assert!([".claude", ".codex", ".config", ".pi"].iter().all(|folder| !sandbox.home.join(folder).exists()));
}

/// Has the stand-in for Codex report one layer of settings.
fn set_for_codex(sandbox: &Sandbox, config: &Value, disabled: Option<&str>) {
    sandbox
        .put("layers", json!({"name": {"type": "project"}, "config": config, "disabledReason": disabled}).to_string());
}

#[test]
fn codex_keeps_a_chosen_sandbox_and_gets_the_desk_only_if_that_can_write() {
    let sandbox = Sandbox::new();
    sandbox.put(".codex/careful.config.toml", "sandbox_mode = 'read-only'");
    let read_only = json!({"sandbox_mode": "read-only"});
    let profile = |parent| json!({"default_permissions": "mine", "permissions": {"mine": {"extends": parent}}});
    for (config, disabled, own, added) in [
        (&json!({}), None, &[][..], "--add-dir -s"),
        (&json!({}), None, &["--sandbox=read-only"], ""),
        (&json!({}), None, &["exec", "-p", "careful"], ""),
        (&json!({}), None, &["resume"], "--add-dir"),
        (&read_only, None, &[], ""),
        (&read_only, None, &["-sworkspace-write"], "--add-dir"),
        (&read_only, Some("add it as a trusted project"), &[], ""),
        (&read_only, Some("it is marked as untrusted"), &[], "--add-dir -s"),
        (&profile(":workspace"), None, &[], "--add-dir"),
        (&profile(":read-only"), None, &[], ""),
        (&profile("mine"), None, &[], ""),
    ] {
        set_for_codex(&sandbox, config, disabled);
        let mut flags = printed_arguments(&sandbox, "codex", own);
        flags.retain(|word| word == "--add-dir" || word == "-s");
        assert_eq!(flags.join(" "), added, "{config} {disabled:?} {own:?}");
    }
}

#[test]
fn codex_keeps_the_users_prompt_instructions_and_server() {
    let sandbox = Sandbox::new();
    let has =
        |own: &[&str]| printed_arguments(&sandbox, "codex", own).iter().any(|word| word.starts_with("[smalltalk]"));
    assert!(has(&["-m", "x"]) && !has(&["-m", "x", "resume"]));

    let server = json!({"command": "mine", "env_vars": ["X"]});
    set_for_codex(
        &sandbox,
        &json!({"developer_instructions": "Be \"brief\".", "mcp_servers": {"smalltalk": server}}),
        None,
    );
    let arguments = printed_arguments(&sandbox, "codex", &[]);
    let settings: Vec<_> = arguments.windows(2).filter(|pair| pair[0] == "-c").map(|pair| &*pair[1]).collect();
    let config: Value = toml_edit::de::from_str(&settings.join("\n")).unwrap();
    assert!(config["developer_instructions"].as_str().unwrap().starts_with("Be \"brief\".\n\nYou are `bob`"));
    let names = ["X", "ST_ROOT", "ST_AGENT", "ST_DESK", "ST_MOUNT", "ST_LAUNCH", "ST_FSYNC", "XDG_STATE_HOME"];
    assert_eq!(config["mcp_servers"]["smalltalk"], json!({"env_vars": names}));
}

#[test]
fn a_codex_that_does_not_say_its_settings_gets_nothing_that_could_replace_them() {
    let sandbox = Sandbox::new();
    sandbox.program("codex", "exit 2");
    let text = launch(&sandbox, "codex").arg("--print").run().ok();
    assert!(text.contains("did not say what its settings are") && text.contains("hooks.SessionStart"));
    assert!(!["workspace-write", "developer_instructions", "approve"].iter().any(|word| text.contains(word)));
}

#[test]
fn another_server_called_st_is_neither_hidden_nor_approved() {
    let sandbox = Sandbox::new();
    let servers = |command| json!({"mcpServers": {"st": {"command": command, "args": ["mcp"]}}}).to_string();
    let approves = |own: &[&str], name: &str| {
        printed_arguments(&sandbox, "claude", own).contains(&format!("--allowedTools=mcp__{name}"))
    };
    assert!(approves(&["--mcp-config", &servers("other")], "smalltalk"));
    for (command, name) in [("/bin/st", "st"), ("other", "smalltalk")] {
        sandbox.put(".mcp.json", servers(command));
        assert!(approves(&[], name));
        sandbox.put(".gemini/settings.json", servers(command));
        assert!(launch(&sandbox, "gemini").arg("--print").run().ok().contains(&format!("mcpName = \"{name}\"")));
    }
}

#[test]
fn gemini_gets_its_own_policies_before_ours_and_none_of_a_project_that_it_may_not_trust() {
    let sandbox = Sandbox::new();
    sandbox.put(".gemini/policies/unused.toml", "");
    sandbox.put(".gemini/settings.json", r#"{"policyPaths": ["$HOME/user"]} // Mine."#);
    sandbox.put("project/.gemini/settings.json", r#"{"policyPaths": ["project"]}"#);
    let policies = |trust: Value| {
        sandbox.put(".gemini/trustedFolders.json", trust.to_string());
        let text = launch(&sandbox, "gemini").arg("--print").current_dir(sandbox.home.join("project")).run().ok();
        let paths = text.split_whitespace().filter(|word| word.contains("--policy="));
        Vec::from_iter(paths.map(|path| path.trim_matches('\'').rsplit(['/', '=']).next().unwrap().to_owned()))
    };
    let home = sandbox.home.to_str().unwrap();
    assert_eq!(policies(json!({home: "TRUST_FOLDER"})), ["user", "project", "gemini-policy.toml"]);
    assert!(policies(json!({})).is_empty());
    assert!(policies(json!({home: "TRUST_FOLDER", format!("{home}/project"): "DO_NOT_TRUST"})).is_empty());
}

#[test]
fn gemini_runs_no_command_unasked_where_its_shell_would_lose_our_variables() {
    let sandbox = Sandbox::new();
    let allows =
        |sha| launch(&sandbox, "gemini").arg("--print").env("GITHUB_SHA", sha).run().ok().contains("commandPrefix");
    assert!(allows("") && !allows("abc"));
}

#[test]
fn codex_is_woken_through_its_queue_with_the_usual_notice() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let _mount = sandbox.mount(&[]);
    let session = r#"echo '{"session_id":"t-1"}' | st hooks run codex-thread; touch ready; until [ -e queued ]; do sleep 0.02; done"#;
    sandbox.harness("codex", &format!(r#"if [ "$1" = queue ]; then echo "$*" >q; mv q queued; else {session}; fi"#));
    let mut command = sandbox.command("script");
    put_first_on_path(&mut command, &sandbox.home.join("bin"));
    let running = command.args(["-qec", "st launch codex --as bob", "/dev/null"]).start();
    eventually("it has a thread", || sandbox.home.join("ready").exists());
    sandbox.mail(1, "priority: low");
    sandbox.mail(2, "subject: secret");
    running.wait().ok();
    let notice =
        format!("[smalltalk] new message in bob/inbox:\n- {}  unknown  Subject: \"secret\"\nA row", crate::name(2));
    assert!(sandbox.get("queued").starts_with(&format!("queue --thread t-1 --message {notice}")));
}

#[test]
fn gemini_keeps_the_users_policies_and_may_write_only_below_the_desk() {
    let sandbox = Sandbox::new();
    sandbox.put(".gemini/policies/own.toml", "");
    let own = format!("--policy={}/.gemini/policies", sandbox.home.display());
    assert!(printed_arguments(&sandbox, "gemini", &[]).contains(&own));

    let text = launch(&sandbox, "gemini").arg("--print").run().ok();
    let rule: DocumentMut = text.lines().find(|line| line.contains("argsPattern")).unwrap()[1..].parse().unwrap();
    let pattern = regex_lite::Regex::new(rule["argsPattern"].as_str().unwrap()).unwrap();
    let allows =
        |path: &str| pattern.is_match(&format!("{{\0\"file_path\":\"{}/st/{path}\"\0}}", sandbox.home.display()));
    assert!(allows("@bob/alice/inbox/x.md") && allows("@bob/alice/inbox/.draft"));
    assert!(!allows("@bob/../../project/x") && !allows("@bob/a/../../x") && !allows("@bobby/x") && !allows("@bob/.."));
}

#[test]
fn opencode_keeps_what_the_users_variable_holds() {
    let sandbox = Sandbox::new();
    let _mount = sandbox.mount(&[]);
    sandbox.program("opencode", r#"echo "$OPENCODE_CONFIG_CONTENT""#);
    let with = |config: &str| launch(&sandbox, "opencode").env("OPENCODE_CONFIG_CONTENT", config).run();
    let config = json(&with(r#"{"model":"x","permission":"deny","plugin":["mine",]} // Mine."#).ok());
    assert_eq!([&config["model"], &config["permission"], &config["plugin"][0]], ["x", "deny", "mine"]);
    assert!(std::path::Path::new(config["plugin"][1].as_str().unwrap()).is_file());
    with("[").fails(1, "OPENCODE_CONFIG_CONTENT is not a JSON object");
}

#[test]
fn a_launch_and_an_install_wire_the_same_events_and_installed_scripts_give_way_to_a_launch() {
    for (program, folder, events) in [
        (
            "claude",
            "claude-code",
            &[
                "SessionStart",
                "PreToolUse",
                "PreCompact",
                "StopFailure",
                "PostToolUse",
                "Stop",
                "UserPromptSubmit",
                "PermissionRequest",
                "Notification",
                "PostToolUseFailure",
                "SubagentStop",
                "SessionEnd",
            ][..],
        ),
        (
            "codex",
            "codex",
            &[
                "SessionStart",
                "Stop",
                "PreToolUse",
                "UserPromptSubmit",
                "PostToolUse",
                "PreCompact",
                "PermissionRequest",
                "Interrupt",
                "SubagentStop",
                "SessionEnd",
            ],
        ),
        (
            "gemini",
            "gemini",
            &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionStart", "Notification", "SessionEnd"],
        ),
    ] {
        let sandbox = Sandbox::new();
        let printed = launch(&sandbox, program).arg("--print").run().ok();
        sandbox.st(&["hooks", "install", program]).run().ok();
        let found = json(&sandbox.st(&["hooks", "path", "--json", "--for", program]).run().ok());
        let text = sandbox.get(found["settingsTarget"].as_str().unwrap().trim_start_matches("~/"));
        let settings: Value = serde_json::from_str(&text).unwrap_or_else(|_| toml_edit::de::from_str(&text).unwrap());
        assert_eq!(Vec::from_iter(settings["hooks"].as_object().unwrap().keys()), events);
        for event in events {
            assert!(printed.contains(&format!("\"{event}\": [")) || printed.contains(&format!("hooks.{event}=")));
        }
        assert_eq!(printed.matches(" hooks run ").count(), text.matches(".sh").count(), "{program}");

        let st = sandbox.program("noting", "touch ~/called");
        for script in found["scripts"].as_array().unwrap() {
            let mut command = sandbox.command(sandbox.script(folder, script["name"].as_str().unwrap()));
            command.env("ST_AGENT", "bob").env("ST_BIN", &st);
            command.env("ST_LAUNCH", program).run().ok();
            assert!(!sandbox.home.join("called").exists());
            command.env_remove("ST_LAUNCH").run().ok();
            std::fs::remove_file(sandbox.home.join("called")).unwrap();
        }
    }
}
