//! `st doctor`, on machines with one thing wrong.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::support::{Run, Sandbox, snapshot};

fn doctor(sandbox: &Sandbox) -> Command {
    sandbox.st_as("alice", &["doctor", "--json"])
}

/// Asserts that `check` has a finding at `level` with `phrase` in it, and gives its cure.
#[track_caller]
fn finds(command: &mut Command, check: &str, level: &str, phrase: &str) -> String {
    let ran = command.run();
    let findings: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran}"));
    assert!(findings.iter().all(|finding| finding["cure"].is_null() == (finding["level"] == "ok")), "{ran}");
    assert_eq!(ran.status.code(), Some(findings.iter().any(|finding| finding["level"] == "fault").into()), "{ran}");
    let is_it = |finding: &&Value| {
        finding["check"] == check && finding["level"] == level && finding.to_string().contains(phrase)
    };
    findings.iter().find(is_it).unwrap_or_else(|| panic!("{ran}"))["cure"].as_str().unwrap_or_default().into()
}

/// Writes a stand-in program, and gives a `PATH` that starts with it.
fn stand_in(sandbox: &Sandbox, name: &str, script: &str) -> String {
    // Written by another process: a file that this one had open could still be busy in a fork.
    sandbox.bash(&format!("mkdir -p bin; cat >bin/{name}")).run_with(format!("#!/bin/sh\n{script}\n")).ok();
    fs::set_permissions(sandbox.home.join("bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}/bin:{}", sandbox.home.display(), std::env::var("PATH").unwrap())
}

#[test]
fn a_healthy_machine_passes_every_check_and_is_left_as_it_was() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    let before = snapshot(sandbox.path());
    let report = sandbox.st_as("alice", &["doctor"]).run().ok();
    let checks: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("ok")?.split_whitespace().next()).collect();
    let events = if cfg!(portable) { "events" } else { "inotify" };
    let mut expected =
        vec!["program", "tmux", "fuse", "mounts", "root", "identity", events, "drafts", "rsync", "peers"];
    expected.retain(|check| cfg!(mount) || *check != "mounts");
    assert_eq!(checks, expected, "{report}");
    assert_eq!(snapshot(sandbox.path()), before);
}

#[test]
fn it_finds_a_root_that_is_missing_a_file_too_shallow_or_unset() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    sandbox.write("file", "");
    finds(doctor(&sandbox).env("ST_ROOT", "new"), "root", "warning", "does not exist yet");
    finds(doctor(&sandbox).env("ST_ROOT", sandbox.root.join("file")), "root", "fault", "set ST_ROOT");
    let cure = finds(doctor(&sandbox).env("ST_ROOT", sandbox.path()), "root", "warning", "another root");
    assert!(cure.ends_with(&format!("ST_ROOT={}", sandbox.root.display())), "{cure}");
    finds(doctor(&sandbox).env_remove("ST_ROOT").env_remove("HOME"), "root", "fault", "no root");
    assert!(!sandbox.home.join("new").exists());
}

#[test]
fn it_mentions_a_root_that_other_users_can_read_and_leaves_it_so() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    let script = "chmod 755 $ST_ROOT; ST_AGENT=alice st message send bob hi >/dev/null; stat -c %a $ST_ROOT";
    assert_eq!(sandbox.bash(script).run().ok(), "755\n");
    let cure = finds(&mut doctor(&sandbox), "root", "warning", "open to every user");
    sandbox.bash(cure.split_once(": ").unwrap().1).run().ok();
    finds(&mut doctor(&sandbox), "root", "ok", "2 agents");
}

#[test]
fn it_finds_an_identity_that_is_unset_invalid_or_mistyped() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    finds(doctor(&sandbox).env_remove("ST_AGENT"), "identity", "warning", "export ST_AGENT=");
    finds(doctor(&sandbox).env("ST_AGENT", "Alice"), "identity", "fault", "invalid agent name");
    finds(doctor(&sandbox).env("ST_AGENT", "alicd"), "identity", "warning", "export ST_AGENT=alice");
    let report = sandbox.st_as("\x1b[2J", &["doctor"]).run().stdout;
    assert!(report.contains("cure: export ST_AGENT=") && !report.contains('\x1b'), "{report}");
}

#[test]
fn it_finds_another_st_and_an_rsync_that_is_missing_or_old() {
    let sandbox = Sandbox::new();
    finds(doctor(&sandbox).env("PATH", stand_in(&sandbox, "st", "")), "program", "warning", "another program");
    finds(doctor(&sandbox).env("PATH", &sandbox.home), "rsync", "warning", "apt install rsync");
    sandbox.st(&["peer", "add", "near", "local:near"]).run().ok();
    let path = stand_in(&sandbox, "rsync", "echo 'rsync  version 3.1.13  protocol version 31'");
    finds(doctor(&sandbox).env("PATH", path), "rsync", "fault", "3.1.13 is too old");
}

