//! What goes on when the daemon dies, and its keeper starts another.

use std::fs;

use rustix::process::Signal;

use crate::support::{Run, Sandbox, eventually};
use crate::{ONE, Scene, TWO, message};

/// Kills the daemon, and returns once the next one answers.
const CRASH: &str =
    "crash() { local pid=$(cat ~/st/.st/pid); kill -9 $pid; while [ -e /proc/$pid ]; do sleep 0.01; done; }";

/// The start of a Python program in which `crash()` kills the daemon, and returns once it has gone.
const PYTHON_CRASH: &str = "import signal, time
def crash():
    pid = int(open('.st/pid').read()); os.kill(pid, signal.SIGKILL)
    while os.path.exists(f'/proc/{pid}'): time.sleep(0.01)
";

/// With a kernel that can resend requests, and with one that cannot.
fn scenes() -> impl Iterator<Item = Scene> {
    [Sandbox::mount, Sandbox::mount_without_resend].into_iter().map(|mount| {
        let sandbox = Sandbox::with_agents(&["alice", "bob"]);
        Scene { mount: mount(&sandbox, &[]), sandbox }
    })
}

#[test]
fn working_folders_names_locks_and_readers_go_on() {
    for scene in scenes() {
        scene.write(format!("bob/inbox/{ONE}.md"), "x".repeat(100_000));
        let script = format!(
            "{CRASH}; echo bob > .st/me; mkdir .st/locks/build; cd by-thread/$ONE; exec 3< ~/st/bob/inbox/$ONE.md
             crash; ls | wc -l; /bin/pwd | grep -c by-thread; cat ~/st/.st/me ~/st/.st/locks/build/holder; wc -c <&3"
        );
        assert_eq!(scene.anonymous(&script).run().ok(), "2\n1\nbob\nbob\n100000\n");
        assert!(scene.st(&["doctor"]).run().stdout.contains("crashes so far: 1"));
    }
}

#[test]
fn a_blocked_read_goes_on_and_can_still_be_interrupted() {
    for scene in scenes() {
        let [interrupted, waiter] = [(); 2].map(|()| scene.blocked("bob", ".st/work"));
        for _ in 0..3 {
            scene.alice("cat .st/root");
            scene.mount.crash();
        }
        interrupted.signal(Signal::TERM);
        assert_eq!(interrupted.wait().stdout, "");
        scene.alice("echo hello > bob/inbox/x.md");
        assert!(waiter.wait().ok().contains("hello"));
    }
}

#[test]
fn an_open_draft_is_set_aside_and_its_writers_bytes_reach_no_other_file() {
    let scene = Scene::new();
    let program = "def draft(name): return os.open('bob/inbox/' + name, os.O_WRONLY | os.O_CREAT)
old = [draft(f'old{n}.md') for n in range(8)]
os.write(old[0], b'half')
crash()
new = [draft(f'new{n}.md') for n in range(16)]
for file in new: os.write(file, b'new\\n')
for file in old: attempt(os.write, file, b'astray'); attempt(os.close, file)";
    assert_eq!(scene.python(&format!("{PYTHON_CRASH}{program}")), "EIO\n".repeat(16));
    assert_eq!((scene.texts("bob/inbox"), scene.set_aside()), (vec![message("alice", "new"); 16], vec!["half".into()]));
    assert!(scene.texts("alice/inbox")[0].contains("bob/inbox/old0.md"));
}

/// Runs `script`, whose last command is carried out by a daemon that dies before it can answer.
fn die_before_answering(scene: &Scene, call: &str, script: &str) -> String {
    let pid = scene.mount.daemon().pid().as_raw_pid();
    let tracer =
        scene.bash(&format!("exec strace -f -e trace={call} -e inject={call}:delay_exit=60s -p {pid}")).start();
    eventually("strace is attached", || tracer.stderr().contains("attached"));
    let caller = scene.shell("alice", script).start();
    eventually("the call was made", || tracer.stderr().contains("(DELAYED)"));
    scene.mount.daemon().signal(Signal::KILL);
    drop(tracer);
    assert!(!caller.wait().status.success());
    scene.alice("cat .st/why")
}

