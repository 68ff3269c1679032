//! Claims, locks and sessions through the mount.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::support::{Background, Run, Sandbox, eventually};
use crate::{ONE, Scene, THREE, TWO, message};

/// With these jobs from alice in bob's inbox, and the workers w1 and w2.
fn queue(options: &[&str], jobs: &[&str]) -> Scene {
    Scene::with(options, |sandbox| {
        ["w1", "w2"].iter().for_each(|agent| sandbox.store().create_agent(&agent.parse().unwrap()).unwrap());
        jobs.iter().for_each(|id| sandbox.write(format!("bob/inbox/{id}.md"), message("alice", "job")));
    })
}

impl Scene {
    /// Starts a `cat` at `agent`'s desk, and returns once it is blocked in its read.
    pub fn blocked(&self, agent: &str, path: &str) -> Background {
        let reader = self.anonymous(&format!("exec cat @{agent}/{path}")).start();
        let files = || std::fs::read_dir(format!("/proc/{}/fd", reader.pid().as_raw_pid())).unwrap().flatten();
        let is_open = || files().any(|fd| fd.path().read_link().is_ok_and(|open| open.ends_with(path)));
        eventually("it is blocked", || is_open() && reader.all_threads_are('S'));
        reader
    }

    fn session(&self, agent: &str) -> Background {
        let session = self.st(&["run", "--as", agent, "--", "sh", "-c", "echo up; exec cat"]).start();
        eventually("it runs", || !session.stdout().is_empty());
        session
    }
}

#[test]
fn only_a_read_takes_a_job_and_a_second_read_takes_no_other() {
    let scene = queue(&[], &[ONE, TWO]);
    scene.write(format!("bob/inbox/{THREE}.md"), "---\nfrom: alice\npriority: high\n---\nnow\n");
    let looks =
        "ls -lR .st .st/claim .st/claim/bob >/dev/null; grep -r x .st .st/claim >/dev/null || :; : < .st/claim/bob";
    assert_eq!(scene.alice(&format!("{looks}; ls .st/claims .st/claims/bob")), ".st/claims:\n\n.st/claims/bob:\n");
    let taken =
        scene.alice("cat @w1/.st/claim/bob @w1/.st/claim/bob @w2/.st/claim/bob; ST_AGENT=w1 st message claim bob");
    assert_eq!(taken, format!("{THREE}.md\n{THREE}.md\n{ONE}.md\n{THREE}.md\n"));
    assert!(scene.alice("cat .st/claims/bob/$ONE.md").starts_with("w2\tattempt 1\tlapses 20"));
    scene.anonymous("cat .st/claim/bob").run().fails(1, "Permission denied");
    scene.shell("w1", "cat .st/claim/bobb || { cat .st/why >&2; exit 1; }").run().fails(1, "bobb does not exist");
}

#[test]
fn views_pass_over_a_claimed_job_or_name_its_holder_whoever_claimed_it() {
    for claim in ["cat @w1/.st/claim/bob", "ST_AGENT=w1 st message claim bob"] {
        let scene = queue(&[], &[ONE, TWO]);
        let look =
            "ls unread/bob; cat .st/wait/bob; cut -f4 @bob/INBOX @alice/SENT; ls unread/bob/$ONE.md 2>/dev/null || :";
        let free = scene.alice(look);
        scene.alice(claim);
        assert_eq!(scene.alice(look), format!("{TWO}.md\n{TWO}.md\n@w1\n-\nunread\nclaimed\n"));
        scene.alice("cat @w2/.st/claim/bob");
        assert_eq!(scene.alice("ls unread"), "");
        let waiter = scene.blocked("bob", ".st/wait/bob");
        scene.alice("rm @w1/.st/claims/bob/$ONE.md");
        assert_eq!(waiter.wait().ok(), format!("{ONE}.md\n"));
        scene.alice("rm @w2/.st/claims/bob/$TWO.md");
        assert_eq!(scene.alice(look), free);
    }
}

