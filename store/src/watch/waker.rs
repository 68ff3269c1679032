//! Sleeping until a watcher has something to say.

use std::sync::Arc;
use std::time::Duration;

use crate::sys::events::Queue;

/// Wakes whoever waits on a [`Watcher`](super::Watcher). Clones go to any thread.
#[derive(Clone, Debug)]
pub struct Waker(pub(crate) Arc<Queue>);

impl Waker {
    /// One that follows no folder of its own.
    pub(crate) fn new() -> std::io::Result<Self> {
        Ok(Self(Arc::new(Queue::new()?)))
    }

    /// Ends the wait that is under way, or else the next one.
    pub fn wake(&self) {
        self.0.wake();
    }

    /// Has the events of `other` wake it too, until they are read.
    pub(crate) fn wake_on(&self, other: Arc<Queue>) {
        self.0.wake_on(other);
    }

    /// Sleeps until there are events, it is woken, a signal is handled or `timeout` passes.
    /// Says whether it was woken.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        self.0.wait(timeout)
    }
}