#[test]
fn a_change_that_a_crash_cuts_short_fails_and_is_not_made_again() {
    let scene = Scene::new();
    scene.write("alice/tasks/log.md", "");
    let why = die_before_answering(&scene, "pwritev2", "/bin/echo once >> alice/tasks/log.md");
    assert!(why.starts_with("write of alice/tasks/log.md was cut short"), "{why}");
    assert_eq!(scene.read("alice/tasks/log.md"), "once\n");

    scene.write(format!("alice/inbox/{ONE}.md"), "hello\n");
    die_before_answering(&scene, "renameat2", "mv alice/inbox/$ONE.md alice/archive/");
    eventually("only its new name shows", || !scene.mount.path.join(format!("alice/inbox/{ONE}.md")).exists());
    assert_eq!(scene.alice("cat alice/archive/$ONE.md"), "hello\n");
}

#[test]
fn what_changes_while_there_is_no_daemon_is_not_hidden_by_the_kernels_cache() {
    let scene = Scene::new();
    let [one, two] = [ONE, TWO].map(|id| format!("bob/inbox/{id}.md"));
    [&one, &two].into_iter().for_each(|path| scene.write(path, "hello\n"));
    scene.alice("ls -l bob/inbox unread/bob; cat bob/inbox/*");
    scene.mount.daemon().signal(Signal::STOP);
    fs::remove_file(scene.root.join(&one)).unwrap();
    scene.mount.crash();
    eventually("the first is gone", || !scene.mount.path.join(&one).exists());
    assert_eq!(scene.alice("ls unread/bob"), format!("{TWO}.md\n"));
    fs::remove_file(scene.root.join(&two)).unwrap();
    eventually("the second is gone", || !scene.mount.path.join(&two).exists());
}

#[test]
fn what_is_kept_for_a_crash_stays_small_and_whole() {
    let mut scene = Scene::new();
    let keeper = scene.mount.keeper().pid().as_raw_pid();
    let script = format!(
        "{CRASH}; cd @alice; mkdir .git; echo bob > ../.st/me
         python3 -c 'import os\nfor n in range(20000): os.mkdir(\".a\"); os.rmdir(\".a\")'
         stat -Lc %s $(find /proc/{keeper}/fd -lname '/memfd:logbook*') | paste -sd+ | xargs -I: bash -c 'echo $((:))'
         crash; ls -d .git; cat ~/st/.st/me"
    );
    let output = scene.anonymous(&script).run().ok();
    let (size, rest) = output.split_once('\n').unwrap();
    assert!(size.parse::<u64>().unwrap() < 2 << 20 && rest == ".git\nbob\n", "{output}");
}

#[test]
fn a_session_in_a_sandbox_keeps_its_claim_and_still_ends_with_its_process() {
    for scene in scenes() {
        let script = "mkdir jobs; echo job > jobs/inbox/job.md
            exec 3<> @bob/.st/session; cat @bob/.st/claim/jobs > /dev/null; echo ready; exec sleep 60";
        let worker = scene.shell("bob", script).start();
        eventually("it has the job", || worker.stdout() == "ready\n");
        scene.alice("st mount --upgrade");
        scene.mount.crash();
        let claims = || scene.alice("cat .st/root > /dev/null; st message claims jobs");
        assert!(claims().contains("bob"));
        drop(worker);
        eventually("the job is given back", || claims().is_empty());
    }
}

#[test]
fn a_daemon_that_keeps_dying_is_given_up_and_nobody_hangs() {
    let mut scene = Scene::new();
    let waiter = scene.blocked("bob", ".st/wait/bob");
    scene.bash("cd .local/state/*/*/; rm -r spool; touch spool").run().ok();
    scene.mount.daemon().signal(Signal::KILL);
    let log = scene.mount.wait();
    log.fails(1, "given up after 5 tries; at the last, cannot make a spool");
    assert!(log.stderr.contains("SIGKILL"), "{log}");
    assert!(!waiter.wait().status.success());
    let doctor = scene.st(&["doctor"]).run();
    assert!(!doctor.status.success() && doctor.stdout.contains("given up after 5 tries"), "{doctor}");

    scene.bash("rm .local/state/*/*/spool").run().ok();
    let mut again = scene.sandbox.mount(&[]);
    again.stop(Signal::KILL);
    assert!(scene.st(&["doctor"]).run().stdout.contains("ended without unmounting"));
}

