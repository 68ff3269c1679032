//! The states of jobs, from files in a real tree.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use smalltalk_store::plan::JobState::{self, Archived, Blocked, Done, Failed, Ready, Waiting};
use smalltalk_store::plan::Marker;
use smalltalk_store::threads::Index;
use smalltalk_store::{Agent, FileName, MessageId, Store};

const REPORT: &str = "from: q\ntags: [failed]\npriority: high";

/// A tree, and an index that is told of each change to it.
struct Tree {
    folder: tempfile::TempDir,
    store: Store,
    index: Index,
}

/// The id of the message that was sent at this time.
fn id(time: u64) -> MessageId {
    MessageId::parse(format!("{}-{time:06}", 1_780_000_000_000 + time)).unwrap()
}

fn agent(name: &str) -> Agent {
    Agent::new(name).unwrap()
}

impl Tree {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for path in ["q/inbox", "q/archive", "lead/inbox", "lead/archive", "r/inbox"] {
            fs::create_dir_all(folder.path().join(path)).unwrap();
        }
        Self { store: Store::new(folder.path()), folder, index: Index::default() }
    }

    fn tell(&mut self, owner: &str, name: &FileName) -> Vec<MessageId> {
        let update = self.index.update(&self.store.mailboxes(&agent(owner)).unwrap(), name);
        update.jobs.into_iter().map(|(_, id)| id).collect()
    }

    fn write(&mut self, owner: &str, time: u64, header: &str) -> Vec<MessageId> {
        let path = self.folder.path().join(format!("{owner}/inbox/{}.md", id(time)));
        fs::write(path, format!("---\n{header}\n---\ntext\n")).unwrap();
        self.tell(owner, &id(time).file_name())
    }

    fn send(&mut self, time: u64, name: &str, after: &[u64]) -> Vec<MessageId> {
        let after: Vec<_> = after.iter().map(|time| format!("{}.md", id(*time))).collect();
        self.write("q", time, &format!("from: lead\njob: {name}\nafter: [{}]", after.join(", ")))
    }

    fn reply(&mut self, time: u64, job: u64, header: &str) -> Vec<MessageId> {
        self.write("lead", time, &format!("{header}\nin-reply-to: {}.md", id(job)))
    }

    fn move_job(&self, job: u64) {
        let path = |mailbox| self.folder.path().join(format!("q/{mailbox}/{}.md", id(job)));
        _ = fs::rename(path("inbox"), path("archive"));
    }

    fn archive(&mut self, job: u64) -> Vec<MessageId> {
        self.move_job(job);
        self.tell("q", &id(job).file_name())
    }

    fn write_marker(&self, job: u64, marker: Marker, time: u64) {
        let file = File::create(self.folder.path().join("q/archive").join(marker.file_name(id(job)))).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis(id(time).millis())).unwrap();
    }

    fn mark(&mut self, job: u64, marker: Marker, time: u64) -> Vec<MessageId> {
        self.write_marker(job, marker, time);
        self.tell("q", &marker.file_name(id(job)))
    }

    fn delete(&mut self, owner: &str, name: &FileName) -> Vec<MessageId> {
        ["inbox", "archive"]
            .iter()
            .for_each(|at| _ = fs::remove_file(self.folder.path().join(owner).join(at).join(name)));
        self.tell(owner, name)
    }

    #[track_caller]
    fn has(&self, expected: &[(u64, JobState)]) {
        for index in [&self.index, &Index::build(&self.store).unwrap()] {
            let states: Vec<_> =
                expected.iter().map(|(time, _)| (*time, index.job_state(id(*time)).unwrap())).collect();
            assert_eq!(states, expected);
        }
    }
}

