//! What holds for every verb: help, exit codes, flags, identity, streams and plugins.

use std::os::unix::fs::symlink;

use rustix::process::Signal;

use crate::support::{Run, Sandbox, eventually};
use crate::{A, pair};

#[test]
fn help_goes_to_stdout_for_every_verb() {
    let sandbox = Sandbox::new();
    for (arguments, usage) in [
        ("help", "st <"),
        ("--help", "st <"),
        ("-h", "st <"),
        ("msg send bob -h", "st message send"),
        ("message archive trim --help", "st message archive trim"),
        ("help task new", "st task new"),
        ("journal help", "st journal"),
    ] {
        let ran = sandbox.run("", arguments);
        assert!(ran.ok().starts_with(&format!("usage: {usage}")) && ran.stderr.is_empty(), "{ran}");
    }
    sandbox.run("", "--version").prints(&format!("st {}\n", env!("CARGO_PKG_VERSION")), "");
}

#[test]
fn a_missing_or_unknown_subcommand_prints_usage_on_stderr() {
    let sandbox = Sandbox::new();
    sandbox.run("", "").fails(2, "usage: st");
    sandbox.run("", "frob --x").fails(2, "st: unknown subcommand: frob\n\nusage: st");
    for group in ["message", "resource", "context", "task", "journal"] {
        sandbox.run("", group).fails(2, &format!("usage: st {group}"));
        sandbox.run("", &format!("{group} x")).fails(2, &format!("st {group}: unknown subcommand: x\n\nusage:"));
    }
    for verb in ["ls", "archive", "thread"] {
        sandbox.run("", verb).fails(2, &format!("unknown subcommand: {verb}. Did you mean `st message {verb}`?"));
    }
    sandbox.run("", "gc").fails(1, "usage: st gc");
    sandbox.run("", "gc x").fails(1, "usage: st gc");
}

#[test]
fn bad_arguments_are_one_line_and_create_nothing() {
    Sandbox::new().refuses(
        "alice",
        &[
            ("message ls --nope", "unknown flag: --nope"),
            ("message ls a b", "unexpected arg: b"),
            ("message ls --since", "--since requires a value"),
            ("message send bob -m", "-m requires a value"),
            ("message ls --json=1", "--json takes no value"),
            ("message ls Bob", "invalid agent name: Bob"),
            ("message ls tasks", "invalid agent name: tasks"),
            (r"message ls $'a\nb\e[0m'", "invalid agent name: a b [0m"),
            ("message ls bob", "agent folder missing for bob — create it: mkdir -p $ST_ROOT/bob/{inbox,archive}"),
        ],
    );
}

#[test]
fn a_value_flag_takes_the_next_word_and_the_last_one_wins() {
    let sandbox = pair();
    for (arguments, ending) in [
        ("-m '- item' bob", "---\n- item\n"),
        ("bob --subject --help -m -h", "subject: --help\n---\n-h\n"),
        ("bob -m -- --subject=a --subject =b", "subject: \"=b\"\n---\n--\n"),
        ("bob --subject '' --tags '' --priority '' --in-reply-to '' --from '' -- -x", "from: alice\n---\n-x\n"),
    ] {
        let name = sandbox.line("alice", &format!("message send {arguments}"));
        let text = sandbox.read(format!("bob/inbox/{name}"));
        assert!(text.ends_with(ending), "{arguments}: {text}");
    }
}

#[test]
fn identity_comes_from_the_argument_then_the_environment() {
    let sandbox = Sandbox::new();
    sandbox.refuses("", &[("message ls", "agent required"), ("status", "$ST_AGENT"), ("watch", "--from")]);
    let warning = "[smalltalk] honoring ST_IDENTITY — migrate to ST_AGENT when convenient\n";
    sandbox.st(&["message", "send", "old", "hi"]).env("ST_IDENTITY", "old").run().fails(0, warning);
    assert_eq!(sandbox.st(&["message", "send", "old", "hi"]).env("ST_IDENTITY", "old").run().stderr, warning);
    sandbox.st_as("new", &["message", "ls", "--count"]).env("ST_IDENTITY", "old").run().prints("0\n", "");
    sandbox.run("unused", "message ls old --count").prints("2\n", "");
    assert_eq!(sandbox.names(""), ["new", "old"]);
    assert_eq!(sandbox.names("new"), ["archive", "inbox"]);
}

