//! Whether an agent is in a turn.
//!
//! Its hooks say when a turn begins, but some turns end with no event. Each harness animates its screen during a turn
//! and leaves it alone afterwards, and the system dates each write to a terminal. So a still terminal ends a turn.

use super::record::{Record, Wakes};
use crate::activity::{Doing, STALE_AFTER};
use crate::unix_millis;

/// Linux moves a terminal's time only every eight seconds.
const STILL_MS: u64 = 20_000;
/// How long after its last event a turn is believed by a waiter, whatever the terminal shows.
const BELIEVED_MS: u64 = 60_000;

/// The time at which each of these is true, or will be if nothing happens.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rest {
    /// The agent is idle. `None` if only an event can say so.
    pub from: Option<u64>,
    /// A waiter stops holding mail for the end of the turn.
    pub mail_from: u64,
    /// Whether the last event opened a dialog, which may have closed unseen.
    pub is_in_dialog: bool,
    /// Whether no event has told of the turn's end.
    pub is_inferred: bool,
}

impl Wakes {
    pub(super) fn rest(&self, record: &Record, now: u64) -> Rest {
        let launch = record.launch.as_ref();
        let idle = |since: u64| Rest { from: Some(since.min(now)), ..Rest::default() };
        let Some(activity) = self.store.activity(&self.agent).filter(|activity| activity.doing != Doing::Gone) else {
            return idle(launch.map_or(0, |launch| launch.at));
        };
        if matches!(activity.doing, Doing::Idle | Doing::Error) {
            return idle(activity.since);
        }
        let heard = activity.stale_from.map(|stale| stale.saturating_sub(STALE_AFTER.as_millis() as u64));
        // A time to come is from a clock that has been set back.
        let past = |time: u64| if time > now + STILL_MS { 0 } else { time };
        let terminal = launch.and_then(|launch| launch.launched.terminal.as_ref());
        let written = terminal.and_then(|path| path.metadata().ok()?.modified().ok()).map(unix_millis);
        let still = written.zip(heard).map(|(written, heard)| past(written).max(past(heard)) + STILL_MS);
        let believed = heard.filter(|_| launch.is_some()).map_or(0, |heard| past(heard) + BELIEVED_MS);
        let is_in_dialog = activity.doing == Doing::Waiting;
        Rest {
            from: if is_in_dialog { still.map(|still| still.max(believed)) } else { still },
            mail_from: still.map_or(believed, |still| still.min(believed)),
            is_in_dialog,
            is_inferred: true,
        }
    }
}
