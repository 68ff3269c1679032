//! An inotify instance that does not hold up its process's exit.
//!
//! The last `close` of one waits for a grace period of the kernel's: 8 to 25 ms, several times what the rest of a
//! wait costs. So the last reference is left in a socket that only it and that socket's own message refer to, and
//! the kernel's collector of such sockets does the waiting.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::sys::events::WatchId;

/// A younger instance is closed in place. A user has few, and a quick loop must not outrun the collector.
const OLD_ENOUGH: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Inotify {
    fd: OwnedFd,
    made: Instant,
    /// The kernel counts watches up from 1.
    last_watch: AtomicI32,
}

impl Inotify {
    pub fn new() -> rustix::io::Result<Self> {
        let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { fd, made: Instant::now(), last_watch: 0.into() })
    }

    pub fn watch(&self, path: &Path, flags: WatchFlags) -> rustix::io::Result<WatchId> {
        inotify::add_watch(self, path, flags).inspect(|watch| _ = self.last_watch.fetch_max(*watch, Ordering::Relaxed))
    }

    fn leave_to_collector(&self) -> std::io::Result<usize> {
        // It must gather no events meanwhile.
        (1..=self.last_watch.load(Ordering::Relaxed)).for_each(|watch| _ = inotify::remove_watch(self, watch));
        let (sender, holder) = UnixStream::pair()?;
        let (fds, mut space) =
            ([holder.as_fd(), self.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
        let mut message = SendAncillaryBuffer::new(&mut space);
        message.push(SendAncillaryMessage::ScmRights(&fds));
        Ok(sendmsg(&sender, &[IoSlice::new(b".")], &mut message, SendFlags::empty())?)
    }
}

impl AsFd for Inotify {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Inotify {
    fn drop(&mut self) {
        if self.made.elapsed() > OLD_ENOUGH {
            let _ = self.leave_to_collector();
        }
    }
}
