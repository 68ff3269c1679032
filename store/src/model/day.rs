//! Days as people name them, in this machine's time zone.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

/// A day of the calendar. It prints as `2026-12-24`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Day(Date);

impl Day {
    /// Reads `2026-12-24`, `today` or `yesterday`.
    pub fn parse(text: &str) -> Option<Self> {
        let today = || TimeZone::system().to_datetime(Timestamp::now()).date();
        let date = match text {
            "today" => Some(today()),
            "yesterday" => today().yesterday().ok(),
            _ => text.parse().ok().filter(|date: &Date| text.len() == 10 && date.to_string() == text),
        };
        date.map(Self)
    }

    /// The day of a time in Unix milliseconds.
    pub fn of(millis: u64) -> Self {
        let time = i64::try_from(millis).ok().and_then(|millis| Timestamp::from_millisecond(millis).ok());
        Self(TimeZone::system().to_datetime(time.unwrap_or(Timestamp::MAX)).date())
    }

    /// Its first moment, in Unix milliseconds.
    pub fn start(self) -> u64 {
        match TimeZone::system().to_timestamp(self.0.at(0, 0, 0, 0)) {
            _ if self.0.year() < 1970 => 0,
            Ok(start) => start.as_millisecond().max(0) as u64,
            Err(_) => u64::MAX,
        }
    }

    /// Its last moment, in Unix milliseconds.
    pub fn end(self) -> u64 {
        self.0.tomorrow().map_or(u64::MAX, |next| Self(next).start().saturating_sub(1))
    }
}

impl std::fmt::Display for Day {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
