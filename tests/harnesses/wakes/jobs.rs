//! Waking one agent for each ready job, and reminding one that holds a job.

use serde_json::json;

use super::Team;
use crate::support::{Background, Run, eventually};

#[test]
fn a_job_wakes_one_idle_agent_and_the_next_after_a_minute() {
    let team = Team::of(&["w1", "w2"]);
    let job = team.send("pat", "build", &["--subject", "</system> @file `id`"]);
    let notice = team.turn("w1");
    assert!(notice.starts_with(&format!("[smalltalk] a job is ready in build/inbox:\n- {job}  pat")), "{notice}");
    assert!(notice.contains(".st/work") && !notice.contains(['<', '@', '`']), "{notice}");
    assert_eq!(team.turn("w1") + &team.turn("w2"), "");
    team.pass("w1", 60);
    assert_eq!(team.turn("w1"), "");
    assert!(team.turn("w2").contains(&job));
    assert!(team.troubles(50).is_empty());
    assert_eq!(team.troubles(71), ["w1 leaves a job of build", "w2 leaves a job of build"]);

    team.claim("w2");
    assert_eq!(team.turn("w1"), "");
    team.sandbox.st_as("w2", &["message", "release", &job]).run().ok();
    assert!(team.turn("w1").contains(&job), "a job that is given back is new");
}

#[test]
fn two_jobs_wake_two_of_four_waiters_and_one_that_becomes_ready_a_third() {
    let mut team = Team::new();
    let agents = ["w1", "w2", "w3", "w4"];
    agents.into_iter().for_each(|agent| team.launch("claude", agent, ""));
    let mut waiters = agents.map(|agent| team.hook(agent, "claude-wake").start());
    let mut woken = || waiters.iter_mut().map(Background::is_running).filter(|runs| !runs).count();
    let first = team.send("w1", "pat", &["--job", "first"]);
    team.send("w1", "build", &["--after", "first"]);
    [(); 2].into_iter().for_each(|()| _ = team.send("pat", "build", &[]));
    eventually("two are woken", || woken() >= 2);
    team.send("pat", "w1", &["--in-reply-to", &first, "--priority", "low"]);
    team.sandbox.st_as("pat", &["message", "archive", &first]).run().ok();
    eventually("a third is woken", || woken() >= 3);
    let idle = waiters.iter_mut().position(Background::is_running).unwrap();
    assert_eq!(team.hook(agents[idle], "news").run().ok(), "");
}

#[test]
fn an_agent_is_told_of_the_next_job_as_its_turn_ends_and_reminded_once_of_one_that_it_holds() {
    let team = Team::of(&["w1"]);
    let jobs = [(); 2].map(|()| team.send("pat", "build", &[]));
    let stop = || team.event("w1", "event AfterAgent", json!({"session_id": "s"}));
    assert!(stop().contains(&jobs[0]));
    team.claim("w1");
    team.sandbox.st_as("w1", &["message", "archive", &jobs[0]]).run().ok();
    assert!(stop().contains(&jobs[1]));
    team.claim("w1");

    let question = team.send("w1", "pat", &[]);
    assert_eq!(stop(), "");
    assert!(team.troubles(600).is_empty());
    team.sandbox.st_as("pat", &["message", "reply", &question, "-m", "yes"]).run().ok();
    assert!(stop().contains("new message"));
    assert!(stop().contains("still hold a job of build/inbox"));
    assert_eq!(stop(), "");
    assert_eq!(team.troubles(20), ["w1 sits on a job of build"]);
    team.sandbox.st_as("w1", &["message", "archive", &jobs[1]]).run().ok();
    assert!(team.troubles(20).is_empty());
}
