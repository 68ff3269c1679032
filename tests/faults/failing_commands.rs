//! Each system call of a command fails in turn, and then is the moment of its death.

use std::fs;

use smalltalk_store::holds::Item;
use smalltalk_store::{Agent, Client};

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::letters::{self, HEADER};
use crate::strace::Tracer;
use crate::support::{Ran, Run, Sandbox, snapshot};

const OLD: &str = "1700000000000-aaaaaa";
const NEW: &str = "1700000000001-bbbbbb";

/// Runs `st` as bob once for each fault, on a tree that `prepare` has made anew.
fn at_each_call(arguments: &[&str], prepare: impl Fn(&Sandbox), check: impl Fn(&Sandbox, &Ran)) {
    from_call("", arguments, prepare, check);
}

/// The same, for the calls from the first that makes a file.
pub fn from_first_write(arguments: &[&str], prepare: impl Fn(&Sandbox), check: impl Fn(&Sandbox, &Ran)) {
    from_call("O_EXCL", arguments, prepare, check);
}

fn from_call(first: &str, arguments: &[&str], prepare: impl Fn(&Sandbox), check: impl Fn(&Sandbox, &Ran)) {
    // On one core a command reads the tree with no other thread, so each run makes the same calls.
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    sched_setaffinity(None, &core).unwrap();
    let sandbox = Sandbox::new();
    let tracer = Tracer(&sandbox);
    let run = |options: &[String]| {
        fs::remove_dir_all(&sandbox.root).unwrap();
        // Local state that an earlier run made would change the calls.
        let _ = fs::remove_dir_all(sandbox.home.join(".local"));
        sandbox.store().create_agent(&"bob".parse().unwrap()).unwrap();
        prepare(&sandbox);
        tracer.command(options).arg("st").args(arguments).env("ST_AGENT", "bob").run()
    };
    run(&[]).ok();
    let calls: Vec<_> = tracer.calls().into_iter().skip_while(|call| !call.line.contains(first)).collect();
    assert!(calls.len() > 10, "{calls:#?}");
    for call in &calls {
        for effect in ["error=EIO", "signal=KILL"] {
            println!("{effect} at {}", call.line);
            let ran = run(&call.injection(effect));
            assert!(tracer.has_struck());
            let is_clear = ran.status.code() == Some(1) && ran.stderr.contains("Input/output error");
            assert!(ran.status.success() || is_clear || effect == "signal=KILL", "{ran}");
            check(&sandbox, &ran);
        }
    }
}

fn write_family(sandbox: &Sandbox, mailbox: &str, id: &str) {
    sandbox.write(format!("bob/{mailbox}/{id}.md"), format!("{HEADER}{}", letters::body(1)));
    sandbox.write(format!("bob/{mailbox}/{id}.log"), letters::body(2));
}

fn family(id: &str) -> [String; 2] {
    [format!("{id}.log"), format!("{id}.md")]
}

#[test]
fn a_send_is_whole_or_absent_whichever_call_fails() {
    let prepare = |sandbox: &Sandbox| fs::write(sandbox.home.join("log"), letters::body(2)).unwrap();
    let body = letters::body(1);
    at_each_call(&["message", "send", "carol", &body, "--attach", "log"], prepare, |sandbox, ran| {
        let texts: Vec<_> = snapshot(&sandbox.root).into_values().flatten().collect();
        let family = [letters::body(2), format!("---\nfrom: bob\n---\n{body}")].map(String::into_bytes);
        match ran.status.code() {
            Some(0) => assert_eq!(texts, family),
            Some(_) if ran.stderr.contains("be sure that the disk holds") => assert_eq!(texts, family),
            Some(_) => assert!(texts.is_empty(), "{ran}"),
            None => assert!(family.starts_with(&texts)),
        }
    });
}

