//! `st mount --upgrade`.

use rustix::process::Signal;

use crate::support::{Run, Sandbox, binary, eventually};
use crate::{ONE, Scene, message};

/// A copy of `st` at `~/new/st`, which is another program to a mount.
fn install_anew(sandbox: &Sandbox) {
    sandbox.bash("mkdir -p new; cp \"$ST\" new/st").env("ST", binary()).run().ok();
}

#[test]
fn the_st_that_was_called_takes_over_and_is_what_a_crash_starts() {
    let scene = Scene::with(&["--strict"], install_anew);
    let script = "cd; program() { readlink /proc/$(cat st/.st/pid)/exe; }
        new/st doctor | grep -c 'another program than\\|st mount --upgrade'
        new/st mount --upgrade | cut -d' ' -f1; new/st doctor | grep -c 'another program than' || :
        [ $(program) = ~/new/st ]; rm new/st; kill -9 $(cat st/.st/pid); program | grep -c 'new/st (deleted)'
        cat /proc/$(cat st/.st/pid)/comm";
    assert_eq!(scene.alice(script), "2\nupgraded\n0\n1\nst\n");
    assert!(!scene.anonymous("echo hi > bob/inbox/x.md").run().status.success(), "the options were lost");
}

#[test]
fn names_closed_drafts_and_what_was_said_last_go_on() {
    let scene = Scene::new();
    let script = "echo bob > .st/me; cd alice/inbox; odd=$(printf '.caf\\351')
        echo one > $odd; echo sent > x.md; last=$(cat ../../.st/last); rm ../../$last 2>&- || :
        st mount --upgrade > /dev/null
        cat ../../.st/me; [ $(cat ../../.st/last) = $last ]; grep -c no-delete ../../.st/why
        echo more >> $odd; mv $odd y.md";
    assert_eq!(scene.anonymous(script).run().ok(), "bob\n1\n");
    assert_eq!(scene.texts("alice/inbox"), [message("bob", "sent"), message("bob", "one\nmore")]);
    assert_eq!(scene.set_aside(), [""; 0]);
}

#[test]
fn open_files_and_folders_go_on_from_where_they_were() {
    let scene = Scene::with(&[], |sandbox| {
        (0..3000).for_each(|n| sandbox.write(format!("bob/inbox/{}-aaaaaa.md", 1_780_000_000_000_u64 + n), "text\n"));
        sandbox.write("alice/tasks/log.md", "");
    });
    let program = "import subprocess
listing = os.scandir('bob/inbox'); names = [next(listing).name]
number = os.stat('bob/inbox/' + names[0]).st_ino
task = os.open('alice/tasks/log.md', os.O_WRONLY | os.O_APPEND); os.write(task, b'one ')
text = os.open('.st/new-id', os.O_RDONLY); start = os.read(text, 4)
status = os.open('alice/status', os.O_WRONLY | os.O_CREAT); os.write(status, b'bu')
subprocess.run(['st', 'mount', '--upgrade'], check=True, stdout=subprocess.DEVNULL)
names += [entry.name for entry in listing]
os.write(task, b'two'); os.write(status, b'sy'); os.close(status)
print(len(names), len(set(names)), len(start + os.read(text, 99)), os.stat('bob/inbox/' + names[0]).st_ino == number)
print(open('alice/tasks/log.md').read(), open('alice/status').read(), end='')";
    assert_eq!(scene.python(program), "3000 3000 21 True\none two busy\n");
}

#[test]
fn a_blocked_read_goes_on_and_can_still_be_interrupted() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("alice/inbox/{ONE}.md"), message("bob", "why?")));
    let files = ["wait/bob", "wait/bob", "work", &format!("reply/{ONE}"), &format!("done/{ONE}")];
    let readers = files.map(|file| scene.blocked("bob", &format!(".st/{file}")));
    scene.alice("st mount --upgrade; st mount --upgrade");
    let [interrupted, rest @ ..] = readers;
    interrupted.signal(Signal::TERM);
    assert_eq!(interrupted.wait().stdout, "");
    scene
        .alice("echo because > bob/inbox/re-$ONE.md; echo more > bob/inbox/x.md; mv alice/inbox/$ONE.md alice/archive");
    for (reader, word) in rest.into_iter().zip([".md", "because", "because", "archive"]) {
        assert!(reader.wait().ok().contains(word), "{word}");
    }
}

