//! Waking an idle agent for a ready job, and reminding it of one that it holds.
//!
//! An agent that is told of a queue's jobs has an *offer* there, until it claims one or a minute passes. A queue has
//! no more offers than ready jobs. An offer names no job, since a claim takes whichever is first.
//!
//! Where the queue's home is another machine, that is asked first, and the agent is told only once it has a grant.

use std::collections::BTreeSet;

use super::record::{Offer, Record, Wakes};
use crate::claims::Claim;
use crate::holds::{Holds, Item, State};
use crate::homes::Home;
use crate::mail::Envelope;
use crate::{Agent, Mail, Mailbox, Result, unix_millis};

pub(super) const OFFER_MS: u64 = 60_000;
/// How long after a question its asker is taken to await the reply.
const LATELY_MS: u64 = 15 * 60_000;
/// How many of a queue's ready jobs are looked at.
const MOST_READY: usize = 200;

/// Why an agent with no mail is woken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// A job is ready in a queue that it serves.
    Ready {
        /// Whose inbox it is in.
        queue: Agent,
        /// The first that is ready there.
        job: Envelope,
    },
    /// It has gone idle with a job that it holds.
    Held {
        /// Whose inbox it is in.
        queue: Agent,
        /// The job.
        job: Envelope,
    },
}

/// What there is for an idle agent to do.
#[derive(Default)]
pub(super) struct Prospect {
    /// What it has not been told of, and from when it may be.
    pub untold: Option<(Work, u64)>,
    /// What it was told of to no effect, and since when that is so.
    pub ignored: Option<(Work, u64)>,
    /// The keys of what telling it would cover. A job has a new key each time that it is given back.
    pub keys: BTreeSet<String>,
    /// When a claim lapses or a pause ends, of which no event tells.
    pub next: Option<u64>,
    /// The queues whose home is to be asked for a job.
    pub asks: Vec<Agent>,
}

#[derive(Default)]
struct Ready {
    keys: Vec<String>,
    first: Option<Mail>,
    since: u64,
    next: Option<u64>,
    is_away: bool,
}

impl Wakes {
    pub(super) fn prospect(&self, record: &Record, now: u64) -> Result<Prospect> {
        let Ok(holds) = self.store.holds() else { return Ok(Prospect::default()) };
        let queues = self.store.served_by(&self.agent);
        if queues.is_empty() && record.launch.is_none() {
            return Ok(Prospect::default());
        }
        let is_taken_up = |claim: &Claim| {
            let record = holds.record(&Item::Job(claim.queue.clone(), claim.filename.clone()));
            !matches!(record, Ok(Some(record)) if record.sharing.grant.is_some())
        };
        let (mut held, granted): (Vec<_>, Vec<_>) = self.store.held_by(&self.agent).into_iter().partition(is_taken_up);
        held.retain(|claim| self.is_on_a_job(claim));
        if !held.is_empty() {
            return Ok(self.prospect_of_held(record, &held, now));
        }
        let offer = record.offer.as_ref().filter(|offer| !self.is_taken_up(&holds, offer));
        let mut prospect = Prospect::default();
        for queue in queues {
            let Ready { mut keys, first, since, next, is_away } = self.ready_in(&holds, &queue, now)?;
            let grant = granted.iter().find(|claim| claim.queue == queue);
            keys.extend(grant.map(|claim| format!("{queue}/{}/{}", claim.filename, claim.hold.attempt - 1)));
            let first = grant.map(mail_of).or(first);
            prospect.next = prospect.next.into_iter().chain(next).min();
            let Some(first) = first else { continue };
            let work = Work::Ready { queue: queue.clone(), job: self.store.envelope(&first) };
            // The newest offers keep a job each.
            let ends = self.offers_in(&holds, &queue, now);
            match offer.filter(|offer| keys.iter().all(|key| offer.jobs.contains(key))) {
                Some(offer) => {
                    let since = ends.first().map_or(0, |end| *end).max(offer.at.min(now) + OFFER_MS);
                    prospect.ignored.get_or_insert((work, since));
                }
                None if is_away && grant.is_none() => prospect.asks.extend(granted.is_empty().then(|| queue.clone())),
                None => {
                    let due = match grant {
                        Some(claim) => claim.hold.since.min(now),
                        None => ends.get(keys.len() - 1).map_or(since, |end| since.max(*end)),
                    };
                    if prospect.untold.as_ref().is_none_or(|(_, other)| *other > now && due < *other) {
                        prospect.untold = Some((work, due));
                    }
                }
            }
            prospect.keys.extend(keys);
        }
        Ok(prospect)
    }

    pub(super) fn ask_homes(&self, prospect: &Prospect) -> Result<()> {
        prospect.asks.iter().try_for_each(|queue| self.store.holds()?.ask_for(queue, &self.agent))
    }

    /// Plain mail that the agent has picked up from its own inbox is no job.
    fn is_on_a_job(&self, claim: &Claim) -> bool {
        let has_keys = || {
            let message = self.store.open(&mail_of(claim)).ok()??;
            message.header().map(|header| header.job().is_some() || !header.after().is_empty())
        };
        !claim.hold.is_picked_up || has_keys() == Some(true)
    }

