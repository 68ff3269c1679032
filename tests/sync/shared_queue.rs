//! One queue, served on several machines. The files travel by plain `rsync -a`, unless a test says otherwise.

use serde_json::Value;
use smalltalk_store::client::{Client, Session};
use smalltalk_store::holds::Parting;

use crate::rig::{Machine, machine};
use crate::support::{Background, Ran, Run, Sandbox, binary, eventually, snapshot};

pub trait Site {
    fn try_as(&self, agent: &str, script: &str) -> Ran;
    fn run_as(&self, agent: &str, script: &str) -> String;
    fn add_job(&self, flags: &str) -> String;
    /// The job, if the claim gave one.
    fn claim(&self, agent: &str) -> Option<String>;
    /// Each claim's holder, its attempt, and whether it is elsewhere.
    fn holders(&self) -> Vec<(String, u64, bool)>;
    fn mail_of(&self, agent: &str) -> Vec<String>;
    fn exchange(&self);
}

impl Site for Sandbox {
    fn try_as(&self, agent: &str, script: &str) -> Ran {
        self.bash(script).env("ST_AGENT", agent).run()
    }

    #[track_caller]
    fn run_as(&self, agent: &str, script: &str) -> String {
        self.try_as(agent, script).ok().trim().into()
    }

    fn add_job(&self, flags: &str) -> String {
        self.run_as("lead", &format!("st message send q {flags}{}", if flags.contains("-m ") { "" } else { " -m job" }))
    }

    fn claim(&self, agent: &str) -> Option<String> {
        let ran = self.try_as(agent, "st message claim q");
        ran.status.success().then(|| ran.ok().trim().into())
    }

    fn holders(&self) -> Vec<(String, u64, bool)> {
        let claims: Vec<Value> = serde_json::from_str(&self.run_as("lead", "st message claims --json")).unwrap();
        let row = |claim: &Value| {
            (claim["holder"].as_str().unwrap().into(), claim["attempt"].as_u64().unwrap(), claim["machine"].is_string())
        };
        claims.iter().map(row).collect()
    }

    fn mail_of(&self, agent: &str) -> Vec<String> {
        self.unread(agent).iter().map(|name| self.read(format!("{agent}/inbox/{name}"))).collect()
    }

    fn exchange(&self) {
        self.store().holds().unwrap().exchange().unwrap();
    }
}

/// Marked roots, of which the first is the home of `q`.
pub fn sites<const COUNT: usize>() -> [Sandbox; COUNT] {
    let sites = [(); COUNT].map(|()| machine());
    for agent in ["q", "lead", "w1", "w2"] {
        sites[0].store().create_agent(&agent.parse().unwrap()).unwrap();
    }
    ["w1", "w2"].into_iter().for_each(|agent| sites[0].write(format!("{agent}/queues"), "q\n"));
    sites[0].run_as("lead", "st sync mark");
    assert_eq!(sites[0].claim("w1"), None);
    sites[1..].iter().for_each(|site| copy(&sites[0], site, ""));
    sites
}

pub fn copy(from: &Sandbox, to: &Sandbox, flags: &str) {
    from.bash(&format!("rsync -a {flags} \"$ST_ROOT/\" '{}/'", to.root.display())).run().ok();
    to.st(&["sweep"]).run().ok();
}

/// The home hears of `other`, answers, and is heard.
fn round(home: &Sandbox, other: &Sandbox) {
    copy(other, home, "");
    home.exchange();
    copy(home, other, "");
}

#[track_caller]
fn obtain(home: &Sandbox, away: &Sandbox, agent: &str) -> String {
    copy(home, away, "");
    assert_eq!(away.claim(agent), None);
    round(home, away);
    away.claim(agent).unwrap()
}

fn held(holder: &str, attempt: u64, is_elsewhere: bool) -> Vec<(String, u64, bool)> {
    vec![(holder.into(), attempt, is_elsewhere)]
}

