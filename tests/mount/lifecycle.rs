//! Starting and stopping.

use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Run, Sandbox, eventually};
use crate::{Scene, message};

/// Removes a mount whose daemon is in the background.
pub struct Detached(pub PathBuf);

impl Drop for Detached {
    fn drop(&mut self) {
        Command::new(crate::support::binary())
            .env_remove("HOME")
            .env_remove("XDG_STATE_HOME")
            .args(["unmount", "--lazy"])
            .arg(&self.0)
            .run();
    }
}

fn mounts_in(sandbox: &Sandbox) -> Vec<Value> {
    let all: Vec<Value> = serde_json::from_str(&sandbox.st(&["mounts", "--json"]).run().ok()).unwrap();
    all.into_iter()
        .filter(|mount| mount["mount"].as_str().unwrap().starts_with(sandbox.path().to_str().unwrap()))
        .collect()
}

#[test]
fn mounting_makes_both_folders_returns_when_ready_and_can_be_repeated() {
    let sandbox = Sandbox::new();
    let _mount = Detached(sandbox.home.join("my st"));
    let script = "export ST_MOUNT='my st' ST_ROOT='new, root'; st mount 3>&1 | cut -d' ' -f1; cat 'my st/.st/root'
                  st mount | cut -d' ' -f1; findmnt -no FSTYPE 'my st'";
    let root = sandbox.home.join("new, root");
    assert_eq!(sandbox.bash(script).run().ok(), format!("mounted\n{}\nalready\nfuse.st\n", root.display()));
    assert_eq!(mounts_in(&sandbox).iter().map(|mount| &mount["root"]).collect::<Vec<_>>(), [root.to_str().unwrap()]);
    sandbox.st(&["mount", "my st"]).run().fails(1, "already shows another root");

    sandbox.st(&["unmount", "my st"]).run().ok();
    assert!(mounts_in(&sandbox).is_empty());
    sandbox.st(&["unmount", "my st"]).run().fails(1, "nothing of st's is mounted");
}

#[test]
fn an_ordinary_users_unmount_outlasts_a_signal_to_its_helper() {
    let sandbox = Sandbox::new();
    let _mount = sandbox.mount(&[]);
    let script = r#"mkdir helpers
        printf '#!/bin/sh\nmkdir ~/killed 2>&- && kill $$\nexec %s "$@"\n' "$(command -v fusermount3)" > helpers/fusermount3
        chmod +x helpers/fusermount3
        PATH=~/helpers:$PATH strace -o /dev/null -e trace=umount2 -e inject=umount2:error=EPERM st unmount"#;
    sandbox.bash(script).run().ok();
    assert!(sandbox.home.join("killed").exists() && mounts_in(&sandbox).is_empty());
}

#[test]
fn a_killed_daemon_is_replaced_by_the_next_mount() {
    let mut scene = Scene::new();
    scene.alice("echo hi > bob/inbox/x.md; echo unfinished > bob/inbox/.draft; ls bob/inbox");
    scene.mount.stop(Signal::KILL);
    assert!(mounts_in(&scene).is_empty());
    assert_eq!(scene.st(&["message", "ls", "bob", "--count"]).run().ok(), "1\n");

    let _mount = Detached(scene.mount.path.clone());
    scene.st(&["mount"]).run().ok();
    assert_eq!(
        (scene.texts("bob/inbox"), scene.set_aside()),
        (vec![message("alice", "hi")], vec!["unfinished\n".to_owned()])
    );
}

#[test]
fn every_way_to_stop_finishes_the_deliveries_and_leaves_cleanly() {
    for stop in ["st unmount", "fusermount3 -u st", "kill -INT $pid", "kill -TERM $pid"] {
        let mut scene = Scene::new();
        let script =
            format!("pid=$(cat st/.st/pid); for n in {{1..100}}; do echo $n > st/bob/inbox/x.md; done; {stop}");
        scene.bash(&script).env("ST_AGENT", "alice").run().ok();
        scene.mount.wait().ok();
        assert_eq!(scene.names("bob/inbox").len(), 100, "{stop}");
        assert_eq!(scene.bash("ls -A st; ls .local/state/*/*/spool").run().ok(), "", "{stop}");
    }
}

#[test]
fn a_busy_mount_is_reported_and_its_open_draft_is_set_aside_if_it_must_end() {
    let mut scene = Scene::new();
    let writer = scene.shell("alice", "exec > bob/inbox/x.md; echo half; echo ready >&2; exec sleep 60").start();
    eventually("it has written", || writer.stderr() == "ready\n");
    scene.st(&["unmount"]).run().fails(1, "is busy");
    scene.mount.stop(Signal::TERM).ok();
    assert_eq!(scene.bash("ls -A st; cat .local/state/*/*/undelivered/*").run().ok(), "half\n");
    assert_eq!(scene.names("bob/inbox"), [""; 0]);
}

