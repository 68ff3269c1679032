//! Sleeping until the violation log has more in it.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::LocalState;

/// How often to look while the log's folder is missing, or inotify cannot be had.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Tells a follower when to ask its [`Reader`](super::Reader) again.
#[derive(Debug)]
pub struct Growth {
    folder: PathBuf,
    inotify: Option<OwnedFd>,
}

impl Growth {
    /// Of the log in `state`, which may not exist yet.
    pub fn new(state: &LocalState) -> Self {
        Self { folder: state.path().into(), inotify: None }
    }

    /// Returns once the log may have grown since the last call.
    pub fn wait(&mut self) {
        let Some(fd) = &self.inotify else {
            self.inotify = self.watch();
            if self.inotify.is_none() {
                std::thread::sleep(POLL_INTERVAL);
            }
            return;
        };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(fd, &mut buffer);
        // A watch stays with a folder that is deleted or moved, so it is set anew.
        let is_upheaval = ReadFlags::DELETE | ReadFlags::MOVE_SELF | ReadFlags::IGNORED;
        while events.next().is_ok_and(|event| !event.events().intersects(is_upheaval)) {
            if events.is_buffer_empty() {
                return;
            }
        }
        self.inotify = None;
        std::thread::sleep(POLL_INTERVAL);
    }

    fn watch(&self) -> Option<OwnedFd> {
        let fd = self.folder.is_dir().then(|| inotify::init(CreateFlags::CLOEXEC))?.ok()?;
        let events = WatchFlags::MODIFY | WatchFlags::MOVE | WatchFlags::DELETE | WatchFlags::MOVE_SELF;
        inotify::add_watch(&fd, &self.folder, events).ok().map(|_| fd)
    }
}
