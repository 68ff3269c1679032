//! An activity as its readers get it.

use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

use super::progress::{Detail, Doing, Terminal};
use crate::{format_age, unix_millis};

/// After this long with no event, an activity that can end with none may be stale.
pub const STALE_AFTER: Duration = Duration::from_secs(5 * 60);

/// What an agent is doing. Times are in Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Activity {
    /// What it is doing.
    pub doing: Doing,
    /// When that began. For an agent that was killed it is when that was noticed, so it can move on once.
    pub since: u64,
    /// What it asks, or the cause.
    pub detail: Detail,
    /// From when it may be stale, unless an event comes first.
    pub stale_from: Option<u64>,
    /// Whether `st launch` or `st run` started it.
    pub is_run: bool,
    /// The harness's command, such as `claude`. A script has none.
    pub harness: Option<String>,
    /// The harness's own id of the session.
    pub session: Option<String>,
    /// Where it runs, or ran.
    pub terminal: Option<Terminal>,
}

impl Activity {
    /// Whether it may have ended by `now`, with no event to say so.
    pub fn may_be_stale(&self, now: u64) -> bool {
        self.stale_from.is_some_and(|time| time <= now)
    }

    /// The activity without what only the person who runs the agent may see. All that a mount or a model is shown
    /// goes through this.
    #[must_use]
    pub fn public(self) -> Self {
        Self { detail: Detail { text: String::new(), ..self.detail }, session: None, terminal: None, ..self }
    }

    /// One line, such as `idle 2m` or `waiting 7m (may be stale; Bash: make)`. What a narrow screen cuts comes last.
    pub fn describe(&self, now: u64) -> String {
        let age = format_age(now.saturating_sub(self.since));
        let mut remarks = Vec::from_iter(self.may_be_stale(now).then(|| "may be stale".to_owned()));
        remarks.extend(Some(self.detail.to_string()).filter(|detail| !detail.is_empty()));
        let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) };
        format!("{} {age}{remarks}", self.doing)
    }
}

/// Serialises as `activity` in `st agents --json --enrich`.
impl Serialize for Activity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Json {
            state: Doing,
            since: u64,
            detail: String,
            may_be_stale: bool,
        }
        let may_be_stale = self.may_be_stale(unix_millis(SystemTime::now()));
        Json { state: self.doing, since: self.since, detail: self.detail.to_string(), may_be_stale }
            .serialize(serializer)
    }
}
