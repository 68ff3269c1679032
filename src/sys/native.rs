//! Linux.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::Standing;

pub const HAS_LAUNCHD: bool = false;
/// What reports changes to files.
pub const FILE_EVENTS: &str = "inotify";
#[cfg(not(mount))]
pub const WHY_NO_MOUNT: &str = "this st was built without the mount";

/// The problem and its cure, if nothing at all can be watched.
pub fn lack_of_event_queues() -> Option<(String, String)> {
    let cause = inotify::init(CreateFlags::CLOEXEC).err()?;
    Some((format!("no inotify instance is to be had ({cause})"), raise("max_user_instances", 1024)))
}

pub fn cure_for_lack_of_watches() -> String {
    raise("max_user_watches", 524_288)
}

fn raise(setting: &str, generous: u64) -> String {
    let limit = fs::read_to_string(format!("/proc/sys/fs/inotify/{setting}"));
    let wanted =
        limit.ok().and_then(|text| text.trim().parse::<u64>().ok()).unwrap_or(0).saturating_mul(2).max(generous);
    format!("`sudo sysctl fs.inotify.{setting}={wanted}`, and the same in /etc/sysctl.d/ to keep it")
}

/// The usual limit on open files is enough.
pub fn allow_more_open_files() {}

/// A file with no name, which needs no disk.
pub fn scratch_file() -> io::Result<File> {
    Ok(memfd_create("st", MemfdFlags::CLOEXEC)?.into())
}

/// Whether a signal came from the terminal, which sends it to our children as well.
pub fn is_from_terminal(signal: &libc::siginfo_t) -> bool {
    signal.si_code > 0
}

/// The end of a process that is no child of ours.
pub struct Ending(OwnedFd);

impl Ending {
    pub fn of(pid: Pid) -> io::Result<Self> {
        Ok(Self(pidfd_open(pid, PidfdFlags::empty())?))
    }

    pub fn wait(self) -> io::Result<()> {
        Ok(rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], None)).map(drop)?)
    }
}

/// The other processes, as far as `/proc` tells.
pub struct Processes;

impl Processes {
    pub fn now() -> Self {
        Self
    }

    /// Every process but those that have ended and wait to be collected.
    pub fn living(&self) -> Vec<i32> {
        let is_alive = |pid: &i32| {
            let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
            String::from_utf8_lossy(&stat).rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with(['Z', 'X']))
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_alive).collect()
    }

    pub fn children(&self, pid: i32) -> Vec<i32> {
        let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
        list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
    }

    pub fn standing(&self, pid: i32) -> Option<Standing> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let field = |after_state| stat.rsplit_once(')')?.1.split_whitespace().nth(after_state)?.parse().ok();
        Some(Standing { parent: field(1)?, group: field(2)?, foreground: field(5)? })
    }

    /// When it started, in a form that is only for comparing.
    pub fn started(&self, pid: i32) -> Option<String> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(19).map(String::from)
    }

    pub fn arguments(&self, pid: i32) -> Vec<String> {
        let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
    }
}