#[test]
fn a_peer_is_contacted_only_when_asked() {
    let sandbox = Sandbox::new();
    let path = stand_in(&sandbox, "ssh", "touch ~/contacted; echo 'no route' >&2; exit 255");
    fs::create_dir(sandbox.home.join("near")).unwrap();
    sandbox.bash("st peer add near local:near; st peer add far far.invalid").run().ok();
    finds(doctor(&sandbox).env("PATH", &path), "peers", "ok", "far.invalid; not contacted");
    assert!(!sandbox.home.join("contacted").exists());
    finds(doctor(&sandbox).env("PATH", &path).arg("--peers"), "peers", "ok", "near answers");
    finds(doctor(&sandbox).env("PATH", &path).arg("--peers"), "peers", "fault", "far: no route");
    assert!(sandbox.home.join("contacted").exists());
    fs::write(sandbox.home.join(".config/smalltalk/peers.yaml"), "bad: -x\n").unwrap();
    finds(&mut doctor(&sandbox), "peers", "fault", "st peer rm bad");
}

#[cfg(not(portable))]
#[test]
fn it_names_the_inotify_limit_that_has_been_reached() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    for (call, error, setting) in
        [("inotify_init1", "EMFILE", "max_user_instances="), ("inotify_add_watch", "ENOSPC", "max_user_watches=")]
    {
        let script = format!("strace -o /dev/null -e trace={call} -e inject={call}:error={error} st doctor --json");
        finds(&mut sandbox.bash(&script), "inotify", "fault", setting);
    }
}

#[cfg(mount)]
#[test]
fn it_says_why_fuse_cannot_be_used() {
    let sandbox = Sandbox::new();
    for (error, cure) in [("ENOENT", "modprobe fuse"), ("EACCES", "ask the administrator")] {
        let script = format!("strace -o /dev/null -P /dev/fuse -e inject=openat:error={error} st doctor --json");
        assert!(finds(&mut sandbox.bash(&script), "fuse", "fault", "/dev/fuse").contains(cure));
    }
}

#[cfg(mount)]
#[test]
fn it_and_st_mount_name_what_keeps_this_process_from_mounting() {
    let sandbox = Sandbox::new();
    for (confined, cause) in [
        ("setpriv --no-new-privs --bounding-set=-sys_admin", "this sandbox"),
        ("unshare --map-user=1000", "this sandbox"),
        ("setpriv --bounding-set=-sys_admin", "--cap-add SYS_ADMIN"),
    ] {
        finds(&mut sandbox.bash(&format!("{confined} st doctor --json")), "fuse", "fault", cause);
        sandbox.bash(&format!("{confined} st mount")).run().fails(1, cause);
    }
    let refused = "strace -o /dev/null -e trace=mount -e inject=mount:error=EACCES st mount --foreground";
    sandbox.bash(refused).run().fails(1, "AppArmor");
    let _mount = sandbox.mount(&[]);
    finds(&mut sandbox.bash("unshare --map-user=1000 st doctor --json"), "fuse", "warning", "this sandbox");
}

#[cfg(mount)]
#[test]
fn it_finds_files_in_a_mount_folder_with_nothing_mounted() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    sandbox.bash("mkdir -p st/alice").run().ok();
    finds(&mut doctor(&sandbox), "mounts", "warning", "move them away");
    sandbox.bash("rmdir st/alice; st mount; st unmount; mkdir st/alice").run().ok();
    finds(&mut doctor(&sandbox), "mounts", "warning", "delivers them");
}

#[cfg(not(portable))]
#[test]
fn it_knows_the_cluster_filesystems_that_report_no_changes() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    for magic in [0x0BD0_0BD0_u64, 0x4750_4653, 0x0116_1970, 0x7461_636F, 0x5346_414F, 0x6B41_4653] {
        let poke = format!("inject=fstatfs:poke_exit=@arg2={:016x}", magic.to_be());
        let script = format!("strace -o /dev/null -e trace=fstatfs -e {poke} st doctor --json");
        finds(&mut sandbox.bash(&script), "inotify", "warning", "reports no changes");
    }
}

#[cfg(mount)]
#[test]
fn it_finds_a_stopped_mount_a_dead_one_and_the_draft_that_it_left() {
    use rustix::process::Signal;

    let sandbox = Sandbox::with_agents(&["alice"]);
    let mut mount = sandbox.mount(&[]);
    finds(&mut doctor(&sandbox), "mounts", "ok", "shows");
    let writer = sandbox
        .bash("exec python3 -uc 'f = open(\"st/alice/inbox/a.md\", \"wb\", 0); f.write(b\"half\"); print(1); input()'")
        .start();
    crate::support::eventually("a draft is open", || !writer.stdout().is_empty());
    mount.daemon().signal(Signal::STOP);
    finds(doctor(&sandbox).env("ST_ROOT", &mount.path), "mounts", "fault", "does not answer");
    mount.stop(Signal::KILL);
    drop(writer);
    let cure = finds(doctor(&sandbox).env("ST_ROOT", &mount.path), "mounts", "fault", "is dead");
    let _again = crate::support::Mount::start(
        &mut sandbox.bash(&format!("exec {} --foreground", cure.split('`').nth(1).unwrap())),
        &mount.path,
    );
    finds(&mut doctor(&sandbox), "mounts", "ok", "shows");
    crate::support::eventually("the draft is set aside", || doctor(&sandbox).run().stdout.contains("1 draft"));
    finds(&mut doctor(&sandbox), "drafts", "warning", "1 draft set aside");
}