#[test]
fn archiving_keeps_every_file_whichever_call_fails() {
    let name = format!("{OLD}.md");
    let prepare = |sandbox: &Sandbox| {
        write_family(sandbox, "inbox", OLD);
        sandbox.write(format!("bob/archive/{OLD}.log"), letters::body(2));
    };
    for what in [name.as_str(), "--all"] {
        at_each_call(&["message", "archive", what, "--with-attachments"], prepare, |sandbox, ran| {
            let files: Vec<_> = snapshot(&sandbox.root).into_values().flatten().collect();
            let count = |number| files.iter().filter(|bytes| letters::whole(bytes) == Some(number)).count();
            assert!(count(1) == 1 && count(2) >= 1 && count(1) + count(2) == files.len());
            if !ran.status.success() {
                sandbox.st_as("bob", &["message", "archive", &name, "--with-attachments"]).run().ok();
            }
            assert_eq!((sandbox.names("bob/inbox"), sandbox.names("bob/archive")), (vec![], family(OLD).into()));
        });
    }
}

#[test]
fn a_trim_deletes_only_what_it_selected_and_a_second_one_finishes_whichever_call_fails() {
    let prepare = |sandbox: &Sandbox| {
        write_family(sandbox, "archive", OLD);
        write_family(sandbox, "inbox", OLD);
        write_family(sandbox, "archive", NEW);
    };
    let trim = ["message", "archive", "trim", "--keep-last", "1", "--with-attachments", "--everywhere"];
    for trim in [&trim[..6], &trim] {
        at_each_call(trim, prepare, |sandbox, ran| {
            assert_eq!(sandbox.st_as("bob", &["message", "ls"]).run().ok(), "", "trimmed mail is unread again");
            if !ran.status.success() {
                sandbox.st_as("bob", trim).run().ok();
                sandbox.st(&["sweep"]).run().ok();
            }
            let mut archived = sandbox.names("bob/archive");
            archived.retain(|name| !name.starts_with(".trimmed-"));
            assert_eq!((sandbox.names("bob/inbox"), archived), (vec![], family(NEW).into()));
        });
    }
}

#[test]
fn a_command_sends_with_no_o_tmpfile_and_no_hard_links() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let tracer = Tracer(&sandbox);
    let send = |options: &[String]| {
        tracer.command(options).args(["st", "message", "send", "bob", "--from", "alice", &letters::body(1)]).run().ok()
    };
    send(&[]);
    let unnamed = tracer.calls().into_iter().find(|call| call.line.contains("O_TMPFILE")).unwrap();
    let no_tmpfile = unnamed.injection("error=EOPNOTSUPP").remove(1);
    let no_flag = "--inject=renameat2:error=EINVAL".to_owned();
    for options in [vec![no_tmpfile.clone()], vec![no_tmpfile, no_flag], vec!["--inject=linkat:error=EPERM".into()]] {
        send(&options);
        assert!(tracer.has_struck());
    }
    let found = |name: &String| letters::whole(sandbox.read(format!("bob/inbox/{name}")).as_bytes());
    assert_eq!(sandbox.names("bob/inbox").iter().map(found).collect::<Vec<_>>(), [Some(1); 4]);
}

#[test]
fn a_job_fails_with_exactly_one_reply_whichever_call_fails() {
    let (job, worker) = (format!("{OLD}.md"), "bob".parse().unwrap());
    let prepare = |sandbox: &Sandbox| {
        let store = sandbox.store();
        _ = fs::remove_dir_all(store.local_state().unwrap().path());
        sandbox.write(format!("bob/inbox/{job}"), "---\nfrom: carol\n---\nwork\n");
        sandbox.write(format!("bob/inbox/{OLD}.log"), "data");
        let client = Client::new(store).acting_as(Agent::clone(&worker));
        for attempt in 1..=3 {
            let claimed = client.claim(&worker, None).unwrap().job.unwrap();
            (attempt < 3).then(|| client.release(&Item::Job(claimed.queue, claimed.filename)).unwrap());
        }
    };
    at_each_call(&["message", "release", &job], prepare, |sandbox, _| {
        // Its sender may deal with the reply before anyone carries on.
        Client::new(sandbox.store()).next(&"carol".parse().unwrap()).unwrap();
        sandbox.st_as("bob", &["message", "release", &job]).run();
        assert_eq!([sandbox.names("carol/inbox"), sandbox.names("carol/archive")].concat().len(), 1);
        assert_eq!(sandbox.names("bob/archive"), [&family(OLD)[..], &[format!("{OLD}.st-failed.txt")]].concat());
    });
}
