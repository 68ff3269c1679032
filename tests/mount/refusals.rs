//! Each way to break the tree is refused with its errno, its rule, and a hint that works.

use crate::support::{Run, Sandbox, snapshot};
use crate::{ONE, Scene, THREE, TWO, message};

const EPERM: &str = "Operation not permitted";
const EACCES: &str = "Permission denied";
const EINVAL: &str = "Invalid argument";
const EEXIST: &str = "File exists";
const EROFS: &str = "Read-only file system";
const EFBIG: &str = "File too large";

const EXCHANGE: &str = "python3 -c 'import ctypes, os, sys
libc = ctypes.CDLL(None, use_errno=True)
libc.renameat2(-100, sys.argv[1].encode(), -100, sys.argv[2].encode(), 2)
sys.exit(os.strerror(ctypes.get_errno()))' bob/inbox/$ONE.md bob/archive/$TWO.md";

/// What alice tries, the error that she gets, and the rule.
const ROWS: &[(&str, &str, &str)] = &[
    ("mv bob/inbox/$THREE.md bob/archive/", EEXIST, "divergent-twin"),
    ("mv bob/inbox/$ONE.md bob/inbox/other.md", EPERM, "archive-only-rename"),
    ("mv bob/inbox/$ONE.md bob/archive/other.md", EPERM, "archive-only-rename"),
    ("mv bob/inbox/$ONE.md bob/inbox/.hidden", EPERM, "archive-only-rename"),
    ("mv bob/inbox/$ONE.md alice/archive/", EPERM, "archive-only-rename"),
    ("mv bob/inbox/$ONE.md alice/inbox/", EPERM, "archive-only-rename"),
    ("mv bob/archive/$TWO.md bob/inbox/", EPERM, "archive-only-rename"),
    (EXCHANGE, EPERM, "archive-only-rename"),
    ("echo x > bob/archive/new.md", EPERM, "archive-only-rename"),
    ("echo x > bob/archive/.draft", EPERM, "archive-only-rename"),
    ("echo x > bob/inbox/$ONE.md", EPERM, "immutable"),
    ("echo x >> bob/inbox/$ONE.md", EPERM, "immutable"),
    ("echo x >> bob/inbox/$ONE.json", EPERM, "immutable"),
    ("echo x >> bob/inbox/notes.md", EPERM, "immutable"),
    ("echo x > bob/archive/$TWO.md", EPERM, "immutable"),
    ("truncate -s 0 bob/inbox/$ONE.md", EPERM, "immutable"),
    ("sed -i s/hi/ho/ bob/inbox/$ONE.md", EPERM, "immutable"),
    ("chmod 600 bob/inbox/$ONE.md", EPERM, "immutable"),
    ("touch bob/inbox/$ONE.md", EPERM, "immutable"),
    ("echo x >> alice/resources/$ONE.md", EPERM, "immutable"),
    ("echo x >> alice/context/decisions/$ONE.md", EPERM, "immutable"),
    ("echo x >> alice/journal/1780000000000-day.md", EPERM, "immutable"),
    ("echo x >> alice/name", EPERM, "immutable"),
    ("echo x >> alice/context/now.md", EPERM, "immutable"),
    ("echo x | dd of=alice/context/now.md conv=notrunc bs=1 seek=1", EPERM, "immutable"),
    ("rm bob/inbox/$ONE.md", EPERM, "no-delete"),
    ("rm bob/archive/$TWO.md", EPERM, "no-delete"),
    ("rm alice/journal/*", EPERM, "no-delete"),
    ("rm alice/status", EPERM, "no-delete"),
    ("rm alice/name", EPERM, "no-delete"),
    ("rm alice/context/now.md", EPERM, "no-delete"),
    ("rmdir alice/inbox", EPERM, "no-delete"),
    ("rmdir bob", EPERM, "no-delete"),
    ("mv alice carol", EPERM, "no-delete"),
    ("mv alice/tasks alice/old", EPERM, "no-delete"),
    ("mkdir Carol", EINVAL, "agent-name"),
    ("mkdir busy", EINVAL, "agent-name"),
    ("mkdir @unread", EINVAL, "agent-name"),
    ("echo 'not a name' > .st/me", EINVAL, "agent-name"),
    ("echo sleeping > alice/status", EINVAL, "status-value"),
    ("echo unknown > alice/status", EINVAL, "status-value"),
    ("echo > alice/status", EINVAL, "status-value"),
    ("{ echo busy; echo more; } > alice/status", EINVAL, "status-value"),
    ("sed -i s/away/gone/ alice/status", EINVAL, "status-value"),
    ("echo 'no url here' > alice/resources/link.md", EINVAL, "resource-url"),
    ("echo busy > bob/status", EACCES, "owner-only"),
    ("echo Bob > bob/name", EACCES, "owner-only"),
    ("echo x >> bob/tasks/fix.md", EACCES, "owner-only"),
    ("echo x > bob/tasks/new.md", EACCES, "owner-only"),
    ("rm bob/tasks/fix.md", EACCES, "owner-only"),
    ("mkdir bob/journal", EACCES, "owner-only"),
    ("echo x > bob/inbox/note.txt", EPERM, "layout"),
    ("cp ~/report.pdf bob/inbox/", EPERM, "layout"),
    ("echo x > alice/journal/note.txt", EPERM, "layout"),
    ("echo x > alice/notes.md", EPERM, "layout"),
    ("echo x > stray.md", EPERM, "layout"),
    ("echo x >> alice/.extra/file", EPERM, "layout"),
    ("mkdir alice/stuff", EPERM, "layout"),
    ("mkdir bob/inbox/folder", EPERM, "layout"),
    ("ln -s $ONE.md bob/inbox/link.md", EPERM, "layout"),
    ("ln bob/inbox/$ONE.md bob/inbox/link.md", EPERM, "layout"),
    ("mkfifo bob/inbox/pipe.md", EPERM, "layout"),
    ("rm unread/bob/$ONE.md", EROFS, "read-only-view"),
    ("mv unread/bob/$ONE.md bob/archive/", EROFS, "read-only-view"),
    ("echo x > unread/bob/new.md", EROFS, "read-only-view"),
    ("echo x > by-thread/$ONE/new.md", EROFS, "read-only-view"),
    ("echo x >> by-thread/$ONE/transcript", EROFS, "read-only-view"),
    ("echo busy > members/alice", EROFS, "read-only-view"),
    ("mv tasks/todo/alice.fix.md tasks/done/", EROFS, "read-only-view"),
    ("mkdir by-thread/new", EROFS, "read-only-view"),
    ("echo x > README.md", EROFS, "read-only-view"),
    ("cd ~; echo x > big.md; truncate -s 65M st/bob/inbox/big.md", EFBIG, "limit"),
    ("truncate -s 17G bob/inbox/$TWO.bin", EFBIG, "limit"),
];

