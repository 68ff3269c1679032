//! A job ends with one answer or stays open with none, whatever fails while it is finished or failed.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::process::Signal;
use smalltalk_store::{Agent, Client};

use crate::script::{passes, sandbox};
use crate::support::{Run, Sandbox, eventually, names_in};
use crate::{failing_commands, failing_mount, letters};

/// Puts one of carol's jobs in the queue, and has `worker` claim it.
fn hand_out(sandbox: &Sandbox, id: &str, worker: &str) {
    sandbox.write(format!("workers/inbox/{id}.log"), "data");
    sandbox.write(format!("workers/inbox/{id}.md"), "---\nfrom: carol\n---\nwork\n");
    let client = Client::new(sandbox.store()).acting_as(Agent::new(worker).unwrap());
    client.claim(&Agent::new("workers").unwrap(), None).unwrap().job.unwrap();
}

/// Whether the job has ended, once a command has come by. It must have ended wholly or not at all.
fn has_ended(sandbox: &Sandbox, id: &str, verb: &str) -> bool {
    let claims = sandbox.st(&["message", "claims"]).run().ok();
    let answers = sandbox.names("carol/inbox");
    let mut family = vec![format!("{id}.log"), format!("{id}.md")];
    if answers.is_empty() {
        assert_eq!((sandbox.names("workers/inbox"), sandbox.names("workers/archive")), (family, vec![]));
        assert!(claims.contains("attempt 1"), "its holder has lost it: {claims}");
        return false;
    }
    family.extend((verb == "fail").then(|| format!("{id}.st-failed.txt")));
    assert_eq!((answers.len(), sandbox.names("workers/archive"), &*claims), (1, family, ""));
    assert!(sandbox.read(format!("carol/inbox/{}", answers[0])).contains("\nthe text\n"));
    true
}

#[test]
fn a_command_ends_a_job_once_or_not_at_all_whichever_call_fails() {
    const JOB: &str = "1700000000000-aaaaaa";
    for verb in ["finish", "fail"] {
        let arguments = ["job", verb, JOB, "-m", "the text"];
        let prepare = |sandbox: &Sandbox| hand_out(sandbox, JOB, "bob");
        // Before it first writes, a command can only fail and leave all as it was.
        failing_commands::from_first_write(&arguments, prepare, |sandbox, ran| {
            assert!(has_ended(sandbox, JOB, verb) || !ran.status.success());
        });
    }
}

#[test]
fn a_mount_ends_a_job_once_or_sets_the_text_aside_whichever_call_fails() {
    let id = |number: u64| format!("{}-abcdef", 1_700_000_000_000 + number);
    for verb in ["finish", "fail"] {
        let sandbox = Sandbox::with_agents(&["alice", "carol", "workers"]);
        let end = |mount: &Path, number| {
            hand_out(&sandbox, &id(number), "alice");
            let is_closed = letters::write(&mount.join(".st").join(verb).join(id(number)), "the text\n").is_ok();
            let _ = fs::File::open(mount).and_then(|top| top.sync_all());
            is_closed
        };
        failing_mount::at_each_call(
            &sandbox,
            ("endings", &["error=EIO", "signal=KILL"]),
            end,
            |mount, number, is_closed| {
                let undelivered = mount.join(".st/undelivered");
                let is_set_aside = !names_in(&undelivered).is_empty();
                assert!(has_ended(&sandbox, &id(number), verb) || is_set_aside || !is_closed);
                let folders =
                    ["workers/inbox", "workers/archive", "carol/inbox"].map(|folder| sandbox.root.join(folder));
                for folder in folders.iter().chain([&undelivered]) {
                    names_in(folder).iter().for_each(|name| fs::remove_file(folder.join(name)).unwrap());
                }
            },
        );
    }
}

#[test]
fn with_no_free_inodes_no_job_is_archived_without_its_answer() {
    let script = r#"
        mount -t tmpfs -o size=4m,nr_inodes=100 tmpfs "$ST_ROOT"
        mkdir -p "$ST_ROOT"/{alice,bob,workers}/{inbox,archive} "$ST_ROOT/.filler"
        for n in $(seq 20); do ST_AGENT=bob st message send workers "job $n" > /dev/null; done
        start_mount
        cd st/@alice
        job=$(cat .st/claim/workers)
        exec {draft}> "alice/inbox/re-$job"
        echo early >&$draft
        touch "$ST_ROOT"/.filler/{1..100} 2> /dev/null || true
        exec {draft}>&-
        refused "not permitted" "mv workers/inbox/$job workers/archive/"
        grep -q "No space left" .st/why
        refused "No space left" "st message archive workers $job"
        for n in $(seq 5); do
            job=$(cat .st/claim/workers)
            refused "No space left" "echo done > .st/finish/$job"
            refused "No space left" "echo done > alice/inbox/re-$job"
            refused "not permitted" "mv workers/inbox/$job workers/archive/"
        done
        job=$(st message claim workers --wait)
        refused "No space left" "st message reply $job done"
        refused "your answer to it was not sent" "st message archive workers $job"
        same "$(count workers/archive)" 0

        rm -r "$ST_ROOT/.filler"
        for n in $(seq 20); do
            job=$(cat .st/claim/workers)
            echo done > "alice/inbox/re-$job"
            mv "workers/inbox/$job" workers/archive/
        done
        same "$(count workers/archive) $(count bob/inbox)" "20 20"
        cd
    "#;
    passes(&sandbox(), script);
}

#[test]
fn a_daemon_that_is_killed_under_four_workers_leaves_each_job_one_answer() {
    const JOBS: usize = 120;
    let sandbox = Sandbox::with_agents(&["carol", "workers", "w0", "w1", "w2", "w3"]);
    let ids: Vec<_> = (0..JOBS).map(|number| format!("{}-abcdef.md", 1_700_000_000_000 + number)).collect();
    ids.iter().for_each(|id| sandbox.write(format!("workers/inbox/{id}"), "---\nfrom: carol\n---\nwork\n"));
    // The dead mounts stay as they are, since clearing them is the next daemon's job.
    let mut mounts = Vec::new();
    for (round, ended) in (15..=JOBS).step_by(15).enumerate() {
        mounts.push(sandbox.mount(&[]));
        let work = "while job=$(cat .st/claim/workers); do echo $job > .st/finish/$job; done";
        let _workers = [0, 1, 2, 3].map(|number| sandbox.bash(&format!("cd st/@w{number}; {work}")).start());
        eventually("more jobs are archived", || sandbox.names("workers/archive").len() >= ended);
        std::thread::sleep(Duration::from_micros(700 * round as u64));
        mounts.last_mut().unwrap().stop(Signal::KILL);
    }
    let answer = |name: &String| sandbox.read(format!("carol/inbox/{name}")).lines().last().unwrap().to_owned();
    let mut answered: Vec<_> = sandbox.names("carol/inbox").iter().map(answer).collect();
    answered.sort();
    assert_eq!(answered, ids);
}
