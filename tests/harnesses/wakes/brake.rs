//! Spacing out the wakes that launched agents cause in each other.

use serde_json::json;

use super::Team;
use crate::support::{Run, eventually};

#[test]
fn two_agents_get_eight_wakes_at_once_and_then_the_next_notice_covers_all_their_mail() {
    let team = Team::of(&["alice", "bob"]);
    assert_eq!(team.exchange(&["alice", "bob"], &["--priority", "high"], 20), 8);
    let second = team.send("alice", "bob", &[]);
    assert_eq!(team.turn("bob"), "");
    assert_eq!(team.event("bob", "codex-stop --native", json!({})), "");
    assert!(team.sandbox.st_as("bob", &["inbox"]).run().ok().contains(&second));
    assert_eq!(team.troubles(50), ["alice is braked with bob"]);

    let bell = team.hook("bob", "bell").start();
    eventually("it rings for the backlog", || bell.stdout().ends_with("\n\n"));
    let rung = bell.stdout();
    ["alice", "bob"].into_iter().for_each(|agent| team.pass(agent, 70));
    eventually("it rings again", || bell.stdout() != rung);
    assert!(team.turn("bob").starts_with("[smalltalk] 2 new messages"));
    assert_eq!(team.troubles(0), ["alice is braked with bob"]);
    assert!(team.troubles(150).is_empty());
    ["alice", "bob"].into_iter().for_each(|agent| team.pass(agent, 1200));
    assert_eq!(team.exchange(&["alice", "bob"], &[], 20), 8);
}

#[test]
fn the_brake_delays_no_job_no_answer_and_nobody_elses_mail() {
    let team = Team::of(&["alice", "bob", "carol"]);
    assert_eq!(team.exchange(&["alice", "bob"], &[], 20), 8);
    for sender in ["pat", "carol"] {
        team.send("alice", "bob", &[]);
        let name = team.send(sender, "bob", &[]);
        assert!(team.turn("bob").contains(&name));
    }
    let job = team.send("alice", "bob", &["--job", "review"]);
    assert!(team.turn("bob").contains(&job));
    let answer = team.send("bob", "alice", &["--in-reply-to", &job]);
    assert!(team.turn("alice").contains(&answer));

    let queued = team.send("alice", "build", &[]);
    assert!(team.turn("bob").contains(&queued));
    let answer = team.send("bob", "alice", &["--in-reply-to", &queued]);
    assert!(team.turn("alice").contains(&answer));
    team.send("alice", "bob", &["--in-reply-to", &answer]);
    assert_eq!(team.turn("bob"), "");

    let urgent = team.send("alice", "bob", &["--priority", "high"]);
    assert!(team.hook("bob", "news --urgent").run().ok().contains(&urgent), "a turn that runs is no wake");
}

#[test]
fn a_ring_of_three_is_braked_and_the_setting_turns_that_off() {
    let mut team = Team::of(&["alice", "bob", "carol"]);
    assert_eq!(team.exchange(&["alice", "bob", "carol"], &[], 40), 24);
    ["dan", "eve"].into_iter().for_each(|agent| team.launch("pi", agent, "ST_BRAKE=off"));
    assert_eq!(team.exchange(&["dan", "eve"], &[], 12), 12);
    team.shell("st")
        .args(["launch", "pi", "--as", "fay"])
        .env("ST_BRAKE", "few")
        .run()
        .fails(1, "more than 8, or `off`");
}
