//! Telling an agent its news, and remembering that.

use std::fs::File;
use std::time::Duration;

use super::mail::Cause;
use super::plan::{Moment, News, Plan};
use super::record::{Fate, Notice, Offer, Quiet, Record, Reminder, Told, TurnEnd, Wakes, now};
use super::work::Work;
use crate::activity::{Detail, Doing};
use crate::local::create_private;
use crate::{Error, Result};

/// How long a waker leaves a harness alone that has refused a notice.
const AFTER_REFUSAL_MS: u64 = 5000;
/// A harness that tells of no turn's end must not make the record grow.
const MOST_NOTICES: usize = 64;

/// What a waker should do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outlook {
    /// Whether there is news to tell now.
    pub is_due: bool,
    /// How soon to look again, even if nothing happens.
    pub within: Option<Duration>,
}

impl Wakes {
    /// Says whether [`tell`](Self::tell) has anything for a waker at `moment`, and notes since when.
    pub fn outlook(&self, moment: Moment) -> Result<Outlook> {
        let _lock = self.lock()?;
        let now = now();
        let old = self.record();
        let mut record = old.clone();
        self.notice_silent_failure(&mut record, now)?;
        record.is_gated = self.is_gated();
        let plan = if record.is_gated { Plan::default() } else { self.plan(&record, moment, now)? };
        note_braked(&mut record, &plan, now);
        self.ask_homes(&plan.prospect)?;
        let due = plan.due();
        if moment != Moment::IdleForWork {
            record.untold_since = due.filter(|due| *due <= now).map(|_| record.untold_since.unwrap_or(now).min(now));
        }
        if record != old {
            self.save(&record)?;
        }
        let retry = record.refused_at.filter(|at| *at <= now).map_or(0, |at| at + AFTER_REFUSAL_MS);
        let due = due.map(|due| due.max(retry));
        let next = due.into_iter().chain(plan.next).filter(|next| *next > now).min();
        Ok(Outlook {
            is_due: due.is_some_and(|due| due <= now),
            within: next.map(|next| Duration::from_millis(next - now)),
        })
    }

    /// Gives `tell` the news, and says whether there was any. It stays news unless `tell` returns true.
    pub fn tell<E: From<Error>>(&self, moment: Moment, tell: impl FnOnce(&News) -> Result<bool, E>) -> Result<bool, E> {
        if self.is_gated() || moment == Moment::BetweenTools && self.store.knows_nothing_is_urgent(&self.agent) {
            return Ok(false);
        }
        let _lock = self.lock()?;
        let old = self.record();
        let is_work =
            |plan: &Plan, now| plan.due().is_some_and(|due| due <= now) && plan.mail_due.is_none_or(|due| due > now);
        let mut now = now();
        let mut plan = self.plan(&old, moment, now)?;
        // Idle agents hear of a job at once, so they count the offers and make theirs one at a time.
        let offering = is_work(&plan, now).then(|| self.lock_offers()).transpose()?;
        if offering.is_some() {
            now = super::record::now();
            plan = self.plan(&old, moment, now)?;
        }
        let mut record = old.clone();
        note_braked(&mut record, &plan, now);
        let mut told = plan.look.told.take();
        if plan.due().is_none_or(|due| due > now) {
            told.filter(|_| plan.look.has_shrunk).map(|told| self.save_told(&told)).transpose()?;
            record.quiet = plan.look.quiet;
            (record != old).then(|| self.save(&record)).transpose()?;
            return Ok(false);
        }
        let is_work = is_work(&plan, now);
        let news = record.give(told.as_mut(), plan, moment, is_work, now);
        self.save(&record)?;
        drop(offering);
        let result = tell(&news);
        match result {
            Ok(true) => told.map_or(Ok(()), |told| self.save_told(&told))?,
            _ => self.save(&Record { refused_at: Some(super::record::now()), ..old })?,
        }
        result
    }

