//! Staying awake between the requests of a burst.
//!
//! Much of a round trip is the time that a sleeping thread takes to wake. While a program goes
//! through files one after another, its next request comes sooner than that. So the request thread
//! polls for a moment after each answer, and through a long run of files it [sprints](Linger::pace).

use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use fuser::ReplyEmpty;
use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;

const LIMIT: Duration = Duration::from_micros(40);
/// A sprint lasts while files are closed at least this often. Sends are slower, and need the core.
const PACE: Duration = Duration::from_micros(100);
/// How often a sprint's pace is checked. It spins for two of these at most after the last file.
const LAP: Duration = Duration::from_millis(2);
/// How many files at that pace start one. A sprint that ends at once, as when its caller needed the
/// core, doubles this.
const RUN_UP: u32 = 128;
const MOST_DOUBLINGS: u32 = 6;

#[derive(Default)]
pub(super) struct Linger {
    device: OnceLock<OwnedFd>,
    state: Mutex<State>,
    is_up_to_pace: Condvar,
}

#[derive(Default)]
struct State {
    owed: Option<ReplyEmpty>,
    /// In this run-up, or this lap.
    closes: u32,
    run_up_started: Option<Instant>,
    doublings: u32,
    is_sprinting: bool,
}

impl Linger {
    /// Does nothing with one core, where the caller could not run meanwhile.
    pub fn start(&self, device: OwnedFd) {
        if std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1) {
            let _ = self.device.set(device);
        }
    }

    /// Returns when the kernel has another request, or else after a moment.
    pub fn for_next_request(&self) {
        let mut state = self.state.lock();
        state.answer_owed();
        if !state.is_sprinting {
            drop(state);
            self.poll();
        }
    }

    /// Nobody waits for the answer to a release, so a request that somebody does wait for goes first.
    pub fn answer_release(&self, reply: ReplyEmpty) {
        let mut state = self.state.lock();
        state.answer_owed();
        state.closes += 1;
        if !state.is_sprinting && state.has_run_up() {
            self.is_up_to_pace.notify_one();
        }
        if state.is_sprinting || self.poll() { state.owed = Some(reply) } else { reply.ok() }
    }

    fn poll(&self) -> bool {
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

    /// Starts and ends sprints for ever. In one the device does not block, so that fuser's own read
    /// spins and no poll comes between a request and its answer.
    pub fn pace(&self) {
        let Some(device) = self.device.get() else { return };
        let mut state = self.state.lock();
        loop {
            self.is_up_to_pace.wait(&mut state);
            state.is_sprinting = ioctl_fionbio(device, true).is_ok();
            let mut laps = 0_u32;
            while state.is_sprinting {
                (state.closes, laps) = (0, laps.saturating_add(1));
                let start = Instant::now();
                self.is_up_to_pace.wait_for(&mut state, LAP);
                state.is_sprinting = start.elapsed() < PACE * state.closes;
            }
            let _ = ioctl_fionbio(device, false);
            state.answer_owed();
            state.doublings = if laps > 2 { 0 } else { MOST_DOUBLINGS.min(state.doublings + 1) };
            (state.closes, state.run_up_started) = (0, None);
        }
    }
}

impl State {
    fn answer_owed(&mut self) {
        self.owed.take().into_iter().for_each(ReplyEmpty::ok);
    }

    fn has_run_up(&mut self) -> bool {
        let started = *self.run_up_started.get_or_insert_with(Instant::now);
        if self.closes < RUN_UP << self.doublings {
            return false;
        }
        self.run_up_started = None;
        started.elapsed() < PACE * std::mem::take(&mut self.closes)
    }
}
