//! Claiming a job.

use std::time::Duration;

use super::Claim;
use crate::holds::{Holds, Item, Presence, Record, State, Turn};
use crate::mail::Waiting;
use crate::text::shell_word;
use crate::{Agent, Error, FileName, Mailbox, Mailboxes, Place, Result};

/// What an attempt to claim came to.
#[derive(Debug, Default)]
pub struct Claimed {
    /// The job that the agent holds now.
    pub job: Option<Claim>,
    /// The jobs before it that nobody could finish, each with the reason.
    pub unfit: Vec<(FileName, Error)>,
}

/// An agent that has begun to ask for a job.
#[derive(Clone, Debug)]
pub struct Claimant {
    agent: Agent,
    /// If this ends while it waits, the caller is an orphan that would only sit on the job.
    presence: Option<Presence>,
}

impl Claimant {
    /// Who it is.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }
}

impl Holds {
    /// `agent`, as it begins to ask for a job.
    pub fn claimant(&self, agent: &Agent) -> Result<Claimant> {
        Ok(Claimant { agent: agent.clone(), presence: self.presence(agent)? })
    }

    /// Claims a job of `queue` for `agent`, and waits up to `timeout` for one.
    pub(crate) fn claim(&self, queue: &Agent, agent: &Agent, timeout: Option<Duration>) -> Result<Claimed> {
        let by = &self.claimant(agent)?;
        let mut claimed = self.claim_from(queue, by, self.store.hinted_jobs(queue).into_iter())?;
        if claimed.job.is_none() {
            claimed = self.claim_from(queue, by, Waiting::load(&self.store.mailboxes(queue)?)?.names())?;
        }
        let is_over = claimed.job.is_some() || timeout == Some(Duration::ZERO);
        if is_over { Ok(claimed) } else { self.wait_and_claim(queue, by, timeout) }
    }

    /// Ends `agent`'s hold, and fails the job if that was its last attempt.
    pub(crate) fn release(&self, item: &Item, agent: &Agent) -> Result<()> {
        self.turn()?.release(item, Some(agent))?;
        if let Item::Job(queue, name) = item { self.tidy_job(queue, name).map(drop) } else { Ok(()) }
    }

    pub(super) fn claim_from(
        &self,
        queue: &Agent,
        by: &Claimant,
        jobs: impl Iterator<Item = FileName>,
    ) -> Result<Claimed> {
        let turn = self.turn()?;
        turn.claim(queue, by, self.recorded_jobs(queue)?, jobs)
    }
}

impl Turn<'_> {
    /// Claims this one message, or returns it if the agent holds it already, whatever else the agent holds. In the
    /// agent's own inbox the end of such a claim is no attempt, so the message never fails by them.
    pub fn claim_named(&self, queue: &Agent, by: &Claimant, name: &FileName) -> Result<Claimed> {
        self.claim_first(queue, by, [name.clone()], [name.clone()], *queue == by.agent)
    }

    /// Returns the job of `own` that the agent holds, or else claims the first free one of `jobs`. `own` must include
    /// whatever the agent holds in the queue. Each of `jobs` that is tried costs a few system calls.
    pub fn claim(
        &self,
        queue: &Agent,
        by: &Claimant,
        own: impl IntoIterator<Item = FileName>,
        jobs: impl IntoIterator<Item = FileName>,
    ) -> Result<Claimed> {
        self.claim_first(queue, by, own, jobs, false)
    }

    fn claim_first(
        &self,
        queue: &Agent,
        by: &Claimant,
        own: impl IntoIterator<Item = FileName>,
        jobs: impl IntoIterator<Item = FileName>,
        is_excused: bool,
    ) -> Result<Claimed> {
        let store = &self.holds.store;
        let mut claimed = Claimed::default();
        let agent = &by.agent;
        let mailboxes = store.mailboxes(queue)?;
        let presence = self.holds.presence(agent)?;
        if by.presence.as_ref().is_some_and(|earlier| !earlier.lasts_into(presence.as_ref())) {
            return Err(Error::Invalid(format!("{agent}'s session has ended, so no job was claimed")));
        }
        let item = |name: &FileName| Item::Job(queue.clone(), name.clone());
        let job = |filename, record: Record| Some(Claim { queue: queue.clone(), filename, hold: record.hold() });
        for name in own {
            let Some((record, State::Held(..))) =
                self.read(&item(&name))?.filter(|(record, _)| record.holder == *agent)
            else {
                continue;
            };
            match inspect(&mailboxes, &name)? {
                Fitness::Fit(_) => return Ok(Claimed { job: job(name, record), ..claimed }),
                Fitness::Gone => self.remove(&item(&name))?,
                Fitness::Unfit(_) => self.release(&item(&name), Some(agent))?,
            }
        }
        for name in jobs {
            let earlier = match self.read(&item(&name))? {
                Some((record, State::Free)) => Some(record),
                Some(_) => continue,
                None => None,
            };
            match inspect(&mailboxes, &name)? {
                Fitness::Fit(lease) => {
                    // Or else workers would go through the whole queue, and finish nothing.
                    Mailbox::BOTH
                        .iter()
                        .try_for_each(|mailbox| store.check_writable(&Place::mailbox(queue, *mailbox)))?;
                    store.remember_claim(queue, agent)?;
                    let mut record = Record::new(agent, presence, lease, earlier);
                    record.is_excused = is_excused;
                    record.is_picked_up = is_excused;
                    self.write(&item(&name), &record)?;
                    return Ok(Claimed { job: job(name, record), ..claimed });
                }
                Fitness::Gone => {}
                Fitness::Unfit(reason) => claimed.unfit.push((name, reason)),
            }
        }
        Ok(claimed)
    }
}

enum Fitness {
    /// With its own lease.
    Fit(Option<Duration>),
    Gone,
    Unfit(Error),
}

/// Whether a worker that is told this name could read the job and archive it.
fn inspect(mailboxes: &Mailboxes, name: &FileName) -> Result<Fitness> {
    let message = match mailboxes.open(Mailbox::Inbox, name) {
        Ok(Some(message)) => message,
        Ok(None) => return Ok(Fitness::Gone),
        Err(error) if error.is_shortage() => return Err(error),
        Err(error) => return Ok(Fitness::Unfit(error)),
    };
    if name.to_string().as_bytes() != name.as_bytes() {
        let word = shell_word(name.as_bytes());
        return Ok(Fitness::Unfit(Error::Invalid(format!("{word} has no printable name; `st message next` takes it"))));
    }
    if mailboxes.dir(Mailbox::Archive).map_or(Ok(None), |archive| archive.stat(name))?.is_some() {
        return Ok(Fitness::Unfit(Error::Conflict(name.clone())));
    }
    Ok(Fitness::Fit(message.header().and_then(|header| header.lease().ok()?)))
}
