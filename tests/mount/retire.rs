//! An agent that retires while a mount runs.

use std::io::Write;

use crate::cli_at_desk::contained;
use crate::support::{Run, eventually};
use crate::{ONE, Scene, TWO, message};

fn team() -> Scene {
    Scene::with(&[], |sandbox| {
        for agent in ["carol", "workers"] {
            sandbox.store().create_agent(&agent.parse().unwrap()).unwrap();
        }
        sandbox.write(format!("alice/inbox/{ONE}.md"), "---\nfrom: bob\ncc: [alice, carol]\n---\nplan\n");
    })
}

#[test]
fn a_mount_follows_at_once_and_keeps_the_folder_in_sight() {
    let scene = team();
    scene.write(format!("bob/archive/{TWO}.md"), message("alice", "zebra"));
    let lists = "cd @alice; ls members; cat members/bob 2> /dev/null || true; cut -d' ' -f3 overview";
    for _ in 0..3 {
        assert!(scene.alice(lists).contains("bob\toffline"));
        let listed = scene.alice(&format!("st retire bob > /dev/null; {lists}"));
        assert!(!listed.contains("bob"), "{listed}");
        scene.alice("st retire bob --undo; echo hi > bob/inbox/x.md; st message archive bob $(ls bob/inbox)");
    }
    scene.alice("st retire bob; ls | grep -x bob; grep -q bob/archive .st/search/zebra; test -e by-thread/$TWO");
    let found = contained(&scene, "st agents; st message search zebra").run().ok();
    assert!(!found.contains("bob\toffline") && found.contains(TWO), "{found}");
}

#[test]
fn no_write_reaches_it_and_no_text_is_lost() {
    let scene = team();
    scene.alice("st retire bob; echo text > ~/x.md; echo text > ~/x.diff");
    for script in [
        "cp ~/x.diff bob/inbox/",
        "mv ~/x.md bob/inbox/",
        "cp ~/x.diff bob/inbox/db.bak",
        "cp ~/x.md bob/inbox/$TWO.md",
        "cp ~/x.md ../bob/inbox/",
        "echo kept > bob/inbox/.draft; mv bob/inbox/.draft bob/inbox/x.md",
        "echo bob | tee alice/queues",
        "cat ../@bob/.st/work",
        "cat ../@bob/.st/claim/workers",
        "mkdir ../@bob/.st/locks/a",
    ] {
        scene.shell("alice", &format!("cd @alice; {script}")).run().fails(1, "not permitted");
    }
    assert!(scene.events().iter().all(|event| event["hint"].as_str().unwrap().contains("`st retire bob --undo`")));
    assert_eq!((scene.texts("bob/inbox"), scene.waiting("alice")), (vec![], vec!["kept\n".into()]));
    assert!(scene.home.join("x.md").exists());
}

#[test]
fn a_draft_that_was_open_is_set_aside_and_its_author_is_told() {
    let scene = team();
    let mut draft = std::fs::File::create(scene.mount.path.join("@carol/alice,bob/inbox/x.md")).unwrap();
    draft.write_all(b"late\n").unwrap();
    scene.alice("st retire bob");
    drop(draft);
    eventually("the author is told", || scene.texts("carol/inbox").iter().any(|text| text.contains("bob has retired")));
    assert_eq!(scene.set_aside(), ["late\n"]);
    assert_eq!((scene.texts("bob/inbox").len(), scene.texts("alice/inbox").len()), (0, 1));
    scene.alice("st retire bob --undo; cd @carol; eval \"$(tail -n 1 carol/inbox/*)\"");
    assert!(scene.texts("bob/inbox")[0].ends_with("late\n"));
}

#[test]
fn a_reply_to_all_leaves_it_out_and_says_so() {
    let scene = team();
    scene.alice("st retire bob");
    let call = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"st_msg_reply","arguments":{{"thread":"{ONE}.md","body":"yes","all":true}}}}}}"#
    );
    for said in [
        scene.alice("cd @alice; echo yes > alice/inbox/re-all-$ONE.md; sync .; cat .st/why"),
        scene
            .alice("cd @alice; echo yes > bob/inbox/.x; mv bob/inbox/.x bob/inbox/re-all-$ONE.md; sync .; cat .st/why"),
        scene.alice("st reply $ONE yes --all 2>&1"),
        contained(&scene, "st reply $ONE yes --all 2>&1").run().ok(),
        scene.st_as("alice", &["mcp", "--all-tools"]).run_with(call + "\n").ok(),
    ] {
        assert!(said.contains("bob has retired, and got no copy"), "{said}");
    }
    assert_eq!((scene.texts("bob/inbox").len(), scene.texts("carol/inbox").len()), (0, 5));
    scene.alice("st retire carol");
    scene.shell("alice", "st reply $ONE yes --all").run().fails(1, "bob has retired");
    scene.shell("alice", "echo yes > @alice/alice/inbox/re-all-$ONE.md").run().fails(1, "not permitted");
}

#[test]
fn its_records_cannot_be_forged_or_removed() {
    let scene = team();
    scene.alice("st retire bob");
    let before = scene.names("bob");
    for seat in [".", "@bob"] {
        for script in [
            "rm $record",
            "mv $record bob/x",
            "true > $record",
            "cp $record ${record/retired/restored}",
            "echo x > bob/.x; mv bob/.x ${record/retired/restored}",
            "cp $record carol/",
        ] {
            let script = format!("cd {seat}; record=$(echo bob/.retired-*); {script}");
            scene.shell("bob", &script).run().fails(1, "not permitted");
        }
    }
    assert_eq!(scene.names("bob"), before);
    assert_eq!(scene.store().retired_agents().unwrap(), ["bob".parse().unwrap()]);
}

#[test]
fn a_record_from_below_frees_its_holds_and_crossed_mail_is_told_of() {
    let scene = team();
    scene.write(format!("workers/inbox/{TWO}.md"), message("alice", "job"));
    scene.shell("bob", "cd @bob; cat .st/claim/workers; mkdir .st/locks/a").run().ok();
    let crossed = scene.shell("carol", "st send bob hi").run().ok();
    let mut waiter = scene.shell("w2", "cat .st/claim/workers; cat .st/claims/workers/*").start();
    scene.write(format!("bob/.retired-{ONE}"), "{\"version\":1,\"left\":[]}\n");
    eventually("another worker has the job", || !waiter.is_running());
    assert!(waiter.stdout().contains("w2\tattempt 1"), "{}", waiter.stdout());
    eventually("the lock is free", || scene.alice("ls .st/locks").is_empty());
    eventually("the sender is told", || scene.texts("carol/inbox").iter().any(|text| text.contains(crossed.trim())));

    scene.alice(&format!("st send workers x --job later --after {crossed}"));
    eventually("so is that of a job that waits", || {
        scene.texts("alice/inbox").iter().any(|text| text.contains(" later\n"))
    });
    assert_eq!((scene.texts("carol/inbox").len(), scene.texts("bob/inbox").len()), (1, 1));
}

#[test]
fn a_wait_for_work_in_its_name_ends_with_the_cause() {
    let scene = team();
    for (agent, script) in [("bob", "cat .st/work || cat .st/why"), ("carol", "st work 2>&1 || true")] {
        scene.write(format!("{agent}/queues"), "workers\n");
        let waiter = scene.shell(agent, script).start();
        let asking = scene.store().local_state().unwrap().path().join("holds/workers/workers").join(agent);
        eventually("it waits", || asking.exists());
        scene.st(&["retire", agent]).run().ok();
        assert!(waiter.wait().ok().contains(&format!("`st retire {agent} --undo`")));
    }
}
