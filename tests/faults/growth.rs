//! A small answer costs little however much mail there is. Cost is counted in system calls.

use std::fs;

use serde_json::Value;

use crate::strace::Tracer;
use crate::support::{Run, Sandbox, eventually};

const EACH: usize = 1500;

fn name(number: usize) -> String {
    format!("{}-{number:06}.md", 1_780_000_000_000 + number)
}

fn message(from: &str, more: &str) -> String {
    format!("---\nfrom: {from}\n{more}---\ntext\n")
}

/// Bob has many archived and as many unread. Message 1 has an attachment in each mailbox, and a reply.
fn crowded() -> Sandbox {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "carol"]);
    for number in 0..2 * EACH {
        let mailbox = if number < EACH { "archive" } else { "inbox" };
        sandbox.write(format!("bob/{mailbox}/{}", name(number)), message("carol", ""));
    }
    sandbox.write(format!("bob/inbox/{}", name(1).replace(".md", ".left.txt")), "left");
    sandbox.write(format!("bob/archive/{}", name(1).replace(".md", ".taken.txt")), "taken");
    sandbox.write(format!("carol/inbox/{}", name(9000)), message("bob", &format!("in-reply-to: {}\n", name(1))));
    sandbox
}

/// What a command of bob's prints, and whether it went through any of his mailboxes.
fn traced(sandbox: &Sandbox, line: &str) -> (String, bool) {
    let tracer = Tracer(sandbox);
    let mut command = tracer.command(&["--follow-forks".into(), "--trace=getdents64".into()]);
    let ran = command.arg("st").args(line.split(' ')).env("ST_AGENT", "bob").run();
    let has_listed = |mailbox| tracer.calls().iter().any(|call| call.line.contains(&format!("/bob/{mailbox}>")));
    (ran.ok() + &ran.stderr, has_listed("inbox") || has_listed("archive"))
}

#[test]
fn beside_a_mount_a_verb_gives_the_same_answer_and_lists_no_large_mailbox() {
    let sandbox = crowded();
    let lines = [
        "message read 000001",
        "message read 001501 --json",
        "message sent",
        "message search --from bob --to alice",
        "wait --reply-to 000001",
        "wait --done 000001",
        "inbox",
        "hooks run start",
        "hooks run event PostToolUse",
    ];
    let answers = lines.map(|line| traced(&sandbox, line).0);
    let _mount = sandbox.mount(&[]);
    for (line, alone) in lines.into_iter().zip(answers) {
        // A command does without a mount that is busy.
        eventually(&format!("`st {line}` lists no mailbox"), || {
            let (answer, has_listed) = traced(&sandbox, line);
            // Only the briefing, which follows the inbox, tells of the mount.
            assert!(answer.starts_with(alone.trim_end()), "{line}: {answer} is not {alone}");
            !has_listed
        });
    }
    sandbox.write(format!("bob/inbox/{}", name(9001)), message("alice", "priority: high\n"));
    assert!(traced(&sandbox, "hooks run event PostToolUse").0.contains(&name(9001)));
    assert!(traced(&sandbox, "inbox").0.starts_with(&name(9001)));
    sandbox.write(format!("alice/inbox/{}", name(1).replace("178", "179")), message("carol", ""));
    sandbox.st_as("bob", &["wait", "--done", "000001"]).run().fails(1, "1790000000001-000001.md");
}

