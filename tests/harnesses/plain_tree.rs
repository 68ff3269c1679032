//! `st run` and `st launch` in a build with no mount, as on macOS.

use std::process::Command;

use rustix::process::Signal;

use crate::support::{Run, Sandbox, eventually, names_in, snapshot};
use crate::{name, put_first_on_path};

fn launch(sandbox: &Sandbox, program: &str) -> Command {
    let mut command = sandbox.st(&["launch", program, "--as", "bob"]);
    put_first_on_path(&mut command, &sandbox.home.join("bin"));
    command
}

#[test]
fn what_needs_a_mount_says_why_it_cannot_and_changes_nothing() {
    let sandbox = Sandbox::new();
    let why = if cfg!(portable) { "has no mount, which is built on Linux's FUSE" } else { "built without the mount" };
    for line in ["mount", "mount x --strict", "mount --help", "umount", "mounts --json", "run --as bob --mount x true"]
    {
        sandbox.bash(&format!("st {line}")).run().fails(1, why);
    }
    assert!(snapshot(&sandbox.home).is_empty() && snapshot(&sandbox.root).is_empty());
    assert!(!sandbox.st(&["help"]).run().ok().contains("unmount"));
}

#[test]
fn a_command_runs_as_its_agent_with_the_absolute_root_and_no_desk() {
    let sandbox = Sandbox::new();
    let script = "cd /; echo $ST_ROOT ${ST_DESK-none} ${ST_MOUNT-none} $(st status); exit 7";
    let mut command = sandbox.st(&["run", "--as", "bob", "--", "sh", "-c", script]);
    let ran = command.env("ST_ROOT", "../root").env("ST_DESK", "x").env("ST_MOUNT", "x").run();
    ran.fails(7, "");
    assert_eq!(ran.stdout, format!("{} none none available\n", sandbox.root.display()));
    assert_eq!(sandbox.read("bob/status"), "offline\n");
}

#[test]
fn a_signal_reaches_the_command_once_whether_it_is_sent_or_typed() {
    let sandbox = Sandbox::new();
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        // With no terminal, wherever the tests were started.
        let mut command = sandbox.bash("setsid -w st run --as bob -- sh -c 'echo $PPID; exec sleep 60'; exit");
        let running = command.start();
        eventually("it runs", || running.stdout().ends_with('\n'));
        sandbox.bash(&format!("kill -{} {}", signal.as_raw(), running.stdout())).run().ok();
        running.wait().fails(code, "");
    }
    // It leaves the terminal's group, so it would get a Ctrl-C only from `st`.
    sandbox.program(
        "apart",
        "trap 'touch interrupted' INT; trap exit TERM; echo $PPID >pid; while sleep 0.02; do :; done",
    );
    let mut running =
        sandbox.command("script").args(["-qec", "exec st run --as bob setsid bin/apart", "/dev/null"]).start();
    eventually("it runs", || sandbox.get("pid").ends_with('\n'));
    let mut keys = running.take_stdin();
    std::io::Write::write_all(&mut keys, b"\x03").unwrap();
    eventually("the terminal has taken it", || running.stdout().contains("^C"));
    sandbox.bash("kill $(cat pid)").run().ok();
    running.wait();
    assert!(!sandbox.home.join("interrupted").exists());
}

#[test]
fn a_waiting_worker_gets_the_job_of_one_that_is_killed() {
    let sandbox = Sandbox::with_agents(&["bob", "w1", "w2"]);
    sandbox.mail(1, "from: alice");
    let first = sandbox.st(&["run", "--as", "w1", "--", "sh", "-c", "st message claim bob; exec sleep 60"]).start();
    eventually("the job is claimed", || first.stdout().contains(&name(1)));
    let second = sandbox.st_as("w2", &["message", "claim", "bob", "--wait"]).start();
    eventually("the other waits", || second.all_threads_are('S'));
    drop(first);
    assert!(second.wait().ok().contains(&name(1)));
}

#[test]
fn no_harness_is_told_of_a_desk_or_given_a_rule_to_write_mail_by_hand() {
    for program in ["claude", "codex", "gemini", "opencode", "pi"] {
        let sandbox = Sandbox::with_agents(&["alice"]);
        let text = launch(&sandbox, program).arg("--print").run().ok();
        assert!(text.contains("You are `bob`") && text.contains(&format!("\nST_ROOT={} ", sandbox.root.display())));
        // The hook for locked files names the tools that it is run for, and allows none of them.
        let rules: String = text.lines().filter(|line| !line.contains("\"matcher\"")).collect();
        assert!(!["desk", "INBOX", ".st/", "Edit(", "write_file"].iter().any(|word| rules.contains(word)), "{text}");

        sandbox.harness(program, "st hooks run start; st message send alice -m hi >&2");
        let told = launch(&sandbox, program).run().ok();
        assert_eq!(told.contains("`st inbox` lists your mail"), ["gemini", "pi"].contains(&program), "{told}");
        assert_eq!((sandbox.names("alice/inbox").len(), sandbox.read("bob/status")), (1, "offline\n".into()));
        assert!(!names_in(&sandbox.home).contains(&"st".into()));
    }
}

#[test]
fn no_harness_may_write_the_plain_tree_unasked() {
    for program in ["claude", "codex", "gemini", "opencode", "pi"] {
        let sandbox = Sandbox::new();
        sandbox.harness(program, "");
        let text = launch(&sandbox, program).arg("--print").run().ok();
        assert!(!["--add-dir", "--include-dir", "external_dir"].iter().any(|word| text.contains(word)), "{text}");
        assert_eq!(text.contains(&format!("Read(/{}/bob/**)", sandbox.root.display())), program == "claude");
    }
}

#[test]
fn the_briefings_commands_work() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    sandbox.mail(1, "from: alice");
    sandbox.mail(2, "from: alice");
    let text = launch(&sandbox, "pi").arg("--print").run().ok();
    let briefing = text.lines().filter(|line| line.starts_with("#   ")).take(7);
    let quoted = briefing.flat_map(|line| line.split('`').skip(1).step_by(2));
    let commands: Vec<_> = quoted.filter(|quoted| quoted.starts_with("st ")).collect();
    let script = commands.join("\n").replace("finish FILE", &format!("finish {}", name(2)));
    let script = script.replace("FILE", &name(1)).replace("NAME", "alice");
    sandbox.harness("pi", &format!("set -e\n{script}"));
    launch(&sandbox, "pi").run().ok();
    assert_eq!((sandbox.names("alice/inbox").len(), sandbox.names("bob/archive")), (3, vec![name(1), name(2)]));
}
