//! An idle agent with news is woken, or else that shows.

use serde_json::json;

use super::Team;
use crate::support::{Run, Sandbox, eventually};

#[test]
fn news_that_nothing_tells_shows_unless_the_agent_is_busy_or_really_in_a_turn() {
    let mut team = Team::of(&["bob"]);
    team.send("pat", "bob", &["--priority", "low"]);
    assert!(team.troubles(70).is_empty());
    let name = team.send("pat", "bob", &[]);
    assert!(team.troubles(0).is_empty());
    assert_eq!(team.troubles(70), ["bob is deaf"]);
    team.sandbox.write("bob/status", "dnd");
    assert!(team.troubles(70).is_empty());
    team.sandbox.write("bob/status", "offline");

    team.event("bob", "activity pi turn-starts", json!({}));
    assert_eq!(team.troubles(70), ["bob is deaf"], "its terminal is still");
    team.draw("bob", 3595);
    assert!(team.troubles(3600).is_empty());

    team.event("bob", "activity pi turn-ends", json!({}));
    assert!(team.hook("bob", "news").run().ok().contains(&name));
    assert_eq!(team.troubles(70), ["bob did not wake"]);
    team.sandbox.st_as("bob", &["message", "archive", &name]).run().ok();
    assert!(team.troubles(70).is_empty());

    team.launch("gemini", "carol", "");
    team.send("pat", "carol", &[]);
    assert_eq!(team.troubles(70), ["carol lacks a ding"]);
}

#[test]
fn claudes_waiter_lives_through_a_woken_turn_and_wakes_it_after_esc() {
    let mut team = Team::new();
    team.launch("claude", "bob", "");
    team.event("bob", "claude-prompt", json!({}));
    let mut waiter = team.hook("bob", "claude-listen").start();
    let wakes = team.sandbox.store().wakes(&"bob".parse().unwrap()).unwrap();
    eventually("it waits", || wakes.has_waker());
    team.draw("bob", 15);
    let name = team.send("pat", "bob", &[]);
    assert_eq!(team.event("bob", "claude-listen", json!({})), "", "one is enough");
    assert!(waiter.is_running(), "mail waits for the end of the turn");
    team.pass("bob", 21);
    waiter.wait().fails(2, &name);
}

#[test]
fn what_a_failed_turn_heard_is_told_again_after_a_growing_pause_and_what_a_stopped_one_heard_is_not() {
    let team = Team::of(&["bob"]);
    let name = team.send("pat", "bob", &[]);
    assert!(team.wake("bob", "turn-fails").contains(&name));
    assert_eq!(team.turn("bob"), "");
    team.pass("bob", 15);
    assert!(team.wake("bob", "turn-fails").contains(&name));
    team.pass("bob", 15);
    assert_eq!(team.turn("bob"), "");
    team.pass("bob", 15);
    assert!(team.wake("bob", "turn-interrupted").contains(&name));
    team.pass("bob", 3600);
    assert_eq!(team.turn("bob"), "");
}

#[test]
fn claude_is_told_again_after_an_error_which_is_reported_once_and_then_it_is_available() {
    let mut team = Team::new();
    team.sandbox.store().create_agent(&"operator".parse().unwrap()).unwrap();
    team.launch("claude", "bob", "");
    let name = team.send("pat", "bob", &[]);
    let wakes = team.sandbox.store().wakes(&"bob".parse().unwrap()).unwrap();
    let mut waiter = team.hook("bob", "claude-wake").start();
    for _ in 0..2 {
        waiter.wait().fails(2, &name);
        team.event("bob", "claude-prompt", json!({}));
        // Claude Code runs these two side by side.
        waiter = team.hook("bob", "claude-wake").start();
        eventually("it waits", || wakes.has_waker());
        team.event("bob", "event StopFailure", json!({"error": "authentication_failed"}));
        assert_eq!(team.sandbox.read("bob/status"), "offline\n");
        team.pass("bob", 30);
    }
    waiter.wait().fails(2, &name);
    team.event("bob", "claude-prompt", json!({}));
    let _waiter = team.hook("bob", "claude-wake").start();
    eventually("it is back", || team.sandbox.read("bob/status") == "available\n");
    assert_eq!(team.sandbox.names("operator/inbox").len(), 1);
}

