//! Staying awake between the requests of a burst.
//!
//! Much of a round trip is the time that a sleeping thread takes to wake. While a program goes
//! through files one after another, its next request comes sooner than that.

use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use fuser::ReplyEmpty;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const LIMIT: Duration = Duration::from_micros(40);

#[derive(Default)]
pub(super) struct Linger {
    device: OnceLock<OwnedFd>,
    owed: Mutex<Option<ReplyEmpty>>,
}

impl Linger {
    /// Does nothing with one core, where the caller could not run meanwhile.
    pub fn start(&self, device: OwnedFd) {
        if std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1) {
            let _ = self.device.set(device);
        }
    }

    /// Returns when the kernel has another request, which it says, or else after a moment.
    pub fn for_next_request(&self) -> bool {
        self.owed.lock().take().into_iter().for_each(ReplyEmpty::ok);
        let Some(device) = self.device.get() else { return false };
        let start = Instant::now();
        while poll(&mut [PollFd::new(device, PollFlags::IN)], Some(&Timespec::default())) == Ok(0) {
            if start.elapsed() > LIMIT {
                return false;
            }
            // Anything else that could use this core comes first.
            std::thread::yield_now();
        }
        true
    }

    /// Nobody waits for the answer to a release, so a request that somebody does wait for goes first.
    pub fn answer_release(&self, reply: ReplyEmpty) {
        if self.for_next_request() { *self.owed.lock() = Some(reply) } else { reply.ok() }
    }
}
