//! Message ids, and making them in rising order.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use crate::{Error, FileName, Result};

const BASE36: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";
const CROCKFORD: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const MAX_MILLIS: u64 = 9_999_999_999_999;

/// `<13-digit Unix ms>-<rand6>`. Ids order as their text does.
// Three words, not a u64 and a u32: the thread index holds a million of them without padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId([u32; 3]);

impl MessageId {
    /// The length of an id's text.
    pub const LEN: usize = 20;

    /// Stands in for an id that is yet to be made, as when the length of a name is checked.
    pub const PLACEHOLDER: Self = Self([0; 3]);

    fn from_parts(millis: u64, suffix: u32) -> Self {
        Self([(millis >> 32) as u32, millis as u32, suffix])
    }

    /// Reads exactly one id, with any of `0-9a-z` in its last part.
    pub fn parse(text: impl AsRef<[u8]>) -> Option<Self> {
        let text: &[u8; Self::LEN] = text.as_ref().try_into().ok()?;
        if text[13] != b'-' {
            return None;
        }
        let millis = text[..13]
            .iter()
            .try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0')))?;
        let suffix = text[14..].iter().try_fold(0, |sum, digit| match digit {
            b'0'..=b'9' => Some(sum * 36 + u32::from(digit - b'0')),
            b'a'..=b'z' => Some(sum * 36 + u32::from(digit - b'a') + 10),
            _ => None,
        })?;
        Some(Self::from_parts(millis, suffix))
    }

    /// Reads a message's file name, `<id>.md`.
    pub fn from_file_name(name: &str) -> Result<Self> {
        name.strip_suffix(".md").and_then(Self::parse).ok_or_else(|| Error::InvalidFileName(name.into()))
    }

    /// Reads a reference as people write one: with or without `.md`, after a path, or in `<…>`.
    pub fn from_reference(text: &str) -> Option<Self> {
        if let Some(id) = text.strip_suffix(".md").and_then(Self::parse) {
            return Some(id);
        }
        let text = text.trim().trim_start_matches('<').trim_end_matches('>').trim();
        let name = text.rsplit(['/', '\\']).next()?;
        Self::parse(name.strip_suffix(".md").unwrap_or(name))
    }

    /// A new id for the present moment, greater than every other that this process has made.
    pub fn fresh() -> Result<Self> {
        Self::fresh_at(SystemTime::now())
    }

    /// Like [`fresh`](Self::fresh), with the caller's clock.
    pub fn fresh_at(now: SystemTime) -> Result<Self> {
        static SEQUENCE: Mutex<Sequence> = Mutex::new(Sequence { millis: 0, counter: 0 });
        let random = random()?;
        Ok(SEQUENCE.lock().next(unix_millis(now), random))
    }

    /// A random id for any moment, outside this process's rising order.
    pub(crate) fn random_at(millis: u64) -> Result<Self> {
        Ok(Self::from_counter(millis.min(MAX_MILLIS), random()?))
    }

    /// The id of that time whose last six characters stand for the low 30 bits of `counter`.
    pub(crate) fn from_counter(millis: u64, counter: u32) -> Self {
        let suffix = (0..6).rev().fold(0, |sum, place| {
            let digit = char::from(CROCKFORD[(counter >> (5 * place)) as usize % 32]);
            sum * 36 + digit.to_digit(36).unwrap_or(0)
        });
        Self::from_parts(millis, suffix)
    }

    /// The send time, in Unix milliseconds.
    pub fn millis(self) -> u64 {
        u64::from(self.0[0]) << 32 | u64::from(self.0[1])
    }

    /// The last six characters.
    pub fn rand6(self) -> String {
        self.to_bytes()[14..].iter().copied().map(char::from).collect()
    }

    /// Whether the two have the same last six characters.
    pub(crate) fn ends_like(self, other: Self) -> bool {
        self.0[2] == other.0[2]
    }

    /// Whether `text` could be the last six characters of an id that was made by the rules.
    pub fn is_made_rand6(text: &[u8]) -> bool {
        text.len() == 6 && text.iter().all(|byte| CROCKFORD.contains(byte))
    }

