//! Reading the other machines' snapshots, acting on them, and posting this machine's.
//!
//! What to do is decided in [`homes`](crate::homes). This gathers the facts for that, one process at a time.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use crate::holds::{AFTER_WAITING, Ask, Holds, Item, Moment, Record, Subject, WORKERS, encode};
use crate::homes::{BEAT, FOR_THE_ARCHIVE, Facts, HOMES, Memory, ROUNDS, Snapshot, View, Whereabouts};
use crate::mail::Waiting;
use crate::{Agent, Error, FileName, Machine, Mailbox, Place, Result};

/// The folder of records that holds each machine's series of snapshots.
pub(super) const SNAPSHOTS: &str = "claims";
const MEMORY: &str = "exchange";
/// How long a command waits for another process's exchange, since that process may be stopped.
const IN_PASSING: Duration = Duration::from_secs(3);
/// How soon to go on with what one exchange left undone.
const SOON: Duration = Duration::from_secs(1);

/// When an exchange is wanted again, even if no record changes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Next {
    pub within: Option<Duration>,
    /// Whether a job's coming, going or becoming ready could change anything.
    pub heeds_mail: bool,
}

/// What is read once in an exchange.
struct Exchange<'a> {
    holds: &'a Holds,
    me: Machine,
    homes: BTreeMap<Agent, String>,
    others: BTreeMap<String, Snapshot>,
    /// Only a queue that someone asks is listed.
    ready: BTreeMap<Agent, OnceCell<Vec<FileName>>>,
}

impl Holds {
    /// Takes in what other machines say of claims, answers their asks, and posts what has changed here. It is safe to
    /// call at any time, and does nothing in a root with no mark. Returns how soon it should be called again.
    pub fn exchange(&self) -> Result<Option<Duration>> {
        Ok(self.exchange_with(true)?.within)
    }

    /// An exchange on the way to something else, which must not fail for it.
    pub(crate) fn exchange_in_passing(&self) {
        self.try_exchange(true);
    }

    /// The same with no job given away, so that a claim that follows comes first.
    pub(crate) fn hear_others(&self) {
        self.try_exchange(false);
    }

    fn try_exchange(&self, grants: bool) {
        match self.waiting_at_most(IN_PASSING).exchange_with(grants) {
            Ok(_) | Err(Error::Busy(_)) => {}
            Err(error) => tracing::warn!(%error, "left for later"),
        }
    }

    /// Does `change` on the latest news from other machines, and then tells them of it and answers their asks.
    pub(crate) fn between_exchanges<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.store.is_marked() {
            return change();
        }
        self.hear_others();
        let outcome = change();
        self.exchange_in_passing();
        outcome
    }

    /// The queues whose home has not shown that it read an ask from here, with since when, in Unix milliseconds.
    pub(crate) fn unanswered_asks(&self) -> Vec<(Agent, u64)> {
        let now = Moment::now();
        let unanswered = self.store.is_marked().then(|| self.memory().unanswered).into_iter().flatten();
        unanswered.map(|(queue, since)| (queue, now.unix_ms.saturating_sub(now.millis_since(&since)))).collect()
    }

    pub(super) fn exchange_with(&self, grants: bool) -> Result<Next> {
        let has_queues =
            || self.agents_in(WORKERS.into()).next().is_some() || !matches!(self.store.records(&[HOMES]), Ok(None));
        if !self.store.is_marked() || !has_queues() {
            return Ok(Next::default());
        }
        let name = FileName::trusted(MEMORY);
        let turn = self.turn_on([Subject::file(Path::new(""), &name)])?;
        let (exchange, posted) = Exchange::begin(self)?;
        let before = self.memory();
        let mut memory = before.clone();
        let mut within = None;
        let mut outcome = Ok(());
        // How a claim ended is noted before any step can replace its record.
        for round in 1..=ROUNDS {
            memory = exchange.view(&memory)?.report();
            let view = exchange.view(&memory)?;
            let mut has_changed = false;
            for step in view.steps() {
                match self.turn().and_then(|turn| turn.take_step(&view, step)) {
                    Ok(is_taken) => has_changed |= is_taken,
                    Err(error) => outcome = Err(error),
                }
            }
            if !has_changed {
                break;
            }
            within = (round == ROUNDS).then_some(SOON);
        }
        for open in exchange.view(&memory)?.open_asks().into_iter().filter(|_| grants) {
            match self.grant(&open, exchange.ready(&open.ask.queue)) {
                Ok(pause) => within = within.into_iter().chain(pause).min(),
                Err(error) => outcome = Err(error),
            }
        }
        memory = exchange.view(&memory)?.report();
        if memory != before {
            turn.put(Path::new(""), &name, &encode(&memory)?, |_| Ok(()))?;
        }
        let bytes = memory.said.encode();
        if posted.map_or(!memory.said.is_empty(), |posted| posted != bytes) {
            // One that a power cut loses is posted again, so nobody waits for the disk.
            self.store.clone().with_durability(false).post(&[SNAPSHOTS], &exchange.me.id, &bytes)?;
        }
        let next = next_after(&exchange.view(&memory)?, within);
        drop(turn);
        self.send_notices().and(outcome).map(|()| next)
    }

    fn memory(&self) -> Memory {
        #[derive(Deserialize)]
        struct Stored {
            version: u32,
            #[serde(flatten)]
            memory: Memory,
        }
        let stored = std::fs::read(self.path.join(MEMORY)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        stored.filter(|stored: &Stored| stored.version == 1).map(|stored| stored.memory).unwrap_or_default()
    }

    /// Makes this machine the home of each queue that it serves and that has none.
    fn settle_homes(&self, homes: &BTreeMap<Agent, String>) -> Result<bool> {
        let mut has_new = false;
        for queue in self.agents_in(WORKERS.into()).filter(|queue| !homes.contains_key(queue)) {
            if self.store.has_agent(&queue) && !self.workers(&queue).is_empty() {
                self.store.become_home(&queue)?;
                has_new = true;
            }
        }
        Ok(has_new)
    }
}

