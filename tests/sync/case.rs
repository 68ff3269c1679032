//! A machine whose disk ignores case, as a Mac's does. This one is NTFS, which also lists every name in lowercase.

use std::fs;
use std::ops::Deref;

use crate::rig::{Machine, contents, machine};
use crate::support::{Run, Sandbox, snapshot};

const CLASH: &str = "differs only by that; rename one";

struct Folding(Sandbox);

impl Folding {
    /// The root and local state are both on that disk.
    fn new() -> Self {
        let mut sandbox = machine();
        let mount = "truncate -s 16M image; mkdir -p .local; PATH=$PATH:/usr/sbin:/sbin; mkntfs -FQq image
            setsid lowntfs-3g -o ignore_case image .local; mkdir .local/root; [ -d .local/ROOT ]";
        sandbox.bash(mount).run().ok();
        sandbox.root = sandbox.home.join(".local/root");
        Self(sandbox)
    }
}

impl Deref for Folding {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Folding {
    fn drop(&mut self) {
        self.command("fusermount3").args(["-u", "-z", "-q", ".local"]).run();
    }
}

#[test]
fn files_whose_names_differ_only_by_case_are_never_taken_for_each_other() {
    for is_run_on_the_mac in [true, false] {
        let (linux, mac) = (machine(), Folding::new());
        let (here, there): (&Sandbox, &Sandbox) = if is_run_on_the_mac { (&mac, &linux) } else { (&linux, &mac) };
        let (out, back) = if is_run_on_the_mac { ("pull", "push") } else { ("push", "pull") };
        linux.write_at("bob/tasks/fix.md", "one task", 1_000_000);
        here.sync(&[out, &there.remote()]).run().ok();
        linux.write_at("bob/tasks/Fix.md", "another task, and newer", 9_000_000);
        linux.write("bob/inbox/NOTE.md", "one message");
        linux.write("bob/inbox/note.md", "another message");
        linux.write("bob/inbox/other.md", "a third");
        let before = contents(&linux);
        for _ in 0..2 {
            let ran = here.sync(&[out, &there.remote()]).run();
            ran.fails(1, CLASH);
            assert!(ran.stderr.contains("bob/tasks/Fix.md") && ran.stderr.to_lowercase().contains("note.md"), "{ran}");
            here.sync(&[back, &there.remote()]).run();
            assert_eq!([mac.read("bob/tasks/fix.md"), mac.read("bob/inbox/other.md")], ["one task", "a third"]);
            assert_eq!(contents(&linux), before);
        }

        fs::rename(linux.root.join("bob/tasks/Fix.md"), linux.root.join("bob/tasks/fix-2.md")).unwrap();
        here.sync(&[out, &there.remote()]).run();
        assert_eq!(mac.read("bob/tasks/fix-2.md"), "another task, and newer");
    }
}

#[test]
fn between_disks_that_tell_case_apart_both_spellings_travel_and_change() {
    for direction in ["push", "pull"] {
        let (from, to) = (machine(), machine());
        let (here, there) = if direction == "push" { (&from, &to) } else { (&to, &from) };
        for time in [1_000_000, 9_000_000] {
            from.write_at("bob/tasks/fix.md", &format!("one {time}"), time);
            from.write_at("bob/tasks/Fix.md", &format!("another {time}"), time);
            here.sync(&[direction, &there.remote()]).run().ok();
            assert_eq!(contents(&to), contents(&from));
        }
    }
}

#[test]
fn a_name_typed_in_the_wrong_case_changes_nothing_and_a_lock_has_one_holder_in_any_case() {
    let mac = Folding::new();
    mac.write("bob/inbox/note.md", "text");
    mac.write("bob/tasks/fix.md", "text");
    mac.bash("mkdir a b; echo 1 >a/x.png; echo 2 >b/x.PNG; ST_AGENT=bob st lock add README.md").run().ok();
    let before = snapshot(&mac.root);
    let fails = |agent, line: &str, phrase| mac.bash(line).env("ST_AGENT", agent).run().fails(1, phrase);
    fails("bob", "st message archive NOTE.md", "not found");
    fails("bob", "st task done FIX.md", "not found");
    fails("bob", "st message send Bob -m hi", "invalid agent name");
    fails("bob", "st message send bob -m hi --attach a/x.png --attach b/x.PNG", "exists");
    assert_eq!(snapshot(&mac.root).into_iter().filter(|(_, bytes)| bytes.is_some()).count(), 2, "{before:?}");
    mac.bash("st message archive note.md; st task done fix.md").env("ST_AGENT", "bob").run().ok();
    let refused = mac.st_as("alice", &["lock", "add", "readme.md"]).run();
    assert!(!refused.status.success() && refused.stderr.contains("bob"), "{refused}");
}
