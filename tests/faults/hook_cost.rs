//! A hook opens only the mail that is news, and lists a large inbox only when that has changed.

use std::fs;

use crate::strace::Tracer;
use crate::support::{Run, Sandbox, eventually};

/// Enough that the folder counts as large.
const UNREAD: usize = 2000;
const TURN_END: &str = "hooks run news";
const AFTER_TOOL: &str = "hooks run news --urgent";

fn name(number: usize) -> String {
    format!("{}-{number:06}.md", 1_780_000_000_000 + number)
}

fn put(sandbox: &Sandbox, folder: &str, number: usize, more: &str) {
    sandbox.write(format!("{folder}/{}", name(number)), format!("---\nfrom: alice\n{more}---\ntext\n"));
}

/// Half of bob's mail is of low priority, and so is never told.
fn crowded() -> Sandbox {
    let sandbox = Sandbox::with_agents(&["alice", "bob", "carol"]);
    (0..UNREAD).for_each(|number| put(&sandbox, "bob/inbox", number, ["", "priority: low\n"][number % 2]));
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) -> String {
    sandbox.st_as("bob", &line.split(' ').collect::<Vec<_>>()).run().ok()
}

struct Cost {
    printed: String,
    /// How many calls opened or inspected a message.
    touched: usize,
    /// Whether it listed the inbox, or read which mail was told.
    has_listed: bool,
}

fn cost(sandbox: &Sandbox, line: &str) -> Cost {
    let tracer = Tracer(sandbox);
    let mut command = tracer.command(&["--follow-forks".into(), "--trace=getdents64,%file".into()]);
    let printed = command.arg("st").args(line.split(' ')).env("ST_AGENT", "bob").run().ok();
    let lines: Vec<_> = tracer.calls().into_iter().map(|call| call.line).collect();
    let lists = |line: &String| line.contains("getdents64(") && line.contains("/bob/inbox>");
    Cost {
        printed,
        touched: lines.iter().filter(|line| line.contains(".md\"")).count(),
        has_listed: lines.iter().any(|line| lists(line) || line.contains("/bob/notices")),
    }
}

fn settle(sandbox: &Sandbox, line: &str) {
    eventually(&format!("`st {line}` lists nothing"), || {
        let cost = cost(sandbox, line);
        assert_eq!(cost.printed, "");
        !cost.has_listed && cost.touched < 5
    });
}

/// Runs a hook many times, so that it remembers whatever it can.
fn stays_silent(sandbox: &Sandbox, line: &str) {
    std::thread::sleep(std::time::Duration::from_millis(50));
    (0..3).for_each(|_| assert_eq!(run(sandbox, line), ""));
}

#[test]
fn a_hook_opens_only_new_mail_and_lists_no_inbox_that_is_unchanged() {
    for is_mounted in [false, true] {
        let sandbox = crowded();
        let _mount = is_mounted.then(|| sandbox.mount(&[]));
        eventually("a count inspects no old mail", || cost(&sandbox, "message ls --count").touched < 40);
        settle(&sandbox, AFTER_TOOL);
        assert!(run(&sandbox, TURN_END).starts_with("[smalltalk] 1000 new messages"));
        for (number, line, more) in [(5000, TURN_END, ""), (5001, AFTER_TOOL, "priority: high\n")] {
            settle(&sandbox, line);
            put(&sandbox, "bob/inbox", number, more);
            let Cost { printed, touched, .. } = cost(&sandbox, line);
            assert!(printed.starts_with(&format!("[smalltalk] new message in bob/inbox:\n- {}", name(number))));
            assert!(touched < 60, "`st {line}` made {touched} calls about mail");
        }
        settle(&sandbox, AFTER_TOOL);
        settle(&sandbox, TURN_END);
    }
}

#[test]
fn what_becomes_news_with_no_change_to_the_inbox_is_told_once() {
    for is_mounted in [false, true] {
        let sandbox = crowded();
        let _mount = is_mounted.then(|| sandbox.mount(&[]));
        let tells = |line, number| {
            assert!(run(&sandbox, line).contains(&name(number)), "`st {line}` tells of {number}");
            settle(&sandbox, line);
        };
        tells(TURN_END, 0);
        run(&sandbox, "hooks run forget");
        tells(TURN_END, 0);

        sandbox.write(format!("bob/inbox/{}", name(5000)), "---\nfrom: alice\n");
        stays_silent(&sandbox, AFTER_TOOL);
        put(&sandbox, "bob/inbox", 5000, "priority: high\n");
        tells(AFTER_TOOL, 5000);

        put(&sandbox, "carol/inbox", 5001, "job: first\n");
        put(&sandbox, "bob/inbox", 5002, &format!("job: second\nafter: [{}]\n", name(5001).replace(".md", "")));
        stays_silent(&sandbox, TURN_END);
        sandbox.st_as("carol", &["message", "reply", &name(5001), "-m", "done"]).run().ok();
        sandbox.st_as("carol", &["message", "archive", &name(5001)]).run().ok();
        tells(TURN_END, 5002);

        for folder in ["bob/archive", "bob/inbox"] {
            put(&sandbox, folder, 5003, "");
        }
        if !is_mounted {
            stays_silent(&sandbox, TURN_END);
            fs::remove_file(sandbox.root.join("bob/archive").join(name(5003))).unwrap();
            tells(TURN_END, 5003);
        }
    }
}

#[test]
fn a_quiet_inbox_is_told_of_again_after_a_failed_turn() {
    let sandbox = crowded();
    let event = |event: &str| sandbox.st_as("bob", &["hooks", "run", "activity", "pi", event]).run_with("{}").ok();
    put(&sandbox, "bob/inbox", 5000, "priority: high\n");
    event("turn-starts");
    assert!(run(&sandbox, AFTER_TOOL).contains(&name(5000)));
    settle(&sandbox, AFTER_TOOL);
    event("turn-fails");
    // A turn that ends well ends the pause.
    event("turn-starts");
    event("turn-ends");
    assert!(run(&sandbox, AFTER_TOOL).contains(&name(5000)));
}

#[test]
fn beside_a_mount_a_turns_end_lists_no_large_queue() {
    let sandbox = crowded();
    sandbox.write("carol/queues", "bob\n");
    let _mount = sandbox.mount(&[]);
    let tracer = Tracer(&sandbox);
    // A command does without a mount that is busy.
    eventually("it tells of the first job, and lists nothing", || {
        sandbox.st_as("carol", &["hooks", "run", "forget"]).run().ok();
        let mut command = tracer.command(&["--follow-forks".into(), "--trace=getdents64".into()]);
        let printed = command.arg("st").args(TURN_END.split(' ')).env("ST_AGENT", "carol").run().ok();
        assert!(printed.starts_with(&format!("[smalltalk] a job is ready in bob/inbox:\n- {}", name(0))), "{printed}");
        tracer.calls().iter().all(|call| !call.line.contains("/bob/inbox>"))
    });
}
