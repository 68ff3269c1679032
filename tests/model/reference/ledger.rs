//! The lines that a mount has accepted, less those that it had a reason to drop.

use std::collections::{BTreeMap, BTreeSet};

/// The only reasons for which accepted bytes may be nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Deleted,
    StartedOver,
    Litter,
    AlreadyHeld,
    Superseded,
    StatusWord,
}

#[derive(Default)]
pub struct Ledger {
    owed: BTreeMap<String, usize>,
    pub reasons: BTreeSet<Reason>,
}

/// Delivery may quote a value, or make a header of a bare URL.
fn lines(text: &str) -> impl Iterator<Item = String> {
    let plain = |line: &str| line.replace(['"', '\0'], "").trim_start_matches("url: ").to_owned();
    text.lines().map(plain).filter(|line| !line.is_empty())
}

impl Ledger {
    pub fn accept(&mut self, text: &str) {
        lines(text).for_each(|line| *self.owed.entry(line).or_default() += 1);
    }

    pub fn excuse(&mut self, reason: Reason, text: &str) {
        for line in lines(text) {
            self.reasons.insert(reason);
            self.owed.entry(line).and_modify(|count| *count = count.saturating_sub(1));
        }
    }

    /// The lines that are owed more often than `texts` hold them.
    pub fn missing_from<'a>(&self, texts: impl Iterator<Item = &'a String>) -> Vec<String> {
        let mut rest = Self { owed: self.owed.clone(), ..Self::default() };
        texts.for_each(|text| rest.excuse(Reason::AlreadyHeld, text));
        rest.owed.into_iter().filter(|(_, count)| *count > 0).map(|(line, _)| line).collect()
    }
}