fn next_after(view: &View, within: Option<Duration>) -> Next {
    let left = |limit: Duration, since: &Moment| limit.saturating_sub(view.now.at_most_since(since)).max(SOON);
    let beat = view.memory.said.stamp.as_ref().map(|stamp| left(BEAT, stamp));
    let finished = view.records.values().filter_map(|known| Some(left(FOR_THE_ARCHIVE, known.finished.as_ref()?)));
    // Nothing tells of a worker that has stopped waiting.
    let is_granted = view
        .records
        .values()
        .any(|known| known.end.is_none() && known.entry.key.machine == view.me && known.entry.grant.is_some());
    let doubt = (is_granted || !view.asks.is_empty()).then_some(AFTER_WAITING / 3);
    let heeds_mail = !view.memory.said.is_empty() || view.listed().next().is_some() || !view.reported().is_empty();
    Next { within: finished.chain(beat).chain(doubt).chain(within).min(), heeds_mail }
}

impl<'a> Exchange<'a> {
    /// Also gives this machine's own latest snapshot, as the tree has it.
    fn begin(holds: &'a Holds) -> Result<(Self, Option<Vec<u8>>)> {
        let store = &holds.store;
        let me = store.machine()?;
        let read_homes = || -> Result<BTreeMap<_, _>> {
            Ok(store.homes()?.into_iter().map(|home| (home.queue, home.machine.id)).collect())
        };
        let mut homes = read_homes()?;
        if holds.settle_homes(&homes)? {
            homes = read_homes()?;
        }
        let mut posted = None;
        let mut others = BTreeMap::new();
        for (writer, _, bytes) in store.latest(&[SNAPSHOTS])? {
            match writer == me.id {
                true => posted = Some(bytes),
                false => others.extend(Snapshot::decode(&bytes).map(|snapshot| (writer, snapshot))),
            }
        }
        let ready = homes.keys().map(|queue| (queue.clone(), OnceCell::new())).collect();
        Ok((Self { holds, me, homes, others, ready }, posted))
    }

    fn view<'b>(&'b self, memory: &'b Memory) -> Result<View<'b>> {
        let holds = self.holds;
        // An ask is removed only after its grant is recorded, so in this order neither is missed.
        let asks = holds.asks()?;
        let mut records = BTreeMap::new();
        for queue in self.homes.keys() {
            for job in holds.recorded_jobs(queue)? {
                // An agent's own inbox has no home.
                let record = holds.record(&Item::Job(queue.clone(), job.clone()))?.filter(|it| it.holder != *queue);
                if let Some(record) = record {
                    let known = holds.known(queue, &job, &record, (&self.me.id, &self.me.label))?;
                    records.insert((queue.clone(), job), known);
                }
            }
        }
        let Self { me, homes, others, .. } = self;
        Ok(View { me: &me.id, label: &me.label, now: Moment::now(), homes, others, memory, records, asks, tree: self })
    }
}

impl Facts for Exchange<'_> {
    fn place(&self, queue: &Agent, job: &FileName) -> Whereabouts {
        let is_in = |mailbox| {
            let dir = self.holds.store.dir(&Place::mailbox(queue, mailbox)).ok().flatten();
            dir.is_some_and(|dir| matches!(dir.stat_file(job), Ok(Some(_))))
        };
        // In this order, a job that is archived meanwhile is not taken for absent.
        match (is_in(Mailbox::Inbox), is_in(Mailbox::Archive)) {
            (_, true) => Whereabouts::Archive,
            (true, _) => Whereabouts::Inbox,
            _ => Whereabouts::Absent,
        }
    }

    fn ready(&self, queue: &Agent) -> &[FileName] {
        let load = || {
            let waiting = self.holds.store.mailboxes(queue).and_then(|mailboxes| Waiting::load(&mailboxes));
            waiting.map(|waiting| waiting.names().collect()).unwrap_or_default()
        };
        self.ready.get(queue).map_or(&[], |ready| ready.get_or_init(load))
    }

    fn is_wanted(&self, ask: &Ask) -> bool {
        let Some(manner) = self.holds.still_asks(&ask.queue, &ask.agent) else { return false };
        let is_in_the_way = |claim: &super::Claim| {
            let record = self.holds.record(&Item::Job(claim.queue.clone(), claim.filename.clone())).ok().flatten();
            record.is_some_and(|Record { sharing, .. }| match claim.queue == ask.queue {
                true => sharing.ticket != Some(ask.ticket),
                false => manner.takes_one && claim.queue != ask.agent && sharing.grant.is_none(),
            })
        };
        !self.holds.store.held_by(&ask.agent).iter().any(is_in_the_way)
    }
}