#[test]
fn a_lazily_detached_mount_still_delivers_what_was_open() {
    let mut scene = Scene::new();
    scene.shell("alice", "cd; exec 3> st/bob/inbox/x.md; st unmount --lazy; ls -A st; echo hi >&3").run().ok();
    scene.mount.wait().ok();
    assert_eq!(scene.names("bob/inbox").len(), 1);
}

#[test]
fn a_stopped_daemon_does_not_hang_st_on_the_plain_tree() {
    let scene = Scene::new();
    scene.mount.daemon().signal(Signal::STOP);
    let sent = scene.st_as("alice", &["message", "send", "bob", "-m", "hi"]).run().ok();
    assert_eq!(scene.st(&["message", "ls", "bob"]).run().ok(), sent);
    scene.st_as("alice", &["message", "thread", sent.trim()]).run().ok();
    scene.mount.daemon().signal(Signal::CONT);
}

#[test]
fn a_mount_whose_daemon_is_stopped_can_be_unmounted_unless_it_is_held() {
    let mut scene = Scene::new();
    let holder = scene.anonymous("echo ready; exec sleep 60").start();
    eventually("it holds the mount", || holder.stdout() == "ready\n");
    scene.mount.daemon().signal(Signal::STOP);
    scene.st(&["unmount"]).run().fails(1, "is busy: sleep");
    drop(holder);
    scene.st(&["unmount"]).run().ok();
    scene.mount.daemon().signal(Signal::CONT);
    scene.mount.wait().ok();
}

#[test]
fn what_cannot_be_mounted_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    for (script, cause) in [
        ("mkdir full; touch full/file; st mount full", "is not empty"),
        ("st mount $ST_ROOT/inside", "inside one another"),
        ("st mount outer --root outer/root", "inside one another"),
        ("ln -s $ST_ROOT link; st mount link/inside", "inside one another"),
        ("XDG_STATE_HOME=$ST_ROOT st mount", "local state would lie inside"),
        ("st mount --as Alice", "invalid agent name"),
        ("unshare -m sh -c 'mount -t tmpfs none /dev; st mount --foreground'", "there is no /dev/fuse"),
    ] {
        sandbox.bash(script).run().fails(1, cause);
    }
    assert_eq!(sandbox.names(""), [""; 0]);
}

#[test]
fn st_follows_a_mount_to_its_plain_tree_or_else_works_through_it() {
    let scene = Scene::new();
    let verbs = "export ST_ROOT=~/st; echo data > ~/a.txt; name=$(st message send bob -m hi --subject s --attach ~/a.txt); st message reply --from bob $name -m ho
                 st message next bob; st status --set busy; st task done $(st task new fix --no-edit); st journal new day
                 echo now | st context write; st message thread $name | wc -l >&2; st agents | cut -f1 >&2";
    let followed =
        scene.shell("alice", &format!("{verbs}; st message archive trim bob --keep-last 0 2> /dev/null")).run();
    followed.ok();
    assert!(followed.stderr.ends_with("2\nalice\nbob\n"), "{followed}");

    let contained =
        scene.shell("alice", "unshare -m bash -ec \"mount -t tmpfs none $ST_ROOT; $VERBS\"").env("VERBS", verbs).run();
    contained.ok();
    assert!(contained.stderr.ends_with("2\nalice\nbob\n"), "{contained}");
    assert_eq!(
        [scene.texts("alice/inbox").len(), scene.names("alice/tasks").len(), scene.names("bob/archive").len()],
        [2, 2, 3]
    );
    assert!(scene.rules().iter().all(|rule| rule.starts_with("notice")), "{:?}", scene.events());
}

#[test]
fn only_the_mounting_user_gets_in_unless_others_could_write_the_root() {
    let as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups sh -c 'echo hi > bob/inbox/x.md'";
    for (options, mode, is_admitted) in
        [(&[][..], "777", false), (&["--allow-other"], "755", false), (&["--allow-other"], "777", true)]
    {
        let scene = Scene::with(options, |_| {});
        let ran = scene.anonymous(&format!("chmod 755 $ST_ROOT/..; chmod {mode} $ST_ROOT; {as_nobody}")).run();
        assert!(
            ran.status.success() == is_admitted && ran.stderr.contains("Permission denied") != is_admitted,
            "{ran}"
        );
        assert_eq!(scene.texts("bob/inbox").len(), usize::from(is_admitted));
    }
}

#[test]
fn a_root_that_the_mount_makes_is_private() {
    let sandbox = Sandbox::new();
    std::fs::remove_dir(&sandbox.root).unwrap();
    let _mount = sandbox.mount(&[]);
    assert_eq!(sandbox.bash("stat -c %a $ST_ROOT").run().ok(), "700\n");
}
