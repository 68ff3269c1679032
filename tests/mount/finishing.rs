//! Finishing and failing jobs at a desk, and with `st job`.

use crate::cli_at_desk::contained;
use crate::support::{Run, eventually};
use crate::{ONE, Scene, THREE, TWO, message};

/// The queue has bob's job `budget`, which is ONE, and his job `report`, which is TWO and waits for it.
fn planned() -> Scene {
    Scene::with(&[], |sandbox| {
        ["workers", "carol"].iter().for_each(|agent| sandbox.store().create_agent(&agent.parse().unwrap()).unwrap());
        sandbox.write("alice/queues", "workers\n");
        sandbox.write(format!("workers/inbox/{ONE}.md"), "---\nfrom: bob\njob: budget\n---\nAdd it up.\n");
        sandbox.write(format!("workers/inbox/{ONE}.data.csv"), "1,2\n");
        sandbox.write(
            format!("workers/inbox/{TWO}.md"),
            format!("---\nfrom: bob\njob: report\nafter: [{ONE}.md]\n---\nWrite.\n"),
        );
    })
}

/// The same, and alice holds `budget`.
fn holding() -> Scene {
    let scene = planned();
    scene.alice("cat @alice/.st/claim/workers");
    scene
}

fn answer(from: &str, parent: &str, text: &str) -> String {
    format!("---\nfrom: {from}\nin-reply-to: {parent}.md\noutcome: done\n---\n{text}\n")
}

impl Scene {
    fn state_of(&self, id: &str) -> String {
        let store = self.store();
        self.anonymous("sync .").run().ok();
        store.job(smalltalk_store::MessageId::parse(id).unwrap()).unwrap().unwrap().state.to_string()
    }

    /// What `.st/why` says once `script` has failed at `agent`'s desk.
    #[track_caller]
    fn refusal(&self, agent: &str, script: &str) -> String {
        let ran = self.shell(agent, &format!("cd @{agent}; {script}")).run();
        assert!(!ran.status.success(), "{ran}");
        self.alice(&format!("cat @{agent}/.st/why"))
    }
}

#[test]
fn a_job_is_finished_by_any_of_its_names() {
    let path = format!("workers/inbox/{ONE}.md");
    for name in [ONE, &format!("{ONE}.md"), "aaaaaa", "aaaaaa.md", "budget", "budget.md", &path] {
        for way in 0..3 {
            let scene = holding();
            let command = format!("st job finish {name} -m sum");
            match way {
                0 => scene.alice(&format!("echo sum > @alice/.st/finish/{name}")),
                1 => scene.alice(&command),
                _ => contained(&scene, &command).run().ok(),
            };
            assert_eq!(scene.texts("bob/inbox"), [answer("alice", ONE, "sum")], "{name} {way}");
            assert_eq!(scene.names("workers/archive"), [format!("{ONE}.data.csv"), format!("{ONE}.md")]);
            assert_eq!(scene.rules(), [""; 0]);
        }
    }
}

#[test]
fn a_name_means_the_held_job_then_one_to_take_then_ones_own_newest() {
    let scene = holding();
    let job = |from: &str, name: &str| format!("---\nfrom: {from}\njob: {name}\n---\nwork\n");
    scene.write(format!("alice/inbox/{THREE}.md"), job("carol", "budget"));
    scene.write("carol/inbox/1780000000004-dddddd.md", job("alice", "budget"));
    scene.write("carol/inbox/1780000000005-eeeeee.md", job("alice", "budget"));
    scene.alice("cd @alice; for n in 1 2 3; do echo $n > .st/fail/budget; done");
    let reason = |path: &str| scene.alice(&format!("cat {path}.st-failed.txt"));
    let paths =
        [&format!("workers/archive/{ONE}"), &format!("alice/archive/{THREE}"), "carol/archive/1780000000005-eeeeee"];
    assert_eq!(paths.map(reason), ["1\n", "2\n", "3\n"]);

    scene.write("alice/inbox/1780000000006-ffffff.md", job("bob", "tmp1"));
    scene.write("workers/inbox/1780000000007-gggggg.md", job("carol", "tmp1"));
    let why = scene.refusal("alice", "echo x > .st/finish/tmp1");
    assert!(why.contains("ambiguous") && why.contains("ffffff") && why.contains("gggggg"), "{why}");
    scene.alice("cd @alice; echo x > .st/finish/gggggg; echo y > .st/finish/tmp1");
    assert_eq!(scene.state_of("1780000000006-ffffff"), "done");
}

