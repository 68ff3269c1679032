//! The saved thread summaries, which must change no answer.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use smalltalk_store::MessageId;
use smalltalk_store::threads::Index;

use crate::pair;
use crate::support::{Run, Sandbox};

const COUNT: u64 = 200;
const THREAD: u64 = 10;

fn name(number: u64) -> String {
    format!("{}-aaaaaa.md", 1_780_000_000_000 + number)
}

fn header(subject: &str, parent: u64) -> String {
    format!("from: alice\nsubject: {subject}\nin-reply-to: {}", name(parent))
}

/// Threads of ten in bob's inbox, all of them in the cache.
fn cached() -> Sandbox {
    let sandbox = pair();
    for number in 0..COUNT {
        sandbox.put("bob/inbox", &name(number), &header("plan", number - number % THREAD));
    }
    // A file that changed within the clock's last tick is not trusted to show a second change.
    std::thread::sleep(Duration::from_millis(50));
    first_thread(&sandbox);
    assert!(cache_of_bob(&sandbox).is_file());
    sandbox
}

fn cache_of_bob(sandbox: &Sandbox) -> PathBuf {
    sandbox.store().local_state().unwrap().cache().join("threads/bob")
}

fn first_thread(sandbox: &Sandbox) -> String {
    sandbox.run("bob", &format!("message thread {} --tree --json", name(0))).ok()
}

#[test]
fn a_cached_thread_opens_no_message() {
    let sandbox = cached();
    let script = format!("strace -f -e trace=openat st message thread bob {} 2>&1 >/dev/null", name(0));
    assert!(!sandbox.bash(&script).run().ok().contains("-aaaaaa.md"));
    fs::remove_file(cache_of_bob(&sandbox)).unwrap();
    assert_eq!(sandbox.bash(&script).run().ok().matches("-aaaaaa.md").count() as u64, COUNT);
}

#[test]
fn a_stale_cache_changes_no_answer() {
    let edit_in_place = |sandbox: &Sandbox, number, header: String| {
        let path = sandbox.root.join("bob/inbox").join(name(number));
        let before = fs::metadata(&path).unwrap();
        sandbox.put("bob/inbox", &name(number), &header);
        File::open(&path).unwrap().set_modified(before.modified().unwrap()).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().len(), before.len());
    };
    let shell = |sandbox: &Sandbox, script: String| _ = sandbox.bash(&script).current_dir(&sandbox.root).run().ok();
    type Change<'a> = &'a dyn Fn(&Sandbox);
    let changes: [(&str, Change<'_>); 8] = [
        ("a stranger is edited into it", &|sandbox| edit_in_place(sandbox, 57, header("plan", 3))),
        ("a member is edited out", &|sandbox| edit_in_place(sandbox, 3, header("plan", 57))),
        ("a subject is edited", &|sandbox| edit_in_place(sandbox, 3, header("ploy", 0))),
        ("a reply comes", &|sandbox| sandbox.put("bob/inbox", &name(COUNT), &header("late", 3))),
        ("the archive gets other bytes", &|sandbox| sandbox.put("bob/archive", &name(3), &header("ploy", 1))),
        ("a member is deleted", &|sandbox| shell(sandbox, format!("rm bob/inbox/{}", name(3)))),
        ("a member is replaced", &|sandbox| shell(sandbox, format!("mv bob/inbox/{} bob/inbox/{}", name(57), name(3)))),
        ("a member is trimmed, and comes back", &|sandbox| {
            let trim = "st message archive trim bob --keep-last 0 --everywhere";
            let file = name(3);
            shell(
                sandbox,
                format!("cp bob/inbox/{file} ~; st message archive bob {file}; {trim}; cp ~/{file} bob/inbox"),
            );
        }),
    ];
    for (what, change) in changes {
        let sandbox = cached();
        let before = first_thread(&sandbox);
        change(&sandbox);
        let (with_cache, indexed) = (first_thread(&sandbox), indexed_thread(&sandbox));
        fs::remove_file(cache_of_bob(&sandbox)).unwrap();
        assert_eq!(with_cache, first_thread(&sandbox), "{what}");
        assert_ne!(with_cache, before, "{what}");
        let entries = sandbox.store().thread(MessageId::from_file_name(&name(0)).unwrap()).unwrap();
        assert_eq!(indexed, entries.into_iter().map(|entry| entry.member).collect::<Vec<_>>(), "{what}");
    }
}

/// The same thread as a mount would have it.
fn indexed_thread(sandbox: &Sandbox) -> Vec<smalltalk_store::threads::Member> {
    Index::build(&sandbox.store()).unwrap().thread(MessageId::from_file_name(&name(0)).unwrap())
}

#[test]
fn a_damaged_cache_changes_no_answer() {
    let sandbox = cached();
    let (expected, whole) = (first_thread(&sandbox), fs::read(cache_of_bob(&sandbox)).unwrap());
    let reworded = whole.iter().map(|byte| if *byte == b'p' { b'q' } else { *byte }).collect();
    for damaged in [Vec::new(), whole[..whole.len() / 2].to_vec(), vec![0xff; whole.len()], reworded] {
        fs::write(cache_of_bob(&sandbox), damaged).unwrap();
        assert_eq!(first_thread(&sandbox), expected);
    }
    fs::remove_file(cache_of_bob(&sandbox)).unwrap();
    fs::create_dir(cache_of_bob(&sandbox)).unwrap();
    assert_eq!(first_thread(&sandbox), expected);
}
