//! Making one system call of the real program fail.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;

use crate::support::{Background, Mount, Run, Sandbox, eventually, names_in};

/// One system call: the `nth` of its name on its thread.
#[derive(Debug)]
pub struct Call {
    pub name: String,
    nth: usize,
    pub line: String,
}

impl Call {
    /// `effect` is such as `error=EIO` or `signal=KILL`.
    pub fn injection(&self, effect: &str) -> Vec<String> {
        vec![format!("--trace={}", self.name), format!("--inject={}:{effect}:when={}", self.name, self.nth)]
    }
}

pub struct Tracer<'a>(pub &'a Sandbox);

impl Tracer<'_> {
    fn log(&self) -> PathBuf {
        self.0.path().join("strace.log")
    }

    pub fn command(&self, options: &[String]) -> Command {
        let mut command = self.0.command("strace");
        command.args(["--decode-fds=path", "--output"]).arg(self.log()).args(options);
        command
    }

    pub fn mount(&self) -> Mount {
        let mount = self.0.mount(&["--as", "alice"]);
        // Once this is answered, the threads have started and have their names.
        names_in(&mount.path.join("by-thread"));
        mount
    }

    /// Traces the daemon's thread of that name while `work` runs.
    pub fn during<T>(&self, mount: &Mount, thread: &str, options: &[String], work: impl FnOnce() -> T) -> T {
        let threads = PathBuf::from(format!("/proc/{}/task", mount.daemon().pid().as_raw_pid()));
        let is_it =
            |id: &String| fs::read_to_string(threads.join(id).join("comm")).is_ok_and(|name| name.starts_with(thread));
        let mut id = None;
        eventually(&format!("the daemon has a thread called {thread}"), || {
            id = names_in(&threads).into_iter().find(is_it);
            id.is_some()
        });
        self.attached(self.command(options).arg("--attach").args(id).start(), work)
    }

    /// Traces every thread of the daemon while `work` runs, and returns the log.
    pub fn all_during(&self, mount: &Mount, options: &[&str], work: impl FnOnce()) -> String {
        let attach = format!("--attach={}", mount.daemon().pid().as_raw_pid());
        self.attached(self.command(&[attach]).arg("--follow-forks").args(options).start(), work);
        fs::read_to_string(self.log()).unwrap()
    }

    fn attached<T>(&self, mut strace: Background, work: impl FnOnce() -> T) -> T {
        eventually("strace is attached", || {
            assert!(strace.is_running(), "{}", strace.stderr());
            strace.stderr().contains("attached")
        });
        let result = work();
        if strace.is_running() {
            strace.signal(Signal::INT);
        }
        strace.wait();
        result
    }

    /// The calls of the last trace that touched a file in the sandbox. Nothing heeds the result of
    /// `close`, since whatever matters is synced before it.
    pub fn calls(&self) -> Vec<Call> {
        let (log, mut counts) = (fs::read_to_string(self.log()).unwrap(), HashMap::new());
        let sandbox = self.0.root.parent().unwrap().to_str().unwrap();
        let calls = log.lines().filter_map(|line| {
            let name = line.split_once('(')?.0;
            let nth = *counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
            let is_ours =
                line.replace(&format!("AT_FDCWD<{sandbox}"), "").contains(sandbox) && !line.contains("/dev/fuse");
            (is_ours && !matches!(name, "close" | "execve") && !line.contains("F_GETFD")).then(|| Call {
                name: name.into(),
                nth,
                line: line.into(),
            })
        });
        calls.collect()
    }

    /// Whether the last trace reached its injection.
    pub fn has_struck(&self) -> bool {
        let log = fs::read_to_string(self.log()).unwrap();
        log.contains("(INJECTED)") || log.contains("killed by SIGKILL")
    }
}
