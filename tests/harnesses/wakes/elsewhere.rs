//! Waking an agent for a job of a queue whose home is another machine.

use super::Team;
use crate::support::{Run, Sandbox, eventually};

#[test]
fn an_idle_agent_is_woken_only_once_it_has_its_grant() {
    let home = Sandbox::with_agents(&["pat", "build"]);
    home.st(&["sync", "mark"]).run().ok();
    let send = || home.st_as("pat", &["message", "send", "build", "-m", "text"]).run().ok().trim().to_owned();
    let jobs = [send(), send()];
    home.st_as("near", &["message", "claim", "build"]).run().ok();
    // A snapshot may be superseded while rsync runs.
    let copy = |from: &Sandbox, to: &Sandbox| {
        from.bash(&format!("rsync -a $ST_ROOT/ {}/ || true", to.root.display())).run().ok();
    };

    let mut team = Team::new();
    copy(&home, &team.sandbox);
    team.launch("claude", "w1", "");
    let mut waiter = team.hook("w1", "claude-wake").start();
    eventually("it has asked", || team.sandbox.names(".st-sync/claims").len() >= 2);
    assert!(waiter.is_running());
    assert_eq!(team.hook("w1", "news").run().ok(), "");

    eventually("it is woken", || {
        copy(&team.sandbox, &home);
        home.store().holds().unwrap().exchange().unwrap();
        copy(&home, &team.sandbox);
        !waiter.is_running()
    });
    let notice = waiter.wait().to_string();
    assert!(notice.contains("a job is ready in build/inbox") && notice.contains(&jobs[1]), "{notice}");
    assert_eq!(team.sandbox.st_as("w1", &["message", "claim", "build"]).run().ok().trim(), jobs[1]);
}
