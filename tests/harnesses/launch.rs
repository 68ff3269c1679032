//! `st launch`, with stand-ins for the programs. scripts/test-harnesses runs the real ones.

use std::process::Command;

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
    sandbox.program(program, r#"printf '%s\0' "$@""#);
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
            .program(program, r#"echo hi >"$ST_DESK/alice/inbox/x.md"; echo "$ST_ROOT $(st status) ${*: -2}"; exit 7"#);
        let ran = launch(&sandbox, program).args(["--", "--flag", "a prompt"]).run();
        ran.fails(7, "");
        assert_eq!(ran.stdout, format!("{}/@bob available --flag a prompt\n", mount.path.display()));
        assert_eq!(sandbox.read("bob/status"), "offline\n");
    }
    assert_eq!(sandbox.st(&["message", "ls", "alice", "--from", "bob", "--count"]).run().ok(), "5\n");
    assert_eq!(crate::support::names_in(&sandbox.home.join(".gemini")), ["extensions"]);
    assert!([".claude", ".codex", ".config", ".pi"].iter().all(|folder| !sandbox.home.join(folder).exists()));
}

#[test]
fn codex_keeps_the_users_sandbox_prompt_and_instructions() {
    let sandbox = Sandbox::new();
    let has =
        |own: &[&str], word: &str| printed_arguments(&sandbox, "codex", own).iter().any(|ours| ours.starts_with(word));
    assert!(has(&[], "--no-daemon") && has(&[], "workspace-write") && has(&["-m", "x"], "[smalltalk]"));
    assert!(!has(&["--sandbox=read-only"], "workspace-write") && !has(&["-m", "x", "resume"], "[smalltalk]"));

    sandbox.put(".codex/config.toml", "sandbox_mode = 'read-only'\ndeveloper_instructions = 'Be \"brief\".'");
    assert!(!has(&[], "workspace-write"));
    let arguments = printed_arguments(&sandbox, "codex", &[]);
    let settings: Vec<_> = arguments.windows(2).filter(|pair| pair[0] == "-c").map(|pair| &*pair[1]).collect();
    let config: DocumentMut = settings.join("\n").parse().unwrap();
    assert!(config["developer_instructions"].as_str().unwrap().starts_with("Be \"brief\".\n\nYou are `bob`"));
}

#[test]
fn codex_is_woken_through_its_queue_with_nothing_of_the_message() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let _mount = sandbox.mount(&[]);
    let session = r#"echo '{"session_id":"t-1"}' | st hooks run codex-thread; touch ready; until [ -e queued ]; do sleep 0.02; done"#;
    sandbox.program("codex", &format!(r#"if [ "$1" = queue ]; then echo "$*" >q; mv q queued; else {session}; fi"#));
    let mut command = sandbox.command("script");
    put_first_on_path(&mut command, &sandbox.home.join("bin"));
    let running = command.args(["-qec", "st launch codex --as bob", "/dev/null"]).start();
    eventually("it has a thread", || sandbox.home.join("ready").exists());
    sandbox.mail(1, "priority: low");
    sandbox.mail(2, "subject: secret");
    running.wait().ok();
    let pointer = "[smalltalk] 1 new message in bob/inbox; see INBOX on your desk.";
    assert_eq!(sandbox.get("queued"), format!("queue --thread t-1 --message {pointer}\n"));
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
    let config = json(&with(r#"{"model":"x","permission":"deny","plugin":["mine"]}"#).ok());
    assert_eq!([&config["model"], &config["permission"]["*"], &config["plugin"][0]], ["x", "deny", "mine"]);
    assert!(std::path::Path::new(config["plugin"][1].as_str().unwrap()).is_file());
    with("[").fails(1, "OPENCODE_CONFIG_CONTENT is not a JSON object");
}
