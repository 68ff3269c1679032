//! Transfers that are killed, stopped or left hanging.

use std::fs;

use rustix::process::{Pid, Signal, test_kill_process};
use smalltalk_store::replica::TreePath;

use crate::rig::{CUTTING_SSH, ID, INBOX, Machine, Pair, machine};
use crate::support::{Run, eventually, snapshot};

#[test]
fn a_killed_transfer_leaves_nothing_partial_and_its_leftovers_do_not_travel() {
    for is_push in [true, false] {
        let pair @ Pair { from, to, .. } = &Pair::remote(is_push);
        let (attachment, bytes) = (format!("bob/inbox/{ID}.bin"), "x".repeat(8 << 20));
        from.write(&attachment, &bytes);
        from.write(INBOX, "see the attachment");
        from.write("bob/inbox/small.md", "does not wait");
        pair.caller().stand_in("ssh", CUTTING_SSH);

        let ran = pair.command().env("BLOCK", "4096").env("CUT", "500").run();
        assert_eq!(ran.status.code(), None, "{ran}");
        let third = machine();
        third.sync(&["pull", &to.local()]).run().ok();
        assert_eq!(third.names("bob/inbox"), ["small.md"]);
        assert!(!to.has(&attachment) && !to.has(INBOX));

        pair.transfer();
        assert!(to.read(&attachment) == bytes && to.has(INBOX));
        let state = snapshot(&to.home).into_values().flatten().map(|bytes| bytes.len()).sum::<usize>();
        assert!(state < 4096, "the scratch folder is cleared");
    }
}

#[test]
fn taking_in_many_files_can_be_stopped_and_the_archive_comes_first() {
    let (from, to) = (machine(), machine());
    let paths = (0..300).flat_map(|n| ["inbox", "archive"].map(|mailbox| format!("bob/{mailbox}/{n}.md")));
    let paths = paths.inspect(|path| from.write(path, "hi"));
    let paths: Vec<_> = paths.map(|path| TreePath::parse(path.as_bytes()).unwrap()).collect();

    let mut asked = 0;
    let receipt = to.store().receive(&from.store(), &paths, |count| std::mem::replace(&mut asked, count) == 0);
    assert!((1..300).contains(&receipt.written) && to.names("bob/archive").len() == receipt.written);

    to.sync(&["pull", &from.local()]).run().ok();
    assert_eq!([to.names("bob/archive").len(), to.names("bob/inbox").len()], [300, 0]);
}

#[test]
fn a_silent_peer_times_out() {
    let here = machine();
    here.stand_in("ssh", "exec sleep 600");
    here.sync(&["pull", "box", "--timeout", "1s"]).run().fails(1, "timed out");
}

#[test]
fn an_rsync_that_is_itself_stuck_is_ended() {
    let here = machine();
    here.stand_in("rsync", "exec sleep 600");
    here.sync(&["push", "box", "--timeout", "1s"]).run().fails(1, "timed out");
}

#[test]
fn a_signal_ends_the_transfer_and_its_ssh() {
    let here = machine();
    here.stand_in("ssh", "echo $$ > ~/pid.new; mv ~/pid.new ~/pid; exec sleep 600");
    here.set_peers("one: box:a\ntwo: box:b\n");
    let sync = here.sync(&["--all"]).start();
    eventually("ssh runs", || here.home.join("pid").exists());
    let ssh = fs::read_to_string(here.home.join("pid")).unwrap().trim().parse().unwrap();
    sync.signal(Signal::TERM);
    let ran = sync.wait();
    ran.fails(1, "interrupted");
    assert!(!ran.stderr.contains("box:b"));
    let is_zombie = || fs::read_to_string(format!("/proc/{ssh}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    eventually("ssh ends", || test_kill_process(Pid::from_raw(ssh).unwrap()).is_err() || is_zombie());
}
