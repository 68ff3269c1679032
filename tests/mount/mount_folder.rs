//! `ST_ROOT` at a mount that does not answer, or at the folder that a mount has left.

use rustix::process::Signal;

use crate::lifecycle::Detached;
use crate::support::{Run, Sandbox, eventually};
use crate::{ONE, Scene, TWO, message};

/// A sandbox in which `~/st` was a mount.
fn unmounted() -> (Sandbox, Detached) {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let mount = Detached(sandbox.home.join("st"));
    sandbox.bash("st mount; st unmount").run().ok();
    (sandbox, mount)
}

fn texts(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    sandbox.names(folder).iter().map(|name| sandbox.read(format!("{folder}/{name}"))).collect()
}

#[test]
fn no_verb_needs_a_daemon_that_is_stopped_or_dead() {
    let verbs = "name=$(st message send bob -m hi); st message ls bob; st message reply --from bob $name -m ho
        for path in bob/inbox unread/bob by-thread/hi; do st message read ~/st/$path/$name; done
        st message thread ~/st/bob/inbox/$name; st wait --reply-to ~/st/bob/inbox/$name; st message next bob
        st message search hi; st message sent; st watch bob --once; st status --set busy; st agents; st overview
        st task new fix --no-edit; st tasks; st journal new day; st resource ls; echo now | st context write
        st sweep; st gc serve --once; st check; st violations; st sync push local:$HOME/copy
        ST_ROOT=~/other st sync pull local:$HOME/st; st mount --print-unit
        for ST_ROOT in ~/st/ ~/st/. st link; do st message ls --count; done; st doctor || echo faulty";
    for signal in [Signal::STOP, Signal::KILL] {
        let mut scene = Scene::new();
        if signal == Signal::STOP {
            scene.mount.daemon().signal(signal)
        } else {
            drop(scene.mount.stop(signal))
        }
        let ran = scene.bash(&format!("ln -s st link; ST_ROOT=~/st; {verbs}")).env("ST_AGENT", "alice").run();
        assert!(ran.ok().ends_with("faulty\n") && ran.stdout.contains("\n1\n1\n1\n1\n"), "{ran}");
        assert_eq!(texts(&scene, "bob/archive"), [message("alice", "hi")]);
    }
}

#[test]
fn a_folder_that_only_has_the_roots_name_is_never_taken_for_it() {
    let scene = Scene::new();
    let send = "ST_ROOT=~/st st message send bob -m hi";
    let contained = format!("unshare -m bash -ec 'mount -t tmpfs none $ST_ROOT; {send}'");
    scene.mount.daemon().signal(Signal::STOP);
    scene.bash(&contained).env("ST_AGENT", "alice").run().fails(1, "does not answer");
    scene.mount.daemon().signal(Signal::CONT);
    scene.st(&["unmount"]).run().ok();
    scene.bash(&contained).env("ST_AGENT", "alice").run().fails(1, "is out of reach");
    assert_eq!(scene.bash("ls -A st $ST_ROOT/bob/inbox | wc -l").run().ok(), "3\n");
}

#[test]
fn a_mount_with_no_record_is_asked_and_is_remembered_by_its_unmount() {
    let scene = Scene::new();
    let script = "rm -r .local/state/*/*/mount-folders; export ST_ROOT=~/st
        st message archive trim bob --keep-last 0; st unmount; st message send bob -m hi; ls -A st | wc -l";
    assert!(scene.bash(script).env("ST_AGENT", "alice").run().ok().ends_with(".md\n0\n"));
    assert_eq!(texts(&scene, "bob/inbox"), [message("alice", "hi")]);
}

#[test]
fn under_st_run_mail_is_delivered_after_an_unmount() {
    let (sandbox, _mount) = unmounted();
    let script = "st unmount; st message send bob -m one; rmdir $ST_MOUNT; st message send bob -m two
        st mount; cat $ST_MOUNT/.st/root";
    let said = sandbox.st(&["run", "--as", "alice", "--", "sh", "-ec", script]).run().ok();
    assert!(said.ends_with(&format!("\n{}\n", sandbox.root.display())), "{said}");
    assert_eq!(texts(&sandbox, "bob/inbox"), [message("alice", "one"), message("alice", "two")]);
}

#[test]
fn the_next_mount_delivers_or_sets_aside_what_was_left_in_its_folder() {
    let (sandbox, _mount) = unmounted();
    sandbox.write(format!("bob/archive/{TWO}.md"), "archived\n");
    let script =
        "cd st; mkdir -p carol/inbox bob/inbox bob/tasks 'Some Notes/deep'; echo typed > carol/inbox/re-$ONE.md
        echo notes > 'Some Notes/deep/a.txt'; echo busy > bob/status; echo task > bob/tasks/t.md
        cd bob/inbox; echo exact > $ONE.md; echo attached > $ONE.conf.orig; echo divergent > $TWO.md
        echo half > .draft.1; exec 3> open.md; cd; st mount; echo late >&3; sort st/.st/undelivered/*";
    let ran = sandbox.bash(script).envs([("ONE", ONE), ("TWO", TWO)]).run();
    assert!(ran.ok().ends_with("/st\nbusy\ndivergent\nhalf\nlate\nnotes\n"), "{ran}");
    assert_eq!(["; delivered as", "; set aside as"].map(|phrase| ran.stderr.matches(phrase).count()), [4, 5]);
    assert_eq!(texts(&sandbox, "bob/inbox"), ["attached\n", "exact\n"]);
    assert_eq!(texts(&sandbox, "bob/tasks"), ["task\n"]);
    assert_eq!(texts(&sandbox, "carol/inbox"), [format!("---\nin-reply-to: {ONE}.md\n---\ntyped\n")]);
    eventually("the log says why", || sandbox.st(&["violations"]).run().ok().contains("with nothing mounted"));
    assert_eq!(sandbox.bash("st unmount > /dev/null; ls -A st").run().ok(), "");
}

#[test]
fn what_is_set_aside_may_have_to_cross_to_another_filesystem() {
    let sandbox = Sandbox::new();
    let script = "mkdir disk; mount -t tmpfs none disk; export ST_MOUNT=disk/st; st mount; st unmount
        echo kept > disk/st/notes; st mount; cat disk/st/.st/undelivered/* || :; st unmount";
    assert!(sandbox.command("unshare").args(["-m", "bash", "-ec", script]).run().ok().contains("\nkept\n"));
}

#[test]
fn mail_that_was_meant_for_one_root_does_not_go_to_another() {
    let (sandbox, _mount) = unmounted();
    let script = "mkdir -p st/bob/inbox; echo hi > st/bob/inbox/x.md; st mount --root other > /dev/null
        ls other; cat st/.st/undelivered/*; st unmount > /dev/null; ST_ROOT=st st status carol --set busy; ls other";
    assert_eq!(sandbox.bash(script).run().ok(), "hi\nstatus: busy\ncarol\n");
}

#[test]
fn a_mount_folder_that_was_made_anew_is_no_longer_ours() {
    let (sandbox, _mount) = unmounted();
    let script = "rmdir st; sleep 0.05; mkdir st; ST_ROOT=st st status carol --set busy; st mount";
    sandbox.bash(script).run().fails(1, "is not empty");
    assert_eq!(sandbox.bash("cat st/carol/status").run().ok(), "busy\n");
}
