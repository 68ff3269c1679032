//! The time.

use std::time::{Instant, SystemTime};

/// The time.
pub trait Clock: Send + Sync {
    /// The time of day, which may step.
    fn wall(&self) -> SystemTime;
    /// The time for timeouts, which never steps.
    fn monotonic(&self) -> Instant;
}

/// The machine's own clocks.
#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn wall(&self) -> SystemTime {
        SystemTime::now()
    }

    fn monotonic(&self) -> Instant {
        Instant::now()
    }
}
