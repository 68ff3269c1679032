//! Ending cleanly on a signal, or passing it on to a child.

use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Signals, SignalsInfo};

use super::background;
use crate::sys;

const STOP_SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

/// Calls `handle` for each of `signals`, on a thread of its own.
pub fn on(signals: &[i32], handle: impl FnMut(i32) + Send + 'static) -> Result<()> {
    let mut signals = Signals::new(signals).context("cannot handle signals")?;
    background::spawn("signals", move || signals.forever().for_each(handle))
}

/// Catches signals from now on, for a child that is yet to start.
pub struct Relay {
    signals: SignalsInfo<WithRawSiginfo>,
    is_stopping: Arc<AtomicBool>,
}

impl Relay {
    pub fn new() -> Result<Self> {
        let signals = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
        let is_stopping = Arc::<AtomicBool>::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, is_stopping.clone()).context("cannot handle signals")?;
        }
        Ok(Self { signals: SignalsInfo::new(signals).context("cannot handle signals")?, is_stopping })
    }

    /// Whether a signal has asked this process, and so the child, to stop.
    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    /// Passes signals on to `child` until it ends.
    pub fn wait_for(&mut self, mut child: Child) -> Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // The terminal sends its own signals to the child as well, and once is enough.
            let is_ours_alone = |info: &libc::siginfo_t| info.si_signo == SIGHUP || !sys::is_from_terminal(info);
            for info in self.signals.wait().filter(|info| info.si_signo != SIGCHLD && is_ours_alone(info)) {
                Signal::from_named_raw(info.si_signo).map(|signal| kill_process(Pid::from_child(&child), signal));
            }
        }
    }
}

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
    let _ = background::spawn("stdout", || {
        let stdout = rustix::stdio::stdout();
        // macOS tells of a hang-up only when asked, and would take a socket that is half closed for one.
        let is_pipe = fstat(stdout).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo());
        let mut sources = [PollFd::new(&stdout, if is_pipe { PollFlags::HUP } else { PollFlags::empty() })];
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

    /// Also calls `wake` on a signal, as in `Stop::waking(move || waker.wake())`.
    pub fn waking(wake: impl Fn() + Send + 'static) -> Result<Self> {
        let stop = Self::default();
        let shared = stop.0.clone();
        on(&STOP_SIGNALS, move |_| {
            *shared.0.lock() = true;
            shared.1.notify_all();
            wake();
        })?;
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
