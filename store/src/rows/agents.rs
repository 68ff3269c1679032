//! The foot of `BOARD`: what the agents are doing.

use std::fmt::Write;

use crate::activity::{Activity, Doing};
use crate::text::clip;
use crate::{Agent, Store};

/// The most agents that are named.
const MOST_NAMED: usize = 12;
const MAX_NAME: usize = 64;

impl Store {
    /// One line with no tab, or nothing if no activity is known. Those who are stuck come first, and the idle last.
    pub fn render_activities(&self, now: u64) -> String {
        let mut all = self.activities();
        all.sort_by_key(|(_, activity)| (activity.doing == Doing::Idle, activity.doing == Doing::Working));
        let left = all.len().saturating_sub(MOST_NAMED);
        let describe = |(agent, activity): (Agent, Activity)| {
            format!("{} {}", clip(agent.as_str(), MAX_NAME), activity.public().describe(now))
        };
        let mut text = all.into_iter().take(MOST_NAMED).map(describe).collect::<Vec<_>>().join(", ");
        if left > 0 {
            let _ = write!(text, ", and {left} more in overview");
        }
        if text.is_empty() { text } else { format!("agents: {text}\n") }
    }
}
