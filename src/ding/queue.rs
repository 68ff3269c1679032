//! The messages that wait for a notice, and when each may have a reminder.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use smalltalk_store::FileName;
use smalltalk_store::mail::Envelope;

use super::guard::Guard;

/// More notices than this at once are typed as one.
const FLOOD: usize = 5;
const LONGEST_QUIET: Duration = Duration::from_secs(3600);

/// Times are counted from the start of the process, where a huge interval cannot overflow.
pub struct Waiting {
    pub name: FileName,
    pub due: Duration,
    /// `None` until the file has been read.
    pub envelope: Option<Envelope>,
    pub guard: Guard,
    pub failures: u32,
}

struct Told {
    at: Duration,
    quiet: Duration,
}

#[derive(Default)]
pub struct Queue {
    /// In order of arrival.
    pub waiting: Vec<Waiting>,
    told: HashMap<FileName, Told>,
}

impl Queue {
    /// Queues new mail. A name that comes back is a new message.
    pub fn arrive(&mut self, names: Vec<FileName>, now: Duration) {
        names.iter().for_each(|name| _ = self.told.remove(name));
        self.add(names, now);
    }

    /// Takes in mail whose first notice another gives.
    pub fn only_remind(&mut self, names: Vec<FileName>, at: Duration, quiet: Duration) {
        self.told.extend(names.into_iter().map(|name| (name, Told { at, quiet })));
    }

    /// Queues a reminder of each message in the sorted `inbox` whose quiet time is over.
    pub fn remind(&mut self, mut inbox: Vec<FileName>, now: Duration) {
        self.told.retain(|name, _| inbox.binary_search(name).is_ok());
        self.waiting.retain(|waiting| inbox.binary_search(&waiting.name).is_ok());
        inbox.retain(|name| self.told.get(name).is_none_or(|told| now >= told.at + told.quiet));
        self.add(inbox, now);
    }

    fn add(&mut self, mut names: Vec<FileName>, due: Duration) {
        if names.is_empty() {
            return;
        }
        let queued: HashSet<_> = self.waiting.iter().map(|waiting| &waiting.name).collect();
        names.retain(|name| !queued.contains(name));
        let waiting = |name| Waiting { name, due, envelope: None, guard: Guard::default(), failures: 0 };
        self.waiting.extend(names.into_iter().map(waiting));
    }

    pub fn next_due(&self) -> Option<Duration> {
        self.waiting.iter().map(|waiting| waiting.due).min()
    }

    /// Takes out what the next line will cover: the first that is due, or all of a flood. Also
    /// returns its place, for [`put_back`](Self::put_back).
    pub fn take_batch(&mut self, now: Duration) -> Option<(usize, Vec<Waiting>)> {
        let is_read = |waiting: &Waiting| waiting.envelope.is_some();
        let first = self.waiting.iter().position(|waiting| is_read(waiting) && waiting.due <= now)?;
        if self.waiting.iter().filter(|waiting| is_read(waiting)).count() > FLOOD {
            return Some((0, self.waiting.extract_if(.., |waiting| is_read(waiting)).collect()));
        }
        Some((first, vec![self.waiting.remove(first)]))
    }

    pub fn put_back(&mut self, place: usize, mut batch: Vec<Waiting>, due: Duration) {
        batch.iter_mut().for_each(|waiting| waiting.due = due);
        self.waiting.splice(place..place, batch);
    }

    /// Records a delivery. Each one doubles the time until the next reminder.
    pub fn delivered(&mut self, batch: Vec<Waiting>, at: Duration, first_quiet: Duration) {
        for Waiting { name, .. } in batch {
            let doubled = self.told.get(&name).map(|told| (told.quiet * 2).min(LONGEST_QUIET));
            self.told.insert(name, Told { at, quiet: doubled.unwrap_or_default().max(first_quiet) });
        }
        self.waiting.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reminders_back_off_by_doubling_up_to_an_hour() {
        let (mut queue, mut times) = (Queue::default(), Vec::new());
        for now in (0..14_000).map(Duration::from_secs) {
            queue.remind(vec![FileName::new("a.md").unwrap()], now);
            let batch = std::mem::take(&mut queue.waiting);
            times.extend(batch.iter().map(|_| now.as_secs()));
            queue.delivered(batch, now, Duration::from_secs(90));
        }
        let gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert_eq!(gaps, [90, 180, 360, 720, 1440, 2880, 3600, 3600]);
    }
}