#[test]
fn one_name_on_two_machines_is_two_workers_and_all_comes_to_rest() {
    let [home, away] = &sites();
    let jobs = [(); 2].map(|()| home.add_job(""));
    assert_eq!(obtain(home, away, "w1"), jobs[0]);
    home.try_as("w1", &format!("st job finish {} -m mine", jobs[0])).fails(1, "w1");
    home.try_as("w1", &format!("st message archive q {}", jobs[0])).fails(1, "w1");
    assert_eq!(home.claim("w1").as_ref(), Some(&jobs[1]));

    away.run_as("w1", &format!("st job note {0} 'half way'; st message renew {0}", jobs[0]));
    round(home, away);
    assert!(home.run_as("lead", "st message claims --json").contains("half way"));
    assert_eq!(away.holders(), [held("w1", 1, false), held("w1", 1, true)].concat());
    assert_eq!(away.claim("w2"), None);

    away.run_as("w1", &format!("st job finish {} -m there", jobs[0]));
    home.run_as("w1", &format!("st job finish {} -m here", jobs[1]));
    for _ in 0..3 {
        round(home, away);
        away.exchange();
    }
    assert_eq!(home.mail_of("lead").len(), 2);
    assert!(home.mail_of("w1").is_empty() && home.holders().is_empty());
    let at_rest = snapshot(&home.root);
    round(home, away);
    assert_eq!(snapshot(&home.root), at_rest);
    assert_eq!(home.names(".st-sync/claims").len(), 2);
    assert!(
        home.names(".st-sync/claims").iter().all(|name| !home.read(format!(".st-sync/claims/{name}")).contains("w1"))
    );
}

#[test]
fn a_root_with_no_mark_gets_no_record() {
    let here = Sandbox::with_agents(&["q", "lead", "w1"]);
    let job = here.add_job("");
    here.run_as("w1", &format!("st message claim q; st message renew {job}; st job finish {job} -m done"));
    assert!(!here.has(".st-sync"));
    let holds = here.store().local_state().unwrap().path().join("holds");
    assert!(holds.join("claims").exists() && !holds.join("exchange").exists() && !holds.join("asks").exists());
}

#[test]
fn a_claim_at_the_home_takes_its_own_job_first_and_then_answers() {
    let [home, away] = &sites();
    let jobs = [(); 2].map(|()| home.add_job(""));
    copy(home, away, "");
    away.try_as("w2", "st work --timeout 0s").fails(124, "");
    copy(away, home, "");
    assert_eq!(home.claim("w1").as_ref(), Some(&jobs[0]));
    copy(home, away, "");
    assert!(away.run_as("w2", "st work --timeout 0s").contains(&jobs[1]));
}

#[test]
fn attempts_are_counted_at_the_home_and_only_it_fails_the_job() {
    let [home, away] = &sites();
    let job = home.add_job("");
    for (attempt, agent) in [(1, "w1"), (2, "w2"), (3, "w3")] {
        assert_eq!(obtain(home, away, agent), job);
        assert_eq!([home.holders(), away.holders()], [held(agent, attempt, true), held(agent, attempt, false)]);
        away.run_as(agent, &format!("st message release {job}"));
        assert!(away.holders().is_empty() && away.mail_of("lead").is_empty());
        round(home, away);
    }
    assert!(home.holders().is_empty());
    let reports = home.mail_of("lead");
    assert!(reports.len() == 1 && reports[0].contains("Tried by: w1, w2, w3."), "{reports:?}");
}

#[test]
fn a_grant_whose_worker_has_gone_is_declined_and_is_no_attempt() {
    let [home, away] = &sites();
    let job = home.add_job("");
    copy(home, away, "");
    let session = Session::new(Client::new(away.store()), "w2".parse().unwrap());
    session.begin(None).unwrap();
    assert_eq!(away.claim("w2"), None);
    round(home, away);
    assert_eq!(home.holders(), held("w2", 1, true));
    session.end(Parting::Crashed).unwrap();
    away.exchange();
    round(home, away);
    assert_eq!(home.claim("w1"), Some(job));
    assert_eq!(home.holders(), held("w1", 1, false));
    assert!(away.mail_of("w2").is_empty());
}

#[test]
fn a_worker_that_is_not_heard_from_loses_its_job_and_is_told_once() {
    for is_finished_first in [false, true] {
        let [home, away] = &sites();
        let job = home.add_job("");
        obtain(home, away, "w2");
        round(home, away);
        let record = home.store().local_state().unwrap().path().join("holds/claims/q").join(&job);
        let mut old: Value = serde_json::from_slice(&std::fs::read(&record).unwrap()).unwrap();
        old["renewed"]["unix_ms"] = (old["renewed"]["unix_ms"].as_u64().unwrap() - 15 * 60_000).into();
        old["renewed"]["boot"] = Value::Null;
        std::fs::write(&record, old.to_string()).unwrap();
        assert_eq!(home.claim("w1").as_ref(), Some(&job));
        assert_eq!(home.holders(), held("w1", 2, false));
        if is_finished_first {
            home.run_as("w1", &format!("st job finish {job} -m done"));
        }
        for _ in 0..2 {
            round(home, away);
            away.try_as("w2", &format!("st job finish {job} -m late")).fails(1, "");
        }
        let told = away.mail_of("w2");
        assert!(told.len() == 1 && told[0].contains("did not hear from this machine for 15m"), "{told:?}");
    }
}