    fn prospect_of_held(&self, record: &Record, held: &[Claim], now: u64) -> Prospect {
        let key = |claim: &Claim| format!("{}/{}/{}", claim.queue, claim.filename, claim.hold.since);
        let next = held.iter().filter_map(|claim| claim.hold.lapses).min();
        let mut prospect = Prospect { keys: held.iter().map(key).collect(), next, ..Prospect::default() };
        if record.launch.is_none() {
            return prospect;
        }
        let awaits_until = self.awaits_reply_until(held.iter().map(|claim| claim.hold.since).min().unwrap_or(0), now);
        for claim in held {
            let work = Work::Held { queue: claim.queue.clone(), job: self.store.envelope(&mail_of(claim)) };
            match record.reminders.iter().find(|reminder| reminder.claim == key(claim)) {
                Some(reminder) => prospect.ignored.get_or_insert((work, awaits_until.max(reminder.at.min(now)))),
                None => prospect.untold.get_or_insert((work, awaits_until.max(claim.hold.since.min(now)))),
            };
        }
        prospect
    }

    /// The agent's newest message counts as a question, if it was sent after `since` and has no answer.
    fn awaits_reply_until(&self, since: u64, now: u64) -> u64 {
        let newest = self.store.last_sent().ok().and_then(|last| last.get(&self.agent).copied());
        let is_open = |id| self.store.index_replies(id).is_ok_and(|index| index.first_answer(id).is_none());
        newest.filter(|id| (since..=now).contains(&id.millis()) && is_open(*id)).map_or(0, |id| id.millis() + LATELY_MS)
    }

    /// The jobs that this agent could claim now.
    fn ready_in(&self, holds: &Holds, queue: &Agent, now: u64) -> Result<Ready> {
        if !self.store.has_agent(queue) {
            return Ok(Ready::default());
        }
        let mailboxes = self.store.mailboxes(queue)?;
        let recorded = holds.recorded_jobs(queue)?;
        let workers = std::cell::LazyCell::new(|| holds.workers(queue));
        let is_away = matches!(self.store.home_of(queue)?, Home::Away(_));
        let mut ready = Ready { since: now, is_away, ..Ready::default() };
        for name in mailboxes.first_names(MOST_READY + recorded.len())? {
            let item = Item::Job(queue.clone(), name.clone());
            let claim = if recorded.binary_search(&name).is_ok() { holds.record(&item)? } else { None };
            if let Some(claim) = &claim {
                let wait = match holds.state_of(&item, claim)? {
                    State::Free if is_away => None,
                    State::Free | State::Spared(_) => claim.pause_for(&self.agent, || &workers).map(Some),
                    State::Held(_, left) => Some(left),
                    State::Failing | State::Failed => Some(None),
                };
                if let Some(wait) = wait {
                    let end = wait.map(|wait| now.saturating_add(wait.as_millis() as u64).saturating_add(1));
                    ready.next = ready.next.into_iter().chain(end).min();
                    continue;
                }
            }
            let meta = mailboxes.dir(Mailbox::Inbox).and_then(|inbox| inbox.stat(&name).ok()?);
            ready.since = ready.since.min(meta.map_or(now, |meta| unix_millis(meta.changed)));
            // A grant that the agent has let pass does not make the job new.
            let round =
                claim.map_or(0, |claim| if is_away { claim.into_holders().len() as u64 } else { claim.since_ms });
            ready.keys.push(format!("{queue}/{name}/{round}"));
            ready.first.get_or_insert(Mail { agent: queue.clone(), mailbox: Mailbox::Inbox, name });
            if ready.keys.len() == MOST_READY {
                break;
            }
        }
        Ok(ready)
    }

    /// When each of the other agents' offers in `queue` ends or has ended, the latest first.
    fn offers_in(&self, holds: &Holds, queue: &Agent, now: u64) -> Vec<u64> {
        let end = |agent: &Agent| {
            let other = self.of(agent);
            let offer = other.record().offer.filter(|offer| offer.queue == *queue && offer.at <= now + 1000)?;
            (!other.is_taken_up(holds, &offer)).then_some(offer.at + OFFER_MS)
        };
        let others = Self::agents_in(&self.state).into_iter().filter(|agent| *agent != self.agent);
        let mut ends: Vec<_> = others.filter_map(|agent| end(&agent)).collect();
        ends.sort_unstable_by(|one, other| other.cmp(one));
        ends
    }

    /// Whether the agent has claimed a job since.
    fn is_taken_up(&self, holds: &Holds, offer: &Offer) -> bool {
        self.store.served_by(&self.agent).iter().any(|queue| holds.last_claimed(queue, &self.agent) >= offer.at)
    }
}

fn mail_of(claim: &Claim) -> Mail {
    Mail { agent: claim.queue.clone(), mailbox: Mailbox::Inbox, name: claim.filename.clone() }
}
