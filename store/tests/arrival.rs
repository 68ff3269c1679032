//! A plan's files arrive from other machines in every order, and nothing starts early or sticks.
#![allow(clippy::unwrap_used)]

use std::fs;

use smalltalk_store::plan::JobState;
use smalltalk_store::threads::Index;
use smalltalk_store::{Agent, FileName, MessageId, Store};

const BUILD: &str = "1780000000000-aaaaaa";
const TEST: &str = "1780000001000-bbbbbb";
/// Its sender's other machine is a day behind, and the workers' is a day ahead.
const RETRY: &str = "1779913600000-cccccc";
const REPLIES: [&str; 2] = ["1780086400000-dddddd", "1780086401000-eeeeee"];

/// A file, and its header.
type File = (String, String);

fn job(mailbox: &str, id: &str, keys: &str) -> File {
    (format!("q/{mailbox}/{id}.md"), format!("from: lead\n{keys}"))
}

fn waiter() -> File {
    job("inbox", TEST, &format!("job: test\nafter: [{BUILD}.md]"))
}

fn reply(number: usize, to: &str, keys: &str) -> File {
    (format!("lead/inbox/{}.md", REPLIES[number]), format!("in-reply-to: {to}.md\n{keys}"))
}

fn marker(kind: &str) -> File {
    (format!("q/archive/{BUILD}.st-{kind}.txt"), String::new())
}

fn report() -> File {
    reply(0, BUILD, "from: q\ntags: [failed]\npriority: high")
}

/// Goes through every order of `files`, with one index that follows them and one that is built at each step. The
/// waiter must be ready just when `is_due` says so of the files that have come, and end as `last`.
fn in_every_order(files: &[File], last: JobState, is_due: impl Fn(&[bool]) -> bool) {
    let folder = tempfile::tempdir().unwrap();
    for path in ["q/inbox", "q/archive", "lead/inbox"] {
        fs::create_dir_all(folder.path().join(path)).unwrap();
    }
    let store = Store::new(folder.path());
    let set = |index: &mut Index, (path, header): &File, is_there: bool| {
        let full = folder.path().join(path);
        if is_there { fs::write(full, format!("---\n{header}\n---\ntext\n")) } else { fs::remove_file(full) }.unwrap();
        let names: Vec<_> = path.split('/').collect();
        index.update(&store.mailboxes(&Agent::new(names[0]).unwrap()).unwrap(), &FileName::new(names[2]).unwrap());
    };
    let state = |index: &Index| index.job_state(MessageId::parse(TEST).unwrap());
    let check = |index: &Index, present: &[bool]| {
        assert_eq!(state(index), state(&Index::build(&store).unwrap()), "{present:?}");
        assert_eq!(state(index) == Some(JobState::Ready), is_due(present), "{present:?}");
        assert!(present.contains(&false) || state(index) == Some(last));
    };
    // Every step of every order adds one file to some subset of the others.
    let mut index = Index::default();
    let mut present = vec![false; files.len()];
    for subset in 0..1usize << files.len() {
        for next in (0..files.len()).filter(|next| subset >> next & 1 == 0) {
            for (at, file) in files.iter().enumerate() {
                if std::mem::replace(&mut present[at], subset >> at & 1 == 1) != present[at] {
                    set(&mut index, file, present[at]);
                }
            }
            set(&mut index, &files[next], true);
            present[next] = true;
            check(&index, &present);
        }
    }
}

#[test]
fn a_job_waits_for_both_the_archiving_and_the_answer() {
    for answer in [reply(0, BUILD, "from: w\noutcome: done"), reply(0, BUILD, "from: w"), marker("finished")] {
        let attachment = (format!("q/inbox/{BUILD}.spec.txt"), String::new());
        let files =
            [waiter(), job("archive", BUILD, "job: build"), answer, job("inbox", BUILD, "job: build"), attachment];
        in_every_order(&files, JobState::Ready, |present| present[..3] == [true; 3]);
    }
}

#[test]
fn no_part_of_a_failure_starts_a_job() {
    let files =
        [waiter(), job("inbox", BUILD, "job: build"), job("archive", BUILD, "job: build"), marker("failed"), report()];
    in_every_order(&files, JobState::Blocked, |_| false);
}

#[test]
fn a_job_starts_once_the_failure_and_its_finished_retry_are_both_here() {
    let retry = job("archive", RETRY, &format!("job: build\nretry-of: [{BUILD}.md]"));
    let answer = reply(1, RETRY, "from: w\noutcome: done");
    let files = [waiter(), job("archive", BUILD, "job: build"), retry, answer, marker("failed"), report()];
    in_every_order(&files, JobState::Ready, |present| present[..4] == [true; 4] && present[4..] != [false; 2]);
}

#[test]
fn a_failed_retry_is_not_retried_by_the_job_before_it() {
    let retry = job("archive", RETRY, &format!("job: build\nretry-of: [{BUILD}.md]"));
    let second = ("lead/inbox/1779913601000-ffffff.md".into(), report().1.replace(BUILD, RETRY));
    in_every_order(
        &[waiter(), job("archive", BUILD, "job: build"), report(), retry, second],
        JobState::Blocked,
        |_| false,
    );
}
