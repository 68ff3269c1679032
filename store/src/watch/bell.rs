//! Sleeping until a watcher has something to say.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use crate::{Error, Result};

/// Wakes whoever waits on a [`Watcher`](super::Watcher). Clones go to any thread.
#[derive(Clone, Debug)]
pub struct Bell {
    rung: Arc<OwnedFd>,
    inotify: Option<Arc<OwnedFd>>,
}

impl Bell {
    pub(super) fn new(inotify: Option<Arc<OwnedFd>>) -> Result<Self> {
        let rung = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
            .map_err(|cause| Error::io("watch", "the root", cause))?;
        Ok(Self { rung: Arc::new(rung), inotify })
    }

    /// Ends the wait that is under way, or else the next one.
    pub fn ring(&self) {
        let _ = rustix::io::write(&self.rung, &1u64.to_ne_bytes());
    }

    /// Sleeps until there are events, the bell rings, a signal is handled or `timeout` passes.
    /// Says whether the bell rang.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        let mut sources: Vec<_> =
            [&self.rung].into_iter().chain(&self.inotify).map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = poll(&mut sources, timeout.as_ref());
        !sources[0].revents().is_empty() && rustix::io::read(&self.rung, &mut [0; 8]).is_ok()
    }
}
