//! Telling senders of their jobs that are held up, on a thread that sleeps until some job changes.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use smalltalk_store::gate::Stalls;

/// When next to look for stalls.
#[derive(Default)]
pub(super) struct Alarm {
    due: Mutex<Option<Instant>>,
    is_set: Condvar,
}

impl Alarm {
    pub fn note_change(&self) {
        self.set(Instant::now() + Stalls::GATHER);
    }

    /// An earlier time stays.
    pub fn set(&self, time: Instant) {
        let mut due = self.due.lock();
        if due.is_none_or(|due| time < due) {
            *due = Some(time);
            self.is_set.notify_one();
        }
    }

    pub fn wait(&self) {
        let mut due = self.due.lock();
        while due.take_if(|due| *due <= Instant::now()).is_none() {
            match *due {
                Some(time) => _ = self.is_set.wait_until(&mut due, time),
                None => self.is_set.wait(&mut due),
            }
        }
    }
}
