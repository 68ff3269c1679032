//! Upgrades and crashes of the daemon, under eight writers, two archivers, waiters and a sandbox.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use parking_lot::Mutex;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::crashes::{RECIPIENTS, Tally, archive_some, send};
use crate::support::{Background, Mount, Run, Sandbox, eventually};

const AGENTS: [&str; 7] = ["sink", "bob", "carol", "boxed", "idle", "jobs", "echo"];

/// A session that holds a job in a sandbox, with a read-only mount on a placeholder. It goes on once it reads a line.
const BOXED: &str = r#"mkdir st/@boxed/.git; echo job > st/jobs/inbox/job.md
    exec bwrap --unshare-pid --ro-bind / / --dev /dev --proc /proc --tmpfs "$HOME" --tmpfs "$ST_ROOT" \
      --bind st/@boxed /mnt --tmpfs /mnt/.git --remount-ro /mnt/.git --chdir /mnt --setenv ST_ROOT /mnt \
      st run --as boxed -- bash -ec '
        job=$(cat .st/claim/jobs); echo ready
        until read -rt 0.01; do mkdir -p .git 2>&- || :; done
        grep -q " /mnt/.git ro," /proc/self/mountinfo
        cat ".st/claims/jobs/$job" | cut -f1; echo done > ".st/finish/$job"; ls jobs/archive | wc -l'"#;

/// What the callers have seen.
#[derive(Default)]
struct Load {
    is_over: AtomicBool,
    next_number: AtomicU64,
    closed: Mutex<Vec<u64>>,
    appended: Mutex<Vec<u64>>,
    errors: Mutex<Vec<String>>,
}

impl Load {
    fn number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::SeqCst)
    }

    fn repeat(&self, what: &str, step: impl Fn() -> io::Result<()>) {
        while !self.is_over.load(Ordering::SeqCst) {
            step().unwrap_or_else(|error| self.errors.lock().push(format!("{what}: {error}")));
            sleep(Duration::from_millis(2));
        }
    }

    fn write(&self, mount: &Path) -> io::Result<()> {
        let mut closed = Vec::new();
        let sent = send(mount, self.number(), &mut closed);
        self.closed.lock().extend(closed);
        sent
    }

    fn append(&self, mount: &Path) -> io::Result<()> {
        let number = self.number();
        let mut task = File::options().append(true).open(mount.join("@echo/echo/tasks/log.md"))?;
        task.write_all(format!("{number}\n").as_bytes()).map(|()| self.appended.lock().push(number))
    }
}

/// A process that writes the name that it has just sent is sent back by the kernel's one retry.
fn write_one_name(mount: &Path) -> io::Result<()> {
    (0..8).try_for_each(|_| fs::write(mount.join("sink/inbox/same.md"), "text\n"))
}

/// Waits for a message of its own, and archives it.
fn wait_for_mail(sandbox: &Sandbox, mount: &Path) -> io::Result<()> {
    let wait = File::open(mount.join(".st/wait/echo"))?;
    let names = scope(|scope| {
        scope.spawn(|| {
            sleep(Duration::from_millis(5));
            sandbox.write(format!("echo/inbox/{}.md", smalltalk_store::MessageId::fresh().unwrap()), "ping\n");
        });
        io::read_to_string(wait)
    })?;
    assert!(names.ends_with(".md\n"), "{names:?}");
    let archive = |name| fs::rename(mount.join("echo/inbox").join(name), mount.join("echo/archive").join(name));
    names.lines().try_for_each(archive)
}

fn start_waiting(sandbox: &Sandbox, script: &str) -> Background {
    let waiter = sandbox.bash(script).start();
    eventually("it waits", || {
        assert_eq!(waiter.stderr(), "");
        waiter.stdout() == "ready\n"
    });
    waiter
}

/// Calls `restart` so many times under load, checks that all went on, and returns the errors that callers saw.
fn restart_under_load(sandbox: &Sandbox, mount: &Mount, times: u64, restart: impl Fn() + Send) -> Vec<String> {
    let path = &mount.path;
    sandbox.write("echo/tasks/log.md", "");
    let mut boxed = start_waiting(sandbox, BOXED);
    let idle = start_waiting(sandbox, "cd st/@idle; exec 3< .st/work; echo ready; cat <&3; ls");
    let load = &Load::default();
    let mut random = TestRng::deterministic_rng(RngAlgorithm::default());
    scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| load.repeat("send", || load.write(path)));
        }
        for _ in 0..2 {
            scope.spawn(|| load.repeat("archive", || archive_some(path)));
        }
        scope.spawn(|| load.repeat("rewrite", || write_one_name(path)));
        scope.spawn(|| load.repeat("append", || load.append(path)));
        scope.spawn(|| load.repeat("wait", || wait_for_mail(sandbox, path)));
        let restarts = scope.spawn(move || {
            for _ in 0..times {
                let goal = load.closed.lock().len() + 16;
                eventually("the writers are under way", || load.closed.lock().len() > goal);
                sleep(Duration::from_micros(random.next_u64() % 20_000));
                restart();
            }
        });
        let outcome = restarts.join();
        load.is_over.store(true, Ordering::SeqCst);
        outcome.unwrap();
    });

    writeln!(boxed.take_stdin()).unwrap();
    assert_eq!(boxed.wait().ok(), "ready\nboxed\n1\n");
    fs::write(path.join("idle/inbox/note.md"), "wake up\n").unwrap();
    let woken = idle.wait().ok();
    assert!(woken.contains("wake up") && woken.contains("INBOX"), "{woken}");

    let lines: Vec<u64> = sandbox.read("echo/tasks/log.md").lines().map(|line| line.parse().unwrap()).collect();
    let distinct: HashSet<_> = lines.iter().collect();
    assert!(distinct.len() == lines.len() && load.appended.lock().iter().all(|number| distinct.contains(number)));
    File::open(path).unwrap().sync_all().unwrap();
    for folder in RECIPIENTS.map(|agent| format!("{agent}/inbox")) {
        assert_eq!(crate::support::names_in(&path.join(&folder)), sandbox.names(&folder));
    }
    let log = sandbox.st(&["violations"]).run().ok();
    assert_eq!(log.lines().find(|line| line.contains("detected") && !line.contains("undelivered")), None);
    let mut tally = Tally::default();
    tally.account_for(&load.closed.lock(), sandbox, path);
    let errors = load.errors.lock().clone();
    let Tally { closed, delivered, set_aside, .. } = tally;
    println!(
        "{times} times: {closed} closed, {delivered} delivered, {set_aside} set aside whole, {} errors",
        errors.len()
    );
    assert!(!errors.is_empty() || set_aside == 0 && delivered == closed);
    errors
}

fn times() -> u64 {
    crate::setting("ST_SOAK_RESTARTS").unwrap_or(12)
}

#[test]
fn upgrades_under_load_give_nobody_an_error() {
    let sandbox = Sandbox::with_agents(&AGENTS);
    let mount = sandbox.mount(&["--as", "alice"]);
    let upgrade = || drop(sandbox.st(&["mount", "--upgrade"]).run().ok());
    assert_eq!(restart_under_load(&sandbox, &mount, times(), upgrade), [""; 0]);
}

#[test]
fn crashes_under_load_lose_double_and_mix_nothing() {
    for mount in [Sandbox::mount, Sandbox::mount_without_resend] {
        let sandbox = Sandbox::with_agents(&AGENTS);
        let mount = mount(&sandbox, &["--as", "alice"]);
        restart_under_load(&sandbox, &mount, times(), || mount.crash());
    }
}
