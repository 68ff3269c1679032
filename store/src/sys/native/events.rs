//! Events from inotify, and an eventfd to end a wait for it.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::sys::events::{Action, Report, WatchId};
use crate::sys::host::sends_events;

/// Whether [`Action::Closed`] tells of every file that was open for writing, written to or not.
pub const REPORTS_EVERY_CLOSE: bool = true;

/// The events of any number of folders, read on the caller's thread.
#[derive(Debug)]
pub struct Queue {
    /// `None` if the system has no more to give; then nothing can be watched.
    inotify: Option<OwnedFd>,
    woken: OwnedFd,
    other: OnceLock<Weak<Queue>>,
}

impl Queue {
    pub fn new() -> rustix::io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Ok(Self { inotify, woken: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?, other: OnceLock::new() })
    }

    /// Watches the open folder `dir`. `None` if its changes would not be reported.
    pub fn watch(&self, dir: &impl AsFd, path: &Path, may_be_symlink: bool) -> Option<WatchId> {
        let flags = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        let flags = flags | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let flags = flags | WatchFlags::ONLYDIR | WatchFlags::EXCL_UNLINK;
        let follow = if may_be_symlink { WatchFlags::empty() } else { WatchFlags::DONT_FOLLOW };
        let inotify = self.inotify.as_ref().filter(|_| sends_events(dir))?;
        // Its path may lead through a symlink by now, so that serves only where there is no /proc.
        let by_descriptor = inotify::add_watch(inotify, super::files::path_of(dir), flags);
        by_descriptor.or_else(|_| inotify::add_watch(inotify, path, flags | follow)).ok()
    }

    pub fn unwatch(&self, watch: WatchId) {
        self.inotify.iter().for_each(|fd| _ = inotify::remove_watch(fd, watch));
    }

    /// Gives `take` all that has happened so far, in order. Never blocks.
    pub fn read(&self, mut take: impl FnMut(Report<'_>)) {
        /// More than the kernel queues by default, yet a bound, so that a flood cannot hold us here.
        const MOST: usize = 1 << 16;
        let Some(fd) = &self.inotify else { return };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(fd, &mut buffer);
        let mut count = 0;
        while (count < MOST || !reader.is_buffer_empty())
            && let Ok(event) = reader.next()
        {
            take(report(event.wd(), event.events(), event.file_name().map(|name| name.to_bytes())));
            count += 1;
        }
    }

    /// Ends the wait that is under way, or else the next one.
    pub fn wake(&self) {
        let _ = rustix::io::write(&self.woken, &1u64.to_ne_bytes());
    }

    /// Takes the unread events of one other queue for being woken.
    pub fn wake_on(&self, other: Arc<Self>) {
        let _ = self.other.set(Arc::downgrade(&other));
    }

    /// Sleeps until there are events, a signal is handled or `timeout` passes, or else says that it was woken.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        let other = self.other.get().and_then(Weak::upgrade);
        let other = other.as_ref().and_then(|other| other.inotify.as_ref());
        let fds = [self.woken.as_fd()].into_iter().chain(other.into_iter().chain(&self.inotify).map(AsFd::as_fd));
        let mut sources: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = poll(&mut sources, timeout.as_ref());
        !sources[0].revents().is_empty() && rustix::io::read(&self.woken, &mut [0; 8]).is_ok()
            || other.is_some() && !sources[1].revents().is_empty()
    }
}

fn report(watch: WatchId, flags: ReadFlags, name: Option<&[u8]>) -> Report<'_> {
    let has = |flag| flags.intersects(flag);
    let action = match name {
        None if has(ReadFlags::QUEUE_OVERFLOW) => return Report::Overflow,
        None if has(ReadFlags::IGNORED) => return Report::Gone(watch),
        None if has(ReadFlags::MOVE_SELF) => return Report::Moved(watch),
        None => return Report::Touched(watch),
        _ if has(ReadFlags::DELETE | ReadFlags::MOVED_FROM) => Action::Removed,
        _ if has(ReadFlags::MOVED_TO) => Action::MovedIn,
        _ if has(ReadFlags::CREATE) => Action::Created,
        _ if has(ReadFlags::MODIFY) => Action::Written,
        _ if has(ReadFlags::ATTRIB) => Action::Touched,
        _ => Action::Closed,
    };
    Report::Entry { watch, name: name.unwrap_or_default(), is_folder: has(ReadFlags::ISDIR), action }
}
