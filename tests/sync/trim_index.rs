//! The index of trim records spares work, and changes no answer.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::support::{Run, Sandbox, snapshot};

fn name(number: u32) -> String {
    format!("17800000{number:05}-abcdef.md")
}

/// Until then, nothing is remembered of a file.
fn settle() {
    std::thread::sleep(Duration::from_millis(50));
}

/// A record that lists these messages, each with the text `hi`.
fn record(here: &Sandbox, numbers: &[u32]) -> String {
    let hash = |text: &str| here.command("sha256sum").run_with(text).ok()[..64].to_owned();
    let lines = numbers.iter().map(|number| format!("{} {}\n", hash("hi"), name(*number)));
    let listed = format!("smalltalk-trim 1\n{}", lines.collect::<String>());
    format!("{listed}end {}\n", hash(&listed))
}

/// Messages 1 to 4 are in the inbox, 1 and 3 were trimmed, and the archive is too large to be listed lightly.
fn history() -> Sandbox {
    let here = Sandbox::with_agents(&["bob"]);
    (1..=4).for_each(|number| here.write(format!("bob/inbox/{}", name(number)), "hi"));
    (1000..3000).for_each(|number| here.write(format!("bob/archive/{}", name(number)), "kept"));
    here.write("bob/archive/.trimmed-1780000009000-first0", record(&here, &[3, 1]));
    settle();
    here
}

/// Which of the four count, by a verb that deletes nothing.
fn unread(here: &Sandbox) -> Vec<u32> {
    let rows = here.st_as("bob", &["inbox"]).run().ok();
    (1..=4).filter(|number| rows.contains(&name(*number))).collect()
}

fn cached(here: &Sandbox) -> Vec<(PathBuf, Vec<u8>)> {
    let cache = here.store().local_state().unwrap().cache().join("trimmed");
    snapshot(&cache).into_iter().filter_map(|(path, bytes)| Some((cache.join(path), bytes?))).collect()
}

/// The calls with which a command lists a folder or reads a file.
fn traced(here: &Sandbox, arguments: &str) -> String {
    here.bash(&format!("strace -f -y -o trace -e getdents64,read,pread64 st {arguments} >/dev/null; cat trace"))
        .run()
        .ok()
}

#[test]
fn an_index_that_is_damaged_swapped_or_gone_changes_no_answer() {
    let here = history();
    assert_eq!(unread(&here), [2, 4]);
    let files = cached(&here);
    assert_eq!(files.len(), 3);
    for (path, bytes) in &files {
        let flipped = (0..bytes.len()).step_by(7).map(|at| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat());
        let swapped = files.iter().map(|(_, other)| other.clone());
        for damaged in flipped.chain(swapped).chain([Vec::new(), bytes[..bytes.len() / 2].to_vec()]) {
            fs::write(path, damaged).unwrap();
            assert_eq!(unread(&here), [2, 4], "{}", path.display());
        }
        fs::remove_file(path).unwrap();
        assert_eq!(unread(&here), [2, 4]);
    }
    let state = here.home.join(".local/state");
    fs::remove_dir_all(&state).unwrap();
    fs::write(&state, "not a folder").unwrap();
    assert_eq!(unread(&here), [2, 4]);
}

#[test]
fn a_record_that_comes_changes_or_goes_shows_at_once() {
    let here = history();
    let second = "bob/archive/.trimmed-1780000009000-second";
    let steps: [(&dyn Fn(), &[u32]); 5] = [
        (&|| (), &[2, 4]),
        (&|| here.write(second, record(&here, &[2])), &[4]),
        (&|| here.write(second, record(&here, &[4])), &[2]),
        (&|| here.write(second, record(&here, &[4]).replace("end", "END")), &[2, 4]),
        (&|| fs::remove_file(here.root.join("bob/archive/.trimmed-1780000009000-first0")).unwrap(), &[1, 2, 3, 4]),
    ];
    for (step, expected) in steps {
        step();
        assert_eq!(unread(&here), expected);
        settle();
        assert_eq!([unread(&here), unread(&here)], [expected; 2]);
    }
}

#[test]
fn an_unchanged_archive_is_not_listed_again_and_its_records_are_not_read() {
    let here = history();
    let first = traced(&here, "message ls bob");
    assert!(first.contains("/bob/archive>") && first.contains("/archive/.trimmed-"), "{first}");
    for verb in ["message ls bob", "inbox bob", "message next bob"] {
        let trace = traced(&here, verb);
        assert!(trace.contains("/bob/inbox>") && !trace.contains("/bob/archive>"), "{verb}: {trace}");
        assert!(!trace.contains("/archive/.trimmed-"), "{verb}: {trace}");
    }
}

#[cfg(mount)]
#[test]
fn beside_a_mount_next_lists_no_mailbox_and_still_takes_the_oldest() {
    let here = history();
    here.write(format!("bob/inbox/{}", name(2).replace(".md", ".png")), "picture");
    here.write(format!("bob/inbox/{}", name(5)), "---\nfrom: alice\npriority: high\n---\nurgent");
    let _mount = here.mount(&[]);
    // The mount may be too slow to answer, and then the command does without it.
    crate::support::eventually("the mount answers in time", || {
        here.bash("cd $ST_ROOT/bob; mv archive/1780000000002-* inbox/ 2>/dev/null || true").run().ok();
        settle();
        let trace = traced(&here, "message next bob");
        assert_eq!(here.names("bob/archive")[1..3], [name(2), name(2).replace(".md", ".png")]);
        !trace.contains("/bob/inbox>") && !trace.contains("/bob/archive>")
    });
    here.write("bob/archive/.trimmed-1780000009000-second", record(&here, &[4]));
    assert_eq!(here.st(&["message", "next", "bob"]).run().ok(), "urgent");
    assert!(unread(&here).is_empty() && !here.names("bob/archive").contains(&name(4)));
}
