//! Sessions, claims and locks with no mount.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ChildStdin;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{A, B, C, D, attached};

/// A queue with these jobs from boss.
fn queue(jobs: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_agents(&["boss", "workers"]);
    jobs.iter().for_each(|name| sandbox.put("workers/inbox", name, "from: boss\nsubject: build"));
    sandbox
}

struct Session(Background, ChildStdin);

impl Session {
    fn end(self) {
        drop(self.1);
        self.0.wait().ok();
    }

    fn kill(self) {
        self.0.signal(Signal::KILL);
        self.0.wait();
    }

    fn call(&mut self, request: serde_json::Value) -> String {
        let before = self.0.stdout().len();
        writeln!(self.1, "{request}").unwrap();
        eventually("it answers", || self.0.stdout()[before..].ends_with('\n'));
        self.0.stdout()[before..].into()
    }
}

impl Sandbox {
    fn session(&self, agent: &str) -> Session {
        let mut server = self.st_as(agent, &["mcp"]).start();
        let stdin = server.take_stdin();
        let mut session = Session(server, stdin);
        session.call(json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}));
        session
    }

    fn claim(&self, agent: &str) -> String {
        self.line(agent, "message claim workers")
    }

    fn records(&self) -> PathBuf {
        self.store().local_state().unwrap().path().join("holds")
    }

    /// Starts a command, and returns once it sleeps.
    fn blocked(&self, agent: &str, arguments: &[&str]) -> Background {
        let waiter = self.st_as(agent, arguments).start();
        let fds = format!("/proc/{}/fd", waiter.pid().as_raw_pid());
        let is_inotify = |fd: &fs::DirEntry| fd.path().read_link().is_ok_and(|to| to.ends_with("anon_inode:inotify"));
        eventually("it waits", || fs::read_dir(&fds).unwrap().flatten().filter(is_inotify).count() == 2);
        waiter
    }
}

#[test]
fn a_claim_takes_the_urgent_then_the_oldest_and_repeats_until_finished() {
    let sandbox = queue(&[A, B]);
    sandbox.put("workers/inbox", C, "from: boss\npriority: high");
    assert_eq!(["w1", "w1", "w2"].map(|agent| sandbox.claim(agent)), [C, C, A]);
    let job = sandbox.run("w2", "message claim workers --json").json();
    assert_eq!([&job["queue"], &job["filename"], &job["holder"]], ["workers", A, "w2"]);
    assert!((job["lapses"].as_u64().unwrap() - job["since"].as_u64().unwrap()).abs_diff(900_000) < 60_000);
    assert_eq!(sandbox.names("workers/inbox"), [A, B, C]);

    sandbox.run("w1", &format!("message archive workers {C}")).ok();
    assert_eq!(sandbox.claim("w1"), B);
    sandbox.run("w3", "message claim workers").fails(1, "no messages");
    sandbox.run("w3", "message claim workers --timeout 0s").fails(124, "");
    sandbox.run("", "message claim workers").fails(1, "ST_AGENT");
    let listed = sandbox.run("", "message claims").ok();
    assert!(listed.starts_with(&format!("workers/inbox/{A}\tw2\tattempt 1\tlapses 20")), "{listed}");
}

#[test]
fn others_pass_over_a_claimed_job_and_cannot_archive_or_release_it() {
    let sandbox = queue(&[A, B]);
    sandbox.write(format!("workers/inbox/{}", attached(A, "txt")), "data");
    sandbox.claim("w1");
    assert_eq!(sandbox.line("workers", "wait"), B);
    sandbox.run("workers", "message next").ok();
    let refused = ["archive ID", "archive --with-attachments ID", "release ID", "renew ID"];
    for command in refused.map(|verb| format!("message {}", verb.replace("ID", A))) {
        sandbox.refuses("workers", &[(&command, "is held by w1")]);
    }
    sandbox.run("workers", "message archive --all").fails(1, "owner-only");
    sandbox.run("workers", "message next").fails(1, "no messages");
    let call = json!({"name": "st_msg_archive", "arguments": {"filename": A}});
    let answer =
        sandbox.session("workers").call(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}));
    assert!(answer.contains("HELD: owner-only"), "{answer}");

    let waiter = sandbox.blocked("workers", &["wait"]);
    sandbox.run("w1", "message renew aaaaaa").ok();
    sandbox.run("w1", &format!("message release {A}")).ok();
    assert_eq!(waiter.wait().ok(), format!("{A}\n"));
}

#[test]
fn racing_workers_each_get_a_job_of_their_own() {
    let sandbox = queue(&[]);
    let workers: Vec<_> =
        (0..8).map(|n| sandbox.blocked(&format!("w{n}"), &["message", "claim", "workers", "--wait"])).collect();
    sandbox.bash("for n in $(seq 8); do st message send workers -m $n; done").env("ST_AGENT", "boss").run().ok();
    assert_eq!(workers.into_iter().map(|worker| worker.wait().ok()).collect::<BTreeSet<_>>().len(), 8);
}

