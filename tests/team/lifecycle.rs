//! Up, and down again.

use crate::crew::{Crew, IDLE};
use crate::support::{Run, eventually};

/// Answers in capitals, but stays on a job that says `hold`.
const WORKER: &str = r#"
echo $$ > ~/$ST_AGENT.pid
while st work > ~/$ST_AGENT.job; do
  if grep -qx hold ~/$ST_AGENT.job; then echo held > ~/held; sleep 600; fi
  st job finish "$(head -n 1 ~/$ST_AGENT.job | sed 's,.*/,,')" DONE
done
"#;

/// The record of the one claim that there has been in `build`.
fn claim(crew: &Crew) -> serde_json::Value {
    let folder = crew.sandbox.store().local_state().unwrap().path().join("holds/claims/build");
    let record = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    serde_json::from_slice(&std::fs::read(record).unwrap()).unwrap()
}

#[test]
fn a_team_of_scripts_goes_up_loses_one_goes_up_again_and_down() {
    let crew = Crew::new(&format!(
        "person: sam\nagents:\n  v1.lead: {{run: {IDLE}}}\n  dev: {{run: exec sh worker.sh, queues: [build], count: 2}}\n"
    ));
    crew.write("worker.sh", WORKER);
    let hostile = "set -g base-index 7\nset -g destroy-unattached on\nset -g default-shell /bin/false\nset -g exit-unattached on\n";
    crew.write("../.tmux.conf", hostile);
    assert_eq!(crew.sh("st team up").ok(), "v1.lead\tstarted\ndev-1\tstarted\ndev-2\tstarted\n");
    assert_eq!(crew.windows(), "st top,v1.lead,dev-1,dev-2");
    eventually("top shows the team", || crew.sh(&format!("{} capture-pane -p", crew.tmux())).ok().contains("dev-2"));
    assert_eq!(crew.sh("st status sam; st status dev-1").ok(), "away\navailable\n");
    assert!(
        crew.sh("export ST_AGENT=sam; st wait --reply-to $(st send build -m hello) --timeout 60s").status.success()
    );

    let survivor = crew.noted("dev-1.pid");
    crew.kill("dev-2");
    let needs = crew.sh("cd /; st needs").ok();
    let cure = format!("st team up --file {}/team.yaml", crew.folder.display());
    assert!(needs.starts_with("gone\t") && needs.contains("dev-2 is gone: SIGKILL\t"), "{needs}");
    assert_eq!(needs.split('\t').nth(3), Some(&*cure));
    assert_eq!(crew.sh(&format!("cd /; {cure}")).ok(), "v1.lead\trunning\ndev-1\trunning\ndev-2\tstarted\n");
    assert_eq!((crew.noted("dev-1.pid"), crew.sh("st needs").ok()), (survivor.clone(), String::new()));
    assert_eq!(crew.windows(), "st top,v1.lead,dev-1,dev-2");

    crew.sh("ST_AGENT=sam st send build -m hold").ok();
    crew.noted("held");
    crew.kill("v1.lead");
    assert_eq!(crew.sh("st team down").ok(), "dev-1\tstopped\ndev-2\tstopped\n");
    assert!(!crew.is_up() && !crew.is_alive(&survivor));
    assert_eq!(crew.sh("for it in v1.lead dev-1 dev-2; do st status $it; done").ok(), "offline\n".repeat(3));
    assert_eq!(claim(&crew)["ended"][0], "stopped", "{}", claim(&crew));
    assert!(!crew.sh("st needs").ok().contains("gone"));
    assert_eq!(crew.sandbox.names("build/inbox").len(), 1);
    #[cfg(mount)]
    assert_eq!(crew.sh("ls ~/st/build/inbox | wc -l").ok().trim(), "1");
    crew.sh("st team down").fails(0, "is not up");
}

#[test]
fn down_kills_only_what_outlasts_the_grace_and_its_job_goes_back_with_no_attempt() {
    let crew = Crew::new("agents:\n  mule: {run: sh mule.sh, queues: build}\n  neat: {run: 'sh neat.sh; true'}\n");
    crew.write(
        "mule.sh",
        "trap '' TERM HUP\nsleep 600 & echo $! > ~/child.pid\n\
         python3 -c 'import os,time; os.setsid(); time.sleep(600)' & echo $! > ~/apart.pid\nst work; echo $$ > ~/mule.pid; wait\n",
    );
    // Its parent ends at once, and it takes its time.
    crew.write("neat.sh", "trap 'sleep 1; echo tidy > ~/neat; exit' TERM\necho $$ > ~/neat.pid\nsleep 600\n");
    crew.sh("st team up; mkdir -p $ST_ROOT/sam/inbox; ST_AGENT=sam st send build -m job").ok();
    let pids = ["mule.pid", "child.pid", "apart.pid", "neat.pid"].map(|name| crew.noted(name));
    assert_eq!(crew.sh("st team down --grace 5s").ok(), "mule\tkilled\nneat\tstopped\n");
    assert_eq!(pids.iter().filter(|pid| crew.is_alive(pid)).count(), 0);
    assert_eq!(crew.noted("neat"), "tidy");
    assert_eq!(claim(&crew)["ended"][0], "stopped", "{}", claim(&crew));
    assert_eq!(crew.sh("st status mule").ok(), "offline\n");
    assert!(!crew.sh("st needs").ok().contains("gone"));
}

