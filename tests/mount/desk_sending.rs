//! Groups, replies and attachments, each in one command.

use crate::desks::team;
use crate::support::Run;
use crate::{ONE, Scene, message};

/// What a script prints at `agent`'s desk, with no `st` in reach.
fn at(scene: &Scene, agent: &str, script: &str) -> String {
    scene.anonymous(&format!("cd @{agent}; {script}")).env("PATH", "/usr/bin:/bin").run().ok()
}

#[test]
fn a_group_gets_a_copy_each_in_one_thread() {
    for folder in ["@alice/bob,carol,dave", "bob,carol,bob,dave"] {
        let scene = Scene::with(&[], team);
        scene.alice(&format!("echo ship-it > {folder}/inbox/.x; mv {folder}/inbox/.x {folder}/inbox/x.md; sync ."));
        let names = ["bob", "carol", "dave"].map(|agent| scene.names(format!("{agent}/inbox")).join(""));
        let copy = |more: &str| format!("---\nfrom: alice\ncc: [bob, carol, dave]\n{more}---\nship-it\n");
        let later = copy(&format!("copy-of: {}\n", names[0]));
        assert_eq!(
            ["bob/inbox", "carol/inbox", "dave/inbox"].map(|inbox| scene.texts(inbox)),
            [[copy("")], [later.clone()], [later]]
        );
        assert!(names[0] < names[1] && names[1] < names[2]);
        at(&scene, "dave", "echo yes > dave/inbox/re-$(ls dave/inbox)");
        assert_eq!(
            at(&scene, "bob", "ls by-thread | wc -l; grep -c -e ship-it -e yes by-thread/*/transcript"),
            "1\n2\n"
        );
        assert_eq!((scene.alice("ls | grep -c , || true"), scene.rules()), ("0\n".into(), vec![]));
    }
}

#[test]
fn one_unknown_or_unwritable_name_refuses_the_whole_group() {
    let scene = Scene::with(&[], team);
    scene.shell("alice", "echo hi > @alice/bob,carlo/inbox/x.md").run().fails(1, "No such file");
    assert!(at(&scene, "alice", "cat .st/why").contains("Did you mean carol?"));
    scene
        .shell("alice", "rmdir $ST_ROOT/dave/inbox; touch $ST_ROOT/dave/inbox; echo hi > bob,dave/inbox/x.md")
        .run()
        .fails(1, "Not a dir");
    assert_eq!(scene.texts("bob/inbox"), [""; 0]);
}

#[test]
fn a_reply_in_ones_own_inbox_finds_its_way() {
    let scene = Scene::with(&[], team);
    let id =
        at(&scene, "alice", "printf '%s\\n' --- 'subject: plan' --- hi > bob/inbox/x.md; basename $(cat .st/last) .md");
    let id = id.trim();
    for (agent, name, to) in [
        ("bob", format!("bob/inbox/re-{id}.md"), "alice"),
        ("bob", format!("bob/inbox/re-{}.md", &id[14..]), "alice"),
        ("bob", format!("bob/inbox/re-{id}.md.md"), "alice"),
        ("bob", format!("dave/inbox/re-all-{id}.md"), "alice"),
        ("alice", format!("alice/inbox/re-{id}.md"), "bob"),
        ("bob", format!("carol/inbox/re-{}.md", &id[14..]), "carol"),
    ] {
        let sent = at(&scene, agent, &format!("echo yes > {name}; cut -d / -f 1 .st/last; cat $(cat .st/last)"));
        assert_eq!(
            sent,
            format!("{to}\n---\nfrom: {agent}\nsubject: \"re: plan\"\nin-reply-to: {id}.md\n---\nyes\n"),
            "{name}"
        );
    }
    assert_eq!(
        ["alice", "bob", "carol", "dave"].map(|agent| scene.texts(&format!("{agent}/inbox")).len()),
        [4, 2, 1, 0]
    );
}