#[test]
fn only_an_archived_job_with_an_answer_or_a_finish_is_done() {
    let mut tree = Tree::new();
    (1..=4).for_each(|job| _ = tree.send(job, &format!("j{job}"), &[]));
    tree.send(5, "last", &[1, 2, 3, 4]);
    tree.reply(10, 1, "from: w");
    tree.reply(11, 2, "from: lead");
    tree.has(&[(1, Ready), (5, Waiting)]);
    (1..=4).for_each(|job| _ = tree.archive(job));
    tree.has(&[(1, Done), (2, Archived), (3, Archived), (5, Waiting)]);
    assert_eq!(Vec::from_iter(tree.index.stalls().iter().map(|stall| stall.cause)), [id(2), id(3), id(4)]);

    tree.reply(12, 2, "from: lead\noutcome: done");
    tree.mark(3, Marker::Finished, 13);
    assert_eq!(tree.reply(14, 4, "from: w"), [id(5), id(4)]);
    tree.has(&[(2, Done), (3, Done), (4, Done), (5, Ready)]);
    assert_eq!(tree.index.stalls(), []);
}

#[test]
fn the_text_that_finished_a_job_outranks_a_question_about_it() {
    let mut tree = Tree::new();
    tree.send(1, "a", &[]);
    tree.reply(2, 1, "from: w");
    tree.mark(1, Marker::Finished, 3);
    tree.archive(1);
    assert_eq!(tree.index.job(id(1)).unwrap().answer.unwrap().name, Marker::Finished.file_name(id(1)));
}

#[test]
fn a_failed_job_never_passes_for_done_while_its_marker_is_yet_to_be_seen() {
    let mut tree = Tree::new();
    tree.send(1, "a", &[]);
    tree.send(2, "b", &[1]);
    tree.reply(3, 1, "from: w");
    tree.write_marker(1, Marker::Failed, 4);
    tree.archive(1);
    tree.has(&[(1, Failed), (2, Blocked)]);
}

#[test]
fn only_a_job_that_is_sent_after_a_failure_is_its_retry() {
    let mut tree = Tree::new();
    tree.send(1, "build", &[]);
    tree.send(2, "test", &[1]);
    tree.send(3, "ship", &[2]);
    tree.send(4, "build", &[]);
    tree.reply(5, 4, "from: w");
    tree.archive(4);
    tree.reply(6, 1, REPORT);
    tree.has(&[(1, Failed), (2, Blocked), (3, Blocked), (4, Done)]);
    assert_eq!(tree.index.stalls()[0].jobs, [id(2), id(3)]);
    assert!(tree.index.would_cycle(&agent("lead"), "build", &[id(3)]));
    assert!(!tree.index.would_cycle(&agent("lead"), "build", &[id(4)]));
    assert!(!tree.index.would_cycle(&agent("lead"), "other", &[id(3)]));

    tree.send(7, "build", &[]);
    tree.has(&[(2, Waiting), (3, Waiting), (7, Ready)]);
    tree.reply(8, 7, "from: w");
    tree.archive(7);
    tree.has(&[(1, Failed), (2, Ready), (3, Waiting)]);
    assert!([1, 6, 7, 8].iter().all(|time| tree.index.spared().contains(&id(*time))));
    assert!(!tree.index.spared().contains(&id(4)));
}

#[test]
fn a_name_from_another_program_waits_for_every_copy_and_any_other_word_for_nothing() {
    let mut tree = Tree::new();
    tree.write("q", 1, "from: lead\njob: review\ncc: [q, r]");
    tree.write("r", 2, &format!("from: lead\njob: review\ncc: [q, r]\ncopy-of: {}.md", id(1)));
    tree.write("q", 3, "From: lead\r\nAfter:\r\n  - review # both of them");
    tree.write("q", 4, "from: lead\nafter: lunch");
    tree.send(5, "early", &[99]);
    tree.reply(6, 1, "from: w");
    tree.archive(1);
    tree.has(&[(1, Done), (3, Waiting), (4, Ready), (5, Waiting)]);
    assert_eq!(tree.index.newest_named(&agent("lead"), "review"), [id(1), id(2)]);
    assert_eq!(tree.index.unknown_words(), [(id(4), "lunch".into())]);
    assert_eq!(tree.index.job(id(5)).unwrap().after[0].state, None);
}

