//! `st` with `ST_ROOT` at a desk.

use std::process::Command;

use rustix::process::Signal;

use crate::support::{Run, binary, blocks};
use crate::{ONE, Scene, message};

fn team() -> Scene {
    Scene::with(&[], |sandbox| {
        for agent in ["carol", "unread"] {
            sandbox.store().create_agent(&agent.parse().unwrap()).unwrap();
        }
        sandbox.write(format!("alice/inbox/{ONE}.md"), "---\nfrom: bob\ncc: [alice, carol]\n---\nplan\n");
    })
}

/// A script in a container that has alice's desk at `/desk`, and no `/proc`, local state or plain tree. Its
/// environment says that it is bob.
pub fn contained(scene: &Scene, script: &str) -> Command {
    let mut command = scene.command("bwrap");
    command.args(["--unshare-pid", "--die-with-parent", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp"]);
    for folder in ["/usr", "/bin", "/lib", "/lib64"] {
        command.args(["--ro-bind-try", folder, folder]);
    }
    command.arg("--ro-bind").arg(binary()).arg("/opt/st").arg("--bind").arg(scene.mount.path.join("@alice"));
    command.args(["/desk", "bash", "-e", "-o", "pipefail", "-c", script]);
    command.envs([("PATH", "/opt:/usr/bin:/bin"), ("HOME", "/none"), ("ST_ROOT", "/desk"), ("ST_AGENT", "bob")]);
    command.env("ONE", ONE);
    command
}

#[test]
fn run_names_the_desk_and_its_path_outranks_the_environment() {
    let scene = team();
    for (agent, desk) in [("alice", "@alice"), ("unread", "@@unread")] {
        let script = "echo $ST_DESK; cd $ST_DESK; for ST_ROOT in $ST_DESK $ST_DESK/ .; do ST_AGENT=bob st message send carol hi; done";
        let said = scene.st(&["run", "--as", agent, "--", "sh", "-ec", script]).run().ok();
        assert_eq!(said.lines().next(), scene.mount.path.join(desk).to_str());
        for name in said.lines().skip(1) {
            assert_eq!(scene.read(format!("carol/inbox/{name}")), message(agent, "hi"));
        }
    }
}

#[test]
fn a_desk_is_as_strict_with_the_plain_tree_in_reach_as_without() {
    let scene = team();
    for (script, cause) in [
        ("st message send carlo hi", "did you mean carol?"),
        ("st message send bob,dave hi", "agent folder missing for dave"),
        ("st message send carol hi --from bob", "alice's desk"),
        ("st status dave --set busy", "alice's desk"),
        ("st context write bob <<<x", "alice's desk"),
    ] {
        contained(&scene, script).run().fails(1, cause);
        scene.shell("bob", script).env("ST_ROOT", scene.mount.path.join("@alice")).run().fails(1, cause);
    }
    scene.shell("bob", "ST_ROOT=~/st/@alcie st status").run().fails(1, "did you mean alice?");
    assert_eq!(scene.names(""), ["alice", "bob", "carol", "unread"]);
    assert_eq!([scene.texts("bob/inbox"), scene.texts("carol/inbox")].concat().len(), 0);
}

#[test]
fn a_desks_path_still_says_who_acts_once_the_mount_has_gone() {
    for signal in [Signal::TERM, Signal::KILL] {
        let mut scene = team();
        scene.mount.stop(signal);
        let mut send = scene.st_as("bob", &["message", "send", "carol", "hi"]);
        let name = send.env("ST_ROOT", scene.mount.path.join("@alice")).run().ok();
        assert_eq!(scene.read(format!("carol/inbox/{}", name.trim())), message("alice", "hi"));
    }
}

#[test]
fn groups_replies_and_attachments_work_at_a_desk_that_is_bound_alone() {
    let scene = team();
    let script = "echo patch > a.diff; echo old > b.bak
        st message send bob,carol,unread hi --group --attach a.diff --attach b.bak; st message reply $ONE yes --all";
    let sent = contained(&scene, script).run().ok();
    let names: Vec<_> = sent.lines().collect();
    let later = |first: &str| format!("copy-of: {first}\n");
    for (position, agent) in ["bob", "carol", "unread"].into_iter().enumerate() {
        let (name, copy_of) = (names[position], if position == 0 { String::new() } else { later(names[0]) });
        let expected = format!("---\nfrom: alice\ncc: [bob, carol, unread]\n{copy_of}---\nhi\n");
        assert_eq!(scene.read(format!("{agent}/inbox/{name}")), expected);
        assert_eq!(scene.read(format!("{agent}/inbox/{}", name.replace(".md", ".a.diff"))), "patch\n");
    }
    assert!(scene.read(format!("carol/inbox/{}", names[4])).contains(&later(names[3])));
    assert_eq!(["bob/inbox", "carol/inbox"].map(|inbox| scene.texts(inbox).len()), [4, 4]);
}

#[test]
fn the_manuals_worker_runs_at_a_desk_that_is_bound_alone() {
    let scene = team();
    scene.store().create_agent(&"workers".parse().unwrap()).unwrap();
    let job = scene.st_as("bob", &["message", "send", "workers", "quiet"]).run().ok();
    let mut command = contained(&scene, "st run --as alice -- sh -c \"$WORKER\"");
    command.env("WORKER", &blocks("docs/shell-agents.md", "sh")[0]).env("ST_MOUNT", &scene.mount.path);
    let _worker = command.start();
    assert!(scene.st_as("bob", &["wait", "--reply-to", job.trim()]).run().ok().contains("QUIET"));
    contained(&scene, "st run --as bob -- true").run().fails(1, "alice's desk");
}

#[test]
fn each_verb_works_at_a_desk_that_is_bound_alone_or_says_why_not() {
    let scene = team();
    for (script, expected) in [
        ("st message ls", ONE),
        ("st message read $ONE", "plan"),
        ("st message thread $ONE", ONE),
        ("st message search plan", ONE),
        ("st wait", ONE),
        ("st inbox", "plan"),
        ("st overview", "bob"),
        ("st agents | cut -f1 | xargs", "alice bob carol unread\n"),
        ("st message send bob hello >/dev/null; st message sent", "bob"),
        ("st message next; st message ls --archive", ONE),
        ("st message send alice again >/dev/null; st message archive --all; st message ls --count", "0"),
        ("st status --set busy >/dev/null; st status alice", "busy"),
        ("st context write <<<now >/dev/null; st context read alice", "now"),
        ("st context append --decision go --why ready >/dev/null; st context read alice --decisions", "ready"),
        ("st task status $(st task new chore) doing >/dev/null; st tasks alice", "doing"),
        ("st journal new dear >/dev/null; st journal tail alice", "dear"),
        ("r=$(st resource add https://example.com); st resource read alice $r 2>&1; st resource rm $r", "example.com"),
        ("st message send alice job >/dev/null; st message claim alice; st message claims", "alice"),
        ("st lock add src/a.rs >/dev/null; st lock ls", "src/a.rs"),
        ("st doctor", "works through /desk"),
    ] {
        let printed = contained(&scene, script).run().ok();
        assert!(printed.contains(expected), "{script}: {printed}");
    }
    for verb in ["check", "sweep", "sync sweep", "violations"] {
        contained(&scene, &format!("st {verb}")).run().fails(1, "plain tree is out of reach");
    }
    contained(&scene, "st mount").run().fails(1, "cannot read /proc/self/mountinfo");
}
