//! `st notify` tells of each need once.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::Signal;

use crate::held_back::job;
use crate::needs::{ask, edit, note, now};
use crate::support::{Background, Run, Sandbox, eventually, names_in};
use crate::{ONE, THREE, TWO};

/// Adds its input to `told`, and then a line that ends the run.
const RECORD: &str = "rows=$(cat); printf '%s\\n--%s\\n' \"$rows\" \"$*\" >> told";

fn start(sandbox: &Sandbox, script: &str) -> Background {
    let notifier = sandbox.st_as("alice", &["notify", "--", "sh", "-c", script]).start();
    eventually("it watches", || notifier.stderr().contains("watching"));
    notifier
}

fn stop(notifier: Background) {
    notifier.signal(Signal::TERM);
    notifier.wait().ok();
}

/// The first word of each row's text, for each of at least `count` runs.
#[track_caller]
fn told(sandbox: &Sandbox, count: usize) -> Vec<String> {
    let read = || fs::read_to_string(sandbox.home.join("told")).unwrap_or_default();
    eventually("the command has run", || read().matches("--\n").count() >= count);
    let subject = |row: &str| row.split('\t').nth(2).unwrap_or(row).split(' ').next().unwrap().to_owned();
    read().split_terminator("--\n").map(|run| Vec::from_iter(run.lines().map(subject)).join(" ")).collect()
}

fn give(sandbox: &Sandbox, to: &str, id: &str, name: &str) {
    sandbox.write(format!("{to}/inbox/{id}.md"), job(name, &[]));
}

fn ledger(sandbox: &Sandbox) -> PathBuf {
    let folder = sandbox.store().local_state().unwrap().path().join("notify");
    folder.join(&names_in(&folder)[0]).with_extension("")
}

/// Whether the notifier has seen a need, and not yet forgotten it.
fn knows(sandbox: &Sandbox, key: &str) -> bool {
    fs::read_to_string(ledger(sandbox)).is_ok_and(|text| text.contains(key))
}

#[test]
fn a_burst_is_told_together_and_once_and_a_need_that_returns_is_new() {
    for is_mounted in [false, true] {
        let sandbox = Sandbox::with_agents(&["alice"]);
        let _mount = is_mounted.then(|| sandbox.mount(&[]));
        give(&sandbox, "alice", ONE, "first");
        give(&sandbox, "alice", TWO, "second");
        let notifier = start(&sandbox, RECORD);
        assert_eq!(told(&sandbox, 1), ["first second"]);
        sandbox.st_as("alice", &["notify", "--", "sh", "-c", RECORD]).run().fails(1, "running already");
        stop(notifier);

        let _notifier = start(&sandbox, RECORD);
        fs::remove_file(sandbox.root.join(format!("alice/inbox/{TWO}.md"))).unwrap();
        eventually("it has gone", || !knows(&sandbox, TWO));
        give(&sandbox, "alice", TWO, "second");
        assert_eq!(told(&sandbox, 2), ["first second", "second"]);
    }
}

#[test]
fn a_dialog_and_a_queue_with_no_worker_stand_first() {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "workers"]);
    let notifier = start(&sandbox, RECORD);
    ask(&sandbox, "bob", "make");
    give(&sandbox, "workers", TWO, "second");
    give(&sandbox, "alice", ONE, "first");
    assert_eq!(told(&sandbox, 1), ["first"]);

    edit(&sandbox, "activity/bob", |record| record["dialogs"][0]["since"] = (now() - 20_000).into());
    assert_eq!(told(&sandbox, 2), ["first", "bob"]);
    note(&sandbox, "bob", |progress| progress.close(|_| true));
    eventually("the dialog has gone", || !knows(&sandbox, "waiting"));

    stop(notifier);
    edit(&sandbox, ledger(&sandbox), |record| record["seen"]["unserved:workers"] = (now() - 20_000).into());
    let _notifier = start(&sandbox, RECORD);
    assert_eq!(told(&sandbox, 3), ["first", "bob", "workers"]);
}

/// How often the process has been given the processor.
fn wakeups(process: &Background) -> String {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid().as_raw_nonzero())).unwrap();
    status.lines().filter(|line| line.contains("ctxt_switches")).collect()
}