#[test]
fn an_agent_goes_offline_with_its_last_session_however_that_ends() {
    let sandbox = queue(&[A]);
    for end in [Session::end, Session::kill] {
        let (first, second) = (sandbox.session("w1"), sandbox.session("w1"));
        sandbox.run("w1", "status --set busy; st lock add x; st message claim workers").ok();
        end(first);
        sandbox.session("w1").end();
        assert_eq!(sandbox.run("w1", "status; st lock ls").ok(), "busy\nx\tw1\tlapses with its session\n");
        end(second);
        assert_eq!(sandbox.run("w1", "status; st lock ls; st message claims").ok(), "offline\n");
    }
}

#[test]
fn a_killed_workers_job_goes_to_the_one_that_waits_and_its_orphan_takes_none() {
    let sandbox = queue(&[A]);
    let sessions = ["w1", "w2"].map(|agent| sandbox.session(agent));
    sandbox.claim("w1");
    let orphan = sandbox.blocked("w2", &["message", "claim", "workers", "--wait"]);
    let heir = sandbox.blocked("w3", &["message", "claim", "workers", "--wait", "--json"]);
    sessions.into_iter().rev().for_each(Session::kill);
    assert_eq!(heir.wait().json()["attempt"], 2);
    orphan.wait().fails(1, "session has ended");
}

#[test]
fn a_worker_that_is_restarted_at_once_has_still_lost_its_claim_and_the_third_loss_fails_the_job() {
    let sandbox = queue(&[A]);
    sandbox.write(format!("workers/inbox/{}", attached(A, "txt")), "data");
    let boss = sandbox.blocked("boss", &["wait", "--reply-to", A]);
    for (attempt, agent) in [(1, "w1"), (2, "w1"), (3, "w2")] {
        let session = sandbox.session(agent);
        assert_eq!(sandbox.run(agent, "message claim workers --json").json()["attempt"], attempt);
        session.kill();
    }
    let reply = boss.wait().ok();
    let header =
        format!("---\nfrom: workers\nsubject: \"re: build\"\nin-reply-to: {A}\ntags: [failed]\npriority: high\n---\n");
    assert!(reply.starts_with(&header) && reply.contains("w1, w1, w2"), "{reply}");
    assert_eq!(sandbox.names("workers/archive"), [A.into(), attached(A, "st-failed.txt"), attached(A, "txt")]);
    assert_eq!(sandbox.names("boss/inbox").len(), 1);
}

#[test]
fn a_failure_that_nobody_could_be_told_of_is_filed_where_a_wait_finds_it() {
    for header in ["subject: no sender", "from: boss\ntags: failed"] {
        let sandbox = queue(&[]);
        sandbox.put("workers/inbox", A, header);
        (0..3).for_each(|_| _ = sandbox.run("w1", &format!("message release {}", sandbox.claim("w1"))).ok());
        assert!(sandbox.run("boss", &format!("wait --reply-to {A}")).ok().contains("tags: [failed]"));
        assert_eq!([sandbox.names("boss/inbox"), sandbox.names("workers/inbox")].concat(), [""; 0]);
    }
}

#[test]
fn a_jobs_own_lease_ends_a_claim_with_or_without_a_session() {
    let sandbox = queue(&[]);
    sandbox.put("workers/inbox", A, "from: boss\nLease: 1s  # quick");
    let _session = sandbox.session("w1");
    sandbox.claim("w1");
    assert_eq!(sandbox.run("w2", "message claim workers --wait --json").json()["attempt"], 2);
    assert_eq!(sandbox.run("w1", "message claim workers --wait --json").json()["attempt"], 3);
}

#[test]
fn a_job_that_no_worker_could_finish_is_passed_over() {
    let sandbox = queue(&[A, B, C]);
    sandbox.write("workers/inbox/two\nlines.md", "odd");
    sandbox.write(format!("workers/archive/{A}"), "other bytes");
    assert_eq!(sandbox.claim("w1"), B);
    fs::create_dir(sandbox.root.join("workers/archive").join(B)).unwrap();
    assert_eq!(sandbox.claim("w1"), C);
    let ran = sandbox.run("w2", "message claim workers");
    ["st check --repair", "no printable name"].iter().for_each(|cure| ran.fails(1, cure));
}

