//! A trim without `--everywhere`, and what no trim may take from an open job.

use smalltalk_store::MessageId;
use smalltalk_store::plan::JobState;

use crate::rig::{ARCHIVE, INBOX, Machine, Pair, every_way, frozen, machine};
use crate::support::{Run, Sandbox};

fn trim(here: &Sandbox, flags: &[&str]) {
    here.st(&["message", "archive", "trim", "--all", "--keep-last", "0"]).args(flags).run().ok();
}

fn copy_all(from: &Sandbox, to: &Sandbox) {
    from.command("rsync").arg("-a").args([from.root.join(""), to.root.clone()]).run().ok();
}

fn has_either(machine: &Sandbox) -> bool {
    machine.has(INBOX) || machine.has(ARCHIVE)
}

#[test]
fn it_stays_trimmed_here_and_the_peer_keeps_its_copy_until_it_is_asked_for() {
    for copy in [ARCHIVE, INBOX] {
        every_way(|pair @ Pair { from, to, .. }| {
            to.write(ARCHIVE, "hi");
            pair.transfer();
            from.write(copy, "hi");
            trim(to, &[]);
            pair.transfer();
            assert!(!has_either(to));
            to.sync(&["push", &from.remote()]).run().ok();
            assert!(has_either(from));

            to.st(&["message", "archive", "trim", "bob", "--undo"]).run().ok();
            pair.transfer();
            assert!(has_either(to));
        });
    }
}

#[test]
fn what_is_trimmed_before_the_peer_knows_it_is_archived_is_archived_there_too() {
    for is_run_by_trimmer in [true, false] {
        let (here, there) = (machine(), machine());
        here.set_peers(format!("other: {}\n", there.remote()));
        there.set_peers(format!("other: {}\n", here.remote()));
        here.write(INBOX, "hi");
        here.sync(&[]).run().ok();
        here.st_as("bob", &["message", "next"]).run().ok();
        trim(&here, &[]);
        if is_run_by_trimmer { &here } else { &there }.sync(&[]).run().ok();
        assert!(!has_either(&here) && there.has(ARCHIVE));
        assert_eq!(there.unread("bob"), [""; 0]);
    }
}

#[test]
fn a_trim_before_the_first_mark_leaves_nothing_in_the_tree_and_holds() {
    let (here, there) = (machine(), machine());
    here.write(ARCHIVE, "hi");
    there.write(INBOX, "hi");
    trim(&here, &[]);
    assert_eq!((here.names(""), here.names("bob/archive")), (vec!["bob".to_owned()], vec![]));

    there.sync(&["push", &here.remote()]).run().ok();
    assert_eq!(here.unread("bob"), [""; 0]);
    here.sync(&["sweep"]).run().ok();
    there.sync(&["push", &here.remote()]).run().ok();
    assert!(!has_either(&here));
}

#[test]
fn mail_that_is_restored_before_the_first_sync_stays() {
    let (here, there) = (machine(), machine());
    here.write(ARCHIVE, "hi");
    trim(&here, &[]);
    here.write(ARCHIVE, "hi");
    here.sync(&["sweep"]).run().ok();
    assert_eq!(here.st(&["message", "ls", "bob", "--archive"]).run().ok().lines().count(), 1);

    here.sync(&["push", &there.remote()]).run().ok();
    assert!(here.has(ARCHIVE) && there.has(ARCHIVE));
}

#[test]
fn other_bytes_under_the_name_still_come() {
    every_way(|pair @ Pair { from, to, .. }| {
        to.write(ARCHIVE, "hi");
        pair.transfer();
        trim(to, &[]);
        from.write(INBOX, "hi, and more");
        pair.transfer();
        assert_eq!(to.unread("bob").len(), 1);
    });
}

#[test]
fn a_copy_of_the_tree_by_another_engine_loses_nothing_and_gets_the_mail() {
    let [here, keeper, third] = [(); 3].map(|()| machine());
    here.write(ARCHIVE, "hi");
    here.sync(&["push", &keeper.remote()]).run().ok();
    trim(&here, &[]);
    copy_all(&here, &third);
    copy_all(&here, &keeper);
    keeper.sync(&["push", &third.remote()]).run().ok();
    third.sync(&["sweep"]).run().ok();
    assert!(keeper.has(ARCHIVE) && third.has(ARCHIVE));
}

