//! What follows when a claim ends: who gets the job next, what counts as an attempt, and who is told.

use std::io::Write;

use rustix::process::Signal;
use smalltalk_store::holds::{Item, Subject};

use crate::support::{Background, Run, eventually};
use crate::{ONE, Scene, THREE, TWO, message};

/// The same steps at a desk, and as commands on the plain tree.
struct Way {
    claim: &'static str,
    give_back: &'static str,
    finish: &'static str,
}

const WAYS: [Way; 2] = [
    Way { claim: "cat .st/claim/q", give_back: "rm .st/claims/q/$job", finish: "mv q/inbox/$job q/archive/" },
    Way {
        claim: "st message claim q --wait",
        give_back: "st message release $job",
        finish: "st message archive q $job >/dev/null",
    },
];

/// With these jobs from alice in the queue q.
fn queue(jobs: &[&str]) -> Scene {
    Scene::with(&[], |sandbox| {
        ["q", "w1", "w2", "w3"].iter().for_each(|name| sandbox.store().create_agent(&name.parse().unwrap()).unwrap());
        jobs.iter().for_each(|id| sandbox.write(format!("q/inbox/{id}.md"), message("alice", "job")));
    })
}

fn ids(count: usize) -> Vec<String> {
    (100..100 + count).map(|n| format!("1780000000{n}-aaaaaa")).collect()
}

fn job(id: &str) -> Item {
    Item::Job("q".parse().unwrap(), smalltalk_store::FileName::new(format!("{id}.md")).unwrap())
}

impl Scene {
    #[track_caller]
    fn by(&self, agent: &str, script: &str) -> String {
        self.shell(agent, script).run().ok()
    }

    fn notices(&self, agent: &str) -> Vec<String> {
        self.st(&["message", "claims"]).run().ok();
        self.texts(&format!("{agent}/inbox"))
    }

    #[track_caller]
    fn is_told_once(&self, agent: &str, phrases: &[&str]) {
        eventually("it is told", || self.names(format!("{agent}/inbox")).len() >= phrases.len());
        let notices = self.notices(agent);
        assert_eq!(notices.len(), phrases.len(), "{notices:?}");
        assert!(phrases.iter().all(|phrase| notices.iter().any(|notice| notice.contains(phrase))), "{notices:?}");
        assert!(notices.iter().all(|notice| notice.contains("tags: [lost]") && !notice.contains("from:")));
    }

    /// Runs w1 under `st run`, with a job and a lock, and returns once it has both and goes on to `then`.
    fn working(&self, then: &str, is_through_mount: bool) -> Background {
        let script = format!("cd $ST_DESK; mkdir .st/locks/x; cat .st/claim/q; {then}");
        let hide = if is_through_mount { "mount --bind -o ro $ST_ROOT $ST_ROOT" } else { ":" };
        let run = format!("{hide}; exec st run --as w1 -- sh -c \"$0\"");
        let run = self.command("unshare").args(["--mount", "sh", "-ec", &run, &script]).start();
        eventually("it has a job", || !run.stdout().is_empty());
        run
    }

    fn next_attempt(&self) -> String {
        self.by("w2", "job=$(cat .st/claim/q); cut -f2 .st/claims/q/$job")
    }
}

#[test]
fn a_worker_that_gives_every_job_back_fails_none_and_paused_jobs_hide_no_others() {
    for Way { claim, give_back, finish } in WAYS {
        let ids = ids(40);
        let scene = queue(&ids.iter().map(String::as_str).collect::<Vec<_>>());
        scene.by("w1", claim);
        let last = &ids[39];
        scene.by("w3", &format!("until [ \"${{job-}}\" = {last}.md ]; do job=$({claim}); {give_back}; done"));
        scene.by("w1", &format!("for n in $(seq 40); do job=$({claim}); {finish}; done"));
        assert_eq!(scene.names("q/archive").len(), 40);
        assert_eq!([scene.notices("alice"), scene.notices("w3")].concat(), [""; 0]);
    }
}

#[test]
fn a_returned_job_goes_to_another_first_and_a_wait_ends_with_the_pause() {
    for Way { claim, give_back, .. } in WAYS {
        let scene = queue(&[ONE, TWO, THREE]);
        scene.by("w1", claim);
        let order = format!("for n in 1 2 3; do job=$({claim}); echo $job; {give_back}; done");
        let order = scene.by("w2", &order);
        assert!(order.contains(THREE) && order.matches(TWO).count() == 2, "{order}");
    }
}

