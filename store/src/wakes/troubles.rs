//! What has gone wrong with waking, worked out from the records alone. Nothing here changes a file.

use std::collections::BTreeMap;

use super::plan::Moment;
use super::record::{Fate, Record, Wakes};
use super::work::Work;
use crate::{Agent, FileName, Mailbox, Result, Store};

/// How long an idle agent may have news before it counts as deaf. A still terminal takes 20 s more to end a turn.
const DEAF_AFTER_MS: u64 = 45_000;
/// How long a turn may take to start, or another agent to be woken, before work counts as left.
const LEFT_AFTER_MS: u64 = 10_000;

/// Something about a launched agent's wakes that a person should know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// Whose it is.
    pub agent: Agent,
    /// When it began to show, in Unix milliseconds.
    pub since: u64,
    /// What it is.
    pub kind: TroubleKind,
}

/// What a [`Trouble`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TroubleKind {
    /// It is idle, and has news that nothing has told it.
    Deaf {
        /// Whether only `st ding` can wake it, and none does.
        lacks_ding: bool,
    },
    /// It was woken for mail that still waits, and began no turn.
    DidNotWake,
    /// It was reminded of a job that it holds, and is idle again.
    SitsOnJob {
        /// Whose inbox the job is in.
        queue: Agent,
        /// The job.
        job: FileName,
    },
    /// It was told of a ready job and is idle, and no other agent is about to claim that.
    LeavesJob {
        /// Whose inbox the job is in.
        queue: Agent,
        /// The job.
        job: FileName,
    },
    /// The brake spaces out the wakes between two agents.
    Braked {
        /// The one whose name comes later, or the same if it wakes itself.
        other: Agent,
    },
}

/// The troubles at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Troubles {
    /// At most one for each agent, by name, and then the brakes.
    pub rows: Vec<Trouble>,
    /// When the rows may next change though no file does, in Unix milliseconds.
    pub next_change: Option<u64>,
}

impl Troubles {
    fn look_again(&mut self, time: Option<u64>, now: u64) {
        self.next_change = self.next_change.into_iter().chain(time.filter(|time| *time > now)).min();
    }
}

impl Store {
    /// The troubles of the agents that are launched on this machine, as of `now` in Unix milliseconds.
    ///
    /// It lists the inbox and the queues of each idle one, and may ask a mount. Behind a mount there are none.
    pub fn wake_troubles(&self, now: u64) -> Troubles {
        let mut troubles = Troubles::default();
        let Ok(holds) = self.holds() else { return troubles };
        let mut brakes = BTreeMap::new();
        for agent in Wakes::agents_in(&holds.state) {
            let wakes = Wakes { store: self.clone(), agent, state: holds.state.clone() };
            let record = wakes.record();
            if record.launch.is_none() || self.is_retired(&wakes.agent) {
                continue;
            }
            // An inbox that cannot be read now is looked at again.
            if wakes.add_trouble(&record, &mut troubles, now).is_err() {
                troubles.look_again(Some(now + LEFT_AFTER_MS), now);
            }
            for sender in record.debts.keys() {
                let Some((debt, price)) = wakes.debt_to(sender, &record, now).zip(record.price()) else { continue };
                let Some(since) = debt.braked_since else { continue };
                troubles.look_again(Some(debt.eases_at(price)), now);
                let pair = (sender.min(&wakes.agent).clone(), sender.max(&wakes.agent).clone());
                brakes.entry(pair).and_modify(|first: &mut u64| *first = since.min(*first)).or_insert(since);
            }
        }
        let row = |((agent, other), since)| Trouble { agent, since, kind: TroubleKind::Braked { other } };
        troubles.rows.extend(brakes.into_iter().map(row));
        troubles
    }
}

impl Wakes {
    fn add_trouble(&self, record: &Record, troubles: &mut Troubles, now: u64) -> Result<()> {
        // An agent at a dialog needs a person for that.
        let rest = self.rest(record, now);
        let Some(idle) = rest.from.filter(|_| !rest.is_in_dialog && !self.is_gated()) else { return Ok(()) };
        if idle > now {
            troubles.look_again(Some(idle), now);
            return Ok(());
        }
        let plan = self.plan(record, Moment::Queued, now)?;
        troubles.look_again(plan.next, now);

        // Only a waker knows when a job became ready or `dnd` ended, and news of a moment ago is no trouble.
        let has_waker = self.has_waker();
        let exact = plan.mail.iter().filter(|mail| mail.is_due_exact && !record.is_gated).map(|mail| mail.due);
        let seen = plan.due().zip(record.untold_since).map(|(due, seen)| due.max(seen));
        let due = if has_waker { exact.chain(seen).min() } else { plan.due() };
        let needs_typing = record.launch.as_ref().is_some_and(|launch| launch.launched.needs_typing);
        let deaf = due.map(|due| (due, TroubleKind::Deaf { lacks_ding: needs_typing && !has_waker }));

        let mailboxes = self.store.mailboxes(&self.agent)?;
        let is_unheard = |(name, at): &(String, u64)| {
            matches!(record.fate_of(*at), Some(Fate::Sent | Fate::Queued))
                && !FileName::from_bytes(name.as_bytes())
                    .is_ok_and(|name| mailboxes.is_redundant(Mailbox::Inbox, &name))
        };
        let told = plan.look.told.unwrap_or_else(|| self.told());
        let unheard = told.mail.into_iter().filter(is_unheard).map(|(_, at)| at).min();
        let unheard = unheard.map(|at| (at, TroubleKind::DidNotWake));

        let left = plan.prospect.ignored.map(|(work, since)| match work {
            Work::Held { queue, job } => (since, TroubleKind::SitsOnJob { queue, job: job.filename }),
            Work::Ready { queue, job } => (since, TroubleKind::LeavesJob { queue, job: job.filename }),
        });

        let mut first = None;
        for (found, patience) in [(deaf, DEAF_AFTER_MS), (unheard, DEAF_AFTER_MS), (left, LEFT_AFTER_MS)] {
            let Some((start, kind)) = found else { continue };
            let since = start.max(idle) + patience;
            troubles.look_again(Some(since), now);
            if since <= now {
                first.get_or_insert(Trouble { agent: self.agent.clone(), since, kind });
            }
        }
        troubles.rows.extend(first);
        Ok(())
    }
}
