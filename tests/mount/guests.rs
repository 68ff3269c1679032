//! The plain tree's modes and groups hold through the mount.

use crate::support::{Run, snapshot};
use crate::{AS_GUEST, ONE, Scene, THREE, TWO, message};

/// A root that a guest may write, in which `lock` has then closed something.
fn shared(lock: &str) -> Scene {
    Scene::with(&["--allow-other"], |sandbox| {
        sandbox.write(format!("alice/inbox/{ONE}.md"), message("bob", "public"));
        let header = format!("---\nfrom: alice\nsubject: secret\nin-reply-to: {ONE}.md\n---\n");
        sandbox.write(format!("bob/inbox/{TWO}.md"), format!("{header}secret\n"));
        sandbox.write(format!("bob/inbox/{THREE}.md"), "---\nfrom: alice\nsubject: secret\n---\n");
        sandbox.write("bob/tasks/t.md", "---\nstatus: todo\n---\n# secret\n");
        sandbox.bash(&format!("cd $ST_ROOT; chmod 755 ..; chmod -R a+rwX .; {lock}")).run().ok();
    })
}

const READS: &[&str] = &[
    "cat bob/inbox/$TWO.md",
    "cat bob/tasks/t.md",
    "cat unread/bob/$TWO.md",
    "cat by-thread/$ONE/$TWO.md",
    "cat by-thread/$ONE/transcript",
    "ls by-thread",
    "readlink by-thread/$THREE",
    "cat .st/sent/alice/$TWO.md",
    "cat tasks/todo/bob.t.md",
    "cat overview",
];
const LISTINGS: &[&str] = &[
    "ls bob/inbox",
    "ls bob/tasks",
    "ls unread/bob",
    "ls by-thread/$ONE/",
    "ls .st/sent/alice",
    "ls tasks/todo",
    "cat .st/wait/bob",
    "cat .st/reply/$ONE",
];

#[test]
fn a_guest_reads_and_lists_nothing_that_the_plain_trees_modes_deny_it() {
    let everything = [READS, LISTINGS].concat();
    for (lock, commands, secrets) in [
        ("chmod 700 bob", &everything[..], &["secret", TWO, "t.md"][..]),
        ("chmod 700 bob/inbox bob/tasks", &everything, &["secret", TWO, "t.md"]),
        ("chmod 600 bob/inbox/* bob/tasks/*", READS, &["secret"]),
    ] {
        let scene = shared(lock);
        let shows = |user: &str, command: &str| {
            let said = scene.shell("bob", &format!("{user} {command}")).run().stdout;
            secrets.iter().any(|secret| said.contains(secret))
        };
        // A guest's wait for what it may not see need never end.
        let guest = format!("timeout 2 {AS_GUEST}");
        let leaks = commands.iter().filter(|command| {
            let before = shows(&guest, command);
            assert!(shows("", command), "{command} shows its owner nothing");
            // The owner has filled the kernel's cache by now.
            before || shows(&guest, command)
        });
        assert_eq!(leaks.collect::<Vec<_>>(), [&""; 0], "{lock}");
        let public = format!("{AS_GUEST} cat alice/inbox/$ONE.md unread/alice/$ONE.md .st/sent/bob/$ONE.md");
        assert_eq!(scene.alice(&public), message("bob", "public").repeat(3));
    }
}

#[test]
fn a_guest_moves_no_mail_out_of_a_folder_that_is_closed_to_it() {
    for lock in ["chmod 700 bob", "chmod 700 bob/inbox"] {
        let scene = shared(lock);
        let before = snapshot(&scene.root);
        let script = format!("ls -l bob/inbox bob/archive; {AS_GUEST} mv bob/inbox/$TWO.md bob/archive/$TWO.md");
        scene.shell("bob", &script).run().fails(1, "Permission denied");
        assert_eq!(snapshot(&scene.root), before);
        scene.alice(&format!("{AS_GUEST} mv alice/inbox/$ONE.md alice/archive/"));
    }
}

#[test]
fn mail_of_any_size_gets_the_group_of_a_setgid_inbox() {
    let script = "chgrp 4321 $ST_ROOT/bob/inbox; chmod g+s $ST_ROOT/bob/inbox
                  head -c 3000000 /dev/urandom > bob/inbox/$ONE.bin; echo hi > bob/inbox/$ONE.md
                  sync bob/inbox; stat -c %g $ST_ROOT/bob/inbox/*";
    assert_eq!(Scene::new().alice(script), "4321\n4321\n");
}

#[test]
fn a_send_to_a_folder_that_the_daemon_cannot_write_is_refused_at_once() {
    let scene = Scene::under("setpriv --bounding-set=-dac_override", &[]);
    scene.alice("chmod 555 $ST_ROOT/bob/inbox; echo hi > alice/inbox/.draft; test ! -w bob/inbox; test -w alice/inbox");
    for call in
        ["os.open, 'bob/inbox/x.md', os.O_WRONLY | os.O_CREAT", "os.rename, 'alice/inbox/.draft', 'bob/inbox/x.md'"]
    {
        assert_eq!(scene.python(&format!("attempt({call})")), "EACCES\n");
        let why = scene.alice("cat .st/why");
        assert!(why.starts_with("refused") && why.lines().last().unwrap().contains("bob/inbox"), "{why}");
    }
    scene.alice("chmod 755 $ST_ROOT/bob/inbox; test -w bob/inbox; mv alice/inbox/.draft bob/inbox/x.md");
    assert_eq!((scene.texts("bob/inbox"), scene.set_aside()), (vec![message("alice", "hi")], vec![]));
}

#[test]
fn a_guests_commands_go_through_the_mount_whichever_root_it_names() {
    let scene = shared("chmod -R go-w *");
    for root in ["$ST_ROOT", "$PWD", "$PWD/@bob"] {
        scene.alice(&format!(
            "cp $(which st) ../copy; ST_ROOT={root} ST_AGENT=bob {AS_GUEST} ../copy message send alice -m hi"
        ));
    }
    assert_eq!(scene.texts("alice/inbox")[1..], vec![message("bob", "hi"); 3]);
    assert_eq!(scene.alice(&format!("{AS_GUEST} ../copy run --as erin -- cat erin/status")), "available\n");
    assert_eq!(scene.alice("cat erin/status; find $ST_ROOT -user 65534"), "offline\n");
}
