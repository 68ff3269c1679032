//! A sender is told once of the jobs that a failed or an archived one holds up.

use std::time::{Duration, Instant};

use crate::held_back::{Team, Way, archive_first, fail_first, job, plan};
use crate::support::{Run, Sandbox, eventually};
use crate::{ONE, THREE, TWO};

/// The names and texts of the notices in alice's inbox.
fn notices(sandbox: &Sandbox) -> Vec<(String, String)> {
    let read = |name: String| (sandbox.read(format!("alice/inbox/{name}")), name);
    let all = sandbox.names("alice/inbox").into_iter().filter(|name| !name.starts_with('.')).map(read);
    all.filter(|(text, _)| text.contains("tags: [blocked]")).map(|(text, name)| (name, text)).collect()
}

fn look_again(sandbox: &Sandbox) {
    sandbox.store().tell_of_stalls();
}

#[test]
fn two_mounts_tell_of_each_blocked_job_once() {
    let team = Team::new(Way::BesideMount);
    let sandbox = &team.sandbox;
    let _second = sandbox.mount_at(&sandbox.home.join("other"), &[]);
    fail_first(sandbox);
    eventually("alice is told", || !notices(sandbox).is_empty());
    sandbox.write(format!("bob/inbox/{THREE}.md"), job("third", &["second"]));
    eventually("she is told of the later job", || notices(sandbox).len() > 1);
    let [(_, first), (_, second)] = &notices(sandbox)[..] else { panic!("{:?}", notices(sandbox)) };
    assert!(first.contains(TWO) && first.contains("send a job of the same name again"), "{first}");
    assert!(second.contains(THREE) && !second.contains(TWO) && !second.contains("from:"), "{second}");
    assert_eq!(sandbox.st(&["violations", "--json"]).run().ok(), "");
    assert!(!sandbox.st(&["check"]).run().stdout.contains("no-sender"));
}

#[test]
fn a_notice_is_not_repeated_after_a_trim_a_loss_of_local_state_or_a_cancelled_job() {
    let team = Team::new(Way::Alone);
    let sandbox = &team.sandbox;
    sandbox.write(format!("bob/inbox/{THREE}.md"), job("third", &[ONE]));
    fail_first(sandbox);
    look_again(sandbox);
    assert_eq!(notices(sandbox).len(), 1);
    team.shell("alice", "st message archive --all; rm -r ~/.local/state $ST_ROOT/bob/inbox/$THREE.md").run().ok();
    look_again(sandbox);
    team.shell("alice", "st message archive trim --keep-last 0").run().ok();
    assert!(sandbox.names("alice/archive").is_empty());
    look_again(sandbox);
    assert_eq!(notices(sandbox), []);
}

#[test]
fn two_machines_write_the_same_notice() {
    let [here, there] = [(); 2].map(|()| {
        let sandbox = Sandbox::with_agents(&["alice"]);
        plan(&sandbox);
        fail_first(&sandbox);
        look_again(&sandbox);
        notices(&sandbox)
    });
    assert_eq!((here.len(), &here), (1, &there));
}

#[test]
fn with_no_mount_a_failure_by_attempts_tells_and_so_do_a_send_and_a_wait() {
    let team = Team::new(Way::Alone);
    team.shell("carol", "for _ in 1 2 3; do st message release $(st message claim carol --wait); done").run().ok();
    assert_eq!(notices(&team.sandbox).len(), 1);
    team.shell("alice", "st message send bob --job third --after second -m x").run().ok();
    assert_eq!(notices(&team.sandbox).len(), 2);

    let team = Team::new(Way::Alone);
    fail_first(&team.sandbox);
    let woken_by = team.shell("alice", "st wait").run().ok();
    assert_eq!(woken_by.trim(), notices(&team.sandbox)[0].0);
}

#[test]
fn a_waiting_job_can_be_failed_but_not_finished_and_a_failure_tells() {
    for way in [Way::Alone, Way::BesideMount, Way::ThroughMount] {
        let team = Team::new(way);
        team.sandbox.write(format!("bob/inbox/{THREE}.md"), job("third", &[TWO]));
        team.shell("bob", "st job finish second -m done").run().fails(1, "wait");
        team.shell("alice", "st job fail second -m 'not needed'").run().ok();
        assert_eq!(team.sandbox.names("bob/inbox"), [format!("{THREE}.md")], "{way:?}");
        eventually("alice is told", || notices(&team.sandbox).len() == 1);
    }
}

#[test]
fn a_job_that_stays_archived_is_told_of_after_a_grace() {
    let [mounted, waiting, idle] = [Way::BesideMount, Way::Alone, Way::Alone].map(Team::new);
    let _waiter = waiting.asleep("alice", "st wait");
    archive_first(&mounted.sandbox);
    archive_first(&waiting.sandbox);
    idle.shell("bob", "st inbox; ST_AGENT=carol st message archive $ONE.md").run().ok();
    assert_eq!(notices(&idle.sandbox), []);
    let limit = Instant::now() + Duration::from_secs(60);
    while [&mounted, &waiting, &idle].iter().any(|team| notices(&team.sandbox).is_empty()) {
        assert!(Instant::now() < limit, "alice is never told");
        std::thread::sleep(Duration::from_millis(500));
        idle.shell("bob", "st agents").run().ok();
    }
    assert!(notices(&idle.sandbox)[0].1.contains(&format!("st job finish {ONE}")));
}
