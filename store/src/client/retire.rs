//! Retiring an agent, and bringing it back.

use std::collections::BTreeSet;

use super::Client;
use crate::holds::{Holds, Subject};
use crate::queues::Listed;
use crate::threads::Index;
use crate::{Agent, Error, Result, Status, Store};

/// What came of retiring an agent.
#[derive(Debug, Default)]
pub struct Retired {
    /// Whether it had not retired before.
    pub is_new: bool,
    /// How many claims it lost.
    pub claims: usize,
    /// How many locks it lost.
    pub locks: usize,
    /// How many messages are in its inbox.
    pub unread: usize,
    /// How many of those are open jobs.
    pub jobs: usize,
    /// How many jobs in other inboxes wait for those messages.
    pub waiting: usize,
    /// The senders of all these, each with the reason if it could not be told.
    pub told: Vec<(Agent, Result<()>)>,
}

impl Client {
    /// Retires an agent that is not running. For one that has retired, it only completes what was cut short.
    pub fn retire(&self, agent: &Agent) -> Result<Retired> {
        let store = self.for_retiring(agent)?;
        let holds = store.holds()?;
        let mut retired = Retired { is_new: !store.is_retired(agent), ..Retired::default() };
        let mut left = BTreeSet::from_iter(store.mail_left_by(agent)?);
        retired.unread = left.len();
        if !left.is_empty() {
            let mut index = Index::build(&store)?;
            let queues = store.queues_by(&index);
            index.set_queues(&queues);
            retired.jobs = left.iter().filter_map(|mail| mail.name.message_id()).filter(|id| index.is_job(*id)).count();
            left.extend(index.held_up_by(&Vec::from_iter(left.clone())));
            retired.waiting = left.len() - retired.unread;
        }
        let holdings = holds.holdings()?;
        retired.claims = holdings.claims.iter().filter(|claim| claim.hold.holder == *agent).count();
        retired.locks = holdings.locks.iter().filter(|lock| lock.hold.holder == *agent).count();
        if retired.is_new {
            // No session can begin during this turn.
            let _turn = holds.turn_on([Subject::session(agent)])?;
            check_idle(&store, &holds, agent)?;
            store.record_retirement(agent, left)?;
        }
        holds.free_all_of(agent)?;
        for record in store.retirements(agent)? {
            retired.told.extend(store.tell_senders(agent, &store.left_at(agent, &record)?.unwrap_or_default())?);
        }
        Ok(retired)
    }

    /// Brings back an agent that has retired, and says whether it had.
    pub fn restore(&self, agent: &Agent) -> Result<bool> {
        let store = self.for_retiring(agent)?;
        let was_retired = store.undo_retirements(agent)?;
        // It was not told of its jobs that came to be held up meanwhile.
        store.note_archived();
        Ok(was_retired)
    }

    fn for_retiring(&self, agent: &Agent) -> Result<Store> {
        let store = self.as_person_with_state("retire an agent or bring one back")?;
        if store.has_agent(agent) || store.is_retired(agent) { Ok(store) } else { Err(store.unknown_agent(agent)) }
    }
}

/// Refuses an agent that is running, and a queue that is still served.
fn check_idle(store: &Store, holds: &Holds, agent: &Agent) -> Result<()> {
    let refuse = |why: String| Err(Error::Refused(format!("cannot retire {agent}: {why}")));
    if holds.presence(agent)?.is_some() {
        return refuse("it is running; stop its `st run`, `st launch` or `st mcp` first".into());
    }
    // A fresh status is all that shows of an agent on another machine.
    let status = store.status(agent);
    if !matches!(status, Status::Offline | Status::Unknown) {
        return refuse(format!(
            "its status is {status}, so it may be running, here or on another machine; stop it, or if it is not \
             running, say so with `st status {agent} --set offline`"
        ));
    }
    let mut servers: BTreeSet<_> = Listed::load(store).listers(agent).cloned().collect();
    servers.extend(holds.claims_in(agent)?.into_iter().map(|claim| claim.hold.holder).filter(|other| other != agent));
    if servers.is_empty() {
        return Ok(());
    }
    let servers = servers.iter().map(Agent::as_str).collect::<Vec<_>>().join(", ");
    refuse(format!(
        "it is a queue that is served by {servers}; retire those first, or take it out of their `queues` files \
         and let them finish its jobs"
    ))
}
