//! Claiming a job.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Claim;
use crate::gate::States;
use crate::holds::{Asking, Holds, Item, Manner, Presence, Record, Sharing, State, Subject, Turn};
use crate::homes::Home;
use crate::mail::Waiting;
use crate::plan::{JobState, Marker};
use crate::text::shell_word;
use crate::{Agent, Error, FileName, Machine, Mailbox, Mailboxes, MessageId, Place, Result};

/// How long a claim waits for a job that another process is changing, before it tries the next.
const A_MOMENT: Duration = Duration::from_millis(50);
/// How soon it comes back to that job.
const SOON: Duration = Duration::from_millis(250);

/// A claim that does not wait sits out a pause this short, rather than say that there is no job.
const SHORT_PAUSE: Duration = Duration::from_secs(5);

/// The most attachments that a grant lists, since its record must stay small.
const MOST_FILES: usize = 100;

/// What an attempt to claim came to.
#[derive(Debug, Default)]
pub struct Claimed {
    /// The job that the agent holds now.
    pub job: Option<Claim>,
    /// The jobs before it that nobody could finish, each with the reason.
    pub unfit: Vec<(FileName, Error)>,
    /// The free jobs before it that this agent may not have yet, each with how long until it should ask again.
    pub put_off: Vec<(FileName, Duration)>,
    /// The queue's home, if that is another machine and has been asked for a job that is ready here.
    pub awaits_home: Option<Machine>,
    /// The shortest of those pauses in which no other worker is expected to take the job.
    pub(crate) idle_pause: Option<Duration>,
}

/// An agent that has begun to ask for a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claimant {
    agent: Agent,
    /// If this ends while it waits, the caller is an orphan that would only sit on the job.
    presence: Option<Presence>,
    /// It is a live worker of these queues for as long as it asks.
    #[serde(skip)]
    asking: Arc<Mutex<HashMap<Agent, Option<Asking>>>>,
    manner: Manner,
    /// What its claim's record is to say, if it is on another machine.
    sharing: Sharing,
}

impl Claimant {
    pub(super) fn elsewhere(agent: &Agent, sharing: Sharing) -> Self {
        Self { agent: agent.clone(), presence: None, asking: Arc::default(), manner: Manner::default(), sharing }
    }

    fn is_here(&self) -> bool {
        self.sharing.machine.is_none()
    }

    /// Who it is.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }
}

impl Holds {
    /// `agent`, as it begins to ask for a job.
    pub fn claimant(&self, agent: &Agent, manner: Manner) -> Result<Claimant> {
        let presence = self.presence(agent)?;
        Ok(Claimant { agent: agent.clone(), presence, asking: Arc::default(), manner, sharing: Sharing::default() })
    }

    /// Asks the home of `queue` for a job, on behalf of an agent that is to be woken for it.
    pub(crate) fn ask_for(&self, queue: &Agent, agent: &Agent) -> Result<()> {
        if !self.is_asking(queue, agent) {
            self.enlist(&self.claimant(agent, Manner { blocks: false, takes_one: true })?, queue);
            self.turn()?.ask(queue, agent)?;
            self.exchange_in_passing();
        }
        Ok(())
    }

    /// Counts `by` as a live worker of `queue`. Any claim there does this too.
    pub fn enlist(&self, by: &Claimant, queue: &Agent) {
        if *queue != by.agent && by.is_here() {
            let begin = || self.begin_asking(queue, &by.agent, by.presence.clone(), by.manner);
            by.asking.lock().entry(queue.clone()).or_insert_with(begin);
        }
    }

    /// Claims a job of `queue` for `agent`, and waits up to `timeout` for one.
    pub(crate) fn claim(&self, queue: &Agent, agent: &Agent, timeout: Option<Duration>) -> Result<Claimed> {
        let by = &self.claimant(agent, Manner { blocks: timeout.is_none(), takes_one: false })?;
        self.between_exchanges(|| self.claim_for(queue, by, timeout))
    }

