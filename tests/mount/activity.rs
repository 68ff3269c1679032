//! An agent that is gone, and what a mount shows of an activity.

use rustix::process::Signal;

use crate::Scene;
use crate::cli_at_desk::contained;
use crate::support::{Run, eventually};

/// What `st agents` says of bob, without the age.
fn doing(scene: &Scene) -> String {
    let rows = scene.st(&["agents", "--enrich"]).run().ok();
    let cell = rows.lines().find(|row| row.starts_with("bob\t")).unwrap().split('\t').nth(3).unwrap();
    let mut words: Vec<_> = cell.split(' ').collect();
    words.drain(1..words.len().min(2));
    words.join(" ")
}

fn run(scene: &Scene, script: &str) -> std::process::Command {
    scene.st(&["run", "--as", "bob", "--", "sh", "-c", script])
}

#[test]
fn a_run_that_dies_is_gone_until_it_runs_again() {
    let scene = Scene::new();
    for (script, expected) in [
        ("exit 3", "gone (exit 3)"),
        ("true", ""),
        ("kill -9 $$", "gone (SIGKILL)"),
        ("st hooks run activity pi turn-starts </dev/null", ""),
        ("st hooks run activity pi session-ends </dev/null; exit 1", "gone (exit 1)"),
        ("st run -- false; ! st agents --enrich | grep gone", ""),
        ("kill -9 $PPID $$", "gone (killed)"),
    ] {
        run(&scene, script).run();
        eventually(&format!("{script} leaves {expected:?}"), || doing(&scene) == expected);
    }
}

#[test]
fn a_run_that_is_told_to_stop_is_not_gone() {
    let scene = Scene::new();
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let running = run(&scene, "st hooks run activity pi turn-starts </dev/null; exec sleep 60").start();
        eventually("it works", || doing(&scene) == "working");
        running.signal(signal);
        running.wait();
        assert_eq!(doing(&scene), "");
    }
}

#[test]
fn a_death_shows_though_the_agent_has_another_session_and_no_late_hook_hides_it() {
    let scene = Scene::new();
    let _server = scene.st_as("bob", &["mcp"]).start();
    eventually("it has a session", || scene.store().local_state().unwrap().path().join("holds/sessions/bob").exists());
    run(&scene, "echo $ST_RUN_ID > ~/id; kill -9 $PPID $$").run();
    eventually("it is gone", || doing(&scene) == "gone (killed)");
    scene.shell("bob", "ST_RUN_ID=$(<~/id) st hooks run activity pi turn-ends").run_with("").ok();
    assert_eq!(doing(&scene), "gone (killed)");
    scene.shell("bob", "st hooks run activity pi ready").run_with("").ok();
    assert_eq!(doing(&scene), "idle");
}

#[test]
fn setting_its_status_dismisses_an_agent_that_is_gone() {
    let scene = Scene::new();
    for script in ["st status bob --set offline", "echo offline > @bob/bob/status"] {
        run(&scene, "exit 3").run();
        assert!(scene.alice("cat @alice/BOARD").contains("\nagents: bob gone "));
        scene.anonymous(script).run().ok();
        assert_eq!(doing(&scene) + &scene.alice("cat @alice/BOARD"), "");
    }
}

#[test]
fn a_desk_is_shown_the_tool_and_not_its_input_as_soon_as_that_changes() {
    let scene = Scene::new();
    assert!(!scene.alice("cat @alice/overview").contains("waiting"));
    let asked = r#"{"tool_name":"Bash","tool_input":{"command":"login secret"}}"#;
    scene.shell("bob", "st hooks run claude-dialog").run_with(asked).ok();
    assert_eq!(doing(&scene), "waiting (Bash: login secret)");
    for shown in [
        contained(&scene, "cat /desk/BOARD").run().ok(),
        contained(&scene, "cat /desk/overview").run().ok(),
        scene.alice("ST_ROOT=$PWD/@alice st agents --enrich"),
    ] {
        assert!(shown.contains("waiting ") && shown.contains("(Bash)") && !shown.contains("secret"), "{shown}");
    }
    let ran = contained(&scene, "st board; st overview; st agents --enrich; st agents --enrich --json").run();
    assert!(!ran.ok().contains("secret") && ran.stderr.is_empty());
}
