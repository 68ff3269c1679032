//! Files whose names a tool might have chosen: which go, when, and what their author is shown meanwhile.

use rustix::process::Signal;

use crate::support::{Run, eventually};
use crate::{ONE, Scene, message};

#[track_caller]
fn at_desk(scene: &Scene, script: &str) -> String {
    scene.anonymous(&format!("cd @alice; {script}")).run().ok()
}

/// Each attachment in an inbox as `<name>: <text>`, sorted.
fn attached(scene: &Scene, agent: &str) -> Vec<String> {
    let names = scene.names(format!("{agent}/inbox")).into_iter().filter(|name| &name[20..] != ".md");
    let show = |name: String| format!("{}: {}", &name[21..], scene.read(format!("{agent}/inbox/{name}")).trim());
    let mut files: Vec<_> = names.map(show).collect();
    files.sort();
    files
}

/// Returns once every doubtful file that is going to go has gone, as a later one shows.
fn let_doubts_pass(scene: &Scene) {
    at_desk(scene, "touch alice/inbox/last.log");
    eventually("the last one has gone", || attached(scene, "alice") == ["last.log: "]);
    at_desk(scene, "sync .");
}

#[test]
fn every_file_that_is_copied_arrives() {
    let scene = Scene::new();
    let script = "mkdir ~/files; (cd ~/files; touch empty.log
        for name in sedan.jpg tmpl.html Makefile LICENSE schema.new main.c main.c.orig db.bak tmp.txt; do echo $name > $name; done)
        cp ~/files/* bob/inbox/; ls bob/inbox | grep -v md$ | cut -d . -f 2- | head -n 5";
    assert_eq!(at_desk(&scene, script), "LICENSE\nMakefile\nmain.c\nsedan.jpg\ntmpl.html\n");
    let_doubts_pass(&scene);
    let mut expected: Vec<_> = "LICENSE Makefile db.bak main.c main.c.orig schema.new sedan.jpg tmp.txt tmpl.html"
        .split(' ')
        .map(|name| format!("{name}: {name}"))
        .chain(["empty.log: ".into()])
        .collect();
    expected.sort();
    assert_eq!(attached(&scene, "bob"), expected);
    assert_eq!(scene.names("bob/inbox").len(), 2 * expected.len());
    assert_eq!((scene.waiting("alice"), scene.set_aside(), scene.rules()), (vec![], vec![], vec![]));
    assert!(!at_desk(&scene, "cat INBOX .st/why").contains("not sent"));
    scene.shell("alice", "cp ~/files/sedan.jpg bob/inbox/").run().fails(1, "Operation not permitted");
}

#[test]
fn a_doubtful_file_goes_to_a_group_and_as_a_reply() {
    let scene = Scene::with(&[], crate::desks::team);
    scene.write(format!("alice/archive/{ONE}.md"), message("bob", "send it"));
    at_desk(&scene, "echo a > carol,dave/inbox/db.bak; echo b > alice/inbox/re-$ONE.x.orig");
    scene.anonymous("echo c > @alice/bob/inbox/re-zzzzzz.x.orig").run().fails(1, "Operation not permitted");
    let_doubts_pass(&scene);
    assert_eq!(
        ["bob", "carol", "dave"].map(|agent| attached(&scene, agent)),
        [["x.orig: b"], ["db.bak: a"], ["db.bak: a"]]
    );
    assert!(scene.texts("bob/inbox")[0].contains(&format!("in-reply-to: {ONE}.md")));
}

#[test]
fn a_tool_sends_its_file_once_and_none_of_its_own() {
    let scene = Scene::new();
    let vim = "vim -u NONE -N -es -c 'set backupskip= updatecount=200 backup backupext=.bak";
    let scripts = [
        "touch F; echo new >> F",
        "echo old > F.new; echo new > F.new; mv F.new F",
        "echo gone > F.bak; rm F.bak; echo new > F",
        "echo new > .draft.$$; mv .draft.$$ F",
        "echo old > F.new; sed -i s/old/new/ F.new; mv F.new F",
        "echo old > F.new; sed -i.bak s/old/new/ F.new; mv F.new F",
        "echo old > F.new; sed -i.old s/old/new/ F.new; mv F.new F",
        "echo old > F.new; perl -i -pe s/old/new/ F.new; mv F.new F",
        "echo old > F.new; cp --backup ~/new F.new; mv F.new F",
        "echo old > F.new; cp --backup=numbered ~/new F.new; mv F.new F",
        "echo old > F.new; cp --backup --suffix=.orig ~/new F.new; mv F.new F",
        "echo old > F.new; patch -b F.new ~/change; mv F.new F",
        "patch -b F ~/creation",
        "t=$(mktemp -p .); echo new > $t; mv $t F",
        "t=$(mktemp F.a1XXXXXX); echo new > $t; mv $t F",
        "python3 -c 'import os, tempfile; d, t = tempfile.mkstemp(\".txt\", dir=\".\"); os.write(d, b\"new\"); os.close(d); os.rename(t, \"F\")'",
        "rsync -a ~/new F",
        &format!("{vim} backupcopy=yes' -c 'e F' -c 'normal iold' -c w -c s/old/new/ -c wq"),
        &format!("{vim} backupcopy=no' -c 'e F' -c 'normal iold' -c w -c s/old/new/ -c wq"),
    ];
    at_desk(
        &scene,
        "cd; echo old > old; echo new > new; ! diff -u old new > change; ! diff -u /dev/null new > creation",
    );
    let name = |number: usize| format!("{number:02}.txt");
    for (number, script) in scripts.iter().enumerate() {
        at_desk(&scene, &format!("cd bob/inbox; {}", script.replace('F', &name(number))));
    }
    let_doubts_pass(&scene);
    let expected: Vec<_> = (0..scripts.len()).map(|number| format!("{}: new", name(number))).collect();
    assert_eq!((attached(&scene, "bob"), scene.set_aside()), (expected, vec![]));
}

#[test]
fn a_doubtful_file_waits_for_its_editor() {
    for (editor, keys, quit) in [
        ("vim -u NONE -N", ["ione", "Escape", ":w", "Enter"], [":q", "Enter"]),
        ("nano --ignorercfiles --locking --backup", ["one", "C-o", "Enter", "End"], ["C-x", ""]),
    ] {
        let scene = Scene::new();
        let socket = scene.home.join("tmux");
        let tmux = |words: &[&str]| scene.command("tmux").arg("-S").arg(&socket).args(words).run();
        let path = "~/st/@alice/bob/inbox/x.new";
        tmux(&["new-session", "-d", &format!("touch {path}; timeout --foreground 60 {editor} {path}")]).ok();
        eventually("the editor has taken its lock", || at_desk(&scene, "cat INBOX").contains("when its editor quits"));
        let_doubts_pass(&scene);
        tmux(&[&["send-keys"], &keys[..]].concat()).ok();
        eventually("the editor has saved", || scene.waiting("alice").contains(&"one\n".into()));
        assert_eq!(attached(&scene, "bob"), [""; 0], "{editor}");
        tmux(&[&["send-keys"], &quit[..]].concat());
        eventually("it has gone", || !scene.names("bob/inbox").is_empty());
        assert_eq!(attached(&scene, "bob"), ["x.new: one"], "{editor}");
    }
}

#[test]
fn an_empty_file_whose_writer_was_killed_is_not_sent() {
    let scene = Scene::new();
    at_desk(&scene, "! bash -c 'exec > bob/inbox/out.log; kill -9 $$'");
    let_doubts_pass(&scene);
    assert_eq!(scene.names("bob/inbox"), [""; 0]);
}

#[test]
fn a_doubtful_file_goes_when_the_mount_ends() {
    let mut scene = Scene::new();
    at_desk(&scene, "cd bob/inbox; echo a > db.bak; touch empty.log; echo b > .draft");
    scene.mount.stop(Signal::TERM).ok();
    assert_eq!(attached(&scene, "bob"), ["db.bak: a", "empty.log: "]);
    assert_eq!(scene.names("alice/inbox"), [""; 0]);
}

#[test]
fn what_waits_is_named_at_the_foot_of_its_authors_inbox() {
    let scene = Scene::with(&[], |sandbox| sandbox.write(format!("alice/inbox/{ONE}.md"), message("bob", "hi")));
    scene.alice("echo a > bob/inbox/x.tmp");
    let inbox =
        at_desk(&scene, "echo a > bob/inbox/$'.a\\tb'; touch bob/inbox/x.md; echo a > bob/inbox/db.bak; cat INBOX");
    let (row, foot) = inbox.split_once('\n').unwrap();
    assert!(row.starts_with(ONE), "{inbox}");
    let expected = "not sent yet: bob/inbox/x.tmp, written at the top of the mount, goes only if you rename it
not sent yet: $'bob/inbox/.a\\011b' goes only if you rename it
not sent yet: bob/inbox/x.md goes once something is written in it
not sent yet: bob/inbox/db.bak goes in a few seconds
";
    assert_eq!(foot, expected);
    assert!(!scene.alice("cat @bob/INBOX").contains("not sent"));
    let last = at_desk(&scene, "for n in {1..60}; do echo a > bob/inbox/.$n; done; tail -n 1 INBOX");
    assert_eq!(last, "more are not sent yet: ls .st/drafts/alice\n");
    assert_eq!(at_desk(&scene, "rm -f .st/drafts/alice/*; grep -vc $'\\t' INBOX || :"), "0\n");
}

#[test]
fn a_file_that_is_touched_and_then_filled_from_another_pid_namespace_goes_once() {
    let scene = Scene::under("unshare --pid --fork --kill-child", &[]);
    at_desk(&scene, "cd bob/inbox; touch a.log b.new; echo a >> a.log; echo b >> b.new; mv b.new b.log");
    let_doubts_pass(&scene);
    assert_eq!(attached(&scene, "bob"), ["a.log: a", "b.log: b"]);
}

#[test]
fn the_author_of_a_doubtful_file_is_told_if_a_crash_comes_first() {
    let mut scene = Scene::new();
    at_desk(&scene, "echo a > bob/inbox/db.bak");
    scene.mount.stop(Signal::KILL);
    let again = scene.mount_at(&scene.home.join("again"), &[]);
    scene.bash("eval \"$(tail -n 1 alice/inbox/*)\"").current_dir(again.path.join("@alice")).run().ok();
    eventually("it has gone", || attached(&scene, "bob") == ["db.bak: a"]);
}
