//! The manual's examples, run as printed.

use std::collections::BTreeSet;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{ONE, Scene, message};

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

/// Without the ids, times and paths that differ from run to run.
fn outline(text: &str) -> Vec<String> {
    let is_constant = |word: &&str| !word.contains(|character: char| character.is_ascii_digit()) || word.len() == 1;
    text.lines().map(|line| line.split_whitespace().filter(is_constant).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn the_session_in_the_readme_runs_as_printed() {
    let sandbox = Sandbox::new();
    let _mount = sandbox.mount(&[]);
    let session = &blocks("README.md", "console")[0];
    let commands: Vec<_> = session.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    let printed: Vec<_> =
        session.lines().filter(|line| !line.starts_with("$ ") && !line.starts_with("bash: ")).collect();
    let ran = sandbox.bash(&commands.join("\n")).run();
    assert_eq!(outline(&ran.ok()), outline(&printed.join("\n")));
    assert!(ran.stderr.contains("Operation not permitted"));
}

#[test]
fn every_command_in_the_mounts_own_readme_works() {
    let sandbox = Sandbox::new();
    let scene = Scene { mount: sandbox.mount(&[]), sandbox };
    let readme = scene.alice("cat README.md");
    let commands: Vec<_> = readme.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    scene.anonymous(&commands.join("\n")).run().ok();
    assert!(readme.lines().count() <= 40);
    assert_eq!(
        scene.alice("cat members/*; ls tasks/doing"),
        "alice\tbusy\t0\t\nbob\toffline\t5\t\nalice.fix-login.md\n"
    );
    assert_eq!(scene.rules(), [""; 0]);
}

/// A POSIX shell in the mount, with no `st` in reach.
fn script(scene: &Scene, text: &str) -> Command {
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

fn worker() -> String {
    blocks("docs/shell-agents.md", "sh").remove(0)
}

#[test]
fn the_worker_takes_jobs_of_any_name() {
    let scene = Scene::with(&[], |sandbox| {
        for name in ["meeting notes.md", " -n * \"a\" $b.md"] {
            sandbox.write(format!("workers/inbox/{name}"), message("bob", "odd"));
        }
    });
    let _worker = working(&scene, &worker());
    eventually("both are answered", || scene.texts("bob/inbox") == [message("workers", "ODD").as_str(); 2]);
    assert_eq!(scene.names("workers/inbox"), [""; 0]);
}

#[test]
fn the_worker_pauses_over_a_job_that_it_cannot_archive_and_takes_the_others() {
    let scene = Scene::with(&[], |sandbox| {
        sandbox.write(format!("workers/inbox/{ONE}.md"), message("bob", "new"));
        sandbox.write(format!("workers/archive/{ONE}.md"), message("bob", "old"));
    });
    let worker = working(&scene, &format!("sleep() {{ echo pause; command sleep 0.05; }}\n{}", worker()));
    eventually("it pauses between looks", || worker.stdout().lines().count() > 2);
    assert!(!scene.rules().iter().any(|rule| rule.starts_with("refused")), "{:?}", scene.events());
    scene.st(&["check", "--repair"]).run();
    eventually("it is answered", || scene.texts("bob/inbox").concat().ends_with("\nNEW\n"));
}

#[test]
fn the_worker_fails_when_the_daemon_dies_or_the_mount_goes() {
    for is_killed in [true, false] {
        let mut scene = Scene::new();
        let worker = working(&scene, &worker());
        match is_killed {
            true => drop(scene.mount.stop(Signal::KILL)),
            false => eventually("it is unmounted", || scene.st(&["unmount"]).run().status.success()),
        }
        worker.wait().fails(1, "");
    }
}

#[test]
fn a_worker_copied_from_the_first_manual_still_works() {
    let text = r#"mkdir -p workers
        echo workers > .st/me
        while jobs=$(cat .st/wait/workers); do
          for job in $jobs; do
            mv "workers/inbox/$job" workers/archive/ 2>/dev/null || continue
            sender=$(sed -n '/^from: /{s///p;q;}' "workers/archive/$job")
            [ -n "$sender" ] || continue
            answer=$(sed '1,/^---$/d' "workers/archive/$job" | tr '[:lower:]' '[:upper:]') &&
              printf '%s\n' "$answer" > "$sender/inbox/re-$job"
          done
        done"#;
    let scene = Scene::new();
    let worker = working(&scene, text);
    eventually("it is unmounted", || scene.st(&["unmount"]).run().status.success());
    worker.wait().ok();
}

#[test]
fn a_manager_and_four_workers_answer_200_jobs_exactly_once() {
    let scene = Scene::new();
    let [worker, manager, ..] = &blocks("docs/shell-agents.md", "sh")[..] else { panic!("the scripts are missing") };
    let script = |text: &str| script(&scene, text);
    script("command -v st").run().fails(127, "");
    let workers = [(); 4].map(|()| script(worker).start());
    let jobs: String = (1..=200).map(|n| format!("job {n}\n")).collect();
    assert_eq!(script(manager).run_with(&jobs).ok(), jobs.to_uppercase());
    drop(workers);

    let answers = scene.texts("manager/archive");
    assert_eq!((answers.len(), answers.iter().collect::<BTreeSet<_>>().len()), (200, 200));
    assert_eq!(scene.alice("ls by-thread | wc -l; ls unread; find by-thread -name '*.md' | wc -l"), "200\n400\n");
    assert_eq!(scene.rules(), [""; 0]);
}