#[test]
fn a_sender_on_a_third_machine_takes_a_job_back_or_cancels_it() {
    for (command, why) in [("st message release", "its sender took it back"), ("st job fail -m no", "cancelled")] {
        for is_at_home in [false, true] {
            let [home, away, third] = &sites();
            let job = third.add_job("");
            copy(third, home, "");
            let worker = if is_at_home { home } else { away };
            assert_eq!(if is_at_home { home.claim("w2").unwrap() } else { obtain(home, away, "w2") }, job);
            round(home, away);
            round(home, third);
            assert_eq!(third.holders(), held("w2", 1, true));
            third.run_as("lead", &format!("{command} {job}"));
            for _ in 0..2 {
                round(home, third);
                round(home, away);
                worker.try_as("w2", &format!("st job finish {job} -m late")).fails(1, "");
            }
            let told = worker.mail_of("w2");
            assert!(told.len() == 1 && told[0].contains(why), "{told:?}");
            assert!([home, away, third].iter().all(|site| site.holders().is_empty()));
        }
    }
}

#[test]
fn a_grant_waits_for_the_job_its_attachments_and_what_it_is_after() {
    for late in ["JOB.md", "JOB.*.txt", "q/archive/*"] {
        let [home, away] = &sites();
        home.add_job("--job first");
        let bait = home.add_job("");
        home.claim("w1").unwrap();
        copy(home, away, "");
        assert_eq!(away.claim("w2"), None);
        home.run_as("lead", "echo data > notes.txt");
        let job = home.add_job("--priority high --after first --attach notes.txt");
        home.run_as("w1", "st job finish first -m done");
        copy(away, home, "");
        home.exchange();
        let late = late.replace("JOB", job.trim_end_matches(".md"));
        copy(home, away, &format!("--exclude '{late}' --exclude 'lead/*'"));
        assert_eq!(away.claim("w2"), None, "without {late}");
        copy(home, away, "--exclude 'q/*'");
        assert_eq!(away.claim("w2"), None, "without {late}");
        copy(home, away, "");
        assert_eq!(away.claim("w2"), Some(job), "not {bait}");
    }
}

#[test]
fn a_job_that_was_finished_elsewhere_is_not_free_before_its_archived_copy_comes() {
    let [home, away] = &sites();
    let job = home.add_job("");
    obtain(home, away, "w2");
    away.run_as("w2", &format!("st job finish {job} -m done"));
    copy(away, home, "--exclude archive");
    assert_eq!(home.claim("w1"), None);

    let record = home.store().local_state().unwrap().path().join("holds/claims/q").join(&job);
    let mut old: Value = serde_json::from_slice(&std::fs::read(&record).unwrap()).unwrap();
    old["renewed"] = serde_json::json!({"boot": null, "awake_ms": 0, "unix_ms": 0});
    std::fs::write(&record, old.to_string()).unwrap();
    assert_eq!(home.claim("w1"), None);
    assert_eq!(home.names("q/archive"), [job]);
}

#[test]
fn of_two_first_homes_the_earlier_wins_and_adopts_what_is_free() {
    let [first, second] = &[(); 2].map(|()| machine());
    ["q", "lead", "w1", "w2", "w3"]
        .into_iter()
        .for_each(|it| first.store().create_agent(&it.parse().unwrap()).unwrap());
    first.run_as("lead", "st sync mark");
    let jobs = [(); 3].map(|()| first.add_job(""));
    copy(first, second, "");
    assert_eq!([first.claim("w1"), second.claim("w2"), second.claim("w3")], [0, 0, 1].map(|at| Some(jobs[at].clone())));
    for _ in 0..2 {
        round(first, second);
        second.exchange();
    }
    assert_eq!(first.holders(), [held("w1", 1, false), held("w3", 1, true)].concat());
    assert_eq!(second.holders(), [held("w1", 1, true), held("w3", 1, false)].concat());
    assert_eq!([second.mail_of("w2").len(), second.mail_of("w3").len()], [1, 0]);
    assert_eq!(second.claim("w2"), None);
    assert_eq!(first.claim("w2").as_ref(), Some(&jobs[2]));
}

