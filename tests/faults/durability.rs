//! However slow the disk, bytes reach it before any name does.

use std::path::Path;

use crate::strace::Tracer;
use crate::support::{Run, Sandbox};

const ID: &str = "1780000000001-aaaaaa";
/// Each call is logged when it returns, so the log has the order in which they took effect.
const SLOW_DISK: &[&str] = &[
    "--successful-only",
    "--string-limit=200",
    "--trace=fsync,fdatasync,link,linkat,rename,renameat,renameat2",
    "--inject=fsync,fdatasync:delay_enter=200ms",
];

/// Runs a script in a mount with a slow disk. Returns what it printed, and the names that it gave in the plain tree,
/// in order. Fails if one was given before a file had been synced for it.
#[track_caller]
fn on_a_slow_disk(script: &str) -> (String, Vec<String>) {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    sandbox.write("alice/tasks/t.md", "old\n");
    let tracer = Tracer(&sandbox);
    let (mount, mut said) = (tracer.mount(), String::new());
    let log = tracer.all_during(&mount, SLOW_DISK, || {
        said = sandbox.bash(&format!("cd st; {script}; sync .")).env("ID", ID).run().ok();
    });
    let (mut synced, mut names) = (0, Vec::new());
    for line in log.lines() {
        if line.contains("sync(") {
            synced += usize::from(!Path::new(line.split(['<', '>']).nth(1).unwrap()).is_dir());
        } else if line.contains(sandbox.root.to_str().unwrap()) {
            let name = line.rsplit('"').nth(1).unwrap();
            names.extend((!name.contains(".st.tmp")).then(|| name.to_owned()));
            assert!(names.len() <= synced, "{script}: {name} was not synced first\n{log}");
        }
    }
    (said, names)
}

#[test]
fn nothing_gets_its_name_before_its_data_is_synced_and_yet_it_shows_after_its_close() {
    let sent = |reader: &str| format!("echo hi > bob/inbox/x.md; {reader} | grep -c '^[0-9]\\|^hi\\|^bob/'");
    let scripts = [
        sent("ls bob/inbox"),
        sent("ls unread/bob"),
        sent("ls .st/sent/alice"),
        sent("cat by-thread/*/transcript"),
        sent("cat .st/last"),
        // With no socket timeouts: a traced daemon on a busy machine is slow enough to be taken for a stopped one.
        sent("strace -o /dev/null --inject=setsockopt:retval=0 st message ls bob"),
        "echo hi > bob/inbox/x.md; cut -f3 members/bob".into(),
        "head -c 3000000 /dev/urandom > bob/inbox/$ID.bin; ls bob/inbox | wc -l".into(),
        "echo 1 > alice/name; cat alice/name".into(),
        "echo busy > alice/status; grep -c busy alice/status".into(),
        "echo busy > alice/.new; mv alice/.new alice/status; grep -c busy members/alice".into(),
        "echo 1 > alice/tasks/t.tmp; mv alice/tasks/t.tmp alice/tasks/t.md; cat alice/tasks/t.md".into(),
        "echo 1 > alice/tasks/u.md; mv alice/tasks/u.md alice/tasks/t.md; cat alice/tasks/t.md".into(),
    ];
    std::thread::scope(|scope| {
        for script in &scripts {
            scope.spawn(move || {
                let (said, names) = on_a_slow_disk(script);
                assert_eq!((&*said, names.len()), ("1\n", 1), "{script}");
            });
        }
    });
}

#[test]
fn no_message_overtakes_its_attachment() {
    let [small, large] = ["echo hi", "seq 300000"];
    for (attachment, ending, message) in [(small, "txt", large), (large, "txt", small), (small, "conf.orig", large)] {
        // The first message keeps the way for small files busy.
        let script = format!("cd bob/inbox; echo hi > x.md; {attachment} > $ID.{ending}; {message} > $ID.md");
        let (_, mut names) = on_a_slow_disk(&script);
        names.retain(|name| name.starts_with(ID));
        assert_eq!(names, [format!("{ID}.{ending}"), format!("{ID}.md")], "{script}");
    }
}
