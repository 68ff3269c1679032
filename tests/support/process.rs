//! Running commands so that none can hang a test or outlive it.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::PATIENCE;

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    /// Asserts success and returns stdout.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert!(self.status.success(), "{self}");
        self.stdout.clone()
    }

    /// Asserts an exit code, and a phrase on stderr.
    #[track_caller]
    pub fn fails(&self, code: i32, phrase: &str) {
        assert!(
            self.status.code() == Some(code) && self.stderr.contains(phrase),
            "expected {code} and {phrase:?}\n{self}"
        );
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n{}\nstdout: {}\nstderr: {}", self.command, self.status, self.stdout, self.stderr)
    }
}

pub trait Run {
    /// Runs to the end, with nothing on stdin.
    fn run(&mut self) -> Ran;
    /// Runs to the end, with `input` on stdin.
    fn run_with(&mut self, input: impl AsRef<[u8]>) -> Ran;
    /// Starts in the background, with a pipe for stdin.
    fn start(&mut self) -> Background;
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        Background::spawn(self, Stdio::null()).wait()
    }

    fn run_with(&mut self, input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Background::spawn(self, file.into()).wait()
    }

    fn start(&mut self) -> Background {
        Background::spawn(self, Stdio::piped())
    }
}

/// Any process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process(pub Pid);

impl Process {
    pub fn pid(self) -> Pid {
        self.0
    }

    pub fn signal(self, signal: Signal) {
        kill_process(self.0, signal).unwrap();
        // A daemon that takes one more request before it stops leaves its caller unkillable.
        super::eventually("it has stopped", || signal != Signal::STOP || self.all_threads_are('T'));
    }

    /// Whether each thread is in this state of proc_pid_stat(5).
    pub fn all_threads_are(self, state: char) -> bool {
        let mut threads = std::fs::read_dir(format!("/proc/{}/task", self.0.as_raw_pid())).unwrap();
        threads.all(|thread| {
            let stat = std::fs::read_to_string(thread.unwrap().path().join("stat"));
            stat.is_ok_and(|stat| stat.contains(&format!(") {state} ")))
        })
    }

    /// Whether it has let go of all its files, which it has only once each of its threads has ended.
    pub fn has_ended(self) -> bool {
        let folder = format!("/proc/{}", self.0.as_raw_pid());
        let status = std::fs::read_to_string(folder + "/status");
        status.map_or(true, |status| status.contains("State:\tZ") && status.contains("Threads:\t1\n"))
    }

    /// The one whose pid is in `file`.
    pub fn named_in(file: &std::path::Path) -> Option<Self> {
        Pid::from_raw(std::fs::read_to_string(file).ok()?.trim().parse().ok()?).map(Self)
    }

    pub fn parent(self) -> Self {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.as_raw_pid())).unwrap();
        let pid = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap();
        Self(Pid::from_raw(pid.trim().parse().unwrap()).unwrap())
    }

    /// Those that its first thread has started.
    pub fn children(self) -> Vec<Self> {
        let pids = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.0.as_raw_pid()));
        pids.unwrap_or_default()
            .split_whitespace()
            .map(|pid| Self(Pid::from_raw(pid.parse().unwrap()).unwrap()))
            .collect()
    }
}

/// A running command. Dropping it kills its process group.
pub struct Background {
    command: String,
    child: Child,
    output: [File; 2],
}

impl Background {
    fn spawn(command: &mut Command, stdin: Stdio) -> Self {
        let output = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdin(stdin).stdout(output[0].try_clone().unwrap()).stderr(output[1].try_clone().unwrap());
        let description = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let child = command.process_group(0).spawn();
        let child = child
            .unwrap_or_else(|error| panic!("cannot run {description}: {error}; scripts/test installs what tests need"));
        Self { command: description, child, output }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        Process(self.pid()).signal(signal);
    }

    pub fn all_threads_are(&self, state: char) -> bool {
        Process(self.pid()).all_threads_are(state)
    }

    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&contents(&self.output[0])).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&contents(&self.output[1])).into()
    }

    #[track_caller]
    pub fn wait(self) -> Ran {
        self.wait_at_most(PATIENCE)
    }

    #[track_caller]
    pub fn wait_at_most(mut self, patience: Duration) -> Ran {
        let start = Instant::now();
        while self.is_running() {
            assert!(
                start.elapsed() < patience,
                "{} hangs\nstdout: {}\nstderr: {}",
                self.command,
                self.stdout(),
                self.stderr()
            );
            std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(20)));
        }
        Ran {
            command: self.command.clone(),
            status: self.child.wait().unwrap(),
            stdout: self.stdout(),
            stdout_bytes: contents(&self.output[0]),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = kill_process_group(self.pid(), Signal::KILL);
            // Not a blocking wait: a process stuck on a broken mount ends only when that is removed.
            let start = Instant::now();
            while self.is_running() && start.elapsed() < Duration::from_secs(2) {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }
}

fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}
