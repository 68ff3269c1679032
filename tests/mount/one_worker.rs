//! An agent has one run at a time, which lasts as long as its command.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::cli_at_desk::contained;
use crate::support::{Background, Run, eventually};
use crate::{ONE, Scene, message};

const RUNNING: &str = "alice is running already";

fn queue() -> Scene {
    Scene::with(&[], |sandbox| {
        sandbox.store().create_agent(&"workers".parse().unwrap()).unwrap();
        sandbox.write(format!("workers/inbox/{ONE}.md"), message("bob", "job"));
    })
}

/// The same script of alice's, beside the plain tree and in a sandbox that has only her desk.
fn both_ways(check: impl Fn(&Scene, &dyn Fn(&str) -> Command)) {
    let scene = queue();
    check(&scene, &|script| scene.shell("alice", script));
    let scene = queue();
    check(&scene, &|script| contained(&scene, script));
}

fn started(mut command: Command) -> Background {
    let running = command.start();
    eventually("it is up", || running.stdout().contains("up\n"));
    running
}

fn claims(scene: &Scene) -> usize {
    scene.store().holds().unwrap().claims().unwrap().len()
}

#[test]
fn a_second_run_is_refused_unless_it_joins_or_is_inside_the_first() {
    both_ways(|scene, shell| {
        let _server = scene.st_as("alice", &["mcp"]).start();
        let script = "st run -- sh -ec 'st run -- st run -- st message claim workers; echo up; exec cat'";
        let _first = started(shell(script));
        shell("ST_RUN_ID=7 st run --queue workers -- true").run().fails(1, RUNNING);
        assert_eq!(shell("st run --join -- st message claim workers").run().ok(), format!("{ONE}.md\n"));
        assert_eq!((claims(scene), scene.read("alice/status")), (1, "available\n".into()));
        assert!(!scene.root.join("alice/queues").exists());
    });
}

#[test]
fn a_command_keeps_its_job_until_it_ends_though_its_run_was_killed() {
    both_ways(|scene, shell| {
        let worker = "st message claim workers; kill -9 $PPID; sleep 60 <&- & echo up; cat <&3";
        let script = shell(&format!("st run -- sh -c '{worker}' 3<&0 || sleep 60"));
        let mut first = started(script);
        shell("st run -- true").run().fails(1, RUNNING);
        assert_eq!(claims(scene), 1);
        drop(first.take_stdin());
        eventually("its job is free", || claims(scene) == 0);
        shell("st run -- true").run().ok();
    });
}

#[test]
fn a_restart_right_after_both_were_killed_is_a_new_session() {
    both_ways(|scene, shell| {
        let script = "st run -- sh -c 'st message claim workers; sleep 9 >&- & kill -9 $PPID $$' >/dev/null || :
                      st run -- st message claims";
        assert_eq!(shell(script).run().ok(), "");
        assert_eq!(scene.read("alice/status"), "offline\n");
    });
}

#[test]
fn a_daemon_that_the_command_started_keeps_nothing_alive() {
    let scene = queue();
    let pid = scene.alice("st run -- sh -c 'st message claim workers >/dev/null; setsid sleep 60 & echo $!'");
    let left = (claims(&scene), scene.read("alice/status"));
    let again = scene.shell("alice", "st run -- true").run();
    kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    assert_eq!((left, again.ok()), ((0, "offline\n".into()), String::new()));
}