    /// The time of a notice that has lain in the harness's queue since a turn was stopped, if its mail still waits.
    pub fn stuck_notice(&self) -> Option<u64> {
        let record = self.record();
        let rest = self.rest(&record, now());
        let notice = record.notices.iter().find(|notice| notice.fate == Fate::Queued)?;
        (record.ended == Some(TurnEnd::Stopped) && !rest.is_inferred && !self.is_gated()).then_some(notice.at)
    }

    fn lock_offers(&self) -> Result<File> {
        let folder = self.state.wakes();
        create_private(&folder)?;
        File::open(&folder)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|cause| Error::io("lock", folder, cause))
    }

    fn notice_silent_failure(&self, record: &mut Record, now: u64) -> Result<()> {
        if !record.launch.as_ref().is_some_and(|launch| launch.launched.fails_silently) {
            return Ok(());
        }
        let rest = self.rest(record, now);
        if rest.is_inferred && !rest.is_in_dialog && rest.from.is_some_and(|from| from <= now) {
            record.end_turn(TurnEnd::Failed, now);
            let cause = Detail::new("no answer", "its turn ended with no event, as it does after an API error");
            self.store.note_activity(&self.agent, |progress| progress.set(Doing::Error, cause))?;
        }
        Ok(())
    }
}

fn note_braked(record: &mut Record, plan: &Plan, now: u64) {
    for mail in plan.mail.iter().filter(|mail| mail.due > now) {
        if let Cause::Peer(sender, mut debt) = mail.cause.clone() {
            debt.braked_since.get_or_insert(now);
            record.debts.insert(sender, debt);
        }
    }
}

impl Record {
    /// Notes a notice, which covers all the mail, whatever was reason enough for it.
    fn give(&mut self, told: Option<&mut Told>, plan: Plan, moment: Moment, is_work: bool, now: u64) -> News {
        let at = if (now..now + 1000).contains(&self.last_notice) { self.last_notice + 1 } else { now };
        // Not every harness has an event for the turn that follows.
        if matches!(moment, Moment::TurnEnd | Moment::Waiter) {
            self.begin_turn();
        }
        let causes = || plan.mail.iter().filter(|mail| mail.due <= now).map(|mail| &mail.cause);
        if moment != Moment::BetweenTools {
            self.is_repeat = self.failures > 0 && causes().all(|cause| *cause == Cause::Repeat);
            self.untold_since = None;
        }
        if let Some(price) = self.price().filter(|_| causes().all(|cause| matches!(cause, Cause::Peer(..)))) {
            for cause in causes() {
                if let Cause::Peer(sender, debt) = cause {
                    self.debts.insert(sender.clone(), debt.charged(price, now));
                }
            }
        }
        self.debts.retain(|_, debt| !debt.is_paid(now));
        if !matches!(moment, Moment::BetweenTools | Moment::IdleForWork) {
            self.notices.retain(|notice| notice.fate != Fate::Lost);
        }
        let fate = match moment {
            Moment::BetweenTools | Moment::TurnEnd | Moment::IdleForWork => Fate::Heard,
            Moment::Idle | Moment::Waiter => Fate::Sent,
            Moment::Queued => Fate::Queued,
        };
        self.notices.drain(..self.notices.len().saturating_sub(MOST_NOTICES - 1));
        self.notices.push(Notice { at, fate });
        self.last_notice = at;
        self.refused_at = None;
        self.quiet = Quiet::default();

        let work = plan.prospect.untold.filter(|_| is_work).map(|(work, _)| work);
        let keys = plan.prospect.keys;
        match &work {
            Some(Work::Ready { queue, .. }) => self.offer = Some(Offer { at, queue: queue.clone(), jobs: keys }),
            Some(Work::Held { .. }) => self.reminders = keys.into_iter().map(|claim| Reminder { at, claim }).collect(),
            None => {}
        }
        let mail: Vec<_> = plan.mail.into_iter().map(|mail| mail.envelope).collect();
        if let Some(told) = told {
            told.mail.extend(mail.iter().map(|envelope| (envelope.filename.to_string_lossy().into_owned(), at)));
        }
        News { mail, work }
    }
}
