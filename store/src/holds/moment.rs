//! A point in time on this machine, from which only the time awake counts.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::sys::host::{awake_millis, boot_id};
use crate::unix_millis;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub boot: Option<String>,
    pub awake_ms: u64,
    pub unix_ms: u64,
}

impl Moment {
    pub fn age(&self) -> Duration {
        Duration::from_millis(Self::now().millis_since(self))
    }

    #[cfg(test)]
    pub fn hours_ago(hours: u64) -> Self {
        Self { boot: None, awake_ms: 0, unix_ms: Self::now().unix_ms - hours * 3_600_000 }
    }

    pub fn now() -> Self {
        Self { boot: boot_id().map(String::from), awake_ms: awake_millis(), unix_ms: unix_millis(SystemTime::now()) }
    }

    /// Only the time of day spans a reboot. If that has gone backwards, at least this boot has passed.
    pub fn millis_since(&self, earlier: &Self) -> u64 {
        let is_same_boot = self.boot.is_some() && self.boot == earlier.boot;
        let awake = is_same_boot.then(|| self.awake_ms.saturating_sub(earlier.awake_ms));
        awake.or(self.unix_ms.checked_sub(earlier.unix_ms)).unwrap_or(self.awake_ms)
    }

    /// The time that has passed even if the machine slept, or its clock was set back.
    pub fn at_most_since(&self, earlier: &Self) -> Duration {
        Duration::from_millis(self.millis_since(earlier).max(self.unix_ms.saturating_sub(earlier.unix_ms)))
    }
}
