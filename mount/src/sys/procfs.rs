//! Learning about callers from `/proc`.
//!
//! Opening `environ` or reading `stat` takes a lock that some kernels hold while an `exec` closes files,
//! and such a close waits for us. So those two are read only for a process that is dying, or that is
//! itself waiting on a request other than a flush.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use lru::LruCache;
use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use rustix::io::Errno;

use super::descriptors::within_budget;
use super::{AgentVariables, Processes};

/// The kernel's `PF_FORKNOEXEC` and `PF_SIGNALED`.
const FORKED_WITHOUT_EXEC: u64 = 0x40;
const SIGNALED: u64 = 0x400;
/// Each holds two descriptors.
const MAX_WRITERS: usize = 16;
/// Each holds one.
const MAX_FOLLOWED: usize = 64;

/// The real processes.
#[derive(Debug)]
pub struct Procfs {
    /// By pid.
    writers: Mutex<LruCache<u32, Writer>>,
    /// The writers that we may not inspect, and that had only one thread.
    closed_to_us: Mutex<LruCache<u32, ()>>,
    /// Each process's start time, with its `status`, which stays that process's whoever gets its pid.
    followed: Mutex<LruCache<u32, (File, u64)>>,
}

impl Default for Procfs {
    fn default() -> Self {
        Self {
            writers: Mutex::new(LruCache::unbounded()),
            closed_to_us: Mutex::new(LruCache::sparse(std::num::NonZero::<usize>::MIN.saturating_add(1023))),
            followed: Mutex::new(LruCache::unbounded()),
        }
    }
}

/// A process that is likely to write again, whose environment need not be read each time.
#[derive(Debug)]
struct Writer {
    /// Reads as empty once the process has ended or run another program.
    environment: File,
    variables: AgentVariables,
    memory: File,
}

impl Writer {
    fn is_unchanged(&self) -> bool {
        self.environment.read_at(&mut [0], 0).is_ok_and(|count| count == 1)
    }
}

fn read(pid: u32, file: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    // `take` spares the `stat` and `seek` with which a bare file would size the buffer.
    File::open(format!("/proc/{pid}/{file}")).ok()?.take(4 << 20).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// One line of `/proc/<pid>/status`.
fn status_line(pid: u32, key: &str) -> Option<String> {
    let status = read(pid, "status")?;
    let mut lines = status.split(|byte| *byte == b'\n');
    let line = lines.find_map(|line| line.strip_prefix(key.as_bytes())?.strip_prefix(b":"))?;
    Some(str::from_utf8(line).ok()?.trim().into())
}

pub(crate) fn status_numbers(pid: u32, key: &str) -> Option<Vec<u32>> {
    status_line(pid, key)?.split_whitespace().map(|number| number.parse().ok()).collect()
}

/// A set of signals in `/proc/<pid>/status`.
fn signals(thread: u32, key: &str) -> u128 {
    status_line(thread, key).and_then(|mask| u128::from_str_radix(&mask, 16).ok()).unwrap_or(0)
}

/// The kernel turns a fatal signal into a SIGKILL for each thread.
pub(crate) fn is_being_killed(thread: u32) -> bool {
    signals(thread, "SigPnd") & 1 << (libc::SIGKILL - 1) != 0
}

/// A signal that ends a whole process at once is never taken off its queue.
fn has_fatal_signal(thread: u32) -> bool {
    let harmless = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH].map(|signal| 1 << (signal - 1));
    let handled = ["SigBlk", "SigIgn", "SigCgt"].map(|key| signals(thread, key));
    harmless.into_iter().chain(handled).fold(signals(thread, "ShdPnd"), |pending, mask| pending & !mask) != 0
}

fn is_running(status: &File) -> bool {
    let mut start = [0; 128];
    status.read_at(&mut start, 0).is_ok() && !start.windows(9).any(|line| line == b"\nState:\tZ")
}

/// `/proc/<pid>/stat`.
struct Stat(Vec<String>);

impl Stat {
    fn of(pid: u32) -> Option<Self> {
        let stat = read(pid, "stat")?;
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        Some(Self(String::from_utf8_lossy(after_name).split_whitespace().map(String::from).collect()))
    }

    /// A field by its number in proc_pid_stat(5).
    fn field(&self, number: usize) -> Option<u64> {
        self.0.get(number - 3)?.parse().ok()
    }

    fn has_flag(&self, flag: u64) -> bool {
        self.field(9).is_some_and(|flags| flags & flag != 0)
    }
}

/// Signal 0 sends nothing, and the call fails unless the thread is its process's first.
#[allow(unsafe_code)]
fn is_first_thread(thread: u32) -> bool {
    // SAFETY: the call takes only integers.
    unsafe { libc::syscall(libc::SYS_tgkill, thread, thread, 0) == 0 }
}

/// `None` if the process is closed to us. No filesystem is asked, and `fdinfo` has no inode before Linux 5.14.
fn is_among_open_files(thread: u32, ino: u64) -> Option<bool> {
    let mut answer = Some(false);
    for entry in std::fs::read_dir(format!("/proc/{thread}/fd")).ok()? {
        match statx(CWD, entry.ok()?.path(), AtFlags::STATX_DONT_SYNC, StatxFlags::INO) {
            Ok(file) if file.stx_ino == ino && file.stx_dev_major == 0 => return Some(true),
            Ok(_) | Err(Errno::NOENT) => {}
            Err(_) => answer = None,
        }
    }
    answer
}

