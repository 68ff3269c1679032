//! Durations as people type and read them.

use std::time::Duration;

use crate::{Error, Result};

const UNITS: [(char, u64); 5] = [('w', 7 * 86_400), ('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];

/// Reads digits followed by one of `s m h d w`. One too long to represent lasts for ever, so add it
/// to a time with `checked_add`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let seconds = UNITS.into_iter().find_map(|(unit, seconds)| {
        let digits = text.strip_suffix(unit)?;
        let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| digits.parse().unwrap_or(u64::MAX).saturating_mul(seconds))
    });
    seconds.map(Duration::from_secs).ok_or_else(|| {
        Error::Invalid(format!("invalid duration: {text} (use digits and one of s, m, h, d, w, as in 30d)"))
    })
}

/// An age in milliseconds, rounded down to the largest of `s m h d` that fits.
pub fn format_age(millis: u64) -> String {
    let age = millis / 1000;
    let (unit, seconds) = UNITS[1..].iter().find(|(_, seconds)| age >= *seconds).unwrap_or(&('s', 1));
    format!("{}{unit}", age / seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_digits_and_one_unit() {
        for (text, seconds) in [("0s", 0), ("90m", 5400), ("2w", 1_209_600), ("99999999999999999999d", u64::MAX)] {
            assert_eq!(parse_duration(text).unwrap().as_secs(), seconds);
        }
        for text in ["", "3", "d", "3y", "-1d", "+1d", "1.5h", "1d2h", " 1d", "1D"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_age_rounds_down() {
        let ages = [0, 59_999, 60_000, 3_599_999, 86_399_999, 30 * 86_400_000].map(format_age);
        assert_eq!(ages, ["0s", "59s", "1m", "59m", "23h", "30d"]);
    }
}