#[test]
fn no_job_fails_while_a_live_worker_has_not_tried_it() {
    for Way { claim, give_back, .. } in WAYS {
        let scene = queue(&[ONE]);
        scene.write("bob/queues", "q\n");
        let session = scene.st(&["run", "--as", "bob", "--", "sh", "-c", "echo up; exec cat"]).start();
        eventually("it runs", || !session.stdout().is_empty());
        ["w1", "w2", "w3"].iter().for_each(|worker| _ = scene.by(worker, &format!("job=$({claim}); {give_back}")));
        assert_eq!((scene.notices("alice").len(), scene.names("q/inbox").len()), (0, 1));
        session.signal(Signal::TERM);
        assert!(scene.alice("cat .st/reply/$ONE").contains("Tried by: w1, w2, w3."));
    }
}

#[test]
fn a_lone_worker_gets_a_job_back_at_once_and_then_after_a_pause_and_then_it_fails() {
    let scene = queue(&[ONE]);
    scene.by("w1", "for n in 1 2; do st message release $(st message claim q); done");
    let ask = "attempt(lambda: os.read(os.open('@w1/.st/claim/q', os.O_NONBLOCK), 99))";
    assert_eq!(scene.python(ask), "EAGAIN\n");
    scene.by("w1", "rm .st/claims/q/$(cat .st/claim/q)");
    assert!(scene.alice("cat .st/reply/$ONE").contains("Tried by: w1, w1, w1."));
}

#[test]
fn a_worker_that_gives_back_one_job_after_another_fails_none_for_a_while() {
    let scene = queue(&[ONE, TWO, THREE]);
    scene.by("w1", "for n in $(seq 9); do rm .st/claims/q/$(cat .st/claim/q); done");
    assert_eq!(scene.notices("alice"), [""; 0]);
}

#[test]
fn an_orderly_stop_is_no_attempt_and_tells_nobody() {
    for is_through_mount in [false, true] {
        let scene = queue(&[ONE]);
        for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
            let run = scene.working("exec cat", is_through_mount);
            run.signal(signal);
            run.wait();
        }
        let mut server = scene.st_as("w1", &["mcp"]).start();
        let mut stdin = server.take_stdin();
        writeln!(stdin, r#"{{"jsonrpc": "2.0", "id": 1, "method": "ping"}}"#).unwrap();
        eventually("it answers", || !server.stdout().is_empty());
        scene.by("w1", "cat .st/claim/q");
        drop(stdin);
        server.wait().ok();
        assert_eq!(scene.next_attempt(), "attempt 1\n");
        assert_eq!(scene.notices("w1"), [""; 0]);
    }
}

#[test]
fn a_crash_or_an_unfinished_job_is_an_attempt_and_the_holder_is_told() {
    let job = "q/inbox/";
    let outlived = "sleep 1 | st mcp & sleep 0.3; exit 3";
    let cases = [("exit 3", &[job, "lock x"][..]), ("kill -SEGV $$", &[job, "lock x"]), (outlived, &[job, "lock x"])];
    for (then, lost) in cases.into_iter().chain([("exit 0", &[job][..])]) {
        for is_through_mount in [false, true] {
            let scene = queue(&[ONE]);
            scene.working(then, is_through_mount).wait();
            assert_eq!(scene.next_attempt(), "attempt 2\n", "{then}");
            scene.is_told_once("w1", lost);
        }
    }
}

#[test]
fn a_holder_is_told_once_of_a_kill_a_lapse_and_damage_but_not_of_its_own_mail() {
    let scene = queue(&[ONE]);
    scene.working("exec cat", false).signal(Signal::KILL);
    scene.is_told_once("w1", &["q/inbox/", "lock x"]);
    scene.by("w2", "cat .st/claim/q");
    let record = scene.store().local_state().unwrap().path().join(format!("holds/claims/q/{ONE}.md"));
    std::fs::File::create(record).unwrap();
    scene.is_told_once("w2", &["damaged"]);
    scene.write(format!("bob/inbox/{TWO}.md"), "---\nfrom: alice\nlease: 0.2 seconds\n---\njob\n");
    scene.by("bob", "cat .st/claim/bob");
    scene.by("w3", "cat .st/claim/bob");
    scene.is_told_once("w3", &["lease ran out"]);
    assert_eq!(scene.names("bob/inbox"), [format!("{TWO}.md")]);
}