#[test]
fn only_the_holder_finishes_renews_or_gives_back() {
    let scene = queue(&[], &[ONE]);
    scene.alice("cat @w1/.st/claim/bob");
    for change in ["mv bob/inbox/$ONE.md bob/archive/", "touch .st/claims/bob/$ONE.md", "rm -f .st/claims/bob/$ONE.md"]
    {
        scene.anonymous(change).run().fails(1, "Permission denied");
        let why = scene.alice(&format!("cd @bob; ! {change}; cat .st/why"));
        assert!(why.contains("owner-only") && why.contains("held by w1"), "{why}");
    }
    let lapses = || scene.store().holds().unwrap().claims().unwrap()[0].hold.lapses.unwrap();
    let before = lapses();
    scene.alice("cd @w1; sleep 0.1; touch .st/claims/bob/$ONE.md");
    assert!(lapses() > before + 50);
    assert_eq!(scene.alice("cd @w1; mv bob/inbox/$ONE.md bob/archive/; ls .st/claims"), "");
}

#[test]
fn one_arrival_wakes_one_claimer_and_one_that_was_ended_takes_none() {
    let scene = queue(&[], &[]);
    for signal in [Signal::KILL, Signal::INT] {
        let reader = scene.blocked("alice", ".st/claim/bob");
        reader.signal(signal);
        reader.wait();
    }
    let [first, mut second] = ["w1", "w2"].map(|agent| scene.blocked(agent, ".st/claim/bob"));
    scene.alice("echo job > bob/inbox/$ONE.md");
    assert_eq!(first.wait().ok(), format!("{ONE}.md\n"));
    assert_eq!(scene.alice("cut -f1 .st/claims/bob/*"), "w1\n");
    assert!(second.is_running());
    scene.write(format!("bob/inbox/{TWO}.md"), "from below");
    assert_eq!(second.wait().ok(), format!("{TWO}.md\n"));
}

#[test]
fn a_killed_session_frees_its_job_and_its_lock_and_its_orphan_takes_none() {
    let scene = queue(&[], &[ONE]);
    let [holder, other] = ["w1", "w2"].map(|agent| scene.session(agent));
    scene.alice("cat @w1/.st/claim/bob; mkdir @w1/.st/locks/x; ST_AGENT=w1 st mcp < /dev/null");
    assert_eq!(scene.alice("cat w1/status .st/claims/bob/*"), "available\nw1\tattempt 1\tlapses with its session\n");
    let [orphan, heir] = ["w2", "alice"].map(|agent| scene.blocked(agent, ".st/claim/bob"));
    // As after a night's sleep, the status is far newer than the session's last refresh.
    scene.bash("touch -d yesterday ~/.local/state/smalltalk-mount/*/holds/sessions/*").run().ok();
    for (agent, session) in [("w2", other), ("w1", holder)] {
        session.signal(Signal::KILL);
        session.wait();
        // The session lasts until the run's command has ended too.
        eventually("it is offline", || scene.read(format!("{agent}/status")) == "offline\n");
    }
    assert_eq!(heir.wait().ok(), format!("{ONE}.md\n"));
    orphan.wait().fails(1, "");
    assert_eq!(scene.alice("ls .st/locks; cut -f2 .st/claims/bob/*"), "attempt 2\n");
}

