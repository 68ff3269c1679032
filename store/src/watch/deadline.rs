//! When a wait ends, if ever.

use std::time::{Duration, Instant};

pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    pub fn left(&self) -> Option<Duration> {
        self.0.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn has_passed(&self) -> bool {
        self.left() == Some(Duration::ZERO)
    }
}