#[test]
fn a_turn_of_codex_that_ends_with_no_event_has_failed_and_a_queue_that_esc_has_stopped_shows() {
    let mut team = Team::new();
    team.launch("codex", "bob", "");
    let thread = json!({"session_id": "t-1"});
    team.event("bob", "codex-thread", thread.clone());
    team.event("bob", "codex-stop --native", thread.clone());
    let name = team.send("pat", "bob", &[]);
    let is_queued = |times| team.sandbox.get("queued").matches(&name).count() == times;
    eventually("it is queued", || is_queued(1));
    team.event("bob", "codex-thread", thread.clone());
    team.pass("bob", 21);
    let activity = || team.sandbox.store().activity(&"bob".parse().unwrap()).unwrap();
    eventually("the error shows", || activity().detail.topic == "no answer");
    team.pass("bob", 15);
    eventually("it is queued again", || is_queued(2));
    team.event("bob", "codex-interrupt", thread);
    assert_eq!(team.troubles(70), ["bob did not wake"]);
}

#[test]
fn in_tmux_a_launch_of_gemini_types_its_news_once_and_its_ding_ends_with_it() {
    let team = Team::new();
    team.stand_in("gemini", "stty raw -echo; printf '> '; exec cat >typed");
    let socket = team.sandbox.path().join("tmux");
    let tmux = |words: &[&str]| team.shell("tmux").args(["-f", "/dev/null", "-S"]).arg(&socket).args(words).run();
    struct Server<F: Fn()>(F);
    impl<F: Fn()> Drop for Server<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    let server = Server(|| _ = tmux(&["kill-server"]));
    tmux(&["new-session", "-d", "-s", "main", "st launch gemini --as bob --queue build"]).ok();
    let wakes = team.sandbox.store().wakes(&"bob".parse().unwrap()).unwrap();
    eventually("its ding runs", || wakes.has_waker() && team.sandbox.home.join("typed").exists());
    let mut own = team.sandbox.st(&["ding", "main", "--identity", "bob", "--tmux-socket"]);
    let own = own.arg(&socket).start();

    let lines = || Vec::from_iter(team.sandbox.get("typed").split_inclusive('\r').map(String::from));
    let play_turn = |count: usize| {
        eventually("a line is submitted", || lines().get(count - 1).is_some_and(|line| line.ends_with('\r')));
        team.event("bob", "event BeforeAgent", json!({"session_id": "s"}));
        assert_eq!(team.event("bob", "event AfterAgent", json!({"session_id": "s"})), "");
    };
    team.send("pat", "bob", &["--subject", "lunch"]);
    play_turn(1);
    team.send("pat", "build", &[]);
    play_turn(2);
    assert!(lines()[0].contains("\"lunch\" (from pat)") && lines()[1].starts_with("[DING] a job is ready in build/"));
    assert_eq!(lines().len(), 2);
    drop((own, server));
    eventually("its ding has ended", || !wakes.has_waker());
}

#[test]
fn the_first_version_of_the_records_is_read_and_a_damaged_one_only_repeats_a_notice() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let state = sandbox.store().local_state().unwrap().path().to_owned();
    (1..=2).for_each(|number| sandbox.mail(number, "from: alice"));
    sandbox.write(state.join("wakes/bob"), include_str!("../frozen/wakes-v1/record"));
    sandbox.write(state.join("hooks/bob/notices"), include_str!("../frozen/wakes-v1/notices"));
    let news = || sandbox.st_as("bob", &["hooks", "run", "news"]).run().ok();
    assert!(news().starts_with(&format!("[smalltalk] new message in bob/inbox:\n- {}", crate::name(2))));
    sandbox.write(state.join("wakes/bob"), "{");
    sandbox.write(state.join("hooks/bob/notices"), "{");
    assert!(news().starts_with("[smalltalk] 2 new messages"));
}
