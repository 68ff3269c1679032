//! `st check`, which needs no mount.

use serde_json::Value;

use crate::support::{Run, Sandbox, snapshot};
use crate::{ONE, TWO, message};

fn findings(sandbox: &Sandbox) -> Vec<String> {
    let found: Vec<Value> = serde_json::from_str(&sandbox.st(&["check", "--json"]).run().stdout).unwrap();
    found.iter().map(|event| format!("{} {}", event["rule"], event["path"]).replace('"', "")).collect()
}

#[test]
fn notices_alone_pass_the_check() {
    let sandbox = Sandbox::with_agents(&["alice"]);
    sandbox.st_as("alice", &["message", "send", "bob", "-m", "hi"]).run().ok();
    sandbox.write(".git/config", "");
    assert_eq!(sandbox.st(&["check"]).run().ok(), "");
    sandbox.write("bob/inbox/notes.md", "hi");
    sandbox.write(format!("bob/inbox/{ONE}.md"), "hi");
    assert_eq!(sandbox.st(&["check"]).run().ok().lines().count(), 2);
    assert_eq!(
        findings(&sandbox),
        [format!("no-sender bob/inbox/{ONE}.md"), "outside-message bob/inbox/notes.md".into()]
    );
}

#[test]
fn each_fault_is_found_and_its_hint_cures_it() {
    let sandbox = Sandbox::with_agents(&["bob"]);
    for path in [
        "Bad Name/inbox/.keep",
        "bob/status",
        "bob/inbox/it's.txt",
        &format!("bob/resources/{ONE}.md"),
        &format!("bob/inbox/{TWO}.md"),
    ] {
        sandbox.write(path, message("bob", "text"));
    }
    sandbox.write(format!("bob/archive/{TWO}.md"), "other");
    sandbox.bash("mkfifo $ST_ROOT/bob/inbox/pipe.md").run().ok();
    let before = snapshot(&sandbox.root);
    let expected = [
        "agent-name Bad Name",
        &format!("divergent-twin bob/inbox/{TWO}.md"),
        "layout bob/inbox/it's.txt",
        "layout bob/inbox/pipe.md",
        &format!("resource-url bob/resources/{ONE}.md"),
        "status-value bob/status",
    ];
    assert_eq!(findings(&sandbox), expected);
    let checked = sandbox.st(&["check"]).run();
    checked.fails(1, "violations: 6");
    assert_eq!(snapshot(&sandbox.root), before);
    for line in checked.stdout.lines().rev() {
        sandbox.bash(line.rsplit_once(": ").unwrap().1).run();
    }
    assert_eq!(findings(&sandbox), [""; 0]);
}

#[test]
fn repair_sweeps_makes_folders_and_redelivers_but_destroys_nothing() {
    let sandbox = Sandbox::new();
    for (path, text) in [("inbox", "same"), ("archive", "same")] {
        sandbox.write(format!("bob/{path}/{ONE}.md"), message("alice", text));
        sandbox.write(format!("bob/{path}/{TWO}.md"), message("alice", path));
        sandbox.write(format!("bob/{path}/{TWO}.txt"), path);
    }
    sandbox.write("carol/status", "busy\n");
    sandbox.st(&["check", "--repair"]).run().ok();
    let names = sandbox.names("bob/inbox");
    let texts: Vec<_> = names.iter().map(|name| sandbox.read(format!("bob/inbox/{name}"))).collect();
    assert_eq!(texts, [message("alice", "inbox"), "inbox".into()]);
    assert!(names[0][..20] == names[1][..20] && !names[0].starts_with(TWO));
    assert_eq!((sandbox.names("bob/archive").len(), sandbox.names("carol").len()), (3, 3));
}