fn furnish(sandbox: &Sandbox) {
    for (path, text) in [
        (format!("bob/inbox/{ONE}.md"), message("alice", "hi")),
        (format!("bob/inbox/{ONE}.json"), "{}".into()),
        (format!("bob/archive/{TWO}.md"), message("alice", "done")),
        (format!("bob/inbox/{THREE}.md"), message("alice", "one text")),
        (format!("bob/archive/{THREE}.md"), message("alice", "another")),
        (format!("alice/resources/{ONE}.md"), "---\nurl: \"https://example.com\"\n---\n".into()),
        (format!("alice/context/decisions/{ONE}.md"), "- so be it\n".into()),
    ] {
        sandbox.write(path, text);
    }
    for path in [
        "bob/inbox/notes.md",
        "alice/journal/1780000000000-day.md",
        "alice/name",
        "alice/context/now.md",
        "alice/.extra/file",
    ] {
        sandbox.write(path, "text\n");
    }
    for agent in ["alice", "bob"] {
        sandbox.write(format!("{agent}/tasks/fix.md"), "---\nstatus: todo\n---\n# fix\n");
    }
    sandbox.write("alice/status", "away\n");
    std::fs::write(sandbox.home.join("report.pdf"), "%PDF").unwrap();
}

#[test]
fn each_refusal_has_its_errno_and_rule_and_leaves_the_tree_unchanged() {
    let scene = Scene::with(&[], furnish);
    let before = snapshot(&scene.root);
    for (script, error, rule) in ROWS {
        let ran = scene.shell("alice", script).run();
        assert!(!ran.status.success() && ran.stderr.contains(error), "expected {error}\n{ran}");
        let why = scene.alice("sync .; cat .st/why");
        assert!(why.starts_with(&format!("refused ({rule}): ")) && why.lines().count() == 3, "{script}\n{why}");
        assert_eq!(snapshot(&scene.root), before, "{script}");
    }
}

#[test]
fn the_command_in_each_hint_succeeds() {
    let scene = Scene::with(&[], furnish);
    for (script, ..) in ROWS {
        scene.shell("alice", script).run();
        let hint = scene.alice("tail -n 1 .st/why");
        assert!(hint.contains(scene.path().to_str().unwrap()), "{script}\n{hint}");
        scene.bash(&hint).env("ST_AGENT", "alice").run().ok();
        // Puts back what the hint archived or trimmed, for the next row.
        scene.alice("sync .; cd $ST_ROOT; rm -f bob/archive/{$ONE,notes}.md");
        furnish(&scene);
    }
    assert_eq!(scene.set_aside(), [""; 0]);
}

#[test]
fn a_recipient_who_appends_to_a_message_is_shown_how_to_reply() {
    let scene = Scene::with(&[], furnish);
    scene.shell("bob", "echo yes >> bob/inbox/$ONE.md || eval \"$(tail -n 1 .st/why)\"").run().ok();
    assert_eq!(scene.texts("alice/inbox"), [crate::reply("bob", ONE, "your text")]);
}

