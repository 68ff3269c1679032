//! At a desk a slip fails at the command, sends nothing, and has a cure that works there.

use crate::desks::team;
use crate::support::{Run, Sandbox, snapshot};
use crate::{ONE, Scene, THREE, TWO, message};

const EPERM: &str = "Operation not permitted";
const EACCES: &str = "Permission denied";
const EINVAL: &str = "Invalid argument";

/// What alice tries, the error, the rule, and words of the hint.
const ROWS: &[(&str, &str, &str, &str)] = &[
    ("printf '%s\\n' --- 'from: bob' --- hi > carol/inbox/x.md", EACCES, "sender-mismatch", "alice's desk"),
    ("cp alice/inbox/$ONE.md carol/inbox/", EACCES, "sender-mismatch", "pass on"),
    ("cp alice/inbox/$ONE.md carol/inbox/.x; mv carol/inbox/.x carol/inbox/x.md", EACCES, "sender-mismatch", "from"),
    ("echo bob > .st/me", EACCES, "sender-mismatch", ".st/me"),
    ("printf '%s\\n' --- 'cc: carol' --- hi > bob/inbox/x.md", EINVAL, "unknown-recipient", "bob,carol/inbox/x.md"),
    (
        "printf '%s\\r\\n' --- 'To: Bob, @dave' --- hi > bob,carol/inbox/x.md",
        EINVAL,
        "unknown-recipient",
        "bob,carol,dave/",
    ),
    ("printf '%s\\n' --- 'to: carol' --- hi > bob/inbox/$ONE.md", EINVAL, "unknown-recipient", "bob,carol/"),
    ("printf '%s\\n' --- 'cc: carol' --- hi > alice/inbox/re-$ONE.md", EINVAL, "unknown-recipient", "bob,carol/"),
    ("mkdir -p carlo/inbox", EPERM, "unknown-recipient", "Did you mean carol?"),
    ("mkdir -p bob,dvae/inbox", EPERM, "unknown-recipient", "called dvae. Did you mean dave?"),
    ("echo hi > bob/inbox/re-deploy.md", EPERM, "unknown-parent", "deploy"),
    ("echo hi > bob/inbox/re-1780000000009-zzzzzz.md", EPERM, "unknown-parent", "zzzzzz"),
    ("echo hi > bob/inbox/re-all-zzzzzz.diff", EPERM, "unknown-parent", "zzzzzz"),
    ("echo hi > bob/inbox/re-bbbbbb.md", EPERM, "unknown-parent", "2 ids"),
    ("echo hi > alice/inbox/re-$THREE.md", EPERM, "unknown-recipient", "does not say who sent it"),
    ("cp alice/archive/$TWO.md alice/inbox/", EPERM, "immutable", "afresh"),
    ("cp alice/archive/$TWO.json alice/inbox/", EPERM, "immutable", "afresh"),
    ("cp alice/archive/$TWO.json carol/inbox/", EPERM, "layout", "message to alice"),
    ("mv alice/inbox/$ONE.md carol/inbox/", EPERM, "archive-only-rename", "Send a copy"),
    ("echo hi > bob,carol/inbox/$ONE.md", EPERM, "layout", "id of its own"),
    ("echo hi > bob,carol/x.md", EPERM, "layout", "README"),
];

fn furnish(sandbox: &Sandbox) {
    team(sandbox);
    sandbox.write(format!("alice/inbox/{ONE}.md"), message("bob", "question"));
    sandbox.write(format!("alice/archive/{TWO}.md"), message("bob", "done"));
    sandbox.write(format!("alice/archive/{TWO}.json"), "{}");
    sandbox.write(format!("alice/inbox/{THREE}.md"), "unsigned\n");
    sandbox.write("dave/inbox/1780000000005-bbbbbb.md", message("bob", "the same six characters"));
}

fn at_desk(scene: &Scene, script: &str) -> crate::support::Ran {
    scene.anonymous(&format!("cd @alice; {script}")).run()
}

#[test]
fn each_slip_fails_at_its_command_and_its_cure_works_at_the_desk() {
    for (script, error, rule, words) in ROWS {
        let scene = Scene::with(&[], furnish);
        let before = snapshot(&scene.root);
        // Once this is answered, the threads are known.
        at_desk(&scene, "ls by-thread").ok();
        at_desk(&scene, script).fails(1, error);
        let why = at_desk(&scene, "cat .st/why").ok();
        assert!(why.starts_with(&format!("refused ({rule})")) && why.contains(words), "{script}\n{why}");
        assert!(why.contains("s ago)\n") && !why.contains(scene.mount.path.to_str().unwrap()), "{why}");
        assert_eq!(snapshot(&scene.root), before, "{script}");
        at_desk(&scene, why.lines().last().unwrap()).ok();
        assert_eq!(scene.names(""), ["alice", "bob", "carol", "dave"], "{why}");
    }
}

