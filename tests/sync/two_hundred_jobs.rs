//! One queue with workers on two machines, over a real sshd on loopback, with a partition in the middle.

use std::collections::BTreeSet;
use std::fs;

use crate::play::Sshd;
use crate::rig::Machine;
use crate::support::{Background, Run, Sandbox, eventually, snapshot};

const JOBS: usize = 200;
/// The home would be done before the others began, so it may run only so many jobs for each of theirs.
const PACE: usize = 3;
/// Takes jobs for as long as this machine has run fewer than `~/allowed`.
const WORKER: &str = r#"
while :; do
  until (( $(wc -l < ~/ran) < $(< ~/allowed) )); do sleep 0.1; done
  job=$(st message claim workers --wait) || exit
  echo "$job" >> ~/ran
  st message archive workers "$job" > /dev/null || exit
done"#;

struct Site {
    running: Vec<Background>,
    machine: Sandbox,
}

impl Site {
    fn new() -> Self {
        let this = Self { running: Vec::new(), machine: Sandbox::with_agents(&["workers"]) };
        fs::write(this.machine.home.join("ran"), "").unwrap();
        this.allow(0);
        this
    }

    /// Starts a watch, which is the first of `running`. While there is a `~/cut`, its ssh reaches nothing.
    fn watch(&mut self, sshd: &Sshd, other: &Sandbox) {
        let shared = "-o ControlMaster=auto -o ControlPath=$HOME/master -o ControlPersist=2";
        let script = format!("[ -e ~/cut ] && exit 255\nPATH=${{PATH#*:}} exec {} {shared} \"$@\"", sshd.ssh);
        self.machine.stand_in("ssh", &script);
        self.machine.set_peers(format!("other: 127.0.0.1:{}\n", other.root.display()));
        self.running.push(self.machine.sync(&["--watch", "--interval", "2s"]).start());
    }

    /// Both machines use the same names.
    fn start_workers(&mut self, count: usize) {
        let worker = |number| self.machine.bash(WORKER).env("ST_AGENT", format!("w{number}")).start();
        self.running.extend((0..count).map(worker));
    }

    fn allow(&self, count: usize) {
        fs::write(self.machine.home.join("allowed.new"), count.to_string()).unwrap();
        fs::rename(self.machine.home.join("allowed.new"), self.machine.home.join("allowed")).unwrap();
    }

    fn ran(&self) -> Vec<String> {
        fs::read_to_string(self.machine.home.join("ran")).unwrap().lines().map(String::from).collect()
    }

    fn records(&self) -> (usize, usize) {
        let files: Vec<_> = snapshot(&self.machine.root.join(".st-sync")).into_values().flatten().collect();
        (files.len(), files.iter().map(Vec::len).sum())
    }
}

/// Waits for as long as jobs go on being run. `is_done` is told how many each machine has run.
fn work(sites: &mut [Site; 2], what: &str, mut is_done: impl FnMut(&Site, [usize; 2]) -> bool) {
    let counts = |sites: &[Site; 2]| sites.each_ref().map(|site| site.ran().len());
    loop {
        let before = counts(sites);
        if is_done(&sites[0], before) {
            return;
        }
        eventually(&format!("another job runs {what}, after {before:?}"), || {
            for program in sites.iter_mut().flat_map(|site| &mut site.running) {
                assert!(program.is_running(), "{}", program.stderr());
            }
            counts(sites) != before
        });
    }
}

#[test]
fn each_job_runs_once_and_both_machines_get_work_across_a_partition() {
    let sshd = Sshd::start();
    let mut sites = [Site::new(), Site::new()];
    let [home, away] = &mut sites;
    let jobs: BTreeSet<_> = (0..JOBS).map(|number| format!("{}-aaaaaa.md", 1_780_000_000_000 + number)).collect();
    jobs.iter().for_each(|job| home.machine.write(format!("workers/inbox/{job}"), "---\nfrom: alice\n---\nwork\n"));
    home.watch(&sshd, &away.machine);
    away.watch(&sshd, &home.machine);
    eventually("the jobs are on both machines", || away.machine.names("workers/inbox").len() == JOBS);
    home.allow(1);
    home.start_workers(2);
    eventually("both know the home", || away.machine.st(&["home"]).run().ok().contains("workers"));
    away.allow(JOBS);
    away.start_workers(6);

    work(&mut sites, "before the partition", |home, [_, remote]| {
        home.allow(PACE * (remote + 1));
        remote >= 20
    });

    sites.iter().for_each(|site| fs::write(site.machine.home.join("cut"), "").unwrap());
    let goal = sites[0].ran().len() + 50;
    sites[0].allow(goal);
    work(&mut sites, "at the home alone", |_, [local, _]| local >= goal);
    eventually("both watches fail", || sites.iter().all(|site| site.running[0].stderr().contains("retrying")));
    let cut_off = sites[1].ran().len();
    sites.iter().for_each(|site| fs::remove_file(site.machine.home.join("cut")).unwrap());

    work(&mut sites, "after the partition", |home, [local, remote]| {
        home.allow(goal + PACE * (remote - cut_off));
        local + remote >= JOBS
    });
    eventually("both have it all archived", || {
        let is_done = |site: &Site| site.machine.names("workers/inbox").is_empty();
        sites.iter().all(|site| is_done(site) && site.machine.names("workers/archive").len() == JOBS)
    });
    let mut ran = sites.each_ref().map(Site::ran).concat();
    ran.sort();
    assert_eq!(ran, Vec::from_iter(jobs));
    for program in sites.iter().flat_map(|site| &site.running) {
        assert!(!program.stderr().contains("differs"), "{}", program.stderr());
    }
    assert!(sites[1].ran().len() > cut_off + 6, "no new work went to the other machine after the partition");
    eventually("only the mark, the home and two short snapshots are left", || {
        sites.iter().map(Site::records).all(|(files, bytes)| files == 4 && bytes < 4096)
    });
}
