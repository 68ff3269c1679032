//! Blocking until there is mail, or a reply.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{ONE, Scene, TWO, message, reply};

/// Starts a reader of `path`, and returns once it has the file open.
fn waiter(scene: &Scene, path: &str) -> Background {
    let waiter = scene.anonymous(&format!("cd; exec < st/{path}; echo open >&2; exec cat")).start();
    eventually("it waits", || waiter.stderr() == "open\n");
    waiter
}

#[test]
fn a_wait_ends_with_the_names_of_the_mail() {
    let scene = Scene::new();
    let mut waiting = waiter(&scene, ".st/wait/bob");
    scene.write(format!("bob/inbox/{ONE}.json"), "an attachment is not mail yet");
    scene.alice("echo hi > alice/inbox/x.md; ls unread .st/wait .st/reply");
    assert!(waiting.is_running());
    scene.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi"));
    assert_eq!(waiting.wait().ok(), format!("{ONE}.md\n"));
    assert_eq!(scene.alice("cat .st/wait/bob"), format!("{ONE}.md\n"));
    scene.shell("alice", "cat .st/wait/nobody").run().fails(1, "No such file");
}

#[test]
fn a_wait_for_a_reply_prints_it() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "well?")));
    let waiting = waiter(&scene, ".st/reply/$ONE");
    scene.shell("bob", "echo unrelated > alice/inbox/x.md; echo yes > alice/inbox/re-$ONE.md").run().ok();
    assert_eq!(waiting.wait().ok(), reply("bob", ONE, "yes"));
    assert_eq!(scene.alice("mv alice/inbox/* alice/archive/; cat .st/reply/$ONE.md"), reply("bob", ONE, "yes"));
}

#[test]
fn any_signal_ends_a_wait() {
    let scene = Scene::new();
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let waiting = waiter(&scene, ".st/wait/bob");
        waiting.signal(signal);
        assert_eq!(waiting.wait().status.signal(), Some(signal.as_raw()));
    }
    scene.anonymous("timeout 0.2 cat .st/reply/$ONE").run().fails(124, "");
}

#[test]
fn a_handled_signal_does_not_fail_a_call_that_waits_for_a_delivery() {
    let scene = Scene::new();
    let script = "$SIG{ALRM} = sub {}; Time::HiRes::ualarm(100, 100);
        for (1..50) {
            open(my $draft, '>', 'bob/inbox/x.md') or die $!; syswrite($draft, 'hi'); close($draft) or die $!;
            opendir(my $threads, 'by-thread') or die $!;
        }
        Time::HiRes::ualarm(0)";
    scene.shell("alice", "perl -MTime::HiRes -e \"$SCRIPT\"").env("SCRIPT", script).run().ok();
}

#[test]
fn unmounting_ends_every_wait() {
    for unmount in ["st unmount", "st unmount --lazy", "fusermount3 -uz st", "kill $(cat st/.st/pid)"] {
        let mut scene = Scene::new();
        let waiting = [waiter(&scene, ".st/wait/bob"), waiter(&scene, ".st/reply/$ONE")];
        scene.bash(unmount).run().ok();
        for waiter in waiting {
            waiter.wait().fails(1, "cat: ");
        }
        scene.mount.wait().ok();
    }
}

#[test]
fn an_unmount_that_is_refused_ends_no_wait_and_names_a_holder() {
    let scene = Scene::new();
    let waiting = waiter(&scene, ".st/wait/bob");
    for hold in ["cd st/bob", "exec 3< st/README.md", "exec 3< st/.st/wait"] {
        let holder = scene.bash(&format!("{hold}; exec sleep 60")).start();
        let pid = holder.pid().as_raw_nonzero();
        eventually("it holds", || std::fs::read(format!("/proc/{pid}/comm")).unwrap() == b"sleep\n");
        scene.st(&["unmount"]).run().fails(1, &format!("is busy: sleep (pid {pid})"));
    }
    // The script that unmounts stays, though a waiter is part of it.
    let script =
        "exec 3< .st/wait/bob; cat <&3 & exec 3<&-; st unmount || echo refused; echo hi > bob/inbox/x.md; wait $!";
    let said = scene.alice(script);
    assert_eq!(said, format!("refused\n{}", waiting.wait().ok()));
}

