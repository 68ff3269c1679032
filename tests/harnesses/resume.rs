//! `st launch --resume` and `--prompt`, with stand-ins for the programs.

use std::fs;
use std::process::Command;

use crate::support::{Run, Sandbox};
use crate::{put_first_on_path, source};

/// Each program, the hook at the start of its turn, and what resumes the conversation `ID`.
const PROGRAMS: [(&str, &str, &str); 5] = [
    ("claude", "claude-prompt", "|--resume=ID|"),
    ("codex", "codex-thread", "|resume|ID|"),
    ("gemini", "event BeforeAgent", "|--resume=ID|"),
    ("opencode", "activity opencode turn-starts", "|--session=ID|"),
    ("pi", "activity pi turn-starts", "/ID.jsonl|"),
];

/// A stand-in prints its arguments and runs `$PLAY`, where `turn ID [MORE-JSON]` has a turn in a conversation.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    for (program, hook, _) in PROGRAMS {
        let script = format!(
            r#"[ "$1" != export ] || {{ [ -e ~/.opencode/$3.jsonl ] && exit; echo "Session not found" >&2; exit 1; }}
            tell() {{
                mkdir -p ~/.{program}; echo said >~/.{program}/$2.jsonl
                echo "{{\"session_id\":\"$2\",\"transcript_path\":\"$HOME/.{program}/$2.jsonl\"$3}}" | st hooks run $1
            }}
            turn() {{ tell '{hook}' "$@" >/dev/null; }}
            export -f tell turn; printf '|%s' "$@"; echo '|'; eval "$PLAY""#
        );
        sandbox.harness(program, &script);
    }
    sandbox
}

fn launch(sandbox: &Sandbox, program: &str, agent: &str, words: &[&str]) -> Command {
    let mut command = sandbox.st(&["launch", program, "--as", agent]);
    put_first_on_path(command.args(words), &sandbox.home.join("bin"));
    command
}

fn play(sandbox: &Sandbox, program: &str, agent: &str, script: &str) -> String {
    launch(sandbox, program, agent, &[]).env("PLAY", script).run().stdout
}

/// What bob's launch says of his conversation.
fn said(sandbox: &Sandbox, program: &str, change: impl FnOnce(&mut Command) -> &mut Command) -> String {
    let printed = change(&mut launch(sandbox, program, "bob", &["--resume", "--print"])).run().ok();
    let line = printed.lines().find(|line| line.starts_with("# Resuming") || line.starts_with("# Starting"));
    line.unwrap()
        .replace("# Starting a new conversation, since bob", "new:")
        .replace("# Resuming bob's conversation ", "")
}

#[test]
fn each_agent_resumes_its_own_conversation_after_a_crash_and_gets_its_prompt_only_in_a_new_one() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    for (program, _, resuming) in PROGRAMS {
        let resume = |agent| launch(&sandbox, program, agent, &["--resume", "--prompt", "The task."]);
        let first = resume("bob").env("PLAY", "turn old; turn bobs; kill -9 $$").run();
        first.fails(137, "Starting a new conversation, since bob has had none");
        assert!(first.stdout.contains("The task."), "{first}");
        play(&sandbox, program, "alice", "turn alices");
        for (agent, id) in [("bob", "bobs"), ("alice", "alices")] {
            let again = resume(agent).run();
            assert!(
                again.stdout.contains(&resuming.replace("ID", id)) && !again.stdout.contains("The task."),
                "{again}"
            );
            assert!(again.stderr.contains(&format!("Resuming {agent}'s conversation {id}.")), "{again}");
        }
        assert!(!play(&sandbox, program, "bob", "").contains("bobs"), "it resumes unasked");

        fs::remove_file(sandbox.home.join(format!(".{program}/bobs.jsonl"))).unwrap();
        let lost = resume("bob").run();
        assert!(lost.stderr.contains(&format!("was last in bobs, which {program} no longer has")), "{lost}");
        assert!(lost.ok().contains("The task."));
    }
}

