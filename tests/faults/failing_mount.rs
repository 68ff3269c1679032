//! Each system call of one of the daemon's threads fails in turn, and then is the moment of its death.

use std::fs::{self, File};
use std::path::Path;

use smalltalk_store::MessageId;
use smalltalk_store::mounts::read_control;

use crate::letters::{self, HEADER};
use crate::strace::Tracer;
use crate::support::{Run, Sandbox, eventually, names_in, snapshot};

/// The thread that answers the kernel.
const REQUESTS: &str = "fuser";

/// Does `work` once for each fault, with a new number each time, and then has `check` judge it.
pub fn at_each_call<T>(
    sandbox: &Sandbox,
    (thread, effects): (&str, &[&str]),
    work: impl Fn(&Path, u64) -> T,
    check: impl Fn(&Path, u64, T),
) {
    let tracer = Tracer(sandbox);
    // Dropping a dead mount would unmount the live one at its path.
    let (mut mounts, mut number) = (vec![tracer.mount()], 0);
    let mut run = |options: &[String]| {
        let mount = mounts.last_mut().unwrap();
        let path = mount.path.clone();
        number += 1;
        let outcome = tracer.during(mount, thread, options, || work(&path, number));
        if read_control(&path, "root").is_err() {
            mount.wait().fails(1, "was given up");
            assert!(options.concat().contains("KILL"));
            mounts.push(tracer.mount());
        }
        check(&path, number, outcome);
    };
    // Another test's fork may hold a draft open for a moment, and the delivery then goes untraced.
    eventually("a run is traced", || {
        run(&[]);
        !tracer.calls().is_empty()
    });
    let mut calls = tracer.calls();
    // Which `read` is of a file varies from run to run, and no mount outlives a failed read of the kernel's.
    calls.retain(|call| thread != REQUESTS || call.name != "read");
    // Ending a job takes many calls. A command's test fails those that only read, which are the same ones.
    let writes = ["write", "fsync", "fdatasync", "linkat", "rename", "unlink"];
    calls.retain(|call| thread != "endings" || writes.iter().any(|name| call.name.starts_with(name)));
    let mut struck = 0;
    for call in &calls {
        for effect in effects {
            println!("{thread}: {effect} at {}", call.line);
            run(&call.injection(effect));
            struck += usize::from(tracer.has_struck());
        }
    }
    // The threads share some work, so a run may not have the very calls of the first.
    assert!(struck > 0, "{calls:#?}");
}

/// Returns whether `close` succeeded.
fn send(mount: &Path, text: &str) -> bool {
    let is_closed = letters::write(&mount.join("bob/inbox/note.md"), text).is_ok();
    let _ = File::open(mount.join("bob/inbox")).and_then(|inbox| inbox.sync_all());
    is_closed
}

fn check_sent(sandbox: &Sandbox, mount: &Path, number: u64, is_closed: bool) {
    let whole = |folder: &Path| {
        let found = names_in(folder).into_iter().map(|name| letters::whole(&fs::read(folder.join(name)).unwrap()));
        found.collect::<Vec<_>>()
    };
    let (inbox, undelivered) = (sandbox.root.join("bob/inbox"), mount.join(".st/undelivered"));
    let copies =
        || [whole(&inbox), whole(&undelivered)].concat().iter().filter(|found| **found == Some(number)).count();
    eventually("the letter is delivered or set aside", || !is_closed || copies() > 0);
    assert!(copies() <= 1 && !whole(&inbox).contains(&None));
    assert_eq!(sandbox.names("bob/inbox"), names_in(&mount.join("unread/bob")));
    for folder in [undelivered, inbox] {
        names_in(&folder).iter().for_each(|name| fs::remove_file(folder.join(name)).unwrap());
    }
}

const BOTH: &[&str] = &["error=EIO", "signal=KILL"];

#[test]
fn a_closed_draft_is_delivered_once_or_set_aside_whichever_call_fails() {
    // A small letter gains a header and is copied; a large one that has its own is linked.
    for (thread, header, scale) in [(REQUESTS, "", 0), ("courier", "", 0), ("bulk", HEADER, 50)] {
        let sandbox = Sandbox::with_agents(&["bob"]);
        let letter = |number| number * 97 + scale;
        at_each_call(
            &sandbox,
            (thread, BOTH),
            |mount, number| send(mount, &format!("{header}{}", letters::body(letter(number)))),
            |mount, number, is_closed| check_sent(&sandbox, mount, letter(number), is_closed),
        );
    }
}

