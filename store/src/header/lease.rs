//! A job's own limit on how long a claim lasts.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use super::Header;
use crate::text::clip;
use crate::{Error, Result, parse_duration};

const LEASE: &str = "lease";
/// No duration has more words than this.
const MOST_WORDS: usize = 16;

impl Header {
    /// The job's `lease`, or what is wrong with it. Whatever follows the duration is a comment.
    pub fn lease(&self) -> Result<Option<Duration>> {
        let Some(text) = self.get(LEASE).map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
        let lower = text.to_ascii_lowercase();
        let words: Vec<_> = lower.split_whitespace().filter(|word| *word != "and").take(MOST_WORDS).collect();
        let lease = (1..=words.len()).rev().find_map(|count| read(words[..count].join(" ").trim_end_matches(',')));
        lease.filter(|lease| !lease.is_zero()).map(Some).ok_or_else(|| {
            let text = clip(text, 100);
            Error::Invalid(format!("invalid lease: {text:?} (use a time above zero, such as 90m, 1h30m or 2 hours)"))
        })
    }
}

fn read(text: &str) -> Option<Duration> {
    parse_duration(text).ok().or_else(|| {
        let span: Span = text.parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes(text: &str) -> Result<Option<u64>> {
        Ok(Header::default().set(LEASE, text).lease()?.map(|lease| lease.as_secs() / 60))
    }

    #[test]
    fn a_lease_is_read_as_people_write_it() {
        for text in ["90m", "1h30m", "1.5h", "90min", "90 Minutes", "1h 30m # slow", "1 hour and 30 minutes", "PT90M"] {
            assert_eq!(minutes(text).unwrap(), Some(90), "{text}");
        }
        for (text, expected) in [("2 hours", 120), ("2H or so", 120), ("1 day", 1440), ("1w", 10_080)] {
            assert_eq!(minutes(text).unwrap(), Some(expected), "{text}");
        }
        assert_eq!(Header::default().lease().unwrap(), None);
    }

    #[test]
    fn what_is_no_time_above_zero_is_an_error() {
        for text in ["soon", "90", "0s", "-1h", "1 month", "h"] {
            assert!(minutes(text).unwrap_err().to_string().contains("invalid lease"), "{text}");
        }
    }
}