#[test]
fn what_cannot_be_finished_is_refused_when_the_file_is_opened() {
    let scene = holding();
    for (agent, path, cause) in [
        ("alice", "finish/budgte", "no job or message is called budgte; you hold budget"),
        ("alice", "finish/a7f3c2", "no job or message"),
        ("alice", "finish/report", "it is waiting"),
        ("carol", "finish/budget", "held by alice"),
        ("carol", "fail/budget", "held by alice"),
        ("carol", "fail/report", "only its holder, its recipient or its sender"),
    ] {
        let why = scene.refusal(agent, &format!("echo x > .st/{path}"));
        assert!(why.contains(cause), "{why}");
        scene.shell(agent, &format!("st job {} -m x", path.replace('/', " "))).run().fails(1, cause);
    }
    scene.alice("rm @alice/.st/claims/workers/$ONE.md");
    assert!(scene.refusal("alice", "echo x > .st/finish/budget").contains("you no longer hold it"));
    assert_eq!((scene.texts("bob/inbox"), scene.set_aside()), (vec![], vec![]));
}

#[test]
fn a_second_finish_sends_nothing_and_loses_nothing() {
    let scene = holding();
    let script = "exec 3> .st/finish/aaaaaa; echo late >&3; echo one > .st/finish/budget; echo two > .st/finish/budget";
    scene.refusal("alice", script);
    eventually("the late text is set aside", || scene.set_aside() == ["late\n"]);
    assert!(scene.refusal("alice", "echo three > .st/finish/budget").contains("it is done already"));
    assert_eq!(scene.texts("bob/inbox"), [answer("alice", ONE, "one")]);
    assert!(scene.texts("alice/inbox")[0].contains("not sent: .st/finish/aaaaaa"));
}

#[test]
fn every_read_that_follows_a_finish_sees_it() {
    for (read, expected) in [
        ("test -e workers/inbox/$ONE.md || echo gone", "gone\n".to_owned()),
        ("ls workers/inbox", format!("{TWO}.md\n")),
        ("cat .st/claim/workers", format!("{TWO}.md\n")),
        ("ls .st/claims/workers; cat INBOX", String::new()),
        ("grep -c ^done BOARD", "1\n".into()),
        ("grep -c replied ../@bob/SENT", "1\n".into()),
        ("tail -n 1 $(cat .st/last)", "sum\n".into()),
        ("st message ls workers --archive", format!("{ONE}.md\n")),
    ] {
        let script = format!("cd @alice; cat workers/inbox/$ONE.md > /dev/null; echo sum > .st/finish/budget; {read}");
        assert_eq!(holding().alice(&script), expected, "{read}");
    }
}

#[test]
fn with_no_text_a_job_is_given_back_and_other_mail_is_only_archived() {
    for silence in [": >", "echo \"$nothing\" >", "printf '\\xef\\xbb\\xbf \\r\\n' >", "touch"] {
        let scene = holding();
        scene.write(format!("alice/inbox/{THREE}.md"), message("bob", "fyi"));
        scene.alice(&format!("cd @alice; {silence} .st/finish/budget; {silence} .st/finish/cccccc"));
        assert_eq!(
            scene.alice("st message claims; ls alice/archive bob/inbox workers/archive | grep md"),
            format!("{THREE}.md\n")
        );
        assert_eq!(
            scene.alice("cd @carol; cat .st/claim/workers > /dev/null; cut -f2 .st/claims/workers/*"),
            "attempt 2\n"
        );
    }
}

#[test]
fn a_slow_writer_finishes_the_job_and_a_killed_one_does_not() {
    let scene = holding();
    scene.shell("alice", "cd @alice; bash -c 'echo half; kill -9 $$' > .st/finish/budget").run();
    scene.shell("alice", "cd @alice; bash -c 'kill -9 $$' > .st/fail/budget").run();
    eventually("the half is set aside", || scene.set_aside() == ["half\n"]);
    assert_eq!(scene.state_of(ONE), "ready");
    scene.alice("cd @alice; { ls workers/inbox > /dev/null; sleep 0.2; echo whole; } > .st/finish/budget");
    assert_eq!(scene.texts("bob/inbox"), [answer("alice", ONE, "whole")]);
}

#[test]
fn a_file_tool_finishes_a_job() {
    for scratch in ["budget.tmp.123", ".budget.swp1", "budget.md.1888112012", "budget.Qr7TzP", "budget"] {
        let scene = holding();
        let program = format!(
            "os.chdir('@alice'); path, scratch = '.st/finish/budget', '.st/finish/{scratch}'
assert not os.path.exists(path) and os.access('.st/finish', os.W_OK)
os.makedirs('.st/finish', exist_ok=True)
with open(scratch, 'w') as file: file.write('sum'); file.flush(); os.fsync(file.fileno())
if scratch != path: os.chmod(scratch, 0o644); os.rename(scratch, path)
print(os.stat(path).st_size, open(path).read())"
        );
        assert_eq!(scene.python(&program), "3 sum\n", "{scratch}");
        assert_eq!(scene.texts("bob/inbox"), [answer("alice", ONE, "sum")]);
    }
}