fn name_of(number: u64) -> String {
    format!("{}-abcdef.md", 1_700_000_000_000 + number)
}

#[test]
fn a_moved_message_is_in_one_mailbox_whichever_call_fails() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let archive = |mount: &Path, number| {
        let name = name_of(number);
        sandbox.write(format!("bob/inbox/{name}"), letters::body(number));
        fs::rename(mount.join("bob/inbox").join(&name), mount.join("bob/archive").join(&name)).is_ok()
    };
    at_each_call(&sandbox, (REQUESTS, BOTH), archive, |mount, number, is_moved| {
        let files: Vec<_> = snapshot(&sandbox.root).into_values().flatten().collect();
        assert_eq!(files, [letters::body(number).into_bytes()]);
        assert!(!is_moved || sandbox.names("bob/inbox").is_empty());
        for folder in ["bob/inbox", "bob/archive"] {
            assert_eq!(names_in(&mount.join(folder)), sandbox.names(folder));
            sandbox
                .names(folder)
                .iter()
                .for_each(|name| fs::remove_file(sandbox.root.join(folder).join(name)).unwrap());
        }
    });
}

#[test]
fn the_views_catch_up_whichever_call_of_the_watcher_or_the_index_fails() {
    for thread in ["housekeeper", "index"] {
        let sandbox = Sandbox::new();
        let arrive = |mount: &Path, agent: &str| {
            let id = MessageId::fresh().unwrap();
            sandbox.write(format!("{agent}/inbox/{id}.md"), format!("{HEADER}hello\n"));
            let mount = mount.to_owned();
            move || {
                eventually("its thread shows", || mount.join(format!("by-thread/{id}/{id}.md")).exists());
                eventually("its sender shows", || mount.join(format!(".st/sent/alice/{id}.md")).exists());
            }
        };
        let new_agent = |mount: &Path, number| {
            let shows = arrive(mount, &format!("agent-{number}"));
            // A request would take the news itself, before the thread that is to fail.
            std::thread::sleep(std::time::Duration::from_millis(30));
            shows();
        };
        at_each_call(&sandbox, (thread, &["error=EMFILE"]), new_agent, |mount, number, ()| {
            arrive(mount, &format!("agent-{number}"))();
            fs::remove_dir_all(sandbox.root.join(format!("agent-{number}"))).unwrap();
            eventually("its threads are gone", || names_in(&mount.join("by-thread")).is_empty());
        });
    }
}

#[test]
fn trimmed_mail_stays_hidden_whichever_call_of_the_index_fails() {
    let sandbox = Sandbox::new();
    let arrive = |mount: &Path, number| {
        let name = name_of(number);
        let script = format!(
            "mkdir -p ~/peer/bob/{{inbox,archive}}; cd ~/peer/bob; echo old > archive/{name}
             ST_ROOT=~/peer st message archive trim bob --keep-last 0 --everywhere
             echo old > inbox/{name}; mv ~/peer/bob $ST_ROOT/agent-{number}"
        );
        sandbox.bash(&script).run().ok();
        names_in(&mount.join("by-thread"));
    };
    at_each_call(&sandbox, ("index", &["error=EMFILE"]), arrive, |mount, number, ()| {
        assert_eq!(names_in(&mount.join(format!("agent-{number}/inbox"))), [""; 0]);
        eventually("it is in no thread", || names_in(&mount.join("by-thread")).is_empty());
        fs::remove_dir_all(sandbox.root.join(format!("agent-{number}"))).unwrap();
    });
}

#[test]
fn the_mount_delivers_with_no_o_tmpfile() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    let tracer = Tracer(&sandbox);
    let mount = tracer.mount();
    let path = mount.path.clone();
    let deliver = |options: &[String], count| {
        tracer.during(&mount, "courier", options, || {
            assert!(letters::write(&path.join("bob/inbox/note.md"), &letters::body(1)).is_ok());
            let delivered = || sandbox.names("bob/inbox").iter().filter(|name| name.ends_with(".md")).count();
            eventually("it is delivered", || delivered() == count);
        });
    };
    deliver(&[], 1);
    let unnamed = tracer.calls().into_iter().find(|call| call.line.contains("O_TMPFILE")).unwrap();
    deliver(&unnamed.injection("error=EOPNOTSUPP"), 2);
    assert!(tracer.has_struck());
    let found: Vec<_> = snapshot(&sandbox.root).into_values().flatten().map(|bytes| letters::whole(&bytes)).collect();
    assert_eq!(found, [Some(1); 2]);
}
