//! The mark, and series of records.

use std::fs;

use smalltalk_store::watch::{Change, Event, Scope, Watcher};

use crate::rig::{INBOX, Machine, Pair, every_way, frozen, machine};
use crate::support::{Run, Sandbox, eventually, names_in, snapshot};

const MARK: &str = ".st-sync/mark";
const SERIES: &str = ".st-sync/series";

fn post(machine: &Sandbox, writer: &str, text: &str) -> String {
    format!("{writer}.{}", machine.store().post(&["series"], writer, text.as_bytes()).unwrap())
}

#[test]
fn every_transfer_marks_both_trees_and_says_nothing_of_it() {
    every_way(|pair @ Pair { from, to, .. }| {
        assert_eq!(pair.transfer().stderr.lines().count(), 1);
        let frozen = fs::read_to_string(frozen("records-v1/root").join(MARK)).unwrap();
        assert_eq!([from.read(MARK), to.read(MARK)], [frozen.clone(), frozen]);
        assert_eq!(to.st(&["check"]).run().ok() + &to.st(&["agents"]).run().ok(), "");
    });
}

#[test]
fn a_peer_that_takes_no_mark_is_no_error() {
    let (here, there) = (machine(), machine());
    there.write(INBOX, "hi");
    here.stand_in("ssh", r#"shift; [[ $* == *--sender* ]] || { echo read-only >&2; exit 1; }; exec sh -c "$*""#);
    let ran = here.sync(&["pull", &there.remote()]).run();
    assert_eq!((ran.ok(), ran.stderr.lines().count()), (String::new(), 1));
    assert!(here.has(INBOX) && here.has(MARK) && !there.has(MARK));
}

#[test]
fn a_check_and_a_pull_from_nowhere_mark_nothing() {
    for spec in [Sandbox::local, Sandbox::remote] {
        let (here, there) = (machine(), machine());
        here.set_peers(format!("there: {}\n", spec(&there)));
        here.with_stand_ins(&["peer", "check"]).run().ok();
        assert!(snapshot(&there.root).is_empty());
        fs::remove_dir(&there.root).unwrap();
        assert!(!here.sync(&["pull", "there"]).run().status.success());
        assert!(!there.root.exists() && !here.has(MARK));
    }
}

#[test]
fn no_mark_is_written_through_a_symlink() {
    every_way(|pair @ Pair { from, to, is_push, .. }| {
        let peer = if *is_push { to } else { from };
        std::os::unix::fs::symlink(peer.home.join("bin"), peer.root.join(".st-sync")).unwrap();
        pair.transfer();
        assert!(peer.root.join(".st-sync").is_symlink());
        assert_eq!(names_in(&peer.home.join("bin")), ["ssh"]);
    });
}

#[test]
fn one_command_marks_a_root_for_another_tool() {
    let here = machine();
    here.sync(&["mark"]).run().fails(0, "marked");
    here.sync(&["mark"]).run().fails(0, "already");
    assert!(here.store().is_marked());
    here.sync(&["mark", "box"]).run().fails(1, "takes no <peer>");
    here.sync(&["mark"]).env("ST_ROOT", here.home.join("typo")).run().fails(1, "no ST_ROOT");
}

#[test]
fn only_the_newest_snapshot_of_each_writer_stays_in_either_tree() {
    every_way(|pair @ Pair { from, to, .. }| {
        let theirs = post(to, "b", "theirs");
        for text in ["first", "second"] {
            let ours = post(from, "a", text);
            pair.transfer();
            assert_eq!(to.names(SERIES), [ours, theirs.clone()]);
            assert_eq!(to.store().latest(&["series"]).unwrap()[0].2, text.as_bytes());
        }
        // As when a sender was restored from a backup, and the receiver has heard more than it remembers.
        to.write(format!("{SERIES}/a.9000000000000"), "later");
        to.write(format!("{SERIES}/a.notes"), "no snapshot");
        pair.transfer();
        to.sync(&["sweep"]).run().ok();
        assert_eq!(to.names(SERIES), ["a.9000000000000", "a.notes", &theirs]);
        assert_eq!(post(to, "a", "next"), "a.9000000000001");
    });
}

#[test]
fn a_watch_pushes_a_record_at_once_and_counts_only_mail() {
    let (here, there) = (machine(), machine());
    here.write(INBOX, "hi");
    let watch = here.sync(&["push", &there.remote(), "--watch", "--interval", "1d"]).start();
    eventually("the first push is done", || watch.stderr().contains("pushed"));
    for text in ["first", "second", "third"] {
        let name = post(&here, "a", text);
        eventually("it replaces the one before", || there.names(SERIES) == [name.clone()]);
    }
    assert_eq!(watch.stderr().matches("pushed").count(), 1);
    assert!(watch.stderr().contains("pushed 1 file"));
}

#[test]
fn a_watcher_follows_a_records_folder_that_comes_and_is_replaced() {
    let here = machine();
    let mut watcher = Watcher::new(&here.store(), Scope::AllMail).unwrap();
    for _ in 0..2 {
        for _ in 0..2 {
            let posted = format!("a.{}", here.store().post(&["claims"], "a", b"x").unwrap());
            let is_it = |change: &Change| matches!(change, Change::Record { name, event: Event::Ready, .. } if *name == *posted);
            eventually("it is reported", || watcher.drain().iter().any(is_it));
        }
        fs::remove_dir_all(here.root.join(".st-sync")).unwrap();
    }
}

#[cfg(mount)]
#[test]
fn a_mount_neither_shows_nor_changes_the_records() {
    let here = Sandbox::with_agents(&["bob"]);
    let mount = here.mount(&[]);
    here.sync(&["mark"]).run().ok();
    post(&here, "a", "x");
    let before = snapshot(&here.root);
    let script = "for top in . @bob; do
                    ls -A $top | grep st-sync || true; cat $top/.st-sync/mark || true
                    (mkdir -p $top/.st-sync/homes; echo x > $top/.st-sync/mark; rm -rf $top/.st-sync) || true
                  done 2>/dev/null";
    assert_eq!(here.bash(script).current_dir(&mount.path).run().ok(), "");
    assert_eq!(snapshot(&here.root), before);
}
