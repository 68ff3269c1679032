//! What a machine says to the others.
//!
//! An end is said only while another machine speaks of its claim, and a home stops listing a claim that has ended.
//! So each exchange comes to rest, and nothing piles up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{End, Entry, How, Key, Known, Memory, Snapshot, View, Whereabouts};
use crate::holds::{Ending, Moment};

/// How often a machine says that its workers' asks and claims still stand.
pub(crate) const BEAT: Duration = Duration::from_mins(4);

impl View<'_> {
    /// What to post and to remember.
    pub fn report(&self) -> Memory {
        let mut asks = self.asks.clone();
        asks.retain(|ask| self.is_away(&ask.queue));
        let claims = self.records.values().filter(|known| self.is_told(known)).map(|known| known.entry.clone());
        let mut ends: Vec<_> = self.ends_at_home().chain(self.ends_away()).collect();
        ends.sort_by(|one, other| one.key.cmp(&other.key));
        let asking = self.others.iter().filter(|(_, other)| other.asks.iter().any(|ask| self.is_home(&ask.queue)));
        let heard = asking.filter_map(|(id, other)| Some((id.clone(), other.stamp.clone()?))).collect();
        let mut said = Snapshot { label: self.label.into(), stamp: None, asks, claims: claims.collect(), ends, heard };
        said.stamp = self.stamp_for(&said);

        let read = said.heard.iter().map(|(id, stamp)| {
            let earlier = self.memory.read.get(id).filter(|(earlier, _)| earlier == stamp);
            (id.clone(), earlier.cloned().unwrap_or_else(|| (stamp.clone(), self.now.clone())))
        });
        let mut unanswered = BTreeMap::new();
        for queue in said.asks.iter().map(|ask| &ask.queue) {
            let heard = self.word_on(queue).and_then(|home| home.heard.get(self.me));
            if heard != said.stamp.as_ref() {
                // A home that only lags behind our changes is not silent.
                let since = self.memory.unanswered.get(queue);
                let since = since.filter(|since| heard.is_none_or(|heard| heard.unix_ms < since.unix_ms));
                unanswered.insert(queue.clone(), since.unwrap_or(&self.now).clone());
            }
        }
        Memory { read: read.collect(), unanswered, said }
    }

    /// A job that is merely absent here may come back, so its holder keeps it.
    fn is_told(&self, known: &Known) -> bool {
        let key = &known.entry.key;
        known.end.is_none()
            && match self.place(key) {
                Whereabouts::Inbox => self.is_home(&key.ask.queue) || key.machine == self.me,
                Whereabouts::Absent => self.is_away(&key.ask.queue) && key.machine == self.me,
                Whereabouts::Archive => false,
            }
    }

    fn stamp_for(&self, next: &Snapshot) -> Option<Moment> {
        let last = &self.memory.said;
        let away = |said: &Snapshot| -> Vec<Entry> {
            said.claims.iter().filter(|entry| self.is_away(&entry.key.ask.queue)).cloned().collect()
        };
        let held = away(next);
        if next.asks.is_empty() && held.is_empty() {
            return None;
        }
        let stands =
            |stamp: &Moment| next.asks == last.asks && held == away(last) && self.now.at_most_since(stamp) < BEAT;
        Some(last.stamp.clone().filter(stands).unwrap_or_else(|| self.now.clone()))
    }

    /// The claims of workers elsewhere that are over here. This also keeps an ask from being granted twice.
    fn ends_at_home(&self) -> impl Iterator<Item = End> {
        let reported: BTreeSet<_> = self.reported().into_iter().map(|entry| &entry.key).collect();
        let mut keys = reported.clone();
        keys.extend(self.memory.said.keys().chain(self.records.values().map(|known| &known.entry.key)));
        keys.retain(|key| {
            let is_spoken_of = |holder: &Snapshot| holder.asks.contains(&key.ask) || holder.end(key).is_some();
            self.is_home(&key.ask.queue)
                && (reported.contains(key) || self.others.get(&key.machine).is_some_and(is_spoken_of))
        });
        keys.into_iter().filter_map(|key| Some(End { key: key.clone(), how: self.end_at_home(key)? }))
    }

    fn end_at_home(&self, key: &Key) -> Option<How> {
        let was_listed = self.memory.said.entry(key).is_some();
        let stands = |other: &Known| other.is_taken() && self.step_on(other).is_none();
        let is_open = self.place(key) == Whereabouts::Inbox;
        match self.record(key) {
            Some(Known { end: None, .. }) => (!is_open).then_some(How::Finished),
            Some(known) => self.memory.said.end(key).or(known.end),
            None => self.memory.said.end(key).or(match is_open {
                true => (was_listed || self.on_job(key).is_some_and(stands)).then_some(How::Displaced),
                false => was_listed.then_some(How::Finished),
            }),
        }
    }

    /// What other homes still list, though our own worker is done with it or a sender here has taken it back.
    fn ends_away(&self) -> impl Iterator<Item = End> {
        self.listed().filter_map(|entry| Some(End { key: entry.key.clone(), how: self.end_away(&entry.key)? }))
    }

    fn end_away(&self, key: &Key) -> Option<How> {
        let known = self.record(key);
        let said = self.memory.said.end(key);
        if key.machine != self.me {
            return said.or(known?.end).filter(|how| *how == How::Ended(Ending::TakenBack));
        }
        let is_archived = self.place(key) == Whereabouts::Archive;
        match known {
            Some(Known { end: None, .. }) => is_archived.then_some(How::Finished),
            Some(known) => said.or(known.end),
            None if self.asks.contains(&key.ask) => None,
            None => said.or(Some(if is_archived { How::Finished } else { How::Declined })),
        }
    }
}
