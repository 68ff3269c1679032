//! What an agent is to be told at one moment. Nothing here changes a file.

use super::look::Look;
use super::mail::Untold;
use super::record::{Fate, Record, Wakes};
use super::rest::Rest;
use super::work::{Prospect, Work};
use crate::mail::Envelope;
use crate::{Result, Status};

/// An agent whose dialog may still be open lets the idle ones go first.
const AFTER_THE_IDLE_MS: u64 = 5000;

/// When the agent is told. Nothing is news while it is `busy` or `dnd`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// In a turn, and only of urgent mail. This is no wake, so nothing brakes it.
    BetweenTools,
    /// As a turn ends, which the notice keeps going.
    TurnEnd,
    /// The caller sees that it is idle, and will start a turn.
    Idle,
    /// Like `Idle`, for a caller that announces mail in a way of its own.
    IdleForWork,
    /// At any time, by a waiter whose notice would join a running turn. So mail waits a while for that to end.
    Waiter,
    /// At any time, through a queue that the harness reads between turns.
    Queued,
}

/// What one notice says.
#[derive(Clone, Debug, Default)]
pub struct News {
    /// The urgent first.
    pub mail: Vec<Envelope>,
    /// Set only if no mail was reason enough to wake the agent.
    pub work: Option<Work>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub rest: Rest,
    pub mail: Vec<Untold>,
    pub look: Look,
    /// From when mail, and then work, wakes the agent.
    pub mail_due: Option<u64>,
    pub work_due: Option<u64>,
    pub prospect: Prospect,
    /// When to plan again, even if nothing is due by then.
    pub next: Option<u64>,
}

impl Plan {
    pub fn due(&self) -> Option<u64> {
        self.mail_due.into_iter().chain(self.work_due).min()
    }
}

impl Wakes {
    pub(super) fn is_gated(&self) -> bool {
        matches!(self.store.status(&self.agent), Status::Busy | Status::Dnd)
    }

    pub(super) fn plan(&self, record: &Record, moment: Moment, now: u64) -> Result<Plan> {
        let mut plan = Plan { look: Look { quiet: record.quiet, ..Look::default() }, ..Plan::default() };
        if moment != Moment::IdleForWork {
            (plan.mail, plan.look) = self.untold(record, moment == Moment::BetweenTools, now)?;
            plan.mail_due = plan.mail.iter().map(|mail| mail.due).min();
        }
        plan.rest = match moment {
            Moment::BetweenTools => return Ok(plan),
            Moment::TurnEnd | Moment::Idle | Moment::IdleForWork => Rest { from: Some(0), ..Rest::default() },
            Moment::Waiter | Moment::Queued => self.rest(record, now),
        };
        if moment == Moment::Waiter {
            plan.mail_due = plan.mail_due.map(|due| due.max(plan.rest.mail_from));
        }
        // An agent that has just been woken is as good as in a turn.
        let woken = record.notices.iter().filter(|notice| matches!(notice.fate, Fate::Sent | Fate::Queued));
        let settled =
            woken.map(|notice| notice.at + super::work::OFFER_MS).filter(|_| record.last_notice <= now + 1000);
        match plan.rest.from.map(|from| from.max(settled.max().unwrap_or(0))) {
            Some(from) if from <= now => {
                plan.prospect = self.prospect(record, now)?;
                plan.next = plan.prospect.next;
                let delay = if plan.rest.is_in_dialog { AFTER_THE_IDLE_MS } else { 0 };
                let due = plan.prospect.untold.as_ref().map(|(_, due)| due + delay);
                plan.work_due = due.map(|due| due.max(record.retry_at(now)));
            }
            later => plan.next = later,
        }
        Ok(plan)
    }
}
