//! What a program on the plain tree needs from the mounts of that tree.
//!
//! A mount listens on a socket in its spool folder. A client sends one line and reads the answer to
//! its end. It never touches the mount itself, which could hang if the daemon is stopped.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::{Dir, MessageId, Store};

/// The mount's folder of control files.
pub const CONTROL_FOLDER: &str = ".st";
/// The control file that holds the plain root's path.
pub const ROOT_FILE: &str = "root";
/// The control file that holds the plain root's inode number. In a container, the same path may
/// lead to some other folder.
pub const ROOT_INODE_FILE: &str = "root-inode";
/// The longest that anyone waits for a closed draft to be delivered.
pub const SETTLE_LIMIT: Duration = Duration::from_millis(50);

/// What a mount can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Answered, with nothing, once the drafts closed so far are in the plain tree.
    Settle,
    /// Answered with [`threads::encode`](crate::threads::encode), or with nothing if the index is
    /// not ready.
    Thread(MessageId),
}

impl Question {
    /// Reads a client's line.
    pub fn parse(line: &str) -> Option<Self> {
        match line.trim_end().split_once(' ') {
            Some(("thread", id)) => MessageId::parse(id).map(Self::Thread),
            _ => (line == "settle\n").then_some(Self::Settle),
        }
    }

    fn line(self) -> String {
        match self {
            Self::Settle => "settle\n".into(),
            Self::Thread(id) => format!("thread {id}\n"),
        }
    }
}

/// The address of the socket in `spool`. The folder's real path may be too long for an address.
pub fn socket_path(spool: &Dir) -> PathBuf {
    format!("/proc/self/fd/{}/socket", spool.as_fd().as_raw_fd()).into()
}

/// The plain tree behind `path`, if that is a mount and the tree is in reach.
pub fn plain_root_behind(path: &Path) -> Option<PathBuf> {
    // Anywhere else, `.st/root` is just a file that a peer may have sent.
    if !is_fuse(path) {
        return None;
    }
    let read = |name| std::fs::read(path.join(CONTROL_FOLDER).join(name)).ok();
    let root = PathBuf::from(OsStr::from_bytes(read(ROOT_FILE)?.strip_suffix(b"\n")?));
    let inode: u64 = str::from_utf8(&read(ROOT_INODE_FILE)?).ok()?.trim().parse().ok()?;
    let dir = Dir::open(&root).ok()??;
    (dir.meta().ok()?.identity.1 == inode).then_some(root)
}

/// Whether `path` is on a FUSE filesystem.
pub fn is_fuse(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|filesystem| filesystem.f_type == libc::FUSE_SUPER_MAGIC)
}

impl Store {
    /// Waits, for [`SETTLE_LIMIT`] at most, until what was written through this root's mounts is in
    /// the plain tree. A command calls it once, before it first reads.
    pub fn settle(&self) {
        self.ask_mounts(Question::Settle, SETTLE_LIMIT).for_each(drop);
    }

    /// Whether a mount of this root is running, and so is logging violations.
    pub fn has_live_mount(&self) -> bool {
        self.ask_mounts(Question::Settle, Duration::from_secs(2)).next().is_some()
    }

    /// The answers that come within `patience`.
    pub(crate) fn ask_mounts(&self, question: Question, patience: Duration) -> impl Iterator<Item = Vec<u8>> {
        let deadline = Instant::now() + patience;
        let spools = self.local_state().ok().and_then(|state| std::fs::read_dir(state.spools()).ok());
        let asked: Vec<_> =
            spools.into_iter().flatten().filter_map(|spool| ask(&spool.ok()?.path(), question)).collect();
        asked.into_iter().filter_map(move |mut stream| {
            stream.set_read_timeout(Some(deadline.checked_duration_since(Instant::now())?)).ok()?;
            let mut answer = Vec::new();
            stream.read_to_end(&mut answer).ok().map(|_| answer)
        })
    }
}

fn ask(spool: &Path, question: Question) -> Option<UnixStream> {
    let spool = Dir::open(spool).ok()??;
    // A blocking connect would wait for ever on a stopped daemon whose backlog is full.
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(socket_path(&spool)).ok()?).ok()?;
    let mut stream = UnixStream::from(socket);
    stream.write_all(question.line().as_bytes()).ok()?;
    stream.set_nonblocking(false).ok()?;
    Some(stream)
}