#[test]
fn it_waits_for_a_draft_that_is_open_and_then_names_its_writer() {
    let scene = Scene::new();
    let mut writer =
        scene.shell("alice", "exec > bob/inbox/x.md; echo one; echo ready >&2; read -r _ || echo two").start();
    eventually("it has written", || writer.stderr() == "ready\n");
    let daemon = scene.mount.daemon();
    let named = format!("after 10 s, alice (bash, pid {}) has bob/inbox/x.md open", writer.pid().as_raw_pid());
    scene.st(&["mount", "--upgrade"]).run().fails(1, &named);
    assert_eq!(scene.mount.daemon(), daemon);

    let upgrade = scene.st(&["mount", "--upgrade"]).start();
    eventually("it is under way", || {
        scene.bash("grep -qx upgrade /proc/$(cat st/.st/pid)/task/*/comm").run().status.success()
    });
    scene.st(&["mount", "--upgrade"]).run().fails(1, "another upgrade is under way");
    scene.alice("echo meanwhile > alice/inbox/x.md");
    drop(writer.take_stdin());
    upgrade.wait().ok();
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "one\ntwo")]);
}

#[test]
fn the_old_daemon_goes_on_if_its_successor_cannot_take_over() {
    let mut scene = Scene::new();
    scene.alice("echo kept > bob/inbox/.draft");
    let daemon = scene.mount.daemon();
    let keeper = scene.mount.keeper().pid().as_raw_pid();
    for (fault, cause) in [
        // It removes its own spool while it takes the state, and callers wait.
        ("unlinkat:signal=KILL", "it ended without a word"),
        ("execve:error=ENOEXEC", "Exec format error"),
        ("inotify_init1:signal=KILL", "it ended without a word"),
        ("mkdir:error=EDQUOT", "quota"),
    ] {
        let tracer = scene.bash(&format!("exec strace -f -o /dev/null -e inject={fault} -p {keeper}")).start();
        eventually("strace is attached", || tracer.stderr().contains("attached"));
        let ran = scene.st(&["mount", "--upgrade"]).run();
        ran.fails(1, cause);
        ran.fails(1, "The old daemon goes on serving");
        tracer.signal(Signal::INT);
        tracer.wait();
        assert_eq!(scene.mount.daemon(), daemon);
    }
    scene.alice("st mount --upgrade; mv bob/inbox/.draft bob/inbox/x.md");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "kept")]);
}

#[test]
fn what_cannot_be_upgraded_is_refused_with_its_cure() {
    let mut scene = Scene::new();
    let daemon = scene.mount.daemon();
    for (script, cause) in [
        ("st mount --upgrade elsewhere", "nothing of st's is mounted"),
        ("st mount --upgrade --strict", "mutually exclusive"),
        ("bwrap --ro-bind / / --bind ~/st ~/st st mount --upgrade", "outside any sandbox"),
        // An older daemon has no such file.
        ("strace -f -o /dev/null -P ~/st/.st/daemon -e inject=openat:error=ENOENT st mount --upgrade", "is older than"),
    ] {
        let ran = scene.bash(script).run();
        assert!(!ran.status.success() && ran.stderr.contains(cause), "{ran}");
    }
    assert_eq!(scene.mount.daemon(), daemon);
    scene.mount.stop(Signal::KILL);
    scene.st(&["mount", "--upgrade"]).run().fails(1, "is dead");
}

#[test]
fn a_mount_whose_local_state_was_deleted_can_be_upgraded() {
    let scene = Scene::new();
    scene.alice("echo kept > bob/inbox/.draft; rm -r ~/.local/state; st mount --upgrade; mv bob/inbox/{.draft,x.md}");
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "kept")]);
}

#[test]
fn an_upgrade_that_is_interrupted_does_not_happen_later() {
    let scene = Scene::new();
    let daemon = scene.mount.daemon();
    let script = "exec 3> bob/inbox/x.md; is_under_way() { grep -qsx upgrade /proc/$(cat .st/pid)/task/*/comm; }
        st mount --upgrade 3>&- & until is_under_way; do sleep 0.01; done; kill $!
        while is_under_way; do df . > /dev/null; done; exec 3>&-; df . > /dev/null; find ~/.local -name 'successor*'";
    assert_eq!(scene.alice(script), "");
    assert_eq!(scene.mount.daemon(), daemon);
}

#[test]
fn the_successor_gets_the_watches_that_the_old_daemon_gives_up() {
    let sandbox = Sandbox::new();
    let script = "mkdir -p $ST_ROOT/agent-{1..30}/{inbox,archive}; echo 150 > /proc/sys/user/max_inotify_watches
        watches() { cat /proc/$(cat st/.st/pid)/fdinfo/* 2>&- | grep -c ^inotify; }
        st mount; trap 'st unmount --lazy' EXIT; st mount --upgrade
        until [ $(watches) -gt 90 ]; do sleep 0.05; done";
    sandbox.command("unshare").args(["-rm", "bash", "-ec", script]).run().ok();
}