#[test]
fn a_cycle_does_not_keep_itself_blocked() {
    let mut tree = Tree::new();
    tree.send(1, "a", &[]);
    tree.send(2, "b", &[1, 3]);
    tree.send(3, "c", &[2]);
    tree.reply(4, 1, REPORT);
    tree.has(&[(2, Blocked), (3, Blocked)]);
    tree.send(5, "a", &[]);
    tree.has(&[(2, Waiting), (3, Waiting)]);
    assert_eq!(tree.index.cycles(), [[id(2), id(3)]]);
}

#[test]
fn a_chain_of_ten_thousand_jobs_needs_no_stack() {
    const LAST: u64 = 10_000;
    let walk = || {
        let mut tree = Tree::new();
        tree.send(1, "first", &[]);
        (2..=LAST).for_each(|job| _ = tree.send(job, "next", &[job - 1]));
        assert_eq!(tree.reply(LAST + 1, 1, REPORT).len() as u64, LAST);
        assert_eq!(tree.index.stalls()[0].jobs.len() as u64, LAST - 1);
        assert!(tree.index.would_cycle(&agent("lead"), "first", &[id(LAST)]));
        assert_eq!(tree.send(LAST + 2, "first", &[]).len() as u64, LAST);
        assert!(tree.index.cycles().is_empty());
        tree.has(&[(LAST, Waiting)]);
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(walk).unwrap().join().unwrap();
}

/// A job is sent at a multiple of ten, and the files about it follow within the next two jobs' time.
#[derive(Clone, Debug)]
enum Change {
    Send(u64, u8, Vec<u64>),
    Answer(u64),
    Report(u64),
    Mark(u64, bool),
    Archive(u64),
    Delete(u64),
    DeleteFailure(u64),
}

fn change() -> impl Strategy<Value = Change> {
    let job = || (1..9u64).prop_map(|job| job * 10);
    prop_oneof![
        6 => (job(), 0..4u8, prop::collection::vec(job(), 0..3)).prop_map(|(job, name, after)| Change::Send(job, name, after)),
        3 => job().prop_map(Change::Answer),
        1 => job().prop_map(Change::Report),
        1 => (job(), any::<bool>()).prop_map(|(job, is_failure)| Change::Mark(job, is_failure)),
        3 => job().prop_map(Change::Archive),
        1 => job().prop_map(Change::Delete),
        1 => job().prop_map(Change::DeleteFailure),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn files_give_the_same_states_in_whatever_order_they_arrive(changes in prop::collection::vec(change(), 1..50)) {
        let mut tree = Tree::new();
        let jobs = |index: &Index| BTreeMap::from_iter((1..9).map(|job| (id(job * 10), index.job(id(job * 10)))));
        for change in changes {
            let before = jobs(&tree.index);
            let told = match change {
                Change::Send(job, name, after) => {
                    [tree.delete("q", &id(job).file_name()), tree.send(job, &format!("n{name}"), &after)].concat()
                }
                Change::Answer(job) => tree.reply(job + 1, job, "from: w"),
                Change::Report(job) => tree.reply(job + 12, job, REPORT),
                Change::Mark(job, true) => tree.mark(job, Marker::Failed, job + 3),
                Change::Mark(job, false) => tree.mark(job, Marker::Finished, job + 3),
                Change::Archive(job) => tree.archive(job),
                Change::Delete(job) => tree.delete("q", &id(job).file_name()),
                Change::DeleteFailure(job) => {
                    [tree.delete("lead", &id(job + 12).file_name()), tree.delete("q", &Marker::Failed.file_name(id(job)))].concat()
                }
            };
            let fresh = Index::build(&tree.store).unwrap();
            let now = jobs(&tree.index);
            prop_assert_eq!(&now, &jobs(&fresh));
            prop_assert_eq!(tree.index.stalls(), fresh.stalls());
            prop_assert_eq!(tree.index.spared(), fresh.spared());
            prop_assert!(tree.index.latest_ended().eq(fresh.latest_ended()));
            for (id, job) in &now {
                let state = job.as_ref().map(|job| job.state);
                prop_assert!(told.contains(id) || state == before[id].as_ref().map(|job| job.state));
                let is_clear = job.iter().flat_map(|job| &job.after).all(|awaited| awaited.state == Some(Done));
                prop_assert!(state != Some(Ready) || is_clear);
            }
        }
    }
}