    fn claim_for(&self, queue: &Agent, by: &Claimant, timeout: Option<Duration>) -> Result<Claimed> {
        let holds = self.waiting_at_most(timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(Duration::MAX));
        let mut claimed = holds.claim_from(queue, by, self.store.hinted_jobs(queue).into_iter())?;
        if claimed.job.is_none() && claimed.awaits_home.is_none() {
            claimed = holds.claim_listed(queue, by)?;
        }
        if let (None, Some(Duration::ZERO), Some(pause)) = (&claimed.job, timeout, claimed.idle_pause)
            && pause <= SHORT_PAUSE
        {
            std::thread::sleep(pause + Duration::from_millis(1));
            return holds.claim_from(queue, by, claimed.put_off.into_iter().map(|(name, _)| name));
        }
        let is_over = claimed.job.is_some() || timeout == Some(Duration::ZERO);
        if is_over { Ok(claimed) } else { holds.wait_and_claim(queue, by, timeout) }
    }

    /// The graph is asked only once a job that has `after` is next in line, and never during the turn.
    fn claim_listed(&self, queue: &Agent, by: &Claimant) -> Result<Claimed> {
        let mut waiting = Waiting::load_with(&self.store.mailboxes(queue)?, |_| true)?;
        let is_plain = |name: &FileName| name.message_id().is_none_or(|id| !waiting.dependents().contains(&id));
        let claimed = self.claim_from(queue, by, waiting.names().take_while(is_plain))?;
        if claimed.job.is_some() || claimed.awaits_home.is_some() || waiting.dependents().is_empty() {
            return Ok(claimed);
        }
        let ready = States::new(&self.store).ready_in(queue)?;
        waiting.hold_back_unless(|id| ready.contains(&id));
        self.clone().with_gate(move |id| ready.contains(&id)).claim_from(queue, by, waiting.names())
    }

    fn is_ready(&self, id: MessageId) -> Result<bool> {
        match &self.gate {
            Some(gate) => Ok(gate.0(id)),
            None => Ok(self.store.job(id)?.is_some_and(|job| job.state == JobState::Ready)),
        }
    }

    pub(super) fn claim_from(
        &self,
        queue: &Agent,
        by: &Claimant,
        jobs: impl Iterator<Item = FileName>,
    ) -> Result<Claimed> {
        let turn = self.turn_on([Subject::asking(&by.agent)])?;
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
    ///
    /// So that `own` is still true, the turn should have [`Subject::asking`] before that is made.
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
        store.check_active(agent)?;
        let mailboxes = store.mailboxes(queue)?;
        let presence = if by.is_here() { self.holds.presence(agent)? } else { None };
        if by.presence.as_ref().is_some_and(|earlier| !earlier.lasts_into(presence.as_ref())) {
            return Err(Error::Invalid(format!("{agent}'s session has ended, so no job was claimed")));
        }
        let item = |name: &FileName| Item::Job(queue.clone(), name.clone());
        let job = |filename, record: Record| Some(Claim { queue: queue.clone(), filename, hold: record.hold() });
        self.holds.enlist(by, queue);
        for name in own {
            // Others' records are looked at without being taken, since a stopped process may have one.
            if self.holds.record(&item(&name))?.is_none_or(|record| !record.is_by(agent) || record.released) {
                continue;
            }
            let Some((record, State::Held(..))) = self.read(&item(&name))?.filter(|(record, _)| record.is_by(agent))
            else {
                continue;
            };
            match inspect(&mailboxes, &name, |_| Ok(true))? {
                Fitness::Fit(_) if record.sharing.grant.is_some() => {
                    let record = record.renewed(presence);
                    self.write(&item(&name), &record)?;
                    self.holds.note_claimed(queue, agent, &name);
                    return Ok(Claimed { job: job(name, record), ..claimed });
                }
                Fitness::Fit(_) => return Ok(Claimed { job: job(name, record), ..claimed }),
                Fitness::Gone => self.remove(&item(&name))?,
                Fitness::Unfit(_) => self.release(&item(&name), Some(agent))?,
            }
        }
        let workers = LazyCell::new(|| self.holds.workers(queue));
        let mut jobs = jobs.into_iter().peekable();
        let home = match jobs.peek().is_some() && queue != agent && by.is_here() {
            true => store.home_of(queue)?,
            false => Home::Here,
        };
        let mut passed = None;
        for name in jobs {
            let subject = Subject::from(&item(&name));
            passed.replace(subject).into_iter().for_each(|passed| self.leave(passed));
            if self.holds.hold(&item(&name))?.is_some() {
                continue;
            }
            match self.enter_within(A_MOMENT, subject) {
                Err(Error::Busy(_)) => {
                    claimed.put_off.push((name, SOON));
                    continue;
                }
                entered => entered?,
            }
            let earlier = match self.read(&item(&name))? {
                Some((record, State::Free | State::Spared(_))) => Some(record),
                Some(_) => continue,
                None => None,
            };
            let is_ours_to_say = queue != agent && !matches!(home, Home::Away(_));
            let pause = earlier.as_ref().filter(|_| is_ours_to_say).and_then(|it| it.pause_for(agent, || &workers));
            if let Some(pause) = pause {
                if earlier.is_some_and(|record| !record.is_awaited(agent, &workers)) {
                    claimed.idle_pause = Some(pause.min(claimed.idle_pause.unwrap_or(pause)));
                }
                claimed.put_off.push((name, pause));
                continue;
            }
            match inspect(&mailboxes, &name, |id| self.holds.is_ready(id))? {
                Fitness::Fit(lease) => {
                    // Or else workers would go through the whole queue, and finish nothing.
                    Mailbox::BOTH
                        .iter()
                        .try_for_each(|mailbox| store.check_writable(&Place::mailbox(queue, *mailbox)))?;
                    store.remember_claim(queue, agent)?;
                    if let Home::Away(home) = home {
                        self.ask(queue, agent)?;
                        return Ok(Claimed { awaits_home: Some(home), ..claimed });
                    }
                    let mut record = Record::new(agent, presence, lease, earlier);
                    record.sharing = by.sharing.clone();
                    if let Some(grant) = &mut record.sharing.grant {
                        let files = mailboxes.attachments(Mailbox::Inbox, &name)?.into_iter();
                        grant.files = files.filter(is_printable).take(MOST_FILES).collect();
                    }
                    record.is_excused = is_excused;
                    record.is_picked_up = is_excused;
                    self.write(&item(&name), &record)?;
                    self.holds.note_claimed(queue, agent, &name);
                    return Ok(Claimed { job: job(name, record), ..claimed });
                }
                Fitness::Gone => {}
                Fitness::Unfit(reason) => claimed.unfit.push((name, reason)),
            }
        }
        Ok(claimed)
    }
}