#[test]
fn a_new_home_keeps_the_old_ones_claims() {
    let [old, new] = &sites();
    let jobs = [(); 2].map(|()| old.add_job(""));
    old.claim("w1").unwrap();
    copy(old, new, "");
    assert_eq!(new.claim("w2"), None);
    new.run_as("lead", "st home take q");
    assert_eq!(new.claim("w2").as_ref(), Some(&jobs[1]));
    copy(new, old, "");
    old.run_as("w1", &format!("st message release {}", jobs[0]));
    copy(old, new, "");
    assert_eq!(new.claim("w3").as_ref(), Some(&jobs[0]));
    assert_eq!(new.holders()[0], held("w3", 2, false)[0]);
}

#[test]
fn one_sync_at_the_home_fetches_an_ask_and_delivers_its_grant() {
    let [home, away] = &sites();
    let job = home.add_job("");
    let sync = || home.sync(&[]).run().ok();
    home.set_peers(format!("away: {}\n", away.remote()));
    sync();
    assert_eq!(away.claim("w2"), None);
    sync();
    assert_eq!(away.claim("w2"), Some(job));
}

#[test]
fn a_machine_that_served_a_queue_before_its_first_sync_is_its_home() {
    let [here, there] = &[(); 2].map(|()| machine());
    ["q", "lead"].into_iter().for_each(|agent| here.store().create_agent(&agent.parse().unwrap()).unwrap());
    let jobs = [(); 2].map(|()| here.add_job(""));
    here.claim("w1").unwrap();
    here.sync(&["push", &there.remote()]).run().ok();
    assert_eq!(there.claim("w2"), None);
    assert_eq!(there.holders(), held("w1", 1, true));
    round(here, there);
    assert_eq!(there.claim("w2").as_ref(), Some(&jobs[1]));
}

pub fn watch(from: &Sandbox, peer: &Sandbox) -> Background {
    from.set_peers(format!("peer: {}\n", peer.remote()));
    from.sync(&["--watch", "--interval", "1s"]).start()
}

#[test]
fn with_either_end_watching_a_waiting_worker_gets_each_job() {
    for is_home_watching in [true, false] {
        let [home, away] = &sites();
        let jobs = [(); 2].map(|()| home.add_job(""));
        let _watch = if is_home_watching { watch(home, away) } else { watch(away, home) };
        // Where the home runs no watch, anything that waits there answers.
        let _waiter = (!is_home_watching).then(|| home.st_as("w9", &["message", "claim", "w1", "--wait"]).start());
        assert_eq!(away.run_as("w2", "st message claim q --wait"), jobs[0]);
        away.run_as("w2", &format!("st job finish {} -m done", jobs[0]));
        assert!(away.run_as("w2", "st work").contains(&jobs[1]));
        away.run_as("w2", &format!("st job finish {} -m done", jobs[1]));
        eventually("both are answered", || home.unread("lead").len() == 2 && home.unread("q").is_empty());
    }
}

#[test]
fn a_worker_that_waited_before_the_first_sync_takes_no_job_on_its_own() {
    let [here, there] = &[(); 2].map(|()| machine());
    ["q", "lead"].into_iter().for_each(|agent| here.store().create_agent(&agent.parse().unwrap()).unwrap());
    let jobs = [(); 2].map(|()| here.add_job(""));
    here.claim("w1").unwrap();
    let rsync = here.bash("command -v rsync").run().ok();
    // A claim there after each run of rsync, as a worker that waits would make.
    let claim =
        format!("HOME={} ST_ROOT={} ST_AGENT=w2 {}", there.home.display(), there.root.display(), binary().display());
    let script = format!(
        "{} \"$@\" || exit; [ $1 = --server ] || {claim} message claim q >>~/got 2>/dev/null; true",
        rsync.trim()
    );
    here.stand_in("rsync", &script);
    here.sync(&["push", &there.remote()]).run().ok();
    assert_eq!(std::fs::read_to_string(here.home.join("got")).unwrap(), "");
    round(here, there);
    assert_eq!(there.claim("w2").as_ref(), Some(&jobs[1]));
}