#[test]
fn an_agent_with_only_an_inbox_can_be_looked_at_but_not_spoken_for() {
    let sandbox = Sandbox::new();
    sandbox.put("bob/inbox", A, "from: alice");
    for arguments in
        ["status bob", "message ls bob --archive", "context read bob", "message archive trim bob --keep-last 0"]
    {
        sandbox.run("", arguments).ok();
    }
    let missing = "agent folder missing for bob";
    sandbox.refuses("", &[("message send alice hi --from bob", missing), ("context write bob", missing)]);
    assert_eq!(sandbox.names("bob"), ["inbox"]);
}

#[test]
fn the_root_defaults_to_a_folder_in_home() {
    let sandbox = Sandbox::new();
    sandbox.st_as("alice", &["status"]).env("ST_ROOT", "").run().prints("offline\n", "");
    assert!(sandbox.home.join(".local/state/smalltalk/alice/inbox").is_dir());
}

#[test]
fn the_program_goes_by_the_name_that_it_was_run_as() {
    let sandbox = Sandbox::new();
    let link = sandbox.home.join("smalltalk");
    symlink(crate::support::binary(), &link).unwrap();
    assert!(sandbox.command(&link).args(["task", "-h"]).run().ok().starts_with("usage: smalltalk task"));
    sandbox.command(&link).arg("status").run().fails(1, "smalltalk: agent required");
}

#[test]
fn a_closed_stdout_is_a_quiet_end_and_a_full_one_is_an_error() {
    let sandbox = pair();
    sandbox.write(format!("bob/inbox/{A}"), "line\n".repeat(1 << 20));
    sandbox.run("bob", &format!("message read {A} --raw | head -1")).prints("line\n", "");
    sandbox.run("bob", &format!("message read {A} --json | head -c1")).prints("{", "");
    sandbox.run("bob", "watch bob | head -1").prints(&format!("{A}\n"), "");
    sandbox.run("bob", "status >/dev/full").fails(1, "cannot write to stdout");
    sandbox.run("bob", "message ls 2>/dev/full").prints(&format!("{A}\n"), "");
}

#[test]
fn an_unknown_verb_runs_a_plugin() {
    let sandbox = Sandbox::new();
    let setup = r#"
        mkdir one two one/st-hello
        plugin() { printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
        plugin one/smalltalk-hello 'echo wrong'
        plugin two/st-hello 'echo "$ST_AGENT" "$@"; cat; exit 7'
        plugin two/smalltalk-old 'kill -9 $$'
        plugin two/st-status 'echo wrong'
        plugin two/st-slow 'trap "exit 9" TERM; echo ready; while :; do sleep 0.05; done'
        touch one/st-old"#;
    sandbox.bash(setup).run().ok();
    let path = format!("{0}/one:{0}/two:/usr/bin:/bin", sandbox.home.display());
    let ran = sandbox.st_as("alice", &["hello", "--help", "-m", "-x"]).env("PATH", &path).run_with("in\n");
    assert_eq!((ran.status.code(), ran.stdout.as_str()), (Some(7), "alice --help -m -x\nin\n"));
    assert_eq!(sandbox.st(&["old"]).env("PATH", &path).run().status.code(), Some(1));
    sandbox.st_as("alice", &["status"]).env("PATH", &path).run().prints("offline\n", "");

    let slow = sandbox.st(&["slow"]).env("PATH", &path).start();
    eventually("the plugin runs", || slow.stdout() == "ready\n");
    slow.signal(Signal::TERM);
    assert_eq!(slow.wait().status.code(), Some(9));
}

#[test]
fn a_new_root_is_private_and_one_chmod_opens_it() {
    let script = "umask 022; export ST_ROOT=~/new/root; ST_AGENT=alice st message send bob hi >/dev/null
                  stat -c %a ~/new $ST_ROOT $ST_ROOT/bob $ST_ROOT/bob/inbox/*";
    assert_eq!(Sandbox::new().bash(script).run().ok(), "755\n700\n755\n644\n");
}
