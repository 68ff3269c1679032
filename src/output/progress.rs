//! A progress bar on stderr, for work on a terminal that takes over a second.

use std::io::{self, IsTerminal, Read};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Costs nothing off a terminal. Drop it before printing: that clears its line.
pub struct Progress(Option<Shown>);

struct Shown {
    bar: ProgressBar,
    finish: Sender<()>,
    painter: JoinHandle<()>,
}

impl Progress {
    /// For work that is known to be short.
    pub fn hidden() -> Self {
        Self(None)
    }

    /// For work of unknown length.
    pub fn spinner(label: &str) -> Self {
        Self::start(label, None, "{spinner} {msg} ({elapsed})")
    }

    /// For `total` steps.
    pub fn steps(label: &str, total: usize) -> Self {
        Self::start(label, Some(total as u64), "{msg} {wide_bar} {human_pos}/{human_len} ({eta} left)")
    }

    /// For `total` bytes.
    pub fn bytes(label: &str, total: u64) -> Self {
        Self::start(label, Some(total), "{msg} {wide_bar} {bytes}/{total_bytes} ({eta} left)")
    }

    fn start(label: &str, total: Option<u64>, template: &str) -> Self {
        if !io::stderr().is_terminal() {
            return Self::hidden();
        }
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        let bar = bar.with_style(style).with_message(label.to_owned());
        let (finish, finished) = mpsc::channel();
        let drawn = bar.clone();
        let painter = thread::Builder::new().spawn(move || {
            let is_going_after = |wait| finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if is_going_after(DELAY) {
                drawn.set_draw_target(ProgressDrawTarget::stderr());
                while is_going_after(TICK) {
                    drawn.tick();
                }
                drawn.finish_and_clear();
            }
        });
        Self(painter.ok().map(|painter| Shown { bar, finish, painter }))
    }

    pub fn advance(&self, steps: u64) {
        if let Some(shown) = &self.0 {
            shown.bar.inc(steps);
        }
    }

    /// `source`, with what is read from it counted.
    pub fn counting<'a>(&self, source: impl Read + 'a) -> Box<dyn Read + 'a> {
        match &self.0 {
            Some(shown) => Box::new(shown.bar.wrap_read(source)),
            None => Box::new(source),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Shown { finish, painter, .. }) = self.0.take() {
            drop(finish);
            let _ = painter.join();
        }
    }
}

/// Does `work` under a spinner.
pub fn during<T>(label: &str, work: impl FnOnce() -> T) -> T {
    let _spinner = Progress::spinner(label);
    work()
}