#[test]
fn no_conversation_of_a_subagent_a_nested_harness_or_a_neighbour_is_resumed() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    let nested = r#"(exec -a claude bash -c 'turn own; (exec -a claude bash -c "turn nested; exit"); exit')"#;
    play(&sandbox, "claude", "bob", &format!(r#"{nested}; turn sub ',"agent_id":"a"'; turn --flag"#));
    assert_eq!(said(&sandbox, "claude", |it| it), "own.");

    // This one has outlived the agent.
    let mut orphan = sandbox.st_as("bob", &["hooks", "run", "claude-prompt"]);
    orphan.env("ST_LAUNCH", "claude").env("ST_RUN_ID", "123456").run_with(r#"{"session_id":"orphan"}"#).ok();
    assert_eq!(said(&sandbox, "claude", |it| it), "own.");

    play(&sandbox, "claude", "alice", "turn hers");
    play(&sandbox, "claude", "bob", "turn hers");
    assert_eq!(said(&sandbox, "claude", |it| it), "new: was last in one of alice's.");
    assert!(launch(&sandbox, "claude", "alice", &["--resume"]).run().ok().contains("|--resume=hers|"));
}

#[test]
fn a_conversation_is_resumed_only_in_its_harness_and_folder_and_once_it_has_had_a_turn() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    play(&sandbox, "gemini", "bob", "cd /; turn first");
    let elsewhere = format!("in this folder; its last was with gemini in {}.", sandbox.home.display());
    assert_eq!(said(&sandbox, "pi", |it| it), format!("new: has had none with pi {elsewhere}"));
    assert_eq!(
        said(&sandbox, "gemini", |it| it.current_dir("/")),
        format!("new: has had none with gemini {elsewhere}")
    );
    let moved = said(&sandbox, "gemini", |it| it.env("GEMINI_CLI_HOME", sandbox.home.join("other")));
    assert_eq!(moved, "new: was last in first, which gemini no longer has.");
    play(&sandbox, "pi", "bob", "turn second");
    assert_eq!(said(&sandbox, "gemini", |it| it), "first.");

    play(&sandbox, "gemini", "bob", r#"tell gemini-session-start cleared ',"source":"clear"'"#);
    assert_eq!(said(&sandbox, "gemini", |it| it), "new: had no turn in its last.");
    play(&sandbox, "gemini", "bob", r#"tell gemini-session-start picked ',"source":"resume"'"#);
    assert_eq!(said(&sandbox, "gemini", |it| it), "picked.");
}

#[test]
fn the_users_own_choice_of_a_conversation_wins() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    let own: [&[&str]; 5] = [&["-c"], &["exec", "resume", "x"], &["--resume=2"], &["-s", "x"], &["--fork", "x"]];
    for ((program, ..), own) in PROGRAMS.into_iter().zip(own) {
        play(&sandbox, program, "bob", "turn bobs");
        let ran = launch(&sandbox, program, "bob", &["--resume", "--prompt=The task.", "--"]).args(own).run();
        assert!(ran.stderr.contains("Your own arguments choose an earlier conversation"), "{ran}");
        assert!(ran.stdout.ends_with(&format!("|{}|\n", own.join("|"))) && !ran.stdout.contains("bobs"), "{ran}");
    }
}

#[test]
fn codex_resumes_in_its_sandbox_and_after_the_flags_of_exec() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    play(&sandbox, "codex", "bob", "turn t");
    for (own, expected) in [
        (&["-m", "x"][..], "|resume|t|-m|x|[smalltalk] You have"),
        (&["Go on."], "|resume|t|Go on.|\n"),
        (&["exec", "Go on.", "-C", "."], "|exec|-C|.|resume|t|Go on.|\n"),
        (&["exec", "--", "-x"], "|exec|resume|t|--|-x|\n"),
    ] {
        let printed = launch(&sandbox, "codex", "bob", &["--resume", "--"]).args(own).run().ok();
        assert!(printed.contains(expected) && printed.contains("|-s|workspace-write|"), "{printed}");
    }
}

#[test]
fn a_prompt_passes_for_no_flag_command_or_file_and_a_second_is_refused() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    let forms =
        [("claude", "|--|"), ("codex", "|--|"), ("gemini", "|--prompt="), ("opencode", "|--prompt="), ("pi", "|--|")];
    for ((program, before), text) in forms.into_iter().zip(["update", "--help me", "/clear it", "!ls $(x)\n'", "@file"])
    {
        let printed = launch(&sandbox, program, "bob", &["--prompt", text, "--", "--model", "x"]).run().ok();
        let after = if program == "opencode" { " " } else { "" };
        assert!(printed.ends_with(&format!("|--model|x{before} {text}{after}|\n")), "{printed}");
    }
    for (program, own) in [("claude", "mine"), ("codex", "mine"), ("gemini", "-imine"), ("opencode", "--prompt=mine")] {
        launch(&sandbox, program, "bob", &["--prompt", "ours", "--", own]).run().fails(1, "drop that, or --prompt");
    }
}

#[test]
fn a_resumed_conversation_is_briefed_again_where_it_would_keep_the_old_briefing() {
    let sandbox = sandbox();
    let _mount = sandbox.mount(&[]);
    let briefings = |program, script: &str| {
        let printed = play(&sandbox, program, "bob", &format!("echo HOOKS; {script}"));
        printed.split_once("HOOKS").unwrap().1.matches("You are `bob`").count()
    };
    let starts = |source| format!(r#"tell 'event SessionStart' s ',"source":"{source}"'"#);
    assert_eq!((briefings("claude", &starts("startup")), briefings("claude", &starts("resume"))), (0, 1));
    let session = "tell gemini-session-start s; tell 'event BeforeAgent' s; tell 'event BeforeAgent' s";
    assert_eq!((briefings("gemini", session), briefings("gemini", session)), (1, 1));
}

#[test]
fn records_of_version_1_stay_readable_and_a_damaged_one_is_none() {
    let sandbox = sandbox();
    let folder = sandbox.store().local_state().unwrap().path().join("conversations");
    sandbox.write(folder.join("bob"), fs::read(source("tests/harnesses/frozen/conversations-v1/bob")).unwrap());
    sandbox.put(".opencode/ses_4f2a.jsonl", "said");
    let at_the_top = |program| said(&sandbox, program, |it| it.current_dir("/"));
    assert_eq!(
        ["opencode", "pi", "claude", "gemini"].map(at_the_top),
        ["ses_4f2a.", "0199a1.", "new: was last in one of alice's.", "new: had no turn in its last."]
    );
    fs::write(folder.join("bob"), "{\"version\":1,\"conv").unwrap();
    assert_eq!(at_the_top("pi"), "new: has had none yet.");
}
