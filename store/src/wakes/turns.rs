//! What the start and the end of a turn mean for the notices that were given.

use super::record::{Fate, Quiet, Record, TurnEnd, Wakes, now};
use crate::Result;

const FIRST_PAUSE_MS: u64 = 15_000;
const LONGEST_PAUSE_MS: u64 = 15 * 60_000;

impl Wakes {
    /// Notes that a turn has begun.
    pub fn turn_begins(&self) -> Result<()> {
        self.change(|record| {
            record.refused_at = None;
            record.begin_turn();
            record.hear_what_was_sent();
            let first = record.notices.iter_mut().find(|notice| notice.fate == Fate::Queued);
            first.into_iter().for_each(|notice| notice.fate = Fate::Heard);
        })
    }

    /// Notes that a turn runs, and so has taken in whatever was sent during it.
    pub fn turn_goes_on(&self) -> Result<()> {
        self.change(|record| {
            record.begin_turn();
            record.hear_what_was_sent();
        })
    }

    /// Notes that a turn has ended.
    pub fn turn_ends(&self, end: TurnEnd) -> Result<()> {
        self.change(|record| record.end_turn(end, now()))
    }

    /// Whether the turn that runs follows one that failed.
    pub fn is_recovering(&self) -> bool {
        let record = self.record();
        record.failures > 0 && record.ended.is_none()
    }

    /// Whether the turn that has just failed was only started to repeat what another had heard.
    pub fn is_repeating(&self) -> bool {
        let record = self.record();
        record.is_repeat && record.failures > 1
    }
}

impl Record {
    fn hear_what_was_sent(&mut self) {
        self.notices.iter_mut().filter(|notice| notice.fate == Fate::Sent).for_each(|notice| notice.fate = Fate::Heard);
    }

    pub(super) fn begin_turn(&mut self) {
        self.notices.retain(|notice| notice.fate != Fate::Over);
        if self.ended.take() == Some(TurnEnd::Done) {
            self.failures = 0;
        }
    }

    /// One end may be told of twice, in either order, and only once as a failure.
    pub(super) fn end_turn(&mut self, end: TurnEnd, now: u64) {
        if self.ended == Some(end) || self.ended == Some(TurnEnd::Failed) {
            return;
        }
        self.ended = Some(end);
        self.hear_what_was_sent();
        if end != TurnEnd::Failed {
            self.notices
                .iter_mut()
                .filter(|notice| notice.fate == Fate::Heard)
                .for_each(|notice| notice.fate = Fate::Over);
            return;
        }
        self.failures = self.failures.saturating_add(1);
        self.failed_at = now;
        self.quiet = Quiet::default();
        for notice in self.notices.iter_mut().filter(|notice| matches!(notice.fate, Fate::Heard | Fate::Over)) {
            notice.fate = Fate::Lost;
            self.offer.take_if(|offer| offer.at == notice.at);
            self.reminders.retain(|reminder| reminder.at != notice.at);
        }
    }

    /// When the pause after a failed turn is over.
    pub(super) fn retry_at(&self, now: u64) -> u64 {
        let is_paused = self.failed_at <= now && self.ended != Some(TurnEnd::Done);
        let Some(doublings) = self.failures.checked_sub(1).filter(|_| is_paused) else { return 0 };
        self.failed_at + (FIRST_PAUSE_MS << doublings.min(16)).min(LONGEST_PAUSE_MS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_a_quarter_of_an_hour_until_a_turn_ends_well() {
        let mut record = Record::default();
        let mut pause_after = |end| {
            record.begin_turn();
            record.end_turn(end, 1000);
            record.retry_at(1000).saturating_sub(1000) / 1000
        };
        assert_eq!([TurnEnd::Failed; 8].map(&mut pause_after), [15, 30, 60, 120, 240, 480, 900, 900]);
        assert_eq!([TurnEnd::Done, TurnEnd::Failed].map(pause_after), [0, 15]);
    }
}
