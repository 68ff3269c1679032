//! Sleeping until the violation log has more in it.

use std::path::PathBuf;
use std::time::Duration;

use crate::sys::events::{Action, Queue, Report};
use crate::{Dir, LocalState};

/// How often to look while the log's folder is missing, or sends no events.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Tells a follower when to ask its [`Reader`](super::Reader) again.
#[derive(Debug)]
pub struct Growth {
    folder: PathBuf,
    queue: Option<Queue>,
}

impl Growth {
    /// Of the log in `state`, which may not exist yet.
    pub fn new(state: &LocalState) -> Self {
        Self { folder: state.path().into(), queue: None }
    }

    /// Returns once the log may have grown since the last call.
    pub fn wait(&mut self) {
        if let Some(queue) = self.queue.take() {
            queue.wait(None);
            // A watch stays with a folder that is deleted or moved, so it is set anew.
            let mut is_same_folder = true;
            queue.read(|report| {
                is_same_folder &= matches!(report, Report::Entry { action, .. } if action != Action::Removed);
            });
            self.queue = is_same_folder.then_some(queue);
        } else {
            self.queue = self.watch();
        }
        if self.queue.is_none() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn watch(&self) -> Option<Queue> {
        let (dir, queue) = (Dir::open(&self.folder).ok()??, Queue::new().ok()?);
        queue.watch(&dir, &self.folder, true).map(|_| queue)
    }
}
