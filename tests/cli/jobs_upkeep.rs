//! What `st check` and a trim make of jobs.

use serde_json::Value;

use crate::support::{Run, Sandbox};

fn id(number: u8) -> String {
    format!("17800000000{number:02}-aaaa{number:02}")
}

fn put(sandbox: &Sandbox, folder: &str, number: u8, from: &str, keys: &str) {
    sandbox.write(format!("{folder}/{}.md", id(number)), format!("---\nfrom: {from}\n{keys}\n---\ntext\n"));
}

fn findings(sandbox: &Sandbox) -> Vec<Value> {
    serde_json::from_str(&sandbox.st(&["check", "--json"]).run().stdout).unwrap()
}

#[test]
fn check_reports_each_fault_of_an_open_job() {
    let sandbox = Sandbox::with_agents(&["lead", "workers"]);
    put(&sandbox, "workers/inbox", 1, "lead", "lease: soon");
    put(&sandbox, "workers/inbox", 2, "lead", "after: lunch");
    put(&sandbox, "workers/inbox", 3, "lead", &format!("after: {}", id(99)));
    put(&sandbox, "workers/inbox", 4, "lead", "job: hen\nafter: egg");
    put(&sandbox, "workers/inbox", 5, "lead", "job: egg\nafter: hen");
    put(&sandbox, "workers/archive", 6, "lead", "after: dinner\nlease: never");
    let expected = [
        ("job-header", 1, "invalid lease"),
        ("job-header", 2, "\"lunch\""),
        ("job-stuck", 3, &id(99)),
        ("job-stuck", 4, "hen after egg after hen"),
    ];
    let found = findings(&sandbox);
    assert_eq!(found.len(), expected.len(), "{found:?}");
    for (finding, (rule, number, cause)) in found.iter().zip(expected) {
        assert_eq!(finding["rule"], rule);
        assert_eq!(finding["path"], format!("workers/inbox/{}.md", id(number)));
        assert!(finding["hint"].as_str().unwrap().contains(cause), "{finding}");
    }
}

#[test]
fn the_markers_and_notices_that_st_writes_pass_the_check() {
    let sandbox = Sandbox::with_agents(&["lead", "workers"]);
    for (number, marker) in [(1, "failed"), (2, "finished")] {
        put(&sandbox, "workers/archive", number, "lead", "job: a");
        sandbox.write(format!("workers/archive/{}.st-{marker}.txt", id(number)), "");
    }
    sandbox.write(format!("workers/archive/{}.st-failed.txt", id(3)), "its job was trimmed\n");
    sandbox.write(format!("lead/inbox/{}.md", id(4)), "---\nsubject: stuck\ntags: [blocked]\n---\ntext\n");
    assert_eq!(sandbox.st(&["check", "--repair"]).run().ok(), "");
    assert_eq!(sandbox.names("workers/archive").len(), 5);
}

#[test]
fn every_trim_spares_what_an_open_job_names_until_that_has_ended() {
    for form in ["--keep-last 0", "--older-than 1d --with-attachments", "--keep-last 0 --with-attachments --everywhere"]
    {
        let sandbox = Sandbox::with_agents(&["lead", "workers"]);
        put(&sandbox, "workers/archive", 1, "lead", "job: done");
        put(&sandbox, "lead/archive", 2, "w1", &format!("in-reply-to: {}.md", id(1)));
        put(&sandbox, "workers/archive", 3, "lead", "job: failed");
        put(&sandbox, "workers/archive", 4, "lead", "job: unrelated");
        put(&sandbox, "workers/inbox", 5, "lead", &format!("after: [{}, failed]", id(1)));
        sandbox.write(format!("lead/archive/{}.fix.diff", id(2)), "diff");
        sandbox.write(format!("workers/archive/{}.st-failed.txt", id(3)), "why");
        let trim =
            |more: &str| sandbox.bash(&format!("st message archive trim --all {form} {more}; st sweep >&2")).run();
        for ran in [trim("--dry-run"), trim("")] {
            assert!(ran.stderr.contains("# spared 3 files"), "{}", ran.stderr);
            assert_eq!(ran.ok(), format!("workers\t{}.md\n", id(4)));
        }
        assert_eq!(sandbox.names("lead/archive").len(), 2);
        assert_eq!(sandbox.read(format!("workers/archive/{}.st-failed.txt", id(3))), "why");

        sandbox.bash("mv $ST_ROOT/workers/inbox/* $ST_ROOT/workers/archive/").run().ok();
        assert!(!trim("").stderr.contains("spared"));
        let left = [sandbox.names("lead/archive"), sandbox.names("workers/archive")].concat();
        assert!(left.iter().all(|name| !name.ends_with(".md")), "{left:?}");
        assert_eq!(left.iter().any(|name| name.ends_with(".st-failed.txt")), !form.contains("--with-attachments"));
    }
}

#[test]
fn a_trim_keeps_the_report_without_which_a_failed_job_would_be_done() {
    let sandbox = Sandbox::with_agents(&["lead", "workers"]);
    put(&sandbox, "workers/archive", 1, "lead", "job: a");
    put(&sandbox, "lead/inbox", 2, "w1", &format!("in-reply-to: {}.md", id(1)));
    put(&sandbox, "lead/archive", 3, "workers", &format!("in-reply-to: {}.md\ntags: [failed]\npriority: high", id(1)));
    let trim = |agent| sandbox.st(&["message", "archive", "trim", agent, "--keep-last", "0"]).run().ok();
    assert_eq!([trim("lead"), trim("workers"), trim("lead")], [String::new(), id(1) + ".md\n", id(3) + ".md\n"]);
}

#[test]
fn a_name_still_finds_a_job_that_was_retried_and_is_done() {
    let sandbox = Sandbox::with_agents(&["alice", "bob"]);
    let script =
        "export ST_AGENT=alice; st send bob --job z -m first; st job fail z -m no; st send bob --job z -m second
        export ST_AGENT=bob; st job finish z -m ok; st message read z";
    assert!(sandbox.bash(script).run().ok().ends_with("second\n"));
}
