//! Ending cleanly on the first SIGINT or SIGTERM.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

const STOP_SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

/// Exits 0 at once on a signal, even in a blocked write. For verbs with nothing to tidy up.
pub fn exit_on_stop() -> Result<()> {
    for signal in STOP_SIGNALS {
        signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::new(AtomicBool::new(true)))
            .context("cannot handle signals")?;
    }
    Ok(())
}

/// Exits 0 as soon as stdout's pipe closes, so that `st watch | head -1` need not wait for a write.
pub fn exit_when_reader_leaves() {
    let _ = std::thread::Builder::new().spawn(|| {
        let stdout = rustix::stdio::stdout();
        let mut sources = [PollFd::new(&stdout, PollFlags::empty())];
        while poll(&mut sources, None) == Err(Errno::INTR) {}
        if sources[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            signal_hook::low_level::exit(0);
        }
    });
}

/// Whether a signal has asked a loop to end.
#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub fn on_signal() -> Result<Self> {
        Self::waking(|| {})
    }

    /// Also calls `wake` on a signal, as in `Stop::waking(move || bell.ring())`.
    pub fn waking(wake: impl Fn() + Send + 'static) -> Result<Self> {
        let mut signals = Signals::new(STOP_SIGNALS).context("cannot handle signals")?;
        let stop = Self::default();
        let shared = stop.0.clone();
        let listen = move || {
            for _ in &mut signals {
                *shared.0.lock() = true;
                shared.1.notify_all();
                wake();
            }
        };
        std::thread::Builder::new().spawn(listen).context("cannot handle signals")?;
        Ok(stop)
    }

    pub fn is_requested(&self) -> bool {
        *self.0.0.lock()
    }

    /// Sleeps for `duration` or until a signal, and says whether to stop.
    pub fn sleep(&self, duration: Duration) -> bool {
        let mut is_requested = self.0.0.lock();
        self.0.1.wait_while_for(&mut is_requested, |is_requested| !*is_requested, duration);
        *is_requested
    }
}
