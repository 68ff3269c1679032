//! macOS, by means that Linux has too.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Resource, Rlimit, getpgrp, getrlimit, setrlimit, test_kill_process};
use rustix::termios::tcgetpgrp;

use super::Standing;

pub const HAS_LAUNCHD: bool = true;
/// What reports changes to files.
pub const FILE_EVENTS: &str = "events";
pub const WHY_NO_MOUNT: &str = "st for macOS has no mount, which is built on Linux's FUSE and /proc";

/// FSEvents has no limit on its queues.
pub fn lack_of_event_queues() -> Option<(String, String)> {
    None
}

pub fn cure_for_lack_of_watches() -> String {
    "raise the limit on open files (`ulimit -n`), which also limits watches".into()
}

/// macOS starts a program with 256, and a pull holds 128 for each peer. Linux starts it with this many.
pub fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(1024);
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// A file with no name.
pub fn scratch_file() -> std::io::Result<File> {
    tempfile::tempfile()
}

/// Whether a signal may have come from the terminal, which sends it to our children as well. macOS does not say.
pub fn is_from_terminal(signal: &libc::siginfo_t) -> bool {
    [libc::SIGINT, libc::SIGQUIT].contains(&signal.si_signo)
        && File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// The end of a process that is no child of ours.
pub struct Ending(Pid);

impl Ending {
    pub fn of(pid: Pid) -> std::io::Result<Self> {
        Ok(Self(pid))
    }

    pub fn wait(self) -> std::io::Result<()> {
        while test_kill_process(self.0) != Err(rustix::io::Errno::SRCH) {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        Ok(())
    }
}

/// The other processes, as far as `ps` tells. It does not show which spaces are inside an argument.
pub struct Processes(BTreeMap<i32, (Standing, Vec<String>)>);

impl Processes {
    pub fn now() -> Self {
        let columns = ["pid=", "ppid=", "pgid=", "tpgid=", "args="].into_iter().flat_map(|column| ["-o", column]);
        let listed = Command::new("/bin/ps").args(["-A", "-ww"]).args(columns).stdin(Stdio::null()).output();
        let listed = listed.map(|output| output.stdout).unwrap_or_default();
        let row = |line: &str| {
            let mut words = line.split_whitespace();
            let mut number = || words.next()?.parse().ok();
            let (pid, standing) = (number()?, Standing { parent: number()?, group: number()?, foreground: number()? });
            Some((pid, (standing, words.map(String::from).collect())))
        };
        Self(String::from_utf8_lossy(&listed).lines().filter_map(row).collect())
    }

    /// Every process but those that have ended and wait to be collected.
    pub fn living(&self) -> Vec<i32> {
        let living = self.0.iter().filter(|(_, (_, words))| words.last().is_none_or(|word| word != "<defunct>"));
        living.map(|(pid, _)| *pid).collect()
    }

    /// The kernel is process 0, and its own parent.
    pub fn children(&self, pid: i32) -> Vec<i32> {
        let children = self.0.iter().filter(|(child, (standing, _))| standing.parent == pid && **child != pid);
        children.map(|(child, _)| *child).collect()
    }

    pub fn standing(&self, pid: i32) -> Option<Standing> {
        self.0.get(&pid).map(|(standing, _)| *standing)
    }

    /// When it started, in a form that is only for comparing.
    pub fn started(&self, pid: i32) -> Option<String> {
        let mut ps = Command::new("/bin/ps");
        let listed = ps.args(["-o", "lstart=", "-p", &pid.to_string()]).env_clear().stdin(Stdio::null()).output();
        String::from_utf8(listed.ok()?.stdout).ok().filter(|time| !time.trim().is_empty())
    }

    pub fn arguments(&self, pid: i32) -> Vec<String> {
        self.0.get(&pid).map(|(_, words)| words.clone()).unwrap_or_default()
    }
}
