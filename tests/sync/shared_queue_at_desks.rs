//! One queue on two machines that each run a mount, which does all the answering.

use crate::rig::Machine;
use crate::shared_queue::{Site, copy, sites, watch};
use crate::support::{Run, Sandbox, eventually};

fn at_desk(site: &Sandbox, agent: &str, script: &str) -> std::process::Command {
    site.bash(&format!("cd ~/st/@{agent}; {script}"))
}

#[test]
fn a_worker_at_a_desk_types_what_it_always_did() {
    let [home, away] = &sites();
    let _mounts = [home.mount(&[]), away.mount(&[])];
    let _watch = watch(away, home);
    let job = home.add_job("");
    assert_eq!(at_desk(away, "w2", "cat .st/claim/q").run().ok().trim(), job);
    at_desk(away, "w2", &format!("touch .st/claims/q/{job}; echo 'half way' > .st/claims/q/{job}")).run().ok();
    eventually("the note is at the home", || at_desk(home, "lead", "cat BOARD").run().ok().contains("half way"));
    at_desk(home, "w2", &format!("echo mine > .st/finish/{job}")).run().fails(1, "Permission denied");

    at_desk(away, "w2", &format!("rm .st/claims/q/{job}")).run().ok();
    assert!(at_desk(away, "w1", "cat .st/work").run().ok().contains(&job));
    assert_eq!(away.holders(), [("w1".into(), 2, false)]);
    at_desk(away, "w1", &format!("echo done > .st/finish/{job}")).run().ok();
    eventually("it is done at the home", || home.unread("q").is_empty() && home.unread("lead").len() == 1);
}

#[test]
fn a_mount_that_ran_before_the_mark_answers_and_a_reader_that_waits_still_gets_mail() {
    let [home, away] = &[(); 2].map(|()| Sandbox::with_agents(&["q", "lead", "w1", "w2"]));
    let _mounts = [home.mount(&[]), away.mount(&[])];
    away.write("w2/queues", "q\n");
    let jobs = [(); 2].map(|()| home.add_job(""));
    at_desk(home, "w1", "cat .st/claim/q").run().ok();
    home.run_as("lead", "st sync mark");
    eventually("the home has posted", || home.has(".st-sync/claims") && !home.names(".st-sync/claims").is_empty());
    copy(home, away, "");

    let reader = at_desk(away, "w2", "cat .st/work").start();
    eventually("it has asked", || away.names(".st-sync/claims").len() == 2);
    let mail = away.run_as("lead", "st message send w2 -m hello");
    assert!(reader.wait().ok().contains(&mail));
    away.run_as("w2", &format!("st message archive {mail}"));

    let mut reader = at_desk(away, "w2", "cat .st/work").start();
    eventually("it has a job", || {
        // A snapshot may be superseded while rsync runs.
        for (from, to) in [(away, home), (home, away)] {
            from.bash(&format!("rsync -a $ST_ROOT/.st-sync {}/ || true", to.root.display())).run().ok();
        }
        !reader.is_running()
    });
    assert!(reader.wait().ok().contains(&jobs[1]));
}
