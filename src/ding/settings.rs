//! The tuning that `st ding` takes from the environment.

use std::time::Duration;

use regex_lite::Regex;
use smalltalk_store::text::one_line;

use crate::output::note;

const INPUT_PATTERN: &str = r"[>❯›$#][ \t]*\S";

pub const VARIABLES: &str = "\
Environment:
  ST_DING_SESSION_CHECK_MS    How often the session is checked; three misses end it [default: 30000]
  ST_DING_RESCAN_INTERVAL_MS  How often reminders are considered; 0 turns them off [default: 60000]
  ST_DING_RESCAN_QUIET_MS     The gap before the first reminder [default: 90000]
  ST_DING_PANE_GUARD          Wait while the screen changes [default: on]
  ST_DING_PEEK_DIFF_MS        The gap between the two looks at it [default: 300]
  ST_DING_INPUT_GUARD         Wait while an unknown program shows unsent input [default: on]
  ST_DING_INPUT_PATTERN       A regular expression for that on its last line [default: a prompt and text]
  ST_DING_HOLD_RETRY_MS       How long a held notice waits [default: 20000]
  ST_DING_INPUT_STALE_MAX     Text in a box is tested for being a mere hint after so many sightings [default: 3]
  ST_DING_MAX_HOLDS           Or after so many holds [default: 3]
  ST_DING_DEBUG               Trace on stderr [default: off]";

#[derive(Clone)]
pub struct Settings {
    /// Zero turns reminders off.
    pub rescan_every: Duration,
    /// How long after a notice its first reminder may come.
    pub quiet: Duration,
    pub session_check_every: Duration,
    pub has_pane_guard: bool,
    pub peek_gap: Duration,
    pub hold_for: Duration,
    pub max_holds: u64,
    pub stale_after_sightings: u64,
    /// What unsent input looks like; `None` turns the input guard off.
    pub input: Option<Regex>,
    pub is_debugging: bool,
}

impl Settings {
    pub fn from_env() -> Self {
        let number =
            |name, default| variable(name, "a whole number", |text| text.trim().parse().ok()).unwrap_or(default);
        let millis = |name, default| Duration::from_millis(number(name, default));
        let switch = |name, default| variable(name, "on or off", parse_switch).unwrap_or(default);
        let input = variable("ST_DING_INPUT_PATTERN", "a regular expression", |text| Regex::new(text).ok());
        Self {
            rescan_every: millis("ST_DING_RESCAN_INTERVAL_MS", 60_000),
            quiet: millis("ST_DING_RESCAN_QUIET_MS", 90_000),
            session_check_every: millis("ST_DING_SESSION_CHECK_MS", 30_000),
            has_pane_guard: switch("ST_DING_PANE_GUARD", true),
            peek_gap: millis("ST_DING_PEEK_DIFF_MS", 300),
            hold_for: millis("ST_DING_HOLD_RETRY_MS", 20_000),
            max_holds: number("ST_DING_MAX_HOLDS", 3),
            stale_after_sightings: number("ST_DING_INPUT_STALE_MAX", 3),
            input: input.or_else(|| Regex::new(INPUT_PATTERN).ok()).filter(|_| switch("ST_DING_INPUT_GUARD", true)),
            is_debugging: switch("ST_DING_DEBUG", false),
        }
    }
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

/// The value of a variable, unless it is unset or, with a warning, bad.
fn variable<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty())?;
    let value = text.to_str().and_then(parse);
    if value.is_none() {
        note!("[st ding] WARN: {name}={} is not {expected}; using the default", one_line(&text.to_string_lossy()));
    }
    value
}
