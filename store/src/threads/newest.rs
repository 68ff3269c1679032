//! One sender's newest messages, so that listing them does not take a look at every message.

use crate::MessageId;

/// More than are ever shown, so that a few can go before the rest must be found again.
const KEPT: usize = 128;

#[derive(Debug, Default)]
pub(super) struct Newest {
    /// Newest first. No other message of the sender is newer than any of these. An id may repeat.
    ids: Vec<MessageId>,
    count: usize,
}

impl Newest {
    pub fn add(&mut self, id: MessageId) {
        let has_all = self.ids.len() == self.count;
        self.count += 1;
        if has_all || self.ids.last().is_some_and(|oldest| id > *oldest) {
            let position = self.ids.partition_point(|other| *other > id);
            if position < KEPT {
                self.ids.truncate(KEPT - 1);
                self.ids.insert(position, id);
            }
        }
    }

    pub fn remove(&mut self, id: MessageId) {
        self.count -= 1;
        if let Some(position) = self.ids.iter().position(|other| *other == id) {
            self.ids.remove(position);
        }
    }

    /// Whether so many have gone that the newest `wanted` are no longer known.
    pub fn lacks(&self, wanted: usize) -> bool {
        self.ids.len() < wanted.min(self.count)
    }

    /// The newest `wanted`, and how many there are in all.
    pub fn first(&self, wanted: usize) -> (Vec<MessageId>, usize) {
        (self.ids.iter().take(wanted).copied().collect(), self.count)
    }
}

impl FromIterator<MessageId> for Newest {
    fn from_iter<Ids: IntoIterator<Item = MessageId>>(ids: Ids) -> Self {
        let mut newest = Self::default();
        ids.into_iter().for_each(|id| newest.add(id));
        newest
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_newest_are_right_or_said_to_be_lacking() {
        let id = |number: u64| MessageId::parse(format!("{:013}-aaaaaa", number * 7919 % 401)).unwrap();
        let (mut newest, mut all, mut refills) = (Newest::default(), BTreeSet::new(), 0);
        for number in (0..401).chain(0..390).chain(200..401) {
            match all.take(&id(number)) {
                Some(id) => newest.remove(id),
                None => _ = (all.insert(id(number)), newest.add(id(number))),
            }
            if newest.lacks(50) {
                (newest, refills) = (all.iter().copied().collect(), refills + 1);
            }
            assert_eq!(newest.first(50), (all.iter().rev().take(50).copied().collect(), all.len()));
        }
        assert!((1..5).contains(&refills), "{refills}");
    }
}