#[test]
fn an_unknown_caller_may_not_delete_a_task_until_it_says_who_it_is() {
    let scene = Scene::with(&[], furnish);
    scene.anonymous("rm alice/resources/*").run().fails(1, EACCES);
    scene.anonymous("rm alice/tasks/fix.md").run().fails(1, EACCES);
    scene.anonymous("eval \"$(tail -n 1 .st/why)\"; test ! -e alice/tasks/fix.md").run().ok();
}

#[test]
fn removing_the_whole_mount_removes_only_the_callers_own_tasks_and_resources() {
    let scene = Scene::with(&[], furnish);
    let mut expected = snapshot(&scene.root);
    scene.anonymous("cd; rm -rf st").run().fails(1, EPERM);
    assert_eq!(snapshot(&scene.root), expected);

    scene.shell("alice", "cd; rm -rf st").run().fails(1, EPERM);
    expected.retain(|path, bytes| {
        bytes.is_none() || !path.starts_with("alice/tasks") && !path.starts_with("alice/resources")
    });
    assert_eq!(snapshot(&scene.root), expected);
}

#[test]
fn the_4097th_draft_is_refused() {
    let scene = Scene::new();
    scene
        .shell("alice", "for n in {1..4096}; do : > bob/inbox/.$n; done; echo made; : > bob/inbox/.more")
        .run()
        .fails(1, "No space left");
    scene.alice("rm bob/inbox/.4096; echo hi > bob/inbox/x.md");
    assert_eq!((scene.texts("bob/inbox").len(), scene.rules()), (1, vec!["refused limit".to_owned()]));
}

#[test]
fn one_of_eight_racing_archivers_wins() {
    let scene = Scene::new();
    let script = "for n in {1..20}; do echo $n > bob/inbox/x.md; path=$(cat .st/last)
                    for racer in {1..8}; do (mv $path bob/archive/ 2> ~/$n.$racer.error && echo won) & done; wait; echo next; done; cat ~/*.error >&2";
    let ran = scene.shell("alice", script).run();
    assert_eq!(ran.ok(), "won\nnext\n".repeat(20));
    assert!(ran.stderr.lines().all(|line| line.ends_with("No such file or directory")), "{ran}");
    assert_eq!((scene.names("bob/archive").len(), scene.rules()), (20, vec![]));
}

#[test]
fn access_tells_the_truth_and_copies_are_editable() {
    let scene = Scene::with(&[], furnish);
    scene.alice(
        "for path in bob/inbox alice/status alice/tasks/fix.md alice/context/now.md; do test -w $path; done
         for path in bob/inbox/$ONE.md bob/status bob/tasks bob/tasks/fix.md unread/bob members/bob; do test ! -w $path; done
         test $(stat -c %a bob/inbox/$ONE.md) = $(stat -c %a $ST_ROOT/bob/inbox/$ONE.md)
         test $(stat -f -c %b .) = $(stat -f -c %b $ST_ROOT)",
    );
    assert_eq!(scene.alice("cat alice/.extra/file"), "text\n");
    assert_eq!(scene.rules(), [""; 0]);
}

#[test]
fn a_read_only_mount_refuses_every_change_and_sweeps_nothing() {
    let scene = Scene::with(&["--read-only"], |sandbox| {
        furnish(sandbox);
        sandbox.write(format!("bob/inbox/{TWO}.md"), message("alice", "done"));
    });
    let before = snapshot(&scene.root);
    for script in [
        "echo x > bob/inbox/x.md",
        "mv bob/inbox/$ONE.md bob/archive/",
        "mkdir carol",
        "echo busy > alice/status",
        "rm alice/tasks/*",
    ] {
        scene.shell("alice", script).run().fails(1, EROFS);
    }
    assert!(!scene.alice("ls bob/inbox unread/bob; test ! -e bob/inbox/$TWO.md").contains(TWO));
    assert_eq!(snapshot(&scene.root), before);
}

#[test]
fn rm_and_mv_ask_an_ordinary_user_nothing_at_a_terminal() {
    let scene = Scene::with(&[], furnish);
    scene.alice("sh -c 'exec > bob/inbox/x.md; echo half; kill -9 $$' || true; echo draft > bob/inbox/.waits");
    assert_eq!((scene.set_aside().len(), scene.waiting("alice").len()), (1, 1));
    for (command, said) in [
        ("rm .st/undelivered/* .st/drafts/alice/* alice/resources/$ONE.md", ""),
        ("rm bob/inbox/$ONE.md", "no-delete"),
        ("rm -r @alice/bob/archive", "no-delete"),
        ("rm unread/bob/$ONE.md", "read-only-view"),
        ("mv bob/inbox/$THREE.md bob/archive/", "divergent-twin"),
    ] {
        let script = format!("script -qec 'unshare --map-user=1000 {command}' /dev/null < /dev/null || cat .st/why");
        let screen =
            scene.alice(&script.replace("cat .st", if command.contains('@') { "cat @alice/.st" } else { "cat .st" }));
        assert!(!screen.contains('?') && screen.contains(said) && screen.is_empty() == said.is_empty(), "{screen}");
    }
    assert_eq!(
        (scene.set_aside().len(), scene.waiting("alice").len(), scene.names("alice/resources").len()),
        (0, 0, 0)
    );
}