#[test]
fn a_header_may_name_those_who_get_a_copy() {
    let scene = Scene::with(&[], furnish);
    at_desk(&scene, "printf '%s\\n' --- 'from: Alice' 'to: Bob and the team' 'cc: alice' --- hi > bob/inbox/x.md").ok();
    assert_eq!((scene.texts("bob/inbox").len(), scene.rules()), (1, vec![]));
}

#[test]
fn a_message_with_an_id_of_its_own_gains_a_sender_and_is_otherwise_untouched() {
    let scene = Scene::new();
    at_desk(&scene, "echo hi > bob/inbox/$ONE.md; printf -- '---\\nFrom:  alice\\n---\\nhi' > bob/inbox/$TWO.md").ok();
    assert_eq!(scene.texts("bob/inbox"), [&message("alice", "hi"), "---\nFrom:  alice\n---\nhi"]);
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn a_file_tools_edit_of_what_it_just_sent_fails_and_sends_nothing() {
    let tool = "import os, sys, time
def write(name, text):
    if sys.argv[1] == 'in place': open(name, 'w').write(text)
    else: open(name + '.tmp.1.2', 'w').write(text); os.rename(name + '.tmp.1.2', name)
    os.stat(name)
name = 'bob/inbox/x.md'
write(name, 'one\\n'); write(name, 'two\\n')
exec(sys.argv[2])
write(name, open(name).read().replace('two', 'edited'))";
    for way in ["in place", "renaming"] {
        for between in ["", "assert open(name).read() == 'two\\n'", "time.sleep(1.1)"] {
            let scene = Scene::new();
            let mut python = scene.command("python3");
            python
                .current_dir(scene.mount.path.join("@alice"))
                .args(["-c", tool, way, between])
                .run()
                .fails(1, "[Errno");
            assert_eq!(scene.texts("bob/inbox"), [message("alice", "one"), message("alice", "two")], "{way} {between}");
            let sent = format!("already sent as bob/inbox/{}", scene.names("bob/inbox")[1]);
            assert!(at_desk(&scene, "cat .st/why").ok().contains(&sent), "{way} {between}");
        }
    }
}

#[test]
fn last_never_names_an_earlier_message_while_a_later_one_has_not_gone() {
    for (script, why) in [
        (": > bob/inbox/y.md", "It is empty"),
        ("echo --- > bob/inbox/y.md", "header is not closed"),
        ("echo x > bob/inbox/y.tmp", "kept as a draft"),
        ("echo x > bob/inbox/y.bak", "in a few seconds"),
        ("! bash -c 'exec > bob/inbox/y.md; echo half; kill -9 $$'", "killed"),
        ("! printf '%s\\n' --- 'from: bob' --- > bob/inbox/y.md", "sender-mismatch"),
    ] {
        let scene = Scene::new();
        assert_eq!(
            at_desk(&scene, &format!("echo hi > bob/inbox/x.md; test -s .st/last; {script}; cat .st/last")).ok(),
            ""
        );
        assert!(at_desk(&scene, "cat .st/why").ok().contains(why), "{script}");
        assert_eq!(at_desk(&scene, "echo next > bob/inbox/z.md; tail -n 1 $(cat .st/last)").ok(), "next\n");
    }
}

#[test]
fn a_refusal_by_access_alone_is_explained_and_not_logged() {
    let scene = Scene::with(&[], furnish);
    let why = at_desk(&scene, "test ! -w alice/inbox/$ONE.md; cat .st/why").ok();
    assert!(why.contains("cannot be written") && why.contains(&format!("re-{ONE}.md")), "{why}");
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn no_hint_at_the_top_makes_an_agent_of_a_stray_name() {
    let scene = Scene::new();
    for slip in ["echo hi > bbo/inbox/x.md", "mkdir node_modules", "cat .st/wait/bbo", "echo hi > bob,bbo/inbox/x.md"] {
        assert_eq!(scene.alice(&format!("! {slip}; eval \"$(tail -n 1 .st/why)\"")), "alice\nbob\n", "{slip}");
    }
}