#[test]
fn an_unmount_goes_through_when_a_waiters_script_outlives_its_wait() {
    let scene = Scene::new();
    let script = scene.anonymous("(exec < .st/wait/bob; echo open; exec cat) || echo ended; sleep 60").start();
    eventually("it waits", || script.stdout() == "open\n");
    scene.st(&["unmount"]).run().ok();
    eventually("its wait has ended", || script.stdout() == "open\nended\n");
    assert_eq!(scene.bash("ls -A st").run().ok(), "");
}

#[test]
fn five_hundred_waiters_block_nobody_and_all_wake() {
    let scene = Scene::new();
    let script = "import threading
files = [open('.st/wait/bob') for _ in range(500)]
answers = []
threads = [threading.Thread(target=lambda file=file: answers.append(file.read())) for file in files]
for thread in threads: thread.start()
for n in range(20): open('alice/inbox/x.md', 'w').write('hi')
assert all(thread.is_alive() for thread in threads)
open('bob/inbox/x.md', 'w').write('hi')
for thread in threads: thread.join()
print(*answers, sep='', end='')";
    let woken = scene.shell("alice", "python3 -c \"$SCRIPT\"").env("SCRIPT", script).run().ok();
    assert_eq!(woken, format!("{}\n", scene.names("bob/inbox")[0]).repeat(500));
}

#[test]
fn st_wait_does_the_same_with_no_mount() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    sandbox.st(&["wait", "bob", "--timeout", "0s"]).run().fails(124, "");
    sandbox.st(&["wait", "--reply-to", ONE, "--timeout", "1s"]).run().fails(124, "");
    sandbox.st(&["wait", "bob", "--timeout", "soon"]).run().fails(1, "invalid duration");

    let (mail, answer) = (sandbox.st_as("bob", &["wait"]).start(), sandbox.st(&["wait", "--reply-to", ONE]).start());
    sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "well?"));
    assert_eq!(mail.wait().ok(), format!("{ONE}.md\n"));
    sandbox.write(format!("carol/archive/{TWO}.md"), reply("bob", ONE, "yes"));
    assert_eq!(answer.wait().ok(), reply("bob", ONE, "yes"));
}

#[test]
fn a_wait_for_a_reply_passes_over_the_senders_own_unless_the_message_was_to_itself() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "deploy?")));
    let at_the_mount = waiter(&scene, ".st/reply/$ONE");
    let beside_it = scene.st(&["wait", "--reply-to", ONE]).start();
    scene.alice("st reply $ONE -m PS");
    for root in ["$ST_ROOT", "$PWD/@alice"] {
        scene.anonymous(&format!("ST_ROOT={root} st wait --reply-to $ONE --timeout 0s")).run().fails(124, "");
    }
    scene.anonymous("timeout 0.2 cat @alice/.st/reply/$ONE").run().fails(124, "");
    scene.shell("bob", "st reply $ONE -m yes").run().ok();
    assert_eq!(at_the_mount.wait().ok(), reply("bob", ONE, "yes"));
    assert_eq!(beside_it.wait().ok(), reply("bob", ONE, "yes"));
    assert_eq!(scene.alice("st wait --reply-to $ONE"), reply("bob", ONE, "yes"));

    scene.write(format!("alice/inbox/{TWO}.md"), message("alice", "remember"));
    let twice = scene.alice("st reply $TWO -m did > /dev/null; cat .st/reply/$TWO; st wait --reply-to $TWO");
    assert_eq!(twice, reply("alice", TWO, "did").repeat(2));
}

#[test]
fn with_no_mount_a_wait_passes_over_the_senders_own_reply_too() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "deploy?"));
    let waiting = sandbox.st(&["wait", "--reply-to", ONE]).start();
    sandbox.st_as("alice", &["reply", ONE, "-m", "PS"]).run().ok();
    sandbox.st(&["wait", "--reply-to", ONE, "--timeout", "0s"]).run().fails(124, "");
    sandbox.st_as("bob", &["reply", ONE, "-m", "yes"]).run().ok();
    assert_eq!(waiting.wait().ok(), reply("bob", ONE, "yes"));

    sandbox.write(format!("alice/inbox/{TWO}.md"), message("alice", "remember"));
    sandbox.st_as("alice", &["reply", TWO, "-m", "did"]).run().ok();
    assert_eq!(sandbox.st(&["wait", "--reply-to", TWO]).run().ok(), reply("alice", TWO, "did"));
}
