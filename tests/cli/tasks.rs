//! `st task` and `st tasks`.

use rustix::process::Signal;

use crate::support::{Run, eventually};
use crate::{A, B, pair};

#[test]
fn a_new_task_is_named_after_its_title() {
    let sandbox = pair();
    sandbox.put("bob/archive", A, "from: alice");
    let name = sandbox
        .line("bob", "task new 'Fix: login' --due 2028-02-29 --tag a --tag b --priority high --from-message aaaaaa");
    assert_eq!(&name[13..], "-fix-login.md");
    let text = "---\nstatus: todo\npriority: high\ntags: [a, b]\ndue: \"2028-02-29\"\n---\n# Fix: login\n\ntext\n";
    assert_eq!(sandbox.read(format!("bob/tasks/{name}")), text);
    assert!(sandbox.line("bob", "task new 日本語").ends_with("-task.md"));
    assert!(sandbox.line("bob", &format!("task new '{} tail'", "x".repeat(31))).ends_with("xx.md"));
    sandbox.st_as("bob", &["task", "new", "piped"]).env("EDITOR", "false").run().ok();
}

#[test]
fn tasks_are_listed_and_filtered() {
    let sandbox = pair();
    sandbox.write("alice/tasks/1780000000000-write-docs.md", "not a heading\n# late\n");
    sandbox.write("alice/tasks/README.md", "");
    sandbox.write("bob/tasks/a.md", "---\nstatus: doing\npriority: high\ntags: [x, y]\n---\n\n# Fix it\n");
    sandbox.write("bob/tasks/b.md", "---\nstatus: paused\n---\n");
    let fix = "a.md\tdoing\thigh\tFix it\n";
    sandbox.run("bob", "task ls").prints(&format!("{fix}b.md\tpaused\t-\tb\n"), "");
    sandbox.run("", "tasks --status todo").prints("alice\t1780000000000-write-docs.md\ttodo\t-\twrite docs\n", "");
    sandbox.run("", "tasks --tag x --tag y --priority high").prints(&format!("bob\t{fix}"), "");
    sandbox.run("", "tasks nobody").prints("", "");

    let keys = r#""filename":"a.md","title":"Fix it","status":"doing","priority":"high","tags":["x","y"],"due":null"#;
    let body = r#""body":"\n# Fix it\n""#;
    assert_eq!(sandbox.line("bob", "task ls --json --tag x"), format!("[{{{keys},{body}}}]"));
    assert_eq!(sandbox.line("", "tasks --json --tag x"), format!(r#"[{{"identity":"bob",{keys}}}]"#));
    assert_eq!(
        sandbox.line("", "tasks --json --tag x --include-body"),
        format!(r#"[{{"identity":"bob",{keys},{body}}}]"#)
    );
}

#[test]
fn the_usual_spellings_of_a_state_count_and_no_task_is_left_out() {
    let sandbox = pair();
    let spellings = [
        ("todo", &["To Do", "to-do", "TODO", "open", "Backlog", "pending", "Not Started", "'[ ]'", ""][..]),
        ("doing", &["In Progress", "in_progress", "InProgress", "in\u{a0}progress", "🚧 WIP", "started", "'[/]'"]),
        (
            "done",
            &["Completed", "closed", "Resolved", "'✅ Done'", "\"[[Done]]\"", "[x]", "\n  - Done", "Done # at last"],
        ),
        ("blocked", &["BLOCKED", "On Hold", "waiting"]),
        ("other", &["Cancelled", "Won't Do", "deferred", "未done", "❓"]),
    ];
    let counts = spellings.map(|(state, texts)| {
        let names: Vec<_> = (0..texts.len()).map(|number| format!("{state}{number}.md")).collect();
        names.iter().zip(texts).for_each(|(name, text)| sandbox.put("bob/tasks", name, &format!("status: {text}")));
        (state, names)
    });
    for (state, names) in &counts {
        assert_eq!(sandbox.line("", &format!("tasks --status {state} | cut -f2")), names.join("\n"));
    }
    let totals = sandbox.run("", "agents --json --enrich").json()[1]["tasks"].to_string();
    assert_eq!(totals, r#"{"todo":9,"doing":7,"done":8,"blocked":3,"other":5}"#);
    assert!(sandbox.run("bob", "overview").ok().contains("Working on 7 tasks"));
    assert_eq!(sandbox.line("bob", "task ls --status 'In Progress' | cut -f2"), ["doing"; 7].join("\n"));
    assert_eq!(sandbox.line("bob", "task ls --status cancelled | cut -f2"), "Cancelled");

    sandbox.put("alice/tasks", "issue.md", "state: CLOSED\npriority: Medium");
    assert_eq!(sandbox.line("alice", "task ls --priority medium"), "issue.md\tdone\tMedium\tissue");
    assert_eq!(sandbox.line("alice", "task status issue.md doing"), "alice/issue.md: done → doing");
    assert_eq!(sandbox.line("alice", "task ls | cut -f2"), "doing");
}

#[test]
fn a_heading_is_the_title_whatever_its_line_ends_and_spaces() {
    let sandbox = pair();
    for text in [
        "# Fix it\rmore\r",
        "\r# Fix it\r\rmore",
        "---\rstatus: todo\r---\r\r# Fix it\rmore",
        "---\nstatus: todo\n---\n\r# Fix it\rmore",
        "#\u{a0}Fix it\n",
        "\u{a0}\n\u{a0}#\tFix it\u{a0}\n",
    ] {
        sandbox.write("bob/tasks/a.md", text);
        assert_eq!(sandbox.line("bob", "task ls"), "a.md\ttodo\t-\tFix it", "{text:?}");
        sandbox.line("bob", "task done a.md");
        assert_eq!(sandbox.line("bob", "task ls"), "a.md\tdone\t-\tFix it", "{text:?}");
    }
    sandbox.write("bob/tasks/a.md", "#tag\n");
    assert_eq!(sandbox.line("bob", "task ls | cut -f4"), "a");
}

#[test]
fn a_change_of_state_rewrites_only_the_status_line() {
    let sandbox = pair();
    for (before, was, after) in [
        (
            "---\n# c\nx:  [1,2]\nStatus: doing\n---\nstatus: no",
            "doing",
            "---\n# c\nx:  [1,2]\nstatus: done\n---\nstatus: no",
        ),
        ("\u{feff}---\r\nx: 1\r\n---\r\nb\r\n", "todo", "\u{feff}---\r\nstatus: done\r\nx: 1\r\n---\r\nb\r\n"),
        ("---\nstatus:\n  doing\nx: y\n---\nb", "doing", "---\nstatus: done\nx: y\n---\nb"),
        ("# plain\n", "todo", "---\nstatus: done\n---\n# plain\n"),
    ] {
        sandbox.write("bob/tasks/a.md", before);
        sandbox.run("bob", "task done a.md").prints(&format!("bob/a.md: {was} → done\n"), "");
        assert_eq!(sandbox.read("bob/tasks/a.md"), after);
    }
    sandbox.run("bob", "task status a.md blocked").prints("bob/a.md: done → blocked\n", "");
}

#[test]
fn the_editor_may_carry_arguments_and_the_name_stays_a_name() {
    let sandbox = pair();
    let name = "$(touch pwned) it's.md";
    sandbox.write(format!("bob/tasks/{name}"), "old\n");
    sandbox.st_as("bob", &["task", "edit", name]).env("EDITOR", "sed -i s/old/new/").run().prints("", "");
    assert_eq!(sandbox.read(format!("bob/tasks/{name}")), "new\n");
    sandbox.st_as("bob", &["task", "edit", name]).env("EDITOR", "false").run().fails(1, "the editor `false` failed");
}

#[test]
fn bad_tasks_are_refused() {
    let sandbox = pair();
    sandbox.write("alice/tasks/hers.md", "");
    sandbox.write("bob/tasks/a.md", "");
    sandbox.refuses(
        "bob",
        &[
            ("task new", "task new requires a <title>"),
            ("task new '?!'", "task title must contain at least one alphanumeric character"),
            ("task new x --priority top", "invalid priority: top"),
            ("task new x --due 2027-02-29", "invalid due date"),
            ("task new x --due 20270101", "invalid due date"),
            (&format!("task new x --from-message {B}"), "not found in inbox or archive"),
            ("task status a.md paused", "invalid task state: paused"),
            ("task done b.md", "task not found: bob/tasks/b.md"),
            ("task done hers.md", "tasks are single-writer: hers.md belongs to alice, not bob"),
            ("task done ../a.md", "invalid filename"),
            ("task edit a.md", "$EDITOR or $VISUAL must be set"),
        ],
    );
}

#[test]
fn a_watch_reports_tasks_that_are_added_or_changed() {
    let sandbox = pair();
    sandbox.write("bob/tasks/old.md", "---\nstatus: doing\n---\n");
    sandbox.write("bob/tasks/a.md", "");
    let watch = sandbox.st(&["tasks", "--watch", "--status", "doing"]).start();
    // Nothing tells when the watch has begun, so a task is changed until it notices.
    eventually("a change shows", || {
        sandbox.run("bob", "task status a.md doing").ok();
        !watch.stdout().is_empty()
    });
    std::fs::remove_file(sandbox.root.join("bob/tasks/old.md")).unwrap();
    sandbox.line("bob", "task new 'filtered out'");
    sandbox.write("carol/tasks/b.md", "---\nstatus: doing\n---\n# New\n");
    eventually("the new task shows", || watch.stdout().contains("carol"));
    watch.signal(Signal::TERM);
    let output = watch.wait().ok();
    let mut lines: Vec<_> = output.lines().collect();
    lines.dedup();
    assert_eq!(lines, ["changed\tbob\ta.md\tdoing\t-\ta", "added\tcarol\tb.md\tdoing\t-\tNew"]);
}