#[test]
fn leases_lapse_by_themselves_and_the_third_ends_the_senders_wait() {
    let scene = queue(&[], &[]);
    scene.write(format!("bob/inbox/{ONE}.md"), "---\nfrom: alice\nlease: 1s\n---\njob\n");
    let reply = scene.alice("cat @w1/.st/claim/bob @w2/.st/claim/bob .st/claim/bob .st/reply/$ONE");
    assert!(reply.contains("tags: [failed]") && reply.contains("w1, w2, alice"), "{reply}");
    assert_eq!(scene.names("bob/archive"), [format!("{ONE}.md"), format!("{ONE}.st-failed.txt")]);
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn two_mounts_and_a_restarted_daemon_share_the_claims() {
    let mut scene = queue(&[], &[]);
    (10..50).for_each(|n| scene.write(format!("bob/inbox/17800000000{n}-aaaaaa.md"), "job"));
    let other = scene.mount_at(&scene.home.join("other"), &[]);
    let race = "for n in $(seq 20); do for top in . ../other; do ST_AGENT=a$n$(basename $top | wc -c) cat $top/.st/claim/bob & done; done; wait";
    assert_eq!(scene.alice(race).lines().collect::<BTreeSet<_>>().len(), 40);
    let held = scene.alice("cut -f1,2 .st/claims/bob/*");
    scene.mount.stop(Signal::KILL);
    drop(other);
    let again = scene.mount_at(&scene.home.join("other"), &[]);
    assert_eq!(scene.bash("cut -f1,2 .st/claims/bob/*; ls unread").current_dir(&again.path).run().ok(), held);
}

#[test]
fn a_damaged_record_frees_its_job_for_one_who_waits() {
    let scene = queue(&[], &[ONE]);
    scene.alice("cat @w1/.st/claim/bob");
    let waiter = scene.blocked("w2", ".st/claim/bob");
    let record = scene.store().local_state().unwrap().path().join(format!("holds/claims/bob/{ONE}.md"));
    std::fs::File::create(record).unwrap();
    assert_eq!(waiter.wait().ok(), format!("{ONE}.md\n"));
    assert_eq!(scene.rules(), ["detected damaged"]);
}

#[test]
fn deleting_the_records_frees_everything_and_claims_go_on() {
    let scene = queue(&[], &[ONE]);
    scene.alice("cat @w1/.st/claim/bob");
    let waiter = scene.blocked("w2", ".st/claim/bob");
    scene.bash("mv ~/.local/state/smalltalk-mount/*/holds ~/old; rm -r ~/old").run().ok();
    assert_eq!(waiter.wait().ok(), format!("{ONE}.md\n"));
    let waiter = scene.blocked("w1", ".st/claim/bob");
    scene.shell("w2", "st message release $ONE").run().ok();
    assert_eq!(waiter.wait().ok(), format!("{ONE}.md\n"));
}

#[test]
fn a_request_waits_for_the_turn_of_a_process_that_takes_all_records_and_holds_up_no_other() {
    let scene = queue(&[], &[ONE, TWO]);
    let turn = std::fs::File::open(scene.store().local_state().unwrap().path().join("holds")).unwrap();
    turn.lock().unwrap();
    let claimer = scene.blocked("w1", ".st/claim/bob");
    let mut others =
        ["mkdir .st/locks/x", "mv bob/inbox/$TWO.md bob/archive/"].map(|change| scene.shell("w2", change).start());
    assert_eq!(scene.alice("sleep 0.2; cat unread/bob/$ONE.md"), message("alice", "job"));
    assert!(others.iter_mut().all(Background::is_running));
    drop(turn);
    assert_eq!(claimer.wait().ok(), format!("{ONE}.md\n"));
    assert_eq!(others.map(|other| other.wait().ok()), ["", ""]);
    assert_eq!(scene.alice("ls .st/locks/x bob/archive"), format!(".st/locks/x:\nholder\n\nbob/archive:\n{TWO}.md\n"));
}

#[test]
fn a_claim_needs_the_right_to_archive() {
    queue(&["--strict"], &[ONE]).shell("w1", "cat .st/claim/bob").run().fails(1, "Permission denied");
    queue(&["--strict", "--shared", "bob"], &[ONE]).shell("w1", "cat .st/claim/bob").run().ok();
    let scene = queue(&["--read-only"], &[ONE]);
    for change in ["cat .st/claim/bob", "mkdir .st/locks/x"] {
        scene.shell("w1", change).run().fails(1, "Read-only");
    }
}

#[test]
fn a_lock_is_a_folder_that_one_agent_can_make() {
    let scene = queue(&[], &[]);
    let race = "for n in $(seq 12); do ST_AGENT=a$n mkdir .st/locks/race 2>/dev/null && echo a$n & done; wait";
    assert_eq!(scene.alice(race), scene.alice("cat .st/locks/race/holder"));
    scene.shell("w1", "mkdir '.st/locks/main file.rs'; st lock add src/a.rs").run().ok();
    assert_eq!(
        scene.alice("ls .st/locks .st/locks/race"),
        ".st/locks:\nmain file.rs\nrace\nsrc%2Fa.rs\n\n.st/locks/race:\nholder\n"
    );
    for (change, error) in [("mkdir", "File exists"), ("rmdir", "Permission denied"), ("touch", "Permission denied")] {
        let ran = scene.anonymous(&format!("cd @w2; ! {change} .st/locks/src%2Fa.rs; cat .st/why")).run();
        assert!(ran.ok().contains("held by w1") && ran.stderr.contains(error), "{ran}");
    }
    scene.anonymous("mkdir .st/locks/nobodys").run().fails(1, "Permission denied");
    scene.alice(
        "cd @w1/.st/locks; touch main* main*/holder; rmdir main*; rm -r src*; mkdir ../../../@w2/.st/locks/src%2Fa.rs",
    );
    assert_eq!(scene.alice("cat .st/locks/src*/holder; st lock ls | wc -l"), "w2\n2\n");
}

/// `st` with only w1's desk in sight, and no processes but its own.
fn confined(sandbox: &Sandbox, script: &str) -> std::process::Command {
    let inside =
        format!("mount -t tmpfs none $ST_ROOT; mount -t tmpfs none ~/.local; export ST_ROOT=~/st/@w1; {script}");
    let mut command = sandbox.command("unshare");
    command
        .args(["--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-ec", &inside])
        .env("ONE", ONE);
    command
}

#[test]
fn a_command_in_a_sandbox_claims_locks_and_holds_a_session_through_its_desk() {
    let scene = queue(&[], &[ONE, TWO]);
    scene.alice("cat @w2/.st/claim/bob; mkdir @w2/.st/locks/taken");
    let st = |script| confined(&scene, script).run();
    assert_eq!(
        st("st message claim bob; st message renew bbbbbb; st message claims | cut -f2").ok(),
        format!("{TWO}.md\nw2\nw1\n")
    );
    st("st message release $ONE").fails(1, "held by w2");
    st("st lock add a/b taken").fails(1, "held by w2");
    assert_eq!(st("st lock add a/c >/dev/null; st lock ls | cut -f1; st lock rm a/c").ok(), "a/c\ntaken\n");
    assert_eq!(st("st message release bbbbbb; st wait bob; st message next bob").ok(), format!("{TWO}.md\njob\n"));
    st("st message claim bob").fails(1, "no messages");

    let mut server = confined(&scene, "st status --set busy; exec st mcp").start();
    let _stdin = server.take_stdin();
    eventually("it has a session", || scene.alice("ST_AGENT=w1 st lock add x").contains("with its session"));
    st("st mcp").ok();
    assert_eq!(scene.read("w1/status"), "busy\n");
    drop(server);
    eventually("it is offline", || scene.read("w1/status") == "offline\n");
    assert_eq!(scene.alice("ls .st/locks"), "taken\n");
}

#[test]
fn idle_workers_and_waiters_at_desks_do_not_keep_the_mount_busy() {
    let scene = queue(&[], &[]);
    scene.write(format!("alice/inbox/{ONE}.md"), message("w1", "question"));
    let waits = [".st/claim/bob".into(), ".st/wait/w1".into(), format!(".st/reply/{ONE}"), format!(".st/done/{ONE}")];
    let readers = waits.map(|path| scene.blocked("w1", &path));
    scene.st(&["unmount"]).run().ok();
    assert!(readers.into_iter().all(|reader| !reader.wait().status.success()));
}
