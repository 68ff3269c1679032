//! The manual's examples, run as printed.

use crate::Scene;
use crate::support::{Run, Sandbox, blocks};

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
fn the_plan_in_the_manual_runs_as_printed() {
    let sandbox = Sandbox::new();
    let _mount = sandbox.mount(&[]);
    let session = blocks("docs/plans.md", "console").concat();
    let commands: Vec<_> = session.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    let printed: Vec<_> = session.lines().filter(|line| !line.starts_with("$ ")).collect();
    assert_eq!(outline(&sandbox.bash(&commands.join("\n")).run().ok()), outline(&printed.join("\n")));
}