#[test]
fn up_says_who_died_and_who_waits_and_fails_unless_all_run() {
    let crew = Crew::new(&format!(
        "agents:\n  asks: {{harness: claude}}\n  dies: {{run: 'echo no; echo key >&2; exit 3'}}\n  fine: {{run: {IDLE}}}\n"
    ));
    crew.write("screen", include_str!("../harnesses/screens/question/claude-startup.txt"));
    crew.install("claude", "cat screen; exec sleep 600");
    let up = crew.sh("st team up");
    let died = "dies\tdied\n  no\n  key\n  [exit 3; `st team up` starts it again]\n";
    let waits = "asks\twaiting\tat a dialog: st team attach asks\n";
    assert_eq!((up.status.code(), &up.stdout), (Some(1), &format!("{waits}{died}fine\tstarted\n")), "{up}");

    crew.write("team.yaml", "agents:\n  asks: {harness: claude}\n");
    let removed = "fine\trunning\tbut no longer in the file; `st team down` stops it too\n";
    assert_eq!(crew.sh("st team up").ok(), format!("{waits}{removed}"));
    assert_eq!((crew.windows(), crew.sh("st needs").ok()), ("st top,asks,fine".into(), String::new()));
    crew.write("team.yaml", "agents: [");
    assert_eq!(crew.sh("st team down").ok(), "asks\tstopped\nfine\tstopped\n");
}

#[test]
fn two_ups_at_once_start_each_agent_once() {
    let crew = Crew::new("agents:\n  w: {run: 'echo $ST_AGENT >> starts; exec sleep 600', count: 2}\n");
    let ups = [(); 2].map(|()| crew.bash("st team up").start());
    let mut said = ups.map(|up| up.wait().ok());
    said.sort();
    assert_eq!(said, ["w-1\trunning\nw-2\trunning\n", "w-1\tstarted\nw-2\tstarted\n"]);
    assert_eq!(crew.sh("sort starts").ok(), "w-1\nw-2\n");
    assert_eq!(crew.sh("rm team.yaml; mkdir sub; cd sub; st team down").ok(), "w-1\tstopped\nw-2\tstopped\n");
}

#[test]
fn an_agent_outside_the_team_and_another_team_are_left_alone() {
    let crew = Crew::new(&format!("agents:\n  solo: {{run: {IDLE}}}\n  lead: {{run: {IDLE}}}\n"));
    let _solo = crew.bash(&format!("exec st run --as solo -- sh -c {IDLE}")).start();
    let solo = crew.noted("solo.pid");
    assert_eq!(
        crew.sh("st team up").ok(),
        "lead\tstarted\nsolo\trunning\toutside the team, so `st team down` leaves it\n"
    );

    crew.write("../other/team.yaml", format!("agents:\n  two: {{run: {IDLE}}}\n  lead: {{run: {IDLE}}}\n"));
    crew.sh("cd ../other; st team up").fails(1, "team.yaml:3: lead runs in another team");
    crew.sh("cd ../other; sed -i.old /lead/d team.yaml; st team up").ok();
    crew.sh("cd /; st team down").fails(1, "other/team.yaml`");
    assert_eq!(crew.sh("st team down").ok(), "lead\tstopped\n");
    assert!(crew.is_alive(&solo) && crew.is_alive(&crew.noted("two.pid")));
    assert_eq!(crew.sh("st status solo; st status two").ok(), "available\navailable\n");
}

#[test]
fn an_agent_that_outlives_its_window_for_a_moment_is_started_again() {
    let crew = Crew::new("agents:\n  w: {run: exec sh slow.sh}\n");
    crew.write("slow.sh", "trap '' HUP\necho $$ > ~/w.pid\nuntil rm go 2>&-; do sleep 0.1; done\nsleep 0.5\n");
    crew.sh("st team up").ok();
    let first = crew.noted("w.pid");
    assert_eq!(crew.sh(&format!("{} kill-window -t :w; touch go; st team up", crew.tmux())).ok(), "w\tstarted\n");
    assert!(!crew.is_alive(&first));
}

#[test]
fn an_agent_can_take_its_own_team_down() {
    let boss = "'until [ -e go ]; do sleep 0.1; done; cd /; st team down; sleep 600'";
    let crew = Crew::new(&format!("agents:\n  boss: {{run: {boss}}}\n  w: {{run: {IDLE}}}\n"));
    crew.sh("st team up; touch go").ok();
    eventually("the server ends", || !crew.is_up());
    assert!(!crew.is_alive(&crew.noted("w.pid")));
    assert_eq!(crew.sh("st status boss; st status w; st needs").ok(), "offline\noffline\n");
}

#[cfg(mount)]
#[test]
fn nothing_starts_if_the_mount_fails() {
    let crew = Crew::new(&format!("agents:\n  w: {{run: {IDLE}}}\n"));
    crew.sh("touch ~/file; ST_MOUNT=~/file st team up").fails(1, "file");
    assert!(!crew.is_up() && crew.sandbox.names("").is_empty());
}

#[test]
fn the_first_format_of_a_record_opens() {
    let crew = Crew::new("");
    let store = crew.sandbox.store();
    let folder = store.local_state().unwrap().teams();
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("st-0123456789abcdef.json"), include_str!("frozen/team-v1.json")).unwrap();
    let team = store.team_of(&"dev-1".parse().unwrap()).unwrap();
    assert_eq!(team.command("up"), "st team up --file '/home/sam/my app/team.yaml'");
    assert!(team.has_socket("/tmp/tmux-1000/st-0123456789abcdef"));
}