#[test]
fn ones_own_follow_up_is_not_taken_for_an_answer() {
    let scene = Scene::new();
    let states = "cut -f 4 SENT";
    let follow_up = "echo hi > bob/inbox/x.md; echo more > alice/inbox/re-$(basename $(cat .st/last))";
    assert_eq!(at(&scene, "alice", &format!("{follow_up}; {states}")), "unread\nunread\n");
    at(&scene, "bob", "echo yes > bob/inbox/re-$(ls bob/inbox | head -n 1)");
    assert_eq!(at(&scene, "alice", states), "unread\nreplied\n");
}

#[test]
fn a_reply_to_all_reaches_the_sender_and_the_other_recipients() {
    let scene = Scene::with(&[], team);
    at(&scene, "alice", "echo hi > bob,carol,dave/inbox/x.md");
    at(&scene, "carol", "echo all > carol/inbox/re-all-$(ls carol/inbox)");
    assert_eq!(
        at(&scene, "bob", "grep -l ^all */inbox/* | cut -d / -f 1; ls by-thread | wc -l"),
        "alice\nbob\ndave\n1\n"
    );
    assert!(scene.texts("alice/inbox")[0].contains("cc: [alice, bob, dave]\n"));
}

#[test]
fn a_copied_file_goes_as_an_attachment_with_a_message_that_tells_of_it() {
    let scene = Scene::with(&[], team);
    scene.write(format!("alice/inbox/{ONE}.md"), message("bob", "send it"));
    at(
        &scene,
        "alice",
        "{ printf '%s\\n' --- 'from: nobody'; head -c 3M /dev/urandom; } > ~/file; cp ~/file ~/small; truncate -s 99 ~/small",
    );
    for (file, typed, name, to, is_reply) in [
        ("file", "bob/inbox/patch.diff", "patch.diff", "bob", false),
        ("small", "bob/inbox/re-index.py", "re-index.py", "bob", false),
        ("small", "bob/inbox/a b: #1.tar.gz", "a b: #1.tar.gz", "bob", false),
        ("small", "alice/inbox/re-$ONE.patch.diff", "patch.diff", "bob", true),
        ("small", "alice/inbox/re-aaaaaa.notes.md", "notes.md", "bob", true),
        ("file", "carol,dave/inbox/x.bin", "x.bin", "carol dave", false),
    ] {
        at(&scene, "alice", &format!("cp ~/{file} \"{typed}\"; sync ."));
        for agent in to.split(' ') {
            let names = scene.names(format!("{agent}/inbox"));
            let id = &names.last().unwrap()[..20];
            at(
                &scene,
                agent,
                &format!("cmp ~/{file} '{agent}/inbox/{id}.{name}'; grep -F '{id}.md' INBOX | grep -F '+1\t{name}'"),
            );
            let text = scene.read(format!("{agent}/inbox/{id}.md"));
            assert!(text.starts_with("---\nfrom: alice\n") && text.ends_with(&format!("{id}.{name}\n")), "{text}");
            assert_eq!(text.contains(&format!("in-reply-to: {ONE}.md")), is_reply, "{typed}");
        }
    }
    assert_eq!(scene.rules(), [""; 0]);
    scene.shell("alice", "cp ~/small bob/inbox/patch.diff").run().fails(1, "Operation not permitted");
    for slip in ["re-$ONE", "$ONE"] {
        scene.anonymous(&format!("echo yes > @alice/alice/inbox/{slip}")).run().fails(1, "Operation not permitted");
        assert!(at(&scene, "alice", "cat .st/why").contains("A text must be named *.md"));
    }
}

#[test]
fn an_agent_that_is_removed_at_a_desk_is_not_made_again_by_a_write_at_the_top() {
    let scene = Scene::new();
    scene.alice("mkdir dave; ls dave/inbox; rmdir @bob/dave; if echo hi > dave/inbox/x.md; then exit 1; fi; sync .");
    assert_eq!(scene.names(""), ["alice", "bob"]);
}
