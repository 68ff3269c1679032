//! Closed drafts that wait: whose they are, how many there may be, and how to clear them.

use crate::support::Run;
use crate::{ONE, Scene, message};

#[test]
fn only_the_same_agent_or_session_starts_a_scratch_draft_over() {
    let (alice, unknown) = ("setsid -w env ST_AGENT=alice", "setsid -w env");
    for script in ["echo new > .draft", "echo new > .other; mv .other .draft"] {
        for (first, second, hers, unknowns) in [
            (alice, alice, &["new\n"][..], &[][..]),
            (unknown, unknown, &[], &["new\n"]),
            ("env ST_AGENT=alice", "env", &[], &["new\n"]),
            (alice, unknown, &["old\n"], &["new\n"]),
            (unknown, alice, &["new\n"], &["old\n"]),
        ] {
            let scene = Scene::new();
            let script =
                format!("cd bob/inbox; {first} sh -c 'echo old > .draft'; {second} sh -ec '{script}; cat .draft'");
            assert_eq!(scene.anonymous(&script).run().ok(), "new\n", "{script}");
            assert_eq!(scene.waiting("alice"), hers, "{script}");
            assert_eq!(scene.waiting("unknown"), unknowns, "{script}");
        }
    }
}

#[test]
fn whoever_sees_a_scratch_draft_may_append_to_it() {
    let scene = Scene::new();
    scene.alice("echo one > bob/inbox/.draft");
    scene.anonymous("cd bob/inbox; setsid -w sh -c 'echo two >> .draft; mv .draft x.md'").run().ok();
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "one\ntwo")]);
}

#[test]
fn a_name_that_ends_in_digits_is_scratch() {
    let scene = Scene::new();
    scene.alice(
        "mkdir alice/context
         for path in alice/context/now.md bob/inbox/x.md alice/status; do
           echo busy > $path.1888112012; test ! -e $ST_ROOT/$path.1888112012; mv $path.1888112012 $path
         done",
    );
    assert_eq!(scene.texts("bob/inbox"), [message("alice", "busy")]);
    assert_eq!([scene.read("alice/context/now.md"), scene.read("alice/status")], ["busy\n"; 2]);
}

#[test]
fn an_attachment_with_a_scratch_name_goes_with_its_message() {
    let scene = Scene::new();
    scene.shell("bob", "echo his > bob/inbox/$ONE.his.orig").run().ok();
    let script = "cd bob/inbox; for end in nginx.conf.orig md.bak md~; do echo $end > $ONE.$end; done; ls
                  echo hi > $ONE.md; ls; cat $ONE.nginx.conf.orig";
    assert_eq!(scene.alice(script), format!("{ONE}.md\n{ONE}.nginx.conf.orig\nnginx.conf.orig\n"));
    assert_eq!(scene.texts("bob/inbox"), ["hi\n", "nginx.conf.orig\n"]);
    assert_eq!(scene.waiting("alice"), ["md.bak\n", "md~\n"]);
    assert_eq!(scene.waiting("bob"), ["his\n"]);
}

#[test]
fn waiting_drafts_are_listed_by_author_and_deleted_by_anyone_but_another_agent() {
    let scene = Scene::new();
    assert_eq!(scene.alice("exec 3> bob/inbox/open.md; echo open >&3; ls -A .st/drafts"), "");
    scene.alice("echo one > bob/inbox/.draft; echo two > alice/inbox/.draft; echo three > alice/name.tmp");
    scene.anonymous("echo four > bob/inbox/.his").run().ok();
    assert_eq!(scene.alice("ls .st/drafts"), "alice\nunknown\n");
    assert_eq!(scene.waiting("alice"), ["one\n", "three\n", "two\n"]);

    scene.shell("bob", "rm .st/drafts/alice/*").run().fails(1, "Permission denied");
    scene.shell("bob", "rm .st/drafts/unknown/*; test ! -e bob/inbox/.his").run().ok();
    scene.anonymous("rm $(grep -l one .st/drafts/alice/*); test ! -e bob/inbox/.draft").run().ok();
    assert_eq!(scene.alice("ls .st/drafts; rm .st/drafts/alice/*; ls .st/drafts"), "alice\n");
    assert_eq!(scene.set_aside(), [""; 0]);
}

#[test]
fn an_author_with_too_many_drafts_stops_only_itself_and_the_hint_clears_them() {
    for (author, other) in [("alice", ""), ("", "alice")] {
        // Few descriptors lower the limit, so that it is reached sooner.
        let scene = Scene::under("prlimit --nofile=256", &[]);
        let fill = "setsid -w bash -ec 'for n in {1..256}; do echo x > bob/inbox/.$n; done'";
        scene.shell(author, fill).run().fails(1, "No space left");
        scene.shell(author, "echo no > bob/inbox/x.md").run().fails(1, "No space left");
        for agent in [other, "bob"] {
            scene.shell(agent, "echo hi > bob/inbox/.draft.$$; mv bob/inbox/.draft.$$ bob/inbox/x.md").run().ok();
        }
        scene.shell("bob", "echo his > bob/inbox/.kept").run().ok();
        let cure = "echo no > bob/inbox/x.md || eval \"$(tail -n 1 .st/why)\"; echo hi > bob/inbox/x.md; ls .st/drafts";
        assert_eq!(scene.shell(author, cure).run().ok(), "bob\n");
        assert_eq!(scene.texts("bob/inbox").len(), 3);
    }
}