fn is_printable(name: &FileName) -> bool {
    name.to_string().as_bytes() == name.as_bytes()
}

enum Fitness {
    /// With its own lease.
    Fit(Option<Duration>),
    Gone,
    Unfit(Error),
}

/// Whether a worker that is told this name could read the job and archive it. One that is held back counts as
/// gone: it is offered again when it is ready.
fn inspect(mailboxes: &Mailboxes, name: &FileName, is_ready: impl Fn(MessageId) -> Result<bool>) -> Result<Fitness> {
    let message = match mailboxes.open(Mailbox::Inbox, name) {
        Ok(Some(message)) => message,
        Ok(None) => return Ok(Fitness::Gone),
        Err(error) if error.is_shortage() => return Err(error),
        Err(error) => return Ok(Fitness::Unfit(error)),
    };
    if !is_printable(name) {
        let word = shell_word(name.as_bytes());
        return Ok(Fitness::Unfit(Error::Invalid(format!("{word} has no printable name; `st message next` takes it"))));
    }
    let in_archive = |name: &FileName| mailboxes.dir(Mailbox::Archive).map_or(Ok(None), |archive| archive.stat(name));
    if in_archive(name)?.is_some() {
        // A sync may have brought its twin since it was opened.
        let counts = mailboxes.standing(Mailbox::Inbox, name)?.counts();
        return Ok(if counts { Fitness::Unfit(Error::Conflict(name.clone())) } else { Fitness::Gone });
    }
    // The marker of a job that failed on another machine arrives before the job is archived here.
    if name.message_id().map_or(Ok(None), |id| in_archive(&Marker::Failed.file_name(id)))?.is_some() {
        return Ok(Fitness::Unfit(Error::Refused(format!("{name} has failed, so it only remains to archive it"))));
    }
    if let Some((id, header)) = name.message_id().zip(message.header())
        && !header.after().is_empty()
        && !is_ready(id)?
    {
        return Ok(Fitness::Gone);
    }
    Ok(Fitness::Fit(message.header().and_then(|header| header.lease().ok()?)))
}
