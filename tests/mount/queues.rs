//! `<agent>/queues`, and which inboxes are queues.

use crate::cli_at_desk::contained;
use crate::support::Run;
use crate::{ONE, Scene, message};

/// bob has a status, carol has sent mail, and nobody owns workers or review. Each has a message.
fn team() -> Scene {
    Scene::with(&[], |sandbox| {
        for agent in ["bob", "carol", "workers", "review"] {
            sandbox.store().create_agent(&agent.parse().unwrap()).unwrap();
            sandbox.write(format!("{agent}/inbox/{ONE}.md"), message("carol", "job"));
        }
        sandbox.write("bob/status", "busy\n");
    })
}

fn served(scene: &Scene) -> String {
    scene.alice("sync .");
    scene.store().served_by(&"alice".parse().unwrap()).iter().map(|queue| format!("{queue} ")).collect()
}

/// The queues, as a mount, a sandbox and a command with no mount each see them.
fn queues(scene: &Scene) -> String {
    let shown = scene.alice("cat .st/queues");
    let store = scene.store();
    let listed = smalltalk_store::queues::Listed::load(&store);
    let found = listed.queues(&store, |agent| store.last_sent().map(|sent| sent.contains_key(agent))).unwrap();
    assert_eq!(store.queues(), found);
    assert_eq!(found.iter().map(|queue| format!("{queue}\n")).collect::<String>(), shown);
    for overview in [scene.alice("cat overview"), contained(scene, "st overview").run().ok()] {
        let marked = overview.lines().filter_map(|line| line.trim().split_once(" queue "));
        assert_eq!(marked.map(|(name, _)| format!("{}\n", name.trim())).collect::<String>(), shown);
    }
    shown
}

#[test]
fn a_desk_writes_its_list_in_every_usual_way() {
    let scene = team();
    for (script, expected) in [
        ("echo workers >> queues; echo review >> queues", "workers review "),
        ("printf review > queues; echo workers >> queues", "review workers "),
        ("{ printf wor; printf 'kers\\n'; } > queues", "workers "),
        (r"printf '\xef\xbb\xbf# mine\r\n\r\nReview, workers # both\r\nalice\r\n' > queues", "review workers "),
        ("echo workers > queues.tmp.1.2; mv queues.tmp.1.2 queues", "workers "),
        ("sed -i s/workers/review/ queues", "review "),
        ("vim -u NONE -N --not-a-term -c 'normal oworkers' -c wq queues > /dev/null", "review workers "),
        (": > queues", ""),
    ] {
        scene.alice(&format!("cd @alice/alice; {script}"));
        assert_eq!(served(&scene), expected, "{script}");
    }
    scene.st(&["check"]).run().ok();
    assert_eq!((scene.rules(), scene.set_aside()), (vec![], vec![]));
    scene.alice("! echo workers > @bob/alice/queues && ! echo workers >> @bob/alice/queues");
}

#[test]
fn a_name_that_is_no_agent_or_has_an_owner_is_refused_and_changes_nothing() {
    let scene = team();
    scene.alice("echo review > @alice/alice/queues");
    for (name, why) in [("wrokers", "Did you mean workers?"), ("bob", "bob owns"), ("carol", "carol owns")] {
        for script in ["echo $N > queues", "echo $N >> queues", "printf $N > queues", "echo $N > .new; mv .new queues"]
        {
            let said =
                scene.alice(&format!("cd @alice/alice; N={name}; ! {{ {script}; }} && cat ../.st/why; rm -f .new"));
            assert!(said.contains(why), "{script}: {said}");
            assert_eq!(served(&scene), "review ", "{script}");
        }
    }
    // Only the close shows that this name will not go on.
    scene.alice("cd @alice/alice; ! env printf work > queues");
    scene.alice("cd @alice/alice; ! yes review | head -c 9000 > queues");
    assert_eq!(served(&scene), "review ");
    scene.shell("alice", "cat @alice/.st/claim/bob").run().fails(1, "Permission denied");
    assert_eq!((scene.texts("alice/inbox"), scene.set_aside()), (vec![], vec![]));
}

#[test]
fn an_inbox_is_a_queue_if_it_is_listed_or_shared_or_has_no_owner_and_was_claimed_from() {
    let scene = team();
    scene.alice("cat @review/.st/claim/review; ST_AGENT=bob st message claim carol; echo alice > alice/queues");
    assert_eq!(queues(&scene), "");
    let agents = scene.alice("st agents --json; cat members/workers");
    scene.alice("cat @alice/.st/claim/workers");
    assert_eq!(queues(&scene), "workers\n");
    assert_eq!(scene.alice("st agents --json; cat members/workers"), agents);
    scene.alice("echo hi > @workers/carol/inbox/x.md; echo review > @bob/bob/queues; st mount --shared carol");
    assert_eq!(queues(&scene), "carol\nreview\n");
}

#[test]
fn a_listed_inbox_stays_open_to_desks_once_it_has_an_owner() {
    let scene = team();
    scene.alice("echo workers > @bob/bob/queues; echo hi > @workers/carol/inbox/x.md");
    scene.alice("cd @alice; echo workers > alice/queues; st message claim workers; rm .st/claims/workers/*");
    assert_eq!(contained(&scene, "st message claim workers").run().ok(), format!("{ONE}.md\n"));
    scene.alice("ST_ROOT=$PWD/@alice st message archive workers $ONE.md");
}

#[test]
fn a_run_lists_its_queues_and_makes_them_only_away_from_a_desk() {
    let scene = team();
    assert_eq!(scene.alice("st run --queue new --queue bob -- cat alice/queues; ls new"), "new\nbob\narchive\ninbox\n");
    assert_eq!(scene.alice("st run -- cat alice/queues"), "new\nbob\n");
    let listed = contained(&scene, "st run --queue workers,new -- cat /desk/alice/queues").run().ok();
    assert_eq!(listed, "workers\nnew\n");
    for (queue, why) in [("wrokers", "did you mean workers?"), ("carol", "carol owns")] {
        contained(&scene, &format!("st run --queue {queue} -- true")).run().fails(1, why);
        for place in ["ST_ROOT=$PWD/@alice", "ST_LAUNCH=claude"] {
            scene.shell("alice", &format!("{place} st run --as w1 --queue {queue} -- true")).run().fails(1, why);
        }
    }
    assert_eq!(queues(&scene), "new\nworkers\n");
}
