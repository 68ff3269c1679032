//! Asking a tree's mounts.
//!
//! A mount listens on a socket in its spool folder. A client sends one line and reads the answer to
//! its end. It never touches the mount itself, which could hang if the daemon is stopped.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::net::SocketAddrUnix;

use crate::{Dir, MessageId, Store};

/// How long a mount has to answer [`Question::Settle`]. One that is silent may be stopped.
pub const SETTLE_LIMIT: Duration = Duration::from_millis(50);
/// How long a mount that has answered gets for its deliveries, which wait for the disk.
const DELIVERY_LIMIT: Duration = Duration::from_secs(10);

/// What a mount can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// The mount sends one byte at once, and hangs up when the drafts closed so far are in the plain tree.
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
    crate::sys::files::path_of(spool).join("socket")
}

impl Store {
    /// Waits until what was written through this root's mounts is in the plain tree. A command calls
    /// it once, before it first reads. A stopped daemon costs [`SETTLE_LIMIT`].
    pub fn settle(&self) {
        let start = Instant::now();
        for mut stream in self.ask_each(&Question::Settle.line()) {
            if read_by(&mut stream, start + SETTLE_LIMIT, 1).is_some_and(|byte| !byte.is_empty()) {
                read_by(&mut stream, start + DELIVERY_LIMIT, u64::MAX);
            }
        }
    }

    /// Whether a mount of this root is running, and so is logging violations.
    pub fn has_live_mount(&self) -> bool {
        let deadline = Instant::now() + Duration::from_secs(2);
        self.ask_each(&Question::Settle.line()).iter_mut().any(|stream| read_by(stream, deadline, 1).is_some())
    }

    /// The answers that come within `patience`.
    pub(crate) fn ask_mounts(&self, question: Question, patience: Duration) -> impl Iterator<Item = Vec<u8>> {
        let deadline = Instant::now() + patience;
        self.ask_each(&question.line())
            .into_iter()
            .filter_map(move |mut stream| read_by(&mut stream, deadline, u64::MAX))
    }

    pub(super) fn ask_each(&self, question: &str) -> Vec<UnixStream> {
        let spools = self.local_state().ok().and_then(|state| std::fs::read_dir(state.spools()).ok());
        spools.into_iter().flatten().filter_map(|spool| ask(&spool.ok()?.path(), question)).collect()
    }
}

/// Reads `limit` bytes, or to the end. What has come already is read even after the deadline, which
/// a stopped daemon may have used up.
pub(super) fn read_by(stream: &mut UnixStream, deadline: Instant, limit: u64) -> Option<Vec<u8>> {
    let left = deadline.saturating_duration_since(Instant::now());
    stream.set_read_timeout(Some(left.max(Duration::from_micros(1)))).ok()?;
    let mut answer = Vec::new();
    stream.take(limit).read_to_end(&mut answer).ok().map(|_| answer)
}

fn ask(spool: &Path, question: &str) -> Option<UnixStream> {
    let spool = Dir::open(spool).ok()??;
    // A blocking connect would wait for ever on a stopped daemon whose backlog is full.
    let socket = crate::sys::mount_table::new_socket()?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(socket_path(&spool)).ok()?).ok()?;
    let mut stream = UnixStream::from(socket);
    stream.write_all(question.as_bytes()).ok()?;
    stream.set_nonblocking(false).ok()?;
    Some(stream)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    #[cfg_attr(any(feature = "portable", not(target_os = "linux")), ignore = "needs the mount")]
    fn settling_outlasts_a_slow_delivery_even_beside_a_silent_mount() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::new(home.path().join("root")).with_state_home(home.path());
        let listen = |name| {
            let spool = Dir::create(&store.local_state().unwrap().spools().join(name)).unwrap();
            UnixListener::bind(socket_path(&spool)).unwrap()
        };
        let (_silent, slow, delivered) = (listen("a"), listen("b"), home.path().join("delivered"));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let (mut stream, _) = slow.accept().unwrap();
                stream.write_all(b".").unwrap();
                BufReader::new(&stream).read_line(&mut String::new()).unwrap();
                std::thread::sleep(SETTLE_LIMIT * 6);
                std::fs::write(&delivered, "").unwrap();
            });
            store.settle();
            assert!(delivered.exists());
        });
    }
}
