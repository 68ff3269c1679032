//! SIGKILL of the keeper, and so of the daemon, at a random moment, under eight writers and two archivers.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Signal;

use crate::letters::{self, HEADER};
use crate::support::{Mount, Run, Sandbox, eventually, names_in};

pub const RECIPIENTS: [&str; 2] = ["bob", "carol"];

#[test]
fn a_killed_daemon_loses_repeats_and_tears_nothing() {
    let kills = crate::setting("ST_SOAK_KILLS").unwrap_or(20);
    let sandbox = Sandbox::with_agents(&RECIPIENTS);
    let path = sandbox.home.join("st");
    let command = |round: u64| {
        let mut command = sandbox.st(&["mount", "--foreground", "--as", "alice"]);
        command.env("ST_FSYNC", (round % 2).to_string());
        command
    };
    let mut random = TestRng::deterministic_rng(RngAlgorithm::default());
    let mut pause = |most_micros: u64| Duration::from_micros(random.next_u64() % most_micros);
    let (next_number, mut tally) = (AtomicU64::new(0), Tally::default());

    // The dead mounts stay as they are, since clearing them is the next daemon's job.
    let mut mounts = vec![Mount::start(&mut command(0), &path)];
    for round in 1..=kills {
        let closed = kill_under_load(mounts.last_mut().unwrap(), &next_number, pause(80_000));
        if round % 4 == 0 {
            let recovering = command(round).start();
            sleep(pause(30_000));
            recovering.signal(Signal::KILL);
            recovering.wait();
        }
        mounts.push(Mount::start(&mut command(round), &path));
        tally.account_for(&closed, &sandbox, &path);
    }
    assert!(tally.delivered > 0);
    println!(
        "{kills} kills: {} closed, {} delivered, {} set aside whole",
        tally.closed, tally.delivered, tally.set_aside
    );
}

/// Returns the letters whose `close` succeeded.
fn kill_under_load(mount: &mut Mount, next_number: &AtomicU64, delay: Duration) -> Vec<u64> {
    let (path, first) = (&mount.path.clone(), next_number.load(Ordering::SeqCst));
    let is_killed = &AtomicBool::new(false);
    let until_killed = move |step: &mut dyn FnMut() -> io::Result<()>| {
        while !is_killed.load(Ordering::SeqCst) {
            step().unwrap_or_else(|error| assert!(is_killed.load(Ordering::SeqCst), "before the kill: {error}"));
        }
    };
    scope(|scope| {
        let writer = |_| {
            scope.spawn(move || {
                let mut closed = Vec::new();
                until_killed(&mut || send(path, next_number.fetch_add(1, Ordering::SeqCst), &mut closed));
                closed
            })
        };
        let writers: Vec<_> = (0..8).map(writer).collect();
        for _ in 0..2 {
            scope.spawn(move || until_killed(&mut || archive_some(path)));
        }
        let has_begun = || next_number.load(Ordering::SeqCst) > first + 16;
        eventually("the writers are under way", || has_begun() || writers.iter().any(|writer| writer.is_finished()));
        sleep(delay);
        is_killed.store(true, Ordering::SeqCst);
        mount.stop(Signal::KILL);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    })
}

pub fn send(mount: &Path, number: u64, closed: &mut Vec<u64>) -> io::Result<()> {
    let inbox = mount.join(RECIPIENTS[number as usize % 2]).join("inbox");
    let (name, header) = match number % 5 {
        0 => ("msg.md".into(), ""),
        1 => ("msg.md".into(), HEADER),
        2 => (format!("note-{number}.md"), ""),
        3 => (format!("{}-abcdef.md", 1_700_000_000_000 + number), HEADER),
        _ => (format!(".draft-{number}"), HEADER),
    };
    letters::write(&inbox.join(&name), &format!("{header}{}", letters::body(number)))?;
    closed.push(number);
    if name.starts_with('.') { fs::rename(inbox.join(name), inbox.join("renamed.md")) } else { Ok(()) }
}

pub fn archive_some(mount: &Path) -> io::Result<()> {
    for agent in RECIPIENTS.map(|agent| mount.join(agent)) {
        for entry in fs::read_dir(agent.join("inbox"))?.take(8) {
            let entry = entry?;
            match fs::rename(entry.path(), agent.join("archive").join(entry.file_name())) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct Tally {
    /// Every letter found so far, so that one that comes back after a later crash is caught too.
    found: HashSet<u64>,
    pub closed: usize,
    pub delivered: usize,
    pub set_aside: usize,
}

impl Tally {
    /// Checks one crash, and clears the tree for the next.
    pub fn account_for(&mut self, closed: &[u64], sandbox: &Sandbox, mount: &Path) {
        for agent in RECIPIENTS {
            for folder in ["inbox", "archive"].map(|mailbox| sandbox.root.join(agent).join(mailbox)) {
                for (name, bytes) in take_all(&folder) {
                    let number = letters::whole(&bytes).unwrap_or_else(|| panic!("{name} is torn"));
                    assert!(bytes.starts_with(HEADER.as_bytes()) && !name.starts_with('.'), "{name} is unfinished");
                    assert_eq!(RECIPIENTS[number as usize % 2], agent, "letter {number} went astray");
                    assert!(self.found.insert(number), "letter {number} came again, as {name} in {folder:?}");
                    self.delivered += 1;
                }
            }
        }
        for (name, bytes) in take_all(&mount.join(".st/undelivered")) {
            if let Some(number) = letters::whole(&bytes) {
                assert!(self.found.insert(number), "letter {number} is also set aside, as {name}");
                self.set_aside += 1;
            }
        }
        let lost: Vec<_> = closed.iter().filter(|number| !self.found.contains(number)).collect();
        assert!(lost.is_empty(), "these letters were closed and are lost: {lost:?}");
        self.closed += closed.len();
    }
}

fn take_all(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let take = |name: String| {
        let bytes = fs::read(folder.join(&name)).unwrap();
        fs::remove_file(folder.join(&name)).unwrap();
        (name, bytes)
    };
    names_in(folder).into_iter().map(take).collect()
}
