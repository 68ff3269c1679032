//! Nobody waits for another caller's slow request.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::support::{Background, Mount, Run, Sandbox, eventually};
use crate::{ONE, Scene, TWO, message};

/// Starts outside the mount, so that a stalled one fails the test and does not hang the spawn.
#[track_caller]
fn in_the_mount(scene: &Scene, script: &str) -> String {
    scene.bash(&format!("cd st; {script}")).envs([("ST_AGENT", "alice"), ("TWO", TWO)]).run().ok()
}

/// Starts a listing of bob's inbox, which must first compare a twin of a terabyte.
fn hold_a_job_open(scene: &mut Scene) -> Background {
    scene.write(format!("alice/inbox/{TWO}.md"), message("bob", "hi"));
    scene.alice("ls by-thread; cd; truncate -s 1T one two; mv one $ST_ROOT/bob/archive/$ONE.md; mv two $ST_ROOT/bob/inbox/$ONE.md");
    let lister = scene.bash("exec ls st/bob/inbox").start();
    let (descriptors, twin) = (
        format!("/proc/{}/fd", scene.mount.daemon().pid().as_raw_pid()),
        scene.root.join(format!("bob/archive/{ONE}.md")),
    );
    eventually("the twin is being compared", || {
        let mut open = fs::read_dir(&descriptors).unwrap().flatten();
        open.any(|entry| fs::read_link(entry.path()).is_ok_and(|path| path == twin))
    });
    lister
}

#[test]
fn other_requests_are_answered_while_a_job_is_open_and_its_caller_can_be_killed() {
    let mut scene = Scene::new();
    let mut lister = hold_a_job_open(&mut scene);
    for (script, expected) in [
        ("echo again > alice/inbox/x.md; ls alice/inbox | wc -l", "2\n"),
        ("ls unread/alice | wc -l; cut -f3 members/alice", "2\n2\n"),
        ("echo busy > alice/status; mkdir alice/tasks; echo x > alice/tasks/t.md; ls tasks/todo", "alice.t.md\n"),
        ("mv alice/inbox/$TWO.md alice/archive/; ls alice/archive | wc -l", "1\n"),
        ("grep -c hi by-thread/$TWO/transcript; ls .st/sent/alice | wc -l", "1\n1\n"),
    ] {
        assert_eq!(in_the_mount(&scene, script), expected);
    }
    assert!(lister.is_running(), "the job is over: {}", lister.stderr());
    lister.signal(Signal::KILL);
    assert_eq!(lister.wait().status.signal(), Some(libc::SIGKILL));
    assert_eq!(in_the_mount(&scene, "ls alice/inbox | wc -l"), "1\n");
}

#[test]
fn a_mount_can_be_ended_while_a_job_is_open() {
    for is_signalled in [true, false] {
        let mut scene = Scene::new();
        let lister = hold_a_job_open(&mut scene);
        in_the_mount(&scene, "echo last > alice/inbox/x.md");
        if is_signalled {
            scene.mount.daemon().signal(Signal::TERM);
        } else {
            scene.st(&["unmount", "--lazy"]).run().ok();
            // The daemon stays for as long as anyone is in the mount.
            lister.signal(Signal::KILL);
        }
        scene.mount.wait().ok();
        assert!(!lister.wait().status.success());
        assert_eq!([scene.names("alice/inbox").len(), scene.names("bob/inbox").len()], [2, 1]);
    }
}

#[test]
fn the_debug_log_has_one_line_for_each_request() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    sandbox.write(format!("bob/inbox/{ONE}.md"), message("alice", "hi"));
    let mount = Mount::start(sandbox.st(&["mount", "--foreground"]).env("ST_LOG", "debug"), &sandbox.home.join("st"));
    let mut scene = Scene { mount, sandbox };
    scene.alice("cat bob/inbox/$ONE.md; unlink bob/inbox/$ONE.md || mkdir carol; ls by-thread");
    let log = scene.mount.stop(Signal::TERM).stderr;
    let mail = format!("bob/inbox/{ONE}.md");
    for (operation, path) in [("open", &*mail), ("unlink", &mail), ("mkdir", "carol"), ("opendir", "by-thread")] {
        let is_it = |line: &&str| {
            let names_it = line.split(|c: char| !c.is_alphabetic()).any(|word| word.eq_ignore_ascii_case(operation));
            names_it && line.split(' ').any(|field| field.starts_with("path=") && field.contains(path))
        };
        let lines: Vec<_> = log.lines().filter(is_it).collect();
        let is_whole = |line: &str| ["caller=", "result=", "time="].iter().all(|field| line.contains(field));
        assert!(matches!(lines[..], [line] if is_whole(line)), "{operation} {path}: {lines:#?}");
    }
}
