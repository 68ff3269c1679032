//! Sleeping until a watcher has something to say.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use crate::{Error, Result};

/// Wakes whoever waits on a [`Watcher`](super::Watcher). Clones go to any thread.
#[derive(Clone, Debug)]
pub struct Waker {
    woken: Arc<OwnedFd>,
    inotify: Option<Arc<OwnedFd>>,
}

impl Waker {
    pub(super) fn new(inotify: Option<Arc<OwnedFd>>) -> Result<Self> {
        let woken = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .map_err(|cause| Error::io("watch", "the root", cause))?;
        Ok(Self { woken: Arc::new(woken), inotify })
    }

    /// Ends the wait that is under way, or else the next one.
    pub fn wake(&self) {
        let _ = rustix::io::write(&self.woken, &1u64.to_ne_bytes());
    }

    #[doc(hidden)]
    pub fn ring(&self) {
        self.wake();
    }

    /// Sleeps until there are events, it is woken, a signal is handled or `timeout` passes.
    /// Says whether it was woken.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        let mut sources: Vec<_> =
            [&self.woken].into_iter().chain(&self.inotify).map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = poll(&mut sources, timeout.as_ref());
        !sources[0].revents().is_empty() && rustix::io::read(&self.woken, &mut [0; 8]).is_ok()
    }
}