#[test]
fn every_way_to_stop_ends_the_keeper_too() {
    for stop in ["st unmount", "fusermount3 -u st", "kill $(cat st/.st/pid)", "kill $KEEPER"] {
        let mut scene = Scene::new();
        let keeper = scene.mount.keeper().pid().as_raw_pid().to_string();
        scene.bash(&format!("{CRASH}; crash; st mount --upgrade; {stop}")).env("KEEPER", keeper).run().ok();
        scene.mount.wait().ok();
        assert_eq!(scene.bash("ls -A st; ls .local/state/*/*/spool").run().ok(), "", "{stop}");
    }
}

#[test]
fn what_was_open_reads_on_or_fails_and_never_gets_another_files_bytes() {
    let scene = Scene::new();
    scene.write(format!("alice/inbox/{ONE}.md"), "hello\n");
    ["kept", "replaced"]
        .into_iter()
        .for_each(|name| scene.write(format!("alice/tasks/{name}.md"), "A".repeat(400_000)));
    let program = "one = os.environ['ONE'] + '.md'
kept, replaced = (os.open(f'alice/tasks/{name}.md', os.O_RDONLY) for name in ['kept', 'replaced'])
writer = os.open('alice/tasks/new.md', os.O_WRONLY | os.O_CREAT); os.write(writer, b'one ')
work = os.open('.st/work', os.O_RDONLY); os.read(work, 9999)
os.rename('alice/inbox/' + one, 'alice/archive/' + one); archived = os.open('alice/archive/' + one, os.O_RDONLY)
inbox = os.open('bob/inbox', os.O_RDONLY); os.listdir(inbox)
tasks = os.environ['ST_ROOT'] + '/alice/tasks/'
open(tasks + 'b', 'w').write('B' * 400000); os.rename(tasks + 'b', tasks + 'replaced.md')
crash()
print(set(open('alice/tasks/replaced.md').read()), os.pread(kept, 1, 300000), os.read(archived, 9), os.read(work, 9))
try: assert os.pread(replaced, 1, 300000) == b'A'
except OSError: pass
os.write(writer, b'two'); print(open('alice/tasks/new.md').read())
open('bob/inbox/x.md', 'w').write('hi')
while not os.listdir(inbox): time.sleep(0.01)";
    assert_eq!(scene.python(&format!("{PYTHON_CRASH}{program}")), "{'B'} b'A' b'hello\\n' b''\none two\n");
}

#[test]
fn a_crash_is_outlasted_on_a_full_disk_and_after_each_of_many_upgrades() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let script = format!(
        "{CRASH}; mkdir state; mount -t tmpfs -o nr_inodes=64 none state; export XDG_STATE_HOME=~/state
         st mount; trap 'st unmount --lazy' EXIT
         for _ in 1 2 3 4 5 6; do st mount --upgrade; crash; done > /dev/null
         while mktemp -p state; do :; done > /dev/null 2>&1
         crash; ls st/bob; rm state/tmp.*; echo hi > st/@alice/bob/inbox/x.md; ls st/bob/inbox | wc -l"
    );
    let ran = sandbox.command("unshare").args(["-m", "bash", "-ec", &script]).run();
    assert!(ran.ok().contains("inbox\n1\nunmounted"), "{ran}");
}

#[test]
fn a_daemon_that_has_only_just_been_started_ends_with_its_keeper_too() {
    let mut scene = Scene::new();
    let keeper = scene.mount.keeper().pid().as_raw_pid();
    // It is held before it has asked to die with its parent.
    let tracer =
        scene.bash(&format!("exec strace -f -e trace=execve -e inject=execve:delay_exit=60s -p {keeper}")).start();
    eventually("strace is attached", || tracer.stderr().contains("attached"));
    scene.mount.crash();
    eventually("it is held", || tracer.stderr().contains("(DELAYED)"));
    let daemon = scene.mount.daemon();
    scene.mount.keeper().signal(Signal::KILL);
    scene.mount.wait();
    drop(tracer);
    eventually("it has ended", || daemon.has_ended());
}
