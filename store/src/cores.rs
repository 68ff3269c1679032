//! Putting every core to a short piece of work.

use std::num::NonZero;
use std::sync::mpsc;
use std::thread;

use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

const MOST: usize = 8;

/// Runs `work` here and on a thread for each other core, each with a clone of `share`. With no threads
/// to be had, it runs here alone.
pub(crate) fn on_each_core<T: Clone + Send>(share: T, work: impl Fn(T) + Sync) {
    let cores = thread::available_parallelism().map_or(1, NonZero::get).min(MOST);
    let (home, work) = (sched_getcpu(), &work);
    thread::scope(|scope| {
        // A new thread is often queued behind its maker, and left there for milliseconds.
        let (is_starting, starts) = mpsc::channel::<()>();
        for _ in 1..cores {
            let (share, is_starting) = (share.clone(), is_starting.clone());
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                step_off(home);
                drop(is_starting);
                work(share);
            });
        }
        drop(is_starting);
        let _ = starts.recv();
        work(share);
    });
}

/// Moves this thread to another core than `core`, and leaves it free to go anywhere from there.
fn step_off(core: usize) {
    if sched_getcpu() == core
        && let Ok(allowed) = sched_getaffinity(None)
    {
        let mut others = allowed;
        others.unset(core);
        let _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
    }
}