#[test]
fn beside_a_mount_an_overview_follows_a_large_archive_without_listing_it() {
    let sandbox = crowded();
    let _mount = sandbox.mount(&[]);
    let overview = |recent: usize| {
        let mut json: Value =
            serde_json::from_str(&traced(&sandbox, &format!("overview --json --recent {recent}")).0).unwrap();
        let events = json["recent"].as_array().unwrap().iter().take(10).map(|event| event["filename"].clone());
        (events.collect::<Vec<_>>(), json["members"].take())
    };
    let in_archive = |script: &str| sandbox.bash(&format!("cd $ST_ROOT/bob/archive; {script}")).run().ok();
    for change in [
        "touch -d +1hour *-00070?.md",
        "touch -d +2hours ../inbox/*-001600.md; mv ../inbox/*-001600.md .",
        "touch -d +3hours *.taken.txt; touch -d +4hours .stray",
        "touch -d -1hour *-000709.md",
        "rm *.taken.txt *-001600.md",
        "touch *-000*.md *-001*.md",
        "st message archive trim bob --keep-last 3 --everywhere; touch -d +5hours *.md",
    ] {
        in_archive(change);
        // No mount is asked for so many events.
        assert_eq!(overview(10), overview(11), "{change}");
        eventually("it stats no old mail", || {
            let tracer = Tracer(&sandbox);
            tracer.command(&["--trace=%%stat".into()]).args(["st", "agents", "--json", "--enrich"]).run().ok();
            tracer.calls().iter().all(|call| !call.line.contains(&name(5)))
        });
    }
}

#[test]
fn an_arrival_a_status_or_a_new_agent_makes_a_wait_read_no_other_mail_again() {
    for is_polled in [false, true] {
        let sandbox = Sandbox::with_agents(&["alice", "bob"]);
        sandbox.write(format!("bob/inbox/{}", name(0)), message("alice", ""));
        let mut options = vec!["--follow-forks".into(), "--trace=openat,ppoll,inotify_init1".into()];
        options.extend(is_polled.then(|| "--inject=inotify_init1:error=EMFILE".to_owned()));
        let waiter = Tracer(&sandbox).command(&options).args(["st", "wait", "--reply-to", &name(0)]).start();
        let log = || fs::read_to_string(sandbox.path().join("strace.log")).unwrap_or_default();
        eventually("it waits", || log().contains("ppoll("));
        sandbox.st(&["status", "bob", "--set", "busy"]).run().ok();
        for (number, folder) in [(1, "bob/inbox"), (2, "bob/archive"), (3, "dave/inbox")] {
            sandbox.write(format!("{folder}/{}", name(number)), message("alice", ""));
            eventually("it has read the newcomer", || log().contains(&name(number)));
        }
        // It is made in place, and is empty at first.
        sandbox.write(format!("bob/inbox/{}", name(4)), "");
        eventually("it has met the reply", || !is_polled || log().contains(&name(4)));
        sandbox.write(format!("bob/inbox/{}", name(4)), message("bob", &format!("in-reply-to: {}\n", name(0))));
        assert!(waiter.wait().ok().contains("from: bob"));
        // A wait that has lasted a second looks once for jobs that are held up.
        assert!((1..=2).contains(&log().matches(&format!("\"{}\"", name(0))).count()));
    }
}

#[test]
fn a_wait_that_need_not_block_watches_nothing() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    sandbox.write(format!("bob/inbox/{}", name(0)), message("alice", ""));
    sandbox.write(format!("bob/archive/{}", name(1)), message("alice", ""));
    for arguments in [&["wait", "bob"][..], &["wait", "--done", &name(1)]] {
        let tracer = Tracer(&sandbox);
        tracer.command(&["--inject=inotify_init1:signal=KILL".into()]).arg("st").args(arguments).run().ok();
    }
}

#[test]
fn agents_that_arrive_from_below_are_audited_without_listing_all_the_others() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    let tracer = Tracer(&sandbox);
    let mount = tracer.mount();
    let log = tracer.all_during(&mount, &["--trace=getdents64"], || {
        for name in (0..200).map(|number| format!("worker-{number}")).chain(["wroker-199".into()]) {
            fs::create_dir_all(sandbox.root.join(name).join("inbox")).unwrap();
        }
        eventually("the last is taken for a slip", || {
            let log = fs::read_to_string(sandbox.home.join("st/.st/violations")).unwrap();
            log.contains("wroker-199 is new, and one letter from worker-199")
        });
    });
    let listings = log.matches(&format!("{}>", sandbox.root.display())).count();
    assert!((1..10).contains(&listings), "{listings} calls listed the root");
}