impl Processes for Procfs {
    fn process_of(&self, thread: u32) -> Option<u32> {
        if is_first_thread(thread) { Some(thread) } else { status_numbers(thread, "Tgid")?.pop() }
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        status_numbers(pid, "PPid")?.pop().filter(|parent| *parent != 0)
    }

    fn session(&self, thread: u32) -> Option<u32> {
        session_of(thread)
    }

    fn working_folder(&self, pid: u32) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{pid}/cwd")).ok()
    }

    fn start_time(&self, pid: u32) -> Option<u64> {
        let mut followed = self.followed.lock();
        if let Some((_, time)) = followed.get(&pid).filter(|(status, _)| is_running(status)) {
            return Some(*time);
        }
        followed.pop(&pid);
        while followed.len() >= within_budget(MAX_FOLLOWED)
            || followed.peek_lru().is_some_and(|(_, (status, _))| !is_running(status))
        {
            followed.pop_lru();
        }
        let status = File::open(format!("/proc/{pid}/status")).ok().filter(is_running)?;
        let time = Stat::of(pid)?.field(22)?;
        followed.put(pid, (status, time));
        Some(time)
    }

    fn note_writer(&self, thread: u32) {
        // A later thread's id can pass to another process while its own lives on.
        if self.writers.lock().get(&thread).is_some_and(Writer::is_unchanged) || !is_first_thread(thread) {
            return;
        }
        let open = |file| File::open(format!("/proc/{thread}/{file}")).ok();
        let writer = open("environ").zip(open("statm")).map(|(environment, memory)| Writer {
            environment,
            variables: self.variables(thread),
            memory,
        });
        self.closed_to_us.lock().pop(&thread);
        if writer.is_none() && status_numbers(thread, "Threads") == Some(vec![1]) {
            self.closed_to_us.lock().put(thread, ());
        }
        let mut writers = self.writers.lock();
        writers.pop(&thread);
        // Most writers end after one file, and should not be kept until others push them out.
        while writers.len() >= within_budget(MAX_WRITERS)
            || writers.peek_lru().is_some_and(|(_, old)| !old.is_unchanged())
        {
            writers.pop_lru();
        }
        writer.map(|writer| writers.put(thread, writer));
    }

    fn variables(&self, thread: u32) -> AgentVariables {
        if let Some(writer) = self.writers.lock().peek(&thread).filter(|writer| writer.is_unchanged()) {
            return writer.variables.clone();
        }
        let environment = read(thread, "environ").unwrap_or_default();
        let value = |prefix: &[u8]| {
            let found = environment.split(|byte| *byte == 0).find_map(|entry| entry.strip_prefix(prefix));
            found.filter(|value| !value.is_empty()).map(|value| OsStr::from_bytes(value).to_owned())
        };
        AgentVariables { agent: value(b"ST_AGENT="), identity: value(b"ST_IDENTITY=") }
    }

    fn is_fresh_fork(&self, thread: u32) -> bool {
        is_first_thread(thread) && Stat::of(thread).is_some_and(|stat| stat.has_flag(FORKED_WITHOUT_EXEC))
    }

    fn was_killed(&self, thread: u32) -> bool {
        // A dying process gives up its memory before it closes its files.
        let has_none = |memory: &File| {
            let mut size = [0; 2];
            memory.read_at(&mut size, 0).ok().map(|_| size == *b"0 ")
        };
        let is_dying = (self.writers.lock().peek(&thread))
            .and_then(|writer| has_none(&writer.memory))
            .or_else(|| has_none(&File::open(format!("/proc/{thread}/statm")).ok()?))
            .unwrap_or(false);
        // An ordinary exit marks a process's other threads as signalled too. Its exit code tells the two
        // apart, but reads as 0 unless we may inspect it.
        is_dying
            && Stat::of(thread).filter(|stat| stat.has_flag(SIGNALED)).is_some_and(|stat| match stat.field(52) {
                Some(0) | None => self.closed_to_us.lock().contains(&thread) || has_fatal_signal(thread),
                Some(code) => code & 0x7f != 0,
            })
    }

    fn has_open(&self, pid: u32, ino: u64) -> bool {
        is_among_open_files(pid, ino) == Some(true)
    }

    fn may_have_open(&self, thread: u32, ino: u64) -> bool {
        is_among_open_files(thread, ino) != Some(false)
    }

    fn command(&self, pid: u32) -> Option<String> {
        Some(String::from_utf8_lossy(read(pid, "comm")?.strip_suffix(b"\n")?).into())
    }
}

/// Through libc, since rustix cannot return the 0 of a session led from outside this PID namespace.
#[allow(unsafe_code)]
fn session_of(thread: u32) -> Option<u32> {
    // SAFETY: the call takes only an integer.
    unsafe { libc::getsid(thread.try_into().ok()?) }.try_into().ok()
}