    /// The id's text.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        let mut text = [b'-'; Self::LEN];
        let (mut millis, mut suffix) = (self.millis(), self.0[2]);
        for digit in text[..13].iter_mut().rev() {
            *digit = b'0' + (millis % 10) as u8;
            millis /= 10;
        }
        for digit in text[14..].iter_mut().rev() {
            *digit = BASE36[(suffix % 36) as usize];
            suffix /= 36;
        }
        text
    }

    /// The id in fewer bytes than its text.
    pub(crate) fn pack(self) -> [u8; 12] {
        let mut bytes = [0; 12];
        bytes.copy_from_slice(self.0.map(u32::to_le_bytes).as_flattened());
        bytes
    }

    pub(crate) fn unpack(bytes: [u8; 12]) -> Self {
        let word = |number: usize| u32::from_le_bytes(bytes.as_chunks().0[number]);
        Self([word(0), word(1), word(2)])
    }

    /// `<id>.md`.
    pub fn file_name(self) -> FileName {
        let mut name = *b"0000000000000-000000.md";
        name[..Self::LEN].copy_from_slice(&self.to_bytes());
        FileName::trusted(name)
    }

    /// The name of this message's attachment `<id>.<suffix>`.
    pub fn attachment_name(self, suffix: &[u8]) -> Result<FileName> {
        let name = FileName::from_bytes(&[&self.to_bytes()[..], b".", suffix].concat())?;
        if name.is_attachment() { Ok(name) } else { Err(name.invalid()) }
    }

    /// The name of a message or an attachment, with this id in place of its own.
    pub(crate) fn in_place_of_own(self, name: &FileName) -> FileName {
        FileName::trusted([&self.to_bytes()[..], name.as_bytes().get(Self::LEN..).unwrap_or_default()].concat())
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.to_bytes()))
    }
}

impl serde::Serialize for MessageId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for MessageId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("not a message id"))
    }
}

impl fmt::Debug for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `time` in Unix milliseconds, within the 13 digits of an id.
pub fn unix_millis(time: SystemTime) -> u64 {
    let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    millis.min(MAX_MILLIS.into()) as u64
}

pub(crate) fn random() -> Result<u32> {
    getrandom::u32().map_err(|cause| Error::io("read", "the random source", std::io::Error::other(cause.to_string())))
}

struct Sequence {
    millis: u64,
    counter: u32,
}

impl Sequence {
    const COUNTERS: u32 = 1 << 30;
    /// Kept free above a millisecond's first counter: room for 65,536 more ids at the least.
    const HEADROOM: u32 = 1 << 26;
    const MAX_STEP: u32 = 1 << 10;

    fn next(&mut self, now: u64, random: u32) -> MessageId {
        let stepped = self.counter + 1 + random % Self::MAX_STEP;
        if now <= self.millis && stepped < Self::COUNTERS {
            self.counter = stepped;
        } else {
            self.millis = now.max(self.millis + 1).min(MAX_MILLIS);
            self.counter = random % (Self::COUNTERS - Self::HEADROOM);
        }
        MessageId::from_counter(self.millis, self.counter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_rise_within_a_millisecond_and_when_the_clock_steps_back() {
        let mut sequence = Sequence { millis: 0, counter: 0 };
        let clock = (0..50_000).map(|step| if step < 25_000 { 1_780_000_000_000 } else { 1_000 });
        let ids: Vec<_> = clock.map(|now| sequence.next(now, random().unwrap())).collect();
        assert!(ids.is_sorted_by(|a, b| a < b && a.to_string() < b.to_string()));
        assert!(ids.iter().all(|id| id.millis() == 1_780_000_000_000));
        assert!(ids.iter().all(|id| !id.rand6().contains(['i', 'l', 'o', 'u'])));
    }

    #[test]
    fn any_letter_reads_and_prints_back() {
        for text in ["1780000000000-zilouz", "0000000000000-000000", "9999999999999-zzzzzz"] {
            assert_eq!(MessageId::parse(text).unwrap().to_string(), text);
        }
        for text in ["178000000000-abcdefg", "1780000000000-ABCDEF", "1780000000000_abcdef"] {
            assert_eq!(MessageId::parse(text), None);
        }
    }
}