#[test]
fn the_frozen_record_and_notice_still_hold() {
    let (here, there) = (machine(), machine());
    let state = here.store().local_state().unwrap().path().join("trimmed-1");
    let notices = here.home.join("st/.st-sync/.st/trimmed");
    for folder in [&state, &notices] {
        std::fs::create_dir_all(folder).unwrap();
        here.command("cp").arg("-r").arg(frozen("trimmed-here-v1/.")).arg(folder).run().ok();
    }
    there.write(ARCHIVE, "hi");
    there.sync(&["push", "box:st"]).current_dir(&here.home).run().ok();
    assert!(here.home.join("st/bob/archive").is_dir() && !here.home.join("st").join(ARCHIVE).exists());
    here.sync(&["mark"]).run().ok();
    here.write(ARCHIVE, "hi");
    here.sync(&["sweep"]).run().ok();
    assert!(!here.has(ARCHIVE));
}

#[cfg(mount)]
#[test]
fn a_running_mount_hides_what_a_peer_that_knows_no_better_sends_back() {
    use crate::support::names_in;

    let (here, there) = (Sandbox::with_agents(&["bob"]), machine());
    here.write(ARCHIVE, "hi");
    there.write(INBOX, "hi");
    here.sync(&["mark"]).run().ok();
    let mount = here.mount(&[]);
    assert_eq!(names_in(&mount.path.join("bob/archive")).len(), 1);
    assert_eq!(names_in(&mount.path.join("unread/bob")), [""; 0]);
    trim(&here, &[]);
    copy_all(&there, &here);
    assert_eq!([names_in(&mount.path.join("unread/bob")), names_in(&mount.path.join("bob/inbox"))], [[""; 0]; 2]);
    assert_eq!(crate::rig::violations(&here), [""; 0]);
}

/// `here` has an open job, which is returned. It waits for one that `there` has finished and trimmed everywhere.
fn crossed_trim(here: &Sandbox, there: &Sandbox, knows_the_end: bool) -> MessageId {
    let pull = |to: &Sandbox, from: &Sandbox| to.sync(&["pull", &from.remote()]).run().ok();
    let send = |flags: &[&str]| here.st_as("lead", &["message", "send", "bob", "-m", "Do it."]).args(flags).run().ok();
    let first = send(&["--job", "first"]);
    pull(there, here);
    there.st_as("bob", &["job", "finish", "first", "-m", "done"]).run().ok();
    there.st_as("lead", &["message", "archive", &there.unread("lead")[0]]).run().ok();
    if knows_the_end {
        pull(here, there);
    }
    trim(there, &["--everywhere", "--with-attachments"]);
    MessageId::from_reference(&send(&["--job", "second", "--after", first.trim()])).unwrap()
}

fn state(machine: &Sandbox, job: MessageId) -> JobState {
    machine.store().job(job).unwrap().unwrap().state
}

#[test]
fn a_peers_record_spares_what_an_open_job_waits_for_until_that_has_ended() {
    every_way(|pair @ Pair { from, to, .. }| {
        let job = crossed_trim(to, from, true);
        pair.transfer();
        to.sync(&["sweep"]).run().ok();
        assert_eq!(state(to, job), JobState::Ready);
        for _ in 0..2 {
            from.sync(&["pull", &to.remote()]).run().ok();
        }
        assert_eq!(state(from, job), JobState::Ready);

        to.st_as("bob", &["job", "finish", "second", "-m", "done"]).run().ok();
        to.sync(&["sweep"]).run().ok();
        let messages = |folder| to.names(folder).into_iter().filter(|name| name.ends_with(".md")).collect::<Vec<_>>();
        assert_eq!([messages("bob/archive"), messages("lead/archive")], [vec![format!("{job}.md")], vec![]]);
    });
}

#[test]
fn a_job_whose_end_was_trimmed_unseen_does_not_run_again_but_is_archived_for_its_sender_to_finish() {
    let (here, there) = (machine(), machine());
    let job = crossed_trim(&here, &there, false);
    here.sync(&["pull", &there.remote()]).run().ok();
    assert_eq!((here.unread("bob"), state(&here, job)), (vec![format!("{job}.md")], JobState::Waiting));
    here.st_as("lead", &["job", "finish", "first", "-m", "It was done."]).run().ok();
    assert_eq!(state(&here, job), JobState::Ready);
}

#[cfg(mount)]
#[test]
fn the_mount_of_the_machine_that_trimmed_hands_out_the_job_that_is_pushed_to_it() {
    let (here, there) = (machine(), machine());
    crossed_trim(&here, &there, true);
    let mount = there.mount(&[]);
    let board = || std::fs::read_to_string(mount.path.join("@bob/BOARD")).unwrap();
    board();
    crate::support::eventually("it is ready", || {
        here.sync(&["push", &there.remote()]).run().ok();
        board().lines().any(|row| row.starts_with("ready") && row.contains("second"))
    });
}