#[test]
fn losing_a_notice_makes_no_other() {
    let scene = queue(&[]);
    scene.write(format!("q/inbox/{ONE}.md"), "---\ntags: [lost]\n---\nYou no longer hold it.\n");
    scene.working("exit 0", false).wait();
    assert_eq!(scene.notices("w1"), [""; 0]);
}

#[test]
fn a_sender_takes_its_job_back_for_another_worker_and_that_is_no_attempt() {
    for Way { claim, give_back, .. } in WAYS {
        let scene = queue(&[ONE]);
        scene.by("w1", claim);
        scene.shell("w2", "st message claim q").run().fails(1, "no messages");
        let take = format!("job=$ONE.md; {give_back}");
        scene.shell("bob", &take).run().fails(1, "");
        scene.alice(&take);
        scene.is_told_once("w1", &["its sender took it back"]);
        assert_eq!(scene.shell("w1", "st message claim q").run().stdout, "");
        assert_eq!(scene.next_attempt(), "attempt 1\n");
    }
}

#[test]
fn a_note_is_one_short_line_under_the_claim_and_only_its_holders() {
    let scene = queue(&[ONE]);
    scene.by("w1", "cat .st/claim/q");
    let note = |write: &str| scene.by("w1", &format!("f=.st/claims/q/$ONE.md; {write}; cut -f1,2 $f"));
    assert_eq!(note("echo 'half done' > $f"), "w1\tattempt 1\nhalf done\n");
    assert_eq!(note(r"printf '\xef\xbb\xbftests\tpass\r\nnow\r\n' >> $f"), "w1\tattempt 1\ntests pass now\n");
    assert_eq!(note("touch $f; old=$(head -1 $f); printf '%s\\nedited' \"$old\" > $f"), "w1\tattempt 1\nedited\n");
    assert_eq!(note("printf '€%.0s' $(seq 9999) > $f"), format!("w1\tattempt 1\n{}\n", "€".repeat(66)));
    for temporary in ["$f.tmp.123.456", ".st/claims/q/.note.swp", "$(mktemp $f.XXXXXX)"] {
        let rename = format!("t={temporary}; echo \"by $t\" | cut -c1-6 > $t; chmod 644 $t; mv $t $f");
        assert_eq!(note(&format!("echo old > $f; {rename}")), "w1\tattempt 1\nby .st\n");
    }
    assert_eq!(note("sed -i s/by/from/ $f"), "w1\tattempt 1\nfrom .st\n");
    assert_eq!(
        scene.by("w1", "ls -A .st/claims/q; ls .st/drafts .st/undelivered"),
        format!("{ONE}.md\n") + ".st/drafts:\n\n.st/undelivered:\n"
    );
    assert_eq!(note("echo piped | st job note $ONE"), "w1\tattempt 1\npiped\n");
    assert_eq!(note("echo > $f"), "w1\tattempt 1\n");
    scene.alice("! echo mine > .st/claims/q/$ONE.md; grep 'held by w1' .st/why");
    scene.shell("w1", "f=.st/claims/q/$ONE.md; rm $f; echo late > $f").run().fails(1, "");
    scene.shell("w1", "st job note $ONE -m late").run().fails(1, "");
}

#[test]
fn a_process_stopped_in_its_turn_holds_up_only_the_job_that_it_was_changing() {
    for Way { claim, finish, .. } in WAYS {
        let scene = queue(&[ONE, TWO, THREE]);
        let holds = scene.store().holds().unwrap();
        let turn = holds.turn_on([Subject::from(&job(ONE))]).unwrap();
        let others = format!("mkdir .st/locks/x; st lock add y >&2; for n in 2 3; do job=$({claim}); {finish}; done");
        scene.by("w1", &format!("st run -- true; {others}"));
        assert_eq!(scene.names("q/inbox"), [format!("{ONE}.md")]);
        let timed_out = scene.shell("w1", "st message claim q --wait --timeout 1s").run();
        assert!(timed_out.stdout.is_empty() && !timed_out.stderr.contains("locked"), "{}", timed_out.stderr);
        let waiter = scene.shell("w2", claim).start();
        scene.alice("sleep 0.2");
        drop(turn);
        assert_eq!(waiter.wait().ok(), format!("{ONE}.md\n"));
    }
}
