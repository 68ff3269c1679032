//! The workers and the manager of earlier manuals, which people have copied.

use std::collections::BTreeSet;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Background, Run, eventually};
use crate::{ONE, Scene, message};

pub const FIRST_WORKER: &str = include_str!("frozen/first-worker.txt");
pub const WORKER: &str = include_str!("frozen/worker.txt");
pub const MANAGER: &str = include_str!("frozen/manager.txt");
pub const CLAIMING_WORKER: &str = include_str!("frozen/claiming-worker.txt");
pub const RESENDING_MANAGER: &str = include_str!("frozen/resending-manager.txt");
pub const TEAM_WORKER: &str = include_str!("frozen/team-worker.txt");
pub const TEAM_MANAGER: &str = include_str!("frozen/team-manager.txt");

/// A POSIX shell in the mount, with no `st` in reach.
pub fn script(scene: &Scene, text: &str) -> Command {
    let mut command = scene.command("dash");
    command.args(["-c", text]).current_dir(&scene.mount.path).env("PATH", "/usr/bin:/bin").env_remove("ST_ROOT");
    command
}

/// Starts `text`, and returns once it has answered a job.
fn working(scene: &Scene, text: &str) -> Background {
    let worker = script(scene, text).start();
    let answer =
        scene.alice("mkdir -p workers; echo hi > workers/inbox/x.md; cat .st/reply/$(basename $(cat .st/last))");
    assert!(answer.ends_with("\nHI\n"), "{answer}");
    worker
}

#[test]
fn the_worker_takes_jobs_of_any_name() {
    let scene = Scene::with(&[], |sandbox| {
        for name in ["meeting notes.md", " -n * \"a\" $b.md"] {
            sandbox.write(format!("workers/inbox/{name}"), message("bob", "odd"));
        }
    });
    let _worker = working(&scene, WORKER);
    eventually("both are answered", || scene.texts("bob/inbox") == [message("workers", "ODD").as_str(); 2]);
    assert_eq!(scene.names("workers/inbox"), [""; 0]);
}

#[test]
fn the_worker_pauses_over_a_job_that_it_cannot_archive_and_takes_the_others() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("workers/inbox/{ONE}.md"), message("bob", "new"));
        sandbox.write(format!("workers/archive/{ONE}.md"), message("bob", "old"));
    });
    let worker = working(&scene, &format!("sleep() {{ echo pause; command sleep 0.05; }}\n{WORKER}"));
    eventually("it pauses between looks", || worker.stdout().lines().count() > 2);
    assert!(!scene.rules().iter().any(|rule| rule.starts_with("refused")), "{:?}", scene.events());
    scene.st(&["check", "--repair"]).run();
    eventually("it is answered", || scene.texts("bob/inbox").concat().ends_with("\nNEW\n"));
}

#[test]
fn the_worker_fails_when_the_daemon_dies_or_the_mount_goes() {
    for is_killed in [true, false] {
        let mut scene = Scene::new();
        let worker = working(&scene, WORKER);
        match is_killed {
            true => drop(scene.mount.stop(Signal::KILL)),
            false => eventually("it is unmounted", || scene.st(&["unmount"]).run().status.success()),
        }
        worker.wait().fails(1, "");
    }
}

#[test]
fn a_worker_copied_from_the_first_manual_still_works() {
    let scene = Scene::new();
    let worker = working(&scene, FIRST_WORKER);
    eventually("it is unmounted", || scene.st(&["unmount"]).run().status.success());
    worker.wait().ok();
}

#[test]
fn a_manager_and_four_workers_answer_200_jobs_exactly_once() {
    let scene = Scene::new();
    let script = |text: &str| script(&scene, text);
    script("command -v st").run().fails(127, "");
    let workers = [(); 4].map(|()| script(WORKER).start());
    let jobs: String = (1..=200).map(|n| format!("job {n}\n")).collect();
    assert_eq!(script(MANAGER).run_with(&jobs).ok(), jobs.to_uppercase());
    drop(workers);

    let answers = scene.texts("manager/archive");
    assert_eq!((answers.len(), answers.iter().collect::<BTreeSet<_>>().len()), (200, 200));
    assert_eq!(scene.alice("ls by-thread | wc -l; ls unread; find by-thread -name '*.md' | wc -l"), "200\n400\n");
    assert_eq!(scene.rules(), [""; 0]);
}