#[test]
fn it_sleeps_until_a_worker_is_killed_and_forgets_that_when_it_is_back() {
    for is_mounted in [false, true] {
        let sandbox = Sandbox::with_agents(&["alice", "bob", "workers"]);
        let _mount = is_mounted.then(|| sandbox.mount(&[]));
        sandbox.write("bob/queues", "workers\n");
        give(&sandbox, "workers", ONE, "first");
        let worker = sandbox.st_as("bob", &["mcp"]).start();
        eventually("bob serves it", || sandbox.st(&["needs"]).run().ok().is_empty());
        let notifier = start(&sandbox, RECORD);
        eventually("it stays asleep", || {
            let before = wakeups(&notifier);
            std::thread::sleep(std::time::Duration::from_secs(2));
            wakeups(&notifier) == before
        });
        worker.signal(Signal::KILL);
        eventually("it has seen the death", || knows(&sandbox, "unserved:workers"));
        let _worker = sandbox.st_as("bob", &["mcp"]).start();
        eventually("it has seen the restart", || !knows(&sandbox, "unserved:workers"));
        assert!(told(&sandbox, 0).is_empty());
    }
}

#[test]
fn it_wakes_when_a_claim_lapses() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    sandbox.write(format!("alice/inbox/{ONE}.md"), "---\njob: first\nlease: 2s\n---\nWell?\n");
    sandbox.st_as("alice", &["message", "claim", "alice"]).run().ok();
    let _notifier = start(&sandbox, RECORD);
    assert_eq!(told(&sandbox, 1), ["first"]);
}

#[test]
fn a_command_that_fails_or_hangs_is_tried_again_and_what_it_leaves_behind_is_no_hang() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    give(&sandbox, "alice", ONE, "first");
    let script = format!("mkdir one 2>&- && exit 7; mkdir two 2>&- && exec sleep 99; {RECORD}; sleep 4 &");
    let notifier = sandbox.st_as("alice", &["notify", "--timeout", "2s", "--", "sh", "-c", &script]).start();
    assert_eq!(told(&sandbox, 1), ["first"]);
    give(&sandbox, "alice", TWO, "second");
    assert_eq!(told(&sandbox, 2), ["first", "second"]);
    let said = notifier.stderr();
    assert!(said.contains("7; trying again in 1s") && said.contains("was killed; trying again in 2s"), "{said}");
}

#[test]
fn a_record_of_the_first_format_opens() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    stop(start(&sandbox, RECORD));
    fs::write(ledger(&sandbox), include_str!("frozen/notify-v1.json")).unwrap();
    give(&sandbox, "alice", ONE, "first");
    give(&sandbox, "bob", TWO, "second");
    let _notifier = start(&sandbox, RECORD);
    assert_eq!(told(&sandbox, 1), ["bob"]);
}

#[test]
fn the_usual_commands_get_the_row() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    sandbox.write(format!("alice/inbox/{THREE}.md"), "---\njob: choice\n---\n<b>$(touch ran)</b> & 'so'\n");
    for program in ["notify-send", "ntfy", "mail"] {
        let path = sandbox.home.join(program);
        fs::write(&path, "#!/bin/sh\n{ printf '[%s]' \"$@\"; cat; } > \"$0.new\"; mv \"$0.new\" \"$0.got\"\n").unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let text = "choice is for you: <b>$(touch ran)</b> & 'so'";
    let lines = [
        ("ntfy", "ntfy publish --title st my-topic", "[publish][--title][st][my-topic]ready\t", text),
        ("mail", "mail -s 'st needs you' me@example.com", "[-s][st needs you][me@example.com]ready\t", text),
        (
            "notify-send",
            r#"sh -c 'notify-send st "$(sed "s/&/\&amp;/g; s/</\&lt;/g")"'"#,
            "[st][ready\t",
            "&lt;b>$(touch ran)&lt;/b> &amp; 'so'",
        ),
    ];
    let run = |line| sandbox.bash(&format!("PATH=~:$PATH ST_AGENT=alice exec st notify -- {line}")).start();
    let _notifiers = lines.map(|(_, line, ..)| run(line));
    for (program, _, start, text) in lines {
        let path = sandbox.home.join(format!("{program}.got"));
        eventually("it has run", || path.exists());
        let got = fs::read_to_string(path).unwrap();
        assert!(got.starts_with(start) && got.contains(text), "{got}");
    }
    assert!(!sandbox.home.join("ran").exists());
}

#[test]
fn its_unit_keeps_the_agent_and_the_command_and_a_slip_is_refused_at_once() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    let unit = sandbox.st_as("alice", &["notify", "--print-unit", "--", "sh", "-c", "cat >> $HOME/x"]).run().ok();
    assert!(unit.contains(" notify --timeout 30s -- sh -c \"cat >> $$HOME/x\"\n"), "{unit}");
    assert!(unit.contains("Environment=ST_AGENT=alice\n") && unit.contains("PATH="), "{unit}");
    sandbox.st(&["notify"]).run().fails(1, "a command is required");
    sandbox.st(&["notify", "--", "ntfyy"]).run().fails(1, "cannot run ntfyy");
    sandbox.st(&["notify", "--timeout", "0s", "--", "cat"]).run().fails(1, "--timeout");
}
