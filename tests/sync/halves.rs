//! Mail that travelled while it was being written in place.

use crate::rig::{ARCHIVE, ID, INBOX, Machine, Pair, every_way, machine};
use crate::support::{Run, Sandbox, eventually};

const HALF: &str = "---\nfrom: alice\njob: build\n---\nBuild";
const WHOLE: &str = "---\nfrom: alice\njob: build\n---\nBuild it, but not today.\n";
/// Machines of any version must agree on this name, so it never changes.
const AGAIN: &str = "1780000000001-5pkw00.md";

#[track_caller]
fn sync(here: &Sandbox, verb: &str, there: &Sandbox) -> String {
    let ran = here.sync(&[verb, &there.remote()]).run();
    assert!(ran.status.success() && !ran.stderr.contains("conflict"), "{ran}");
    ran.stderr
}

#[track_caller]
fn assert_delivered_again(machine: &Sandbox) {
    assert_eq!(machine.unread("bob"), [AGAIN]);
    assert_eq!([machine.read(ARCHIVE), machine.read(format!("bob/inbox/{AGAIN}"))], [WHOLE; 2]);
}

#[test]
fn an_unread_half_is_made_whole_under_its_name() {
    every_way(|pair @ Pair { from, to, .. }| {
        for path in [INBOX, &format!("bob/inbox/{ID}.log"), "bob/inbox/outside.md"] {
            from.write(path, WHOLE);
            to.write(path, HALF);
        }
        let ran = pair.transfer();
        assert!(ran.stderr.contains("is whole now") && !ran.stderr.contains("conflict"), "{ran}");
        assert_eq!(to.names("bob/inbox"), from.names("bob/inbox"));
        assert!(to.names("bob/inbox").iter().all(|name| to.read(format!("bob/inbox/{name}")) == WHOLE));
    });
}

#[test]
fn a_half_never_replaces_the_whole_and_a_pull_writes_no_mail_at_the_peer() {
    every_way(|pair @ Pair { from, to, is_push, .. }| {
        from.write(INBOX, HALF);
        to.write(INBOX, WHOLE);
        let ran = pair.transfer();
        assert!(ran.stderr.contains("cut short") && !ran.stderr.contains("conflict"), "{ran}");
        assert_eq!([from.read(INBOX), to.read(INBOX)], [if *is_push { WHOLE } else { HALF }, WHOLE]);
    });
}

#[test]
fn the_whole_of_an_archived_half_is_delivered_again_once() {
    every_way(|pair @ Pair { from, to, .. }| {
        from.write(INBOX, WHOLE);
        to.write(ARCHIVE, HALF);
        to.write(format!("bob/archive/{ID}.st-failed.txt"), "it made no sense");
        pair.transfer();
        assert_delivered_again(to);
        assert!(!to.has(&format!("bob/inbox/{}", AGAIN.replace(".md", ".st-failed.txt"))));
        to.st(&["message", "archive", "bob", AGAIN]).run().ok();
        pair.transfer();
        assert_eq!(to.unread("bob"), [""; 0]);
    });
}

#[test]
fn two_machines_that_notice_and_a_peer_that_keeps_the_old_copies_make_one_delivery() {
    let [one, other, stale] = [(); 3].map(|()| machine());
    stale.write(ARCHIVE, HALF);
    stale.write(INBOX, WHOLE);
    sync(&one, "pull", &stale);
    other.command("rsync").arg("-a").args([stale.root.join(""), other.root.clone()]).run().ok();
    other.sync(&["sweep"]).run().ok();
    sync(&one, "pull", &other);
    [&one, &other].into_iter().for_each(assert_delivered_again);

    one.st(&["message", "archive", "bob", AGAIN]).run().ok();
    for _ in 0..2 {
        one.command("rsync").arg("-a").args([stale.root.join(""), one.root.clone()]).run().ok();
        sync(&one, "pull", &stale);
        assert_eq!((one.unread("bob").len(), one.read(ARCHIVE).as_str()), (0, WHOLE));
    }
}

#[test]
fn a_push_of_an_archived_half_leaves_the_whole_unread_at_both_ends() {
    let (here, there) = (machine(), machine());
    here.write(ARCHIVE, HALF);
    there.write(INBOX, WHOLE);
    sync(&here, "push", &there);
    [&here, &there].into_iter().for_each(assert_delivered_again);
}

#[test]
fn a_half_beside_an_archived_whole_is_dropped() {
    every_way(|pair @ Pair { from, to, .. }| {
        from.write(ARCHIVE, WHOLE);
        to.write(INBOX, HALF);
        pair.transfer();
        assert_eq!((to.unread("bob").len(), to.read(ARCHIVE).as_str()), (0, WHOLE));
    });
}

#[test]
fn half_an_attachment_brings_its_archived_message_again() {
    every_way(|pair @ Pair { from, to, .. }| {
        let attachment = format!("bob/inbox/{ID}.log");
        from.write(INBOX, WHOLE);
        from.write(&attachment, "one\ntwo\n");
        to.write(ARCHIVE, WHOLE);
        to.write(&attachment, "one\n");
        pair.transfer();
        assert_delivered_again(to);
        assert_eq!(to.read(format!("bob/inbox/{}", AGAIN.replace(".md", ".log"))), "one\ntwo\n");
    });
}

#[test]
fn a_file_that_was_still_growing_when_it_was_delivered_again_ends_whole() {
    for is_read_again in [false, true] {
        every_way(|pair @ Pair { from, to, .. }| {
            to.write(ARCHIVE, HALF);
            from.write(INBOX, &WHOLE[..WHOLE.len() - 5]);
            pair.transfer();
            if is_read_again {
                to.st(&["message", "archive", "bob", AGAIN]).run().ok();
            }
            from.write(INBOX, WHOLE);
            pair.transfer();
            let [unread] = &to.unread("bob")[..] else { panic!("{:?}", to.unread("bob")) };
            assert_eq!((unread != AGAIN, to.read(format!("bob/inbox/{unread}")).as_str()), (is_read_again, WHOLE));
        });
    }
}

#[test]
fn a_watch_sends_the_rest_at_once() {
    let (here, there) = (machine(), machine());
    here.write(INBOX, HALF);
    let watch = here.sync(&["push", &there.remote(), "--watch", "--interval", "1d"]).start();
    eventually("the half is there", || watch.stderr().contains("pushed"));
    there.st(&["message", "archive", "bob", &format!("{ID}.md")]).run().ok();
    here.bash(&format!("printf ' it, but not today.\\n' >> $ST_ROOT/{INBOX}")).run().ok();
    eventually("the whole is there", || there.unread("bob") == [AGAIN]);
    assert_delivered_again(&there);
}

#[cfg(mount)]
#[test]
fn a_mount_shows_the_whole_and_finds_no_fault() {
    let (here, there) = (machine(), machine());
    there.write(INBOX, HALF);
    here.write(INBOX, WHOLE);
    let mount = there.mount(&[]);
    let read = || std::fs::read_to_string(mount.path.join(INBOX)).unwrap();
    assert_eq!(read(), HALF);
    sync(&here, "push", &there);
    eventually("it is whole", || read() == WHOLE);
    assert_eq!(crate::rig::violations(&there), [""; 0]);
}
