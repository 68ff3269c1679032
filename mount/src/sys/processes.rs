//! What can be asked about callers' processes.

use std::ffi::OsString;
use std::path::PathBuf;

/// The agent named by a process's start-up environment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentVariables {
    /// `ST_AGENT`, unless empty.
    pub agent: Option<OsString>,
    /// `ST_IDENTITY`, unless empty.
    pub identity: Option<OsString>,
}

/// What can be learnt about callers. Each answer is `None` or `false` for a process that is gone.
pub trait Processes: Send + Sync {
    /// The process that a thread belongs to.
    fn process_of(&self, thread: u32) -> Option<u32>;
    /// A process's parent.
    fn parent(&self, pid: u32) -> Option<u32>;
    /// A thread's terminal session.
    fn session(&self, thread: u32) -> Option<u32>;
    /// When a running process started, which tells it from a later one with its pid.
    fn start_time(&self, pid: u32) -> Option<u64>;
    /// Says that a thread is writing, and so has the environment that it will keep.
    fn note_writer(&self, _thread: u32) {}
    /// A thread's start-up environment.
    fn variables(&self, thread: u32) -> AgentVariables;
    /// Whether a thread was forked and has not run a program yet, so that its environment may
    /// still be about to change.
    fn is_fresh_fork(&self, thread: u32) -> bool;
    /// Whether a thread is dying of a signal.
    fn was_killed(&self, thread: u32) -> bool;
    /// Whether a process has a descriptor of this inode.
    fn has_open(&self, pid: u32, ino: u64) -> bool;
    /// Whether a thread has a descriptor of this inode, or `true` where that cannot be seen.
    fn may_have_open(&self, _thread: u32, _ino: u64) -> bool {
        true
    }
    /// A process's working folder.
    fn working_folder(&self, _pid: u32) -> Option<PathBuf> {
        None
    }
    /// A process's short name.
    fn command(&self, pid: u32) -> Option<String>;
}
