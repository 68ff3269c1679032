//! The manual's worker and manager, run as printed.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Signal, kill_process_group};

use crate::released_scripts as released;
use crate::support::{Background, Process, Run, blocks, eventually};
use crate::{ONE, Scene, message};

/// Notes who begins which job and who ends, and dies of a job that says so.
const WITNESS: &str = r#"
gone() { echo "gone $RUN" >> "$HOME/log"; }
trap gone EXIT
tr() {
  echo "$job $RUN" >> "$HOME/log"
  ! grep -q poison "workers/inbox/$job" || { gone; kill -KILL 0; }
  sleep 0.05
  command tr "$@"
}
"#;

fn printed() -> [String; 2] {
    blocks("docs/shell-agents.md", "sh").try_into().unwrap()
}

/// A POSIX shell under `st run`, with no `st` in its own reach.
fn run(scene: &Scene, agent: &str, text: &str) -> Command {
    let mut command = scene.st(&["run", "--as", agent, "--", "env", "PATH=/usr/bin:/bin", "dash", "-c", text]);
    command.env("ST_FSYNC", "0");
    command
}

fn jobs(count: usize) -> String {
    (1..=count).map(|n| format!("job {n}\n")).collect()
}

#[test]
fn every_job_is_answered_or_failed_and_never_held_twice_while_workers_and_the_daemon_are_killed() {
    let (scene, [worker, manager]) = (Scene::new(), printed());
    let mut log = fs::File::options().append(true).create(true).open(scene.home.join("log")).unwrap();
    let (input, mut runs) = (jobs(500).replace("job 50\n", "poison\n"), 0);
    let mut start = |scene: &Scene, slot: usize| {
        runs += 1;
        (runs, run(scene, &format!("w{slot}"), &format!("{WITNESS}{worker}")).env("RUN", runs.to_string()).start())
    };
    let mut workers: Vec<(usize, Background)> = (0..8).map(|slot| start(&scene, slot)).collect();
    let mut boss = run(&scene, "manager", &manager).start();
    boss.take_stdin().write_all(input.as_bytes()).unwrap();

    let (mut random, mut kills, mut crashes_at) = (2026_usize, 0, vec![300, 20]);
    let mut last_kill = 0;
    while boss.is_running() {
        let done = scene.names("workers/archive").len();
        eventually("the work goes on", || {
            std::thread::sleep(Duration::from_millis(20));
            (0..8).for_each(|slot| _ = (!workers[slot].1.is_running()).then(|| workers[slot] = start(&scene, slot)));
            scene.names("workers/archive").len() > done || !boss.is_running()
        });
        if crashes_at.pop_if(|at| done >= *at).is_some() {
            // The workers end with the keeper, and the first `st run` after that mounts anew.
            Process::named_in(&scene.mount.path.join(".st/pid")).unwrap().parent().signal(Signal::KILL);
        } else if done >= last_kill + 8 {
            random = random.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            let (run, victim) = &workers[(random >> 16) % 8];
            log.write_all(format!("gone {run}\n").as_bytes()).unwrap();
            _ = kill_process_group(victim.pid(), Signal::KILL);
            (last_kill, kills) = (done, kills + 1);
        }
    }
    assert!(crashes_at.is_empty() && kills > 10, "{kills} kills");

    let output = boss.wait().stdout;
    let answers: Vec<_> = output.lines().filter(|line| !line.starts_with("It is now")).collect();
    assert_eq!(answers.len(), 500);
    for (job, answer) in input.lines().zip(answers) {
        assert!(
            answer.starts_with("This job failed") || job != "poison" && answer == job.to_uppercase(),
            "{job}: {answer}"
        );
    }
    eventually("no job is left", || {
        (0..8).for_each(|slot| _ = (!workers[slot].1.is_running()).then(|| workers[slot] = start(&scene, slot)));
        scene.names("workers/inbox").is_empty()
    });
    let mail = [scene.texts("manager/inbox"), scene.texts("manager/archive")].concat();
    let failures: Vec<_> =
        mail.iter().filter(|text| text.contains("tags: [failed]")).map(|text| text.lines().nth(2)).collect();
    assert_eq!(failures.iter().collect::<BTreeSet<_>>().len(), failures.len());

    let (log, mut holders) = (fs::read_to_string(scene.home.join("log")).unwrap(), HashMap::new());
    let mut gone = BTreeSet::new();
    for (job, run) in log.lines().map(|line| line.split_once(' ').unwrap()) {
        match job {
            "gone" => _ = gone.insert(run),
            _ => assert!(holders.insert(job, run).is_none_or(|earlier| gone.contains(earlier)), "{job} was held twice"),
        }
    }
}

#[test]
fn the_released_scripts_work_beside_the_new_ones_on_one_inbox() {
    // The old workers answer in the queue's own name, which gives its inbox an owner.
    let scene = Scene::with(&["--shared", "workers"], |_| {});
    let [worker, manager] = printed();
    let _old = [released::FIRST_WORKER, released::WORKER].map(|text| released::script(&scene, text).start());
    let _new = ["w1", "w2"].map(|agent| run(&scene, agent, &worker).start());
    let input = jobs(60);
    let managers = [released::script(&scene, released::MANAGER), run(&scene, "boss", &manager)].map(|mut command| {
        let mut manager = command.start();
        manager.take_stdin().write_all(input.as_bytes()).unwrap();
        manager
    });
    assert_eq!(managers.map(|manager| manager.wait().ok()), [input.to_uppercase(), input.to_uppercase()]);
    let answers =
        ["manager/archive", "boss/archive", "manager/inbox", "boss/inbox"].map(|folder| scene.texts(folder)).concat();
    assert_eq!(answers.len(), 120);
    let by_the_old = answers.iter().filter(|answer| answer.contains("from: workers")).count();
    assert!((1..120).contains(&by_the_old), "{by_the_old}");
}

#[test]
fn no_odd_job_makes_the_worker_spin() {
    let scene = Scene::with(&[], |sandbox| {
        for name in ["meeting notes.md", " -n * \"a\" $b.md", "two\nlines.md"] {
            sandbox.write(format!("workers/inbox/{name}"), "odd");
        }
        sandbox.write(format!("workers/inbox/{ONE}.md"), message("bob", "new"));
        sandbox.write(format!("workers/archive/{ONE}.md"), message("bob", "old"));
    });
    let [worker, manager] = printed();
    let _worker = run(&scene, "w1", &format!("{WITNESS}{worker}")).start();
    assert_eq!(run(&scene, "manager", &manager).run_with("hi\n\n").ok(), "HI\n\n");
    eventually("those with no sender have failed", || scene.names("workers/inbox").len() == 2);
    assert_eq!(fs::read_to_string(scene.home.join("log")).unwrap().lines().count(), 2 * 3 + 2);
    scene.st(&["check", "--repair"]).run();
    eventually("the mended one is answered", || scene.texts("bob/inbox").concat().ends_with("\nNEW\n"));
}
