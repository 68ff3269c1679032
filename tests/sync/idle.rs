//! What a transfer does not move or walk, counted in bytes and in rsync's lists of files.

use std::fs;

use crate::rig::{ARCHIVE, ID, INBOX, Machine, machine};
use crate::support::{Background, Run, Sandbox, eventually, snapshot};

const NOON: u64 = 1_780_000_000_000;
const MEGABYTE: usize = 1_000_000;

/// A machine with one peer, that logs in `~/moved` the size of each file that rsync copies.
fn counting(peer: &str) -> Sandbox {
    let here = machine();
    let log = r#"[[ $* == *--dry-run* ]] || set -- --log-file="$HOME/moved" --log-file-format='moved %l' "$@""#;
    here.stand_in("rsync", &format!("[ $1 = --server ] || {log}\nPATH=${{PATH#*:}} exec rsync \"$@\""));
    here.set_peers(format!("backup: {peer}\n"));
    here
}

/// Runs a bare `st sync`, and gives how many bytes it moved.
fn sync(here: &Sandbox) -> usize {
    fs::write(here.home.join("moved"), "").unwrap();
    here.sync(&[]).run().ok();
    let log = fs::read_to_string(here.home.join("moved")).unwrap();
    log.lines().filter_map(|line| line.split_once("] moved ")?.1.parse::<usize>().ok()).sum()
}

#[test]
fn what_a_peer_that_never_sweeps_keeps_is_fetched_once() {
    for spec in [Sandbox::local, Sandbox::remote] {
        let there = machine();
        let here = counting(&spec(&there));
        here.write_at(INBOX, "see the attachment", NOON);
        here.write_at(&format!("bob/inbox/{ID}.bin"), &"x".repeat(3 * MEGABYTE), NOON);
        assert_eq!(sync(&here) / MEGABYTE, 3);

        here.st_as("bob", &["message", "archive", &format!("{ID}.md"), "--with-attachments"]).run().ok();
        assert_eq!([sync(&here) / MEGABYTE, sync(&here)], [6, 0]);
        let trim = ["message", "archive", "trim", "--keep-last", "0", "--with-attachments", "--everywhere"];
        here.st_as("bob", &trim).run().ok();
        assert_eq!([sync(&here) / MEGABYTE, sync(&here)], [0, 0]);

        let (trimmed, cache) = (snapshot(&here.root), here.store().local_state().unwrap().cache().join("redundant"));
        for (path, _) in snapshot(&cache).into_iter().filter(|(_, bytes)| bytes.is_some()) {
            fs::write(cache.join(path), [0; 200]).unwrap();
        }
        assert_eq!([sync(&here) / MEGABYTE, sync(&here)], [6, 0]);
        assert_eq!(snapshot(&here.root), trimmed);
    }
}

#[test]
fn a_remembered_twin_is_fetched_once_either_copy_has_changed() {
    type Change = fn(&Sandbox, &Sandbox);
    let changes: [(Change, &str); 3] = [
        (|_, there| there.write(INBOX, "diff"), "diff"),
        (|here, _| here.write(ARCHIVE, "diff"), "same"),
        (|here, _| fs::remove_file(here.root.join(ARCHIVE)).unwrap(), "same"),
    ];
    for (change, expected) in changes {
        let (here, there) = (machine(), machine());
        here.write(ARCHIVE, "same");
        there.write(INBOX, "same");
        for _ in 0..2 {
            here.sync(&["pull", &there.local()]).run().ok();
        }
        assert!(!here.has(INBOX));
        change(&here, &there);
        let ran = here.sync(&["pull", &there.local()]).run();
        assert_eq!(here.read(INBOX), expected);
        assert_eq!(ran.stderr.contains("conflict"), here.has(ARCHIVE), "{ran}");
    }
}

/// Two equal trees with `count` archived. The first logs in `~/walks` what each walk of the tree printed, and holds
/// walks back while there is a `~/hold`.
fn archived(count: usize) -> (Sandbox, Sandbox) {
    let (here, there) = (machine(), machine());
    for machine in [&here, &there] {
        (0..count).for_each(|number| machine.write_at(&format!("bob/archive/old-{number}.md"), "old", NOON));
        machine.write_at("bob/inbox/first.md", "x", NOON);
    }
    let script = r#"PATH=${PATH#*:}; [[ $1 != --server && $* == *--dry-run*--recursive* ]] || exec rsync "$@"
        while [ -e ~/hold ]; do sleep 0.05; done
        set -o pipefail; rsync "$@" | tee ~/walk; sed '/^.st-sync/d' ~/walk | wc -l >> ~/walks"#;
    here.stand_in("rsync", script);
    here.set_peers(format!("there: {}\n", there.remote()));
    (here, there)
}

