//! The manual's examples, run as printed.

use std::collections::BTreeSet;

use crate::Scene;
use crate::support::{Run, Sandbox};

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

#[test]
fn a_manager_and_four_workers_answer_200_jobs_exactly_once() {
    let scene = Scene::new();
    let [worker, manager, ..] = &blocks("docs/shell-agents.md", "sh")[..] else { panic!("the scripts are missing") };
    let script = |text: &str| {
        let mut command = scene.command("dash");
        command.args(["-c", text]).current_dir(&scene.mount.path).env("PATH", "/usr/bin:/bin").env_remove("ST_ROOT");
        command
    };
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
