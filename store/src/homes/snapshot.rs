//! What one machine tells the others about claims. It is always the whole, so only the latest matters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::holds::{Ask, Ending, Grant, Moment};
use crate::text::{clip, one_line};
use crate::{Agent, FileName};

const VERSION: u32 = 1;
const MOST_TEXT: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    /// The writer's name for people.
    pub label: String,
    /// When its workers' asks and claims last changed, or were said to stand. Only the writer reads it as a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Moment>,
    /// Its workers' asks of other homes.
    pub asks: Vec<Ask>,
    /// What its workers hold, and every claim on the queues whose home it is.
    pub claims: Vec<Entry>,
    /// The claims that it knows to be over, for as long as another machine speaks of them.
    pub ends: Vec<End>,
    /// The stamp of each machine whose asks it has read.
    pub heard: BTreeMap<String, Moment>,
}

/// What one claim is called on every machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Key {
    #[serde(flatten)]
    pub ask: Ask,
    pub job: FileName,
    /// The id of the holder's machine.
    pub machine: String,
}

/// A claim that lasts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub key: Key,
    /// That of the holder's machine.
    pub label: String,
    /// Who held the job before, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<Agent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Set until the holder has taken the job up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
    /// Changes with each renewal. Only a machine that is not the home gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renewal: Option<u64>,
}

/// A claim that is over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct End {
    #[serde(flatten)]
    pub key: Key,
    pub how: How,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum How {
    /// The job is archived. This frees nothing.
    Finished,
    /// It was never taken up, so it is no attempt.
    Declined,
    /// The home has the job as someone else's.
    Displaced,
    #[serde(untagged)]
    Ended(Ending),
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    snapshot: T,
}

impl Snapshot {
    pub fn encode(&self) -> Vec<u8> {
        (serde_json::to_string(&Versioned { version: VERSION, snapshot: self }).unwrap_or_default() + "\n").into()
    }

    /// `None` if it is damaged or of another version, which is as good as silence.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let Versioned::<Self> { version, mut snapshot } = serde_json::from_slice(bytes).ok()?;
        let texts = snapshot.claims.iter_mut().flat_map(|entry| entry.note.iter_mut().chain([&mut entry.label]));
        texts.chain([&mut snapshot.label]).for_each(|text| *text = short(text));
        (version == VERSION).then_some(snapshot)
    }

    pub fn is_empty(&self) -> bool {
        self.asks.is_empty() && self.claims.is_empty() && self.ends.is_empty() && self.heard.is_empty()
    }

    pub fn entry(&self, key: &Key) -> Option<&Entry> {
        self.claims.iter().find(|entry| entry.key == *key)
    }

    pub fn end(&self, key: &Key) -> Option<How> {
        self.ends.iter().find(|end| end.key == *key).map(|end| end.how)
    }

    /// The claims that it lists or calls over.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.claims.iter().map(|entry| &entry.key).chain(self.ends.iter().map(|end| &end.key))
    }
}

/// Another machine's text as one short line, fit for a record and a terminal.
pub(crate) fn short(text: &str) -> String {
    clip(&one_line(text), MOST_TEXT).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FROZEN: &[u8] = include_bytes!("snapshot-1.json");

    #[test]
    fn a_snapshot_of_version_1_opens_and_is_written_the_same() {
        let snapshot = Snapshot::decode(FROZEN).unwrap();
        assert_eq!(snapshot.asks[0].agent.as_str(), "w2");
        assert_eq!(snapshot.claims[0].note.as_deref(), Some("half way"));
        assert_eq!(snapshot.claims[1].grant.as_ref().unwrap().files.len(), 1);
        let hows: Vec<_> = snapshot.ends.iter().map(|end| end.how).collect();
        assert_eq!(hows, [How::Finished, How::Declined, How::Displaced, How::Ended(Ending::GivenBack)]);
        assert_eq!(str::from_utf8(&snapshot.encode()), str::from_utf8(FROZEN));
    }

    #[test]
    fn a_damaged_or_later_snapshot_says_nothing() {
        let text = str::from_utf8(FROZEN).unwrap();
        let climbing = text.replace("1780000000000-aaaaaa.md", "../../status");
        for text in [&text[..100], "", &text.replace("\"version\":1", "\"version\":2"), &climbing] {
            assert_eq!(Snapshot::decode(text.as_bytes()), None, "{text}");
        }
    }
}