#[test]
fn what_takes_no_answer_keeps_the_text() {
    let report = format!("---\nfrom: workers\nin-reply-to: {TWO}.md\ntags: [failed]\npriority: high\n---\nno\n");
    for mail in
        [answer("bob", TWO, "done"), report, "no header\n".into(), message("Not Valid", "x"), message("alice", "x")]
    {
        let scene = Scene::new();
        scene.write(format!("alice/inbox/{ONE}.md"), &mail);
        scene.alice("echo thanks > @alice/.st/finish/$ONE");
        assert_eq!(scene.texts("alice/archive"), [&mail, "thanks\n"]);
        assert_eq!([scene.names("alice/inbox"), scene.names("bob/inbox")].concat(), [""; 0]);
        assert_eq!(scene.state_of(ONE), "done");
    }
    let scene = Scene::new();
    scene.write("alice/inbox/note.md", "from outside\n");
    scene.alice("echo seen > @alice/.st/finish/note.md");
    assert_eq!(
        scene.texts("alice/archive"),
        ["---\nfrom: alice\nsubject: \"re: note.md\"\n---\nseen\n", "from outside\n"]
    );
}

#[test]
fn an_archived_job_is_finished_once_by_its_worker_or_its_sender() {
    for (agent, answers) in [("alice", 1), ("bob", 0)] {
        let scene = holding();
        scene.alice("cd @alice; mv workers/inbox/$ONE.md workers/archive/");
        assert_eq!(scene.state_of(TWO), "waiting");
        scene.alice(&format!(
            "cd @{agent}; exec 3> .st/finish/$ONE; echo late >&3; echo sum > .st/finish/budget; sync ."
        ));
        eventually("the late text is set aside", || scene.set_aside() == ["late\n"]);
        assert_eq!(scene.texts("bob/inbox").iter().filter(|text| text.contains("outcome: done")).count(), answers);
        assert_eq!(scene.state_of(TWO), "ready");
    }
}

#[test]
fn a_holder_gives_up_and_the_sender_gets_the_reason() {
    let scene = holding();
    scene.alice("echo 'no test data' > @alice/.st/fail/budget");
    let reports = scene.alice("cat .st/reply/$ONE");
    assert!(
        reports.contains("tags: [failed]") && reports.contains("---\nno test data\nThis job failed: alice gave it up."),
        "{reports}"
    );
    assert_eq!(scene.texts("workers/archive")[2], "no test data\n");
    assert_eq!([ONE, TWO].map(|id| scene.state_of(id)), ["failed", "blocked"]);
    assert!(scene.refusal("alice", "echo x > .st/finish/report").contains("it is blocked"));
    assert!(!scene.alice("st check").contains("st-failed"));
}

#[test]
fn a_sender_cancels_a_waiting_or_a_held_job() {
    let scene = holding();
    scene.alice("cd @bob; echo 'not needed' > .st/fail/report; echo 'plans changed' > .st/fail/budget");
    assert!(scene.alice("cat .st/reply/$ONE").contains("plans changed\nThis job failed: bob cancelled it."));
    assert_eq!((scene.names("workers/inbox"), scene.names("bob/inbox")), (vec![], vec![]));
    let notices = scene.texts("alice/inbox");
    assert!(notices.len() == 1 && notices[0].contains("its sender cancelled it (plans changed)"), "{notices:?}");
    assert!(scene.refusal("alice", "echo sum > .st/finish/$ONE").contains("it has failed (plans changed)"));
}

#[test]
fn a_job_is_not_archived_until_its_holders_answer_has_gone() {
    let scene = holding();
    scene.shell("alice", "cd @alice; bash -c 'echo half; kill -9 $$' > bob/inbox/re-$ONE.md").run();
    let cause = "your answer to it was not sent (its writer was killed by a signal)";
    assert!(scene.refusal("alice", "mv workers/inbox/$ONE.md workers/archive/").contains(cause));
    scene.shell("alice", "st message archive workers $ONE").run().fails(1, cause);
    contained(&scene, "st message archive workers $ONE").run().fails(1, cause);
    scene.alice("cd @alice; echo whole > bob/inbox/re-$ONE.md; mv workers/inbox/$ONE.md workers/archive/");
    assert_eq!(scene.state_of(ONE), "done");
}

#[test]
fn a_job_whose_marker_came_first_is_neither_claimed_nor_finished() {
    let scene = planned();
    scene.write(format!("workers/archive/{ONE}.st-failed.txt"), "no compiler\n");
    scene.shell("alice", "st message claim workers").run().fails(1, "no messages to claim");
    assert!(scene.refusal("alice", "echo sum > .st/finish/$ONE").contains("it has failed (no compiler)"));
}

#[test]
fn a_failure_with_no_mount_tells_the_sender_of_what_it_blocks() {
    let sandbox = crate::support::Sandbox::with_agents(&["alice", "bob"]);
    let script = "export ST_AGENT=bob; st message send alice a --job one; st message send alice b --job two --after one
                  ST_AGENT=alice st job fail one -m 'no data'";
    sandbox.bash(script).run().ok();
    let texts: Vec<_> =
        sandbox.names("bob/inbox").iter().map(|name| sandbox.read(format!("bob/inbox/{name}"))).collect();
    assert!(
        matches!(&texts[..], [notice, report] if report.contains("no data") && notice.contains("blocked")),
        "{texts:?}"
    );
}