/// How many files each finished walk met.
fn walks(here: &Sandbox) -> Vec<usize> {
    let log = fs::read_to_string(here.home.join("walks")).unwrap_or_default();
    log.lines().filter_map(|line| line.trim().parse().ok()).collect()
}

fn wait_for_skipping(here: &Sandbox) {
    let before = walks(here).len();
    eventually("a push and a pull skip the mailboxes", || {
        walks(here)[before..].windows(2).any(|pair| pair.iter().all(|files| *files == 0))
    });
}

fn watch(here: &Sandbox, interval: &str) -> Background {
    let watch = here.sync(&["--watch", "--interval", interval]).start();
    eventually("it watches", || watch.stderr().contains("watching"));
    watch
}

#[test]
fn a_message_and_its_older_attachment_do_not_wait_for_a_pass_and_the_archive_does() {
    let (here, there) = archived(1);
    here.write(format!("bob/inbox/{ID}.json"), "{}");
    fs::write(here.home.join("hold"), "").unwrap();
    let _watch = watch(&here, "1d");
    here.write("bob/archive/new.md", "x");
    here.write(INBOX, "hi");
    eventually("the message arrives", || there.has(INBOX));
    assert!(there.has(&format!("bob/inbox/{ID}.json")) && !there.has("bob/archive/new.md") && walks(&here).is_empty());

    fs::remove_file(here.home.join("hold")).unwrap();
    eventually("the archive follows", || there.has("bob/archive/new.md"));
}

#[test]
fn a_change_is_pushed_with_no_walk_and_keeps_the_guarantees() {
    let (here, there) = archived(1);
    here.write("sam/inbox/first.md", "x");
    std::os::unix::fs::symlink("bob", there.root.join("sam")).unwrap();
    let watch = watch(&here, "1d");
    eventually("the first passes are done", || walks(&here).len() >= 2);
    fs::write(here.home.join("hold"), "").unwrap();

    there.write("bob/inbox/taken.md", "theirs");
    here.write("bob/inbox/taken.md", "ours");
    here.write("sam/inbox/behind-a-link.md", "x");
    here.write("bob/inbox/old-0.md", "old");
    here.write(ARCHIVE, "hi");
    here.write("bob/inbox/last.md", "x");
    eventually("they are pushed", || there.has("bob/inbox/last.md") && there.has(ARCHIVE));
    eventually("other bytes are reported", || watch.stderr().contains("conflict: bob/inbox/taken.md differs"));
    assert_eq!(there.names("bob/inbox"), ["first.md", "last.md", "taken.md"]);
    assert!(there.read("bob/inbox/taken.md") == "theirs" && !here.has("bob/inbox/old-0.md"));
}

#[test]
fn a_pass_skips_a_mailbox_until_it_changes_at_either_end() {
    let (here, there) = archived(5000);
    let _watch = watch(&here, "1s");
    wait_for_skipping(&here);
    assert!(walks(&here)[0] > 5000);

    there.write("bob/inbox/empty.md", "");
    let before = walks(&here).len();
    eventually("passes meet the empty message", || walks(&here).len() > before + 3);
    there.write("bob/inbox/empty.md", "filled in place");
    eventually("what was held back arrives", || here.has("bob/inbox/empty.md"));
    fs::rename(there.root.join("bob/inbox/first.md"), there.root.join("bob/archive/first.md")).unwrap();
    fs::remove_file(there.root.join("bob/archive/old-1.md")).unwrap();
    eventually("both are made up for", || !here.has("bob/inbox/first.md") && there.has("bob/archive/old-1.md"));
}

#[test]
fn an_edit_in_a_skipped_mailbox_is_reported_by_a_later_pass() {
    let (here, there) = archived(1100);
    let watch = watch(&here, "1s");
    wait_for_skipping(&here);
    there.write("bob/archive/old-1.md", "edited in place");
    eventually("it is reported", || watch.stderr().contains("conflict: bob/archive/old-1.md differs"));
}
