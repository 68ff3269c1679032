//! What the core needs from outside itself. Tests pass in their own.

use std::ffi::OsString;
use std::time::{Instant, SystemTime};

/// An inode number.
pub type Ino = u64;

/// The time.
pub trait Clock: Send + Sync {
    /// The time of day, which may step.
    fn wall(&self) -> SystemTime;
    /// The time for timeouts, which never steps.
    fn monotonic(&self) -> Instant;
}

/// The machine's own clocks.
#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn wall(&self) -> SystemTime {
        SystemTime::now()
    }

    fn monotonic(&self) -> Instant {
        Instant::now()
    }
}

/// The kernel's caches. None of these may wait for a request to be answered.
///
/// There is no call to drop a cached name. The kernel would take the folder's lock for that, and a
/// daemon killed while waiting for the lock could never exit. Instead the name's inode answers
/// `ESTALE`, on which the kernel looks the name up again.
pub trait Kernel: Send {
    /// Makes the next `stat` ask again.
    fn forget_attributes(&self, ino: Ino);
    /// Drops a folder's cached listing.
    fn forget_listing(&self, ino: Ino);
    /// Makes every cached name be looked up again, where the kernel can.
    fn forget_names(&self);
    /// Puts all of a file that nobody has open into the page cache. Says whether it did.
    fn prime(&self, ino: Ino, bytes: &[u8]) -> bool;
}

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
    fn has_open(&self, pid: u32, ino: Ino) -> bool;
    /// A process's short name.
    fn command(&self, pid: u32) -> Option<String>;
}