#[test]
fn a_damaged_record_frees_its_job_and_says_so() {
    let sandbox = queue(&[A]);
    sandbox.run("w1", "message claim workers; st lock add x").ok();
    let damage = [": >", "head -c 99 /dev/zero >", "echo '{\"version\":2}' >", "mkfifo", "mkdir", "ln -s /dev/zero"];
    for (damage, agent) in damage.iter().zip(["w2", "w1"].iter().cycle()) {
        for (record, command) in
            [(format!("claims/workers/{A}"), "message claim workers"), ("locks/x".into(), "lock add x")]
        {
            sandbox.bash(&format!("rm {record}; {damage} {record}")).current_dir(sandbox.records()).run().ok();
            sandbox.run(agent, command).fails(0, "was damaged, so it is free again");
        }
    }
    assert!(sandbox.run("", "violations").ok().contains(&format!("damaged claim workers/inbox/{A}")));

    let _session = sandbox.session("w3");
    sandbox.run("w3", "lock add y").ok();
    fs::write(sandbox.records().join("sessions/w3"), "").unwrap();
    sandbox.run("w1", "lock add y").fails(1, "held by w3");
}

#[test]
fn a_lock_has_one_holder_under_every_spelling_of_its_path() {
    let (sandbox, long) = (queue(&[]), "deep/".repeat(100) + "é.rs");
    sandbox.run("w1", &format!("lock add src/main.rs {long} .hidden; st lock add src/main.rs")).ok();
    for name in ["src/main.rs", "./src//main.rs", "src%2Fmain.rs", &long] {
        sandbox.run("w2", &format!("lock add free {name}")).fails(1, "held by w1");
        sandbox.run("w2", &format!("lock rm {name}")).fails(1, "held by w1");
    }
    let names =
        |ran: crate::Ran| ran.json().as_array().unwrap().iter().map(|lock| lock["name"].clone()).collect::<Vec<_>>();
    assert_eq!(names(sandbox.run("", "lock ls --json")), [".hidden", &long, "src/main.rs"]);
    sandbox.run("w1", &format!("lock rm {long} .hidden src/main.rs")).ok();
    sandbox.refuses(
        "w1",
        &[("lock rm src/main.rs", "nobody holds"), ("lock add ..", "invalid"), ("lock add ''", "invalid")],
    );
    let racers = (0..8).map(|n| sandbox.st_as(&format!("w{n}"), &["lock", "add", "x"]).start()).collect::<Vec<_>>();
    assert_eq!(racers.into_iter().map(Background::wait).filter(|ran| ran.status.success()).count(), 1);
}

#[test]
fn records_of_version_1_stay_readable() {
    let (sandbox, frozen) = (queue(&[A, B, C, D]), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/frozen/holds-v1/."));
    let session = sandbox.session("w2");
    // This writes into the session's file, and so makes the live session the frozen one.
    sandbox.command("cp").args(["-r", frozen]).arg(sandbox.records()).run().ok();
    let held = format!(
        "workers/inbox/{A}\tw2\tattempt 2\tlapses with its session\nworkers/inbox/{B}\tw1\tattempt 1\tlapses 2126-05-04T20:26:45Z\n"
    );
    sandbox.run("", "message claims; st lock ls").prints(&(held + "src/main.rs\tw2\tlapses with its session\n"), "");
    assert!(sandbox.read("boss/inbox/1780000009000-ffffff.md").contains("w1, w2, w3"));
    assert_eq!(sandbox.names("workers/archive"), [D.into(), attached(D, "st-failed.txt")]);
    assert_eq!(sandbox.run("w4", "message claim workers --json").json()["attempt"], 2);
    session.kill();
    assert_eq!(sandbox.claim("w5"), A);
}

#[test]
fn notes_endings_workers_and_unsent_notices_of_version_1_stay_readable() {
    let sandbox = queue(&[A, B, C]);
    ["w1", "w2", "w3"].iter().for_each(|name| sandbox.store().create_agent(&name.parse().unwrap()).unwrap());
    let frozen = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/frozen/holds-v1-retries/.");
    fs::create_dir_all(sandbox.records()).unwrap();
    sandbox.command("cp").args(["-r", frozen]).arg(sandbox.records()).run().ok();
    // Only the worker's file says who had this one.
    fs::write(sandbox.records().join("claims/workers").join(C), "").unwrap();
    assert_eq!(sandbox.run("", "message claims --json").json()[0]["note"], "half done");
    assert!(sandbox.read("w2/inbox/1780000009000-ffffff.md").contains(&format!("{B}: its sender took it back")));
    assert!(sandbox.read("w2/inbox/1780000009001-gggggg.md").contains("the lock src/main.rs"));
    assert_eq!(sandbox.names("w3/inbox").len(), 1);
    assert_eq!(sandbox.run("w6", "message claim workers --json").json()["attempt"], 4);
}

#[test]
fn with_no_mount_the_next_command_tells_a_killed_holder_once() {
    let sandbox = queue(&[A]);
    let session = sandbox.session("w1");
    sandbox.claim("w1");
    sandbox.run("w1", "lock add deploy").ok();
    session.kill();
    sandbox.run("", "message claims & st lock ls & st message claims & wait").ok();
    sandbox.claim("w2");
    assert_eq!(sandbox.names("w1/inbox").len(), 2);
}
