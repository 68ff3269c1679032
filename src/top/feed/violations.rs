//! Violations: those in the mounts' log, and those that no mount is there to log.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use smalltalk_store::audit::Live;
use smalltalk_store::local::create_private;
use smalltalk_store::violations::{Growth, Reader};
use smalltalk_store::{Result, Store};

use super::Changes;
use crate::top::model::Update;

/// How many of the newest events the view holds.
pub const KEPT: usize = 500;
/// A burst of events is shown in steps this far apart.
const REST: Duration = Duration::from_millis(50);

pub(super) fn follow_log(store: &Store, tell: &dyn Fn(Update)) {
    if let Err(error) = read_log(store, tell) {
        tell(Update::Trouble(error.to_string()));
    }
}

fn read_log(store: &Store, tell: &dyn Fn(Update)) -> Result<()> {
    let state = store.local_state()?;
    // A folder that is there can be watched. Without it the log is polled, which also works.
    let _ = create_private(state.path());
    let (mut log, mut growth) = (Reader::new(&state), Growth::new(&state));
    loop {
        let mut newest = VecDeque::new();
        while let Some(event) = log.read()? {
            newest.push_back(event);
            newest.drain(..newest.len().saturating_sub(KEPT));
        }
        if !newest.is_empty() {
            tell(Update::Violations(newest.into()));
            std::thread::sleep(REST);
        }
        growth.wait();
    }
}

pub(super) fn audit(store: &Store, changes: &Receiver<Changes>, tell: &dyn Fn(Update)) {
    let mut live = Live::new(store);
    loop {
        let first = match live.next_due() {
            Some(due) => changes.recv_timeout(due.saturating_duration_since(Instant::now())),
            None => changes.recv().map_err(RecvTimeoutError::from),
        };
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            return;
        }
        std::thread::sleep(REST);
        let now = Instant::now();
        for batch in first.into_iter().chain(changes.try_iter()) {
            batch.iter().for_each(|change| live.observe(change.clone(), now));
        }
        let findings = live.findings(now);
        if !findings.is_empty() && !store.has_live_mount() {
            tell(Update::Violations(findings));
        }
    }
}
