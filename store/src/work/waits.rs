//! Waiting for work on the plain tree.
//!
//! A mount is asked what is next for as long as one answers, since that costs the same however many jobs there are.
//! Otherwise the inboxes are read once, and then kept up by events.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::{Choice, Related, Work, unservable};
use crate::claims::{Claimant, Tending};
use crate::gate::Following;
use crate::holds::{Holds, Manner, Subject};
use crate::mail::Waiting;
use crate::watch::{Change, Deadline, Scope, Watcher};
use crate::{Agent, Error, FileName, Mail, Mailbox, Place, Result, Store};

/// The kernel tells its watchers one after another, so a mount may have been asked before it heard of a change.
const SECOND_LOOK: Duration = Duration::from_millis(100);

/// One call's search.
struct Search<'a, Report> {
    holds: &'a Holds,
    by: Claimant,
    /// Only a search that blocks, or reads the inboxes itself, pays for this.
    watching: Option<Watching>,
    /// What nobody could finish. It is reported once, and passed over until something happens to it.
    unfit: HashSet<Mail>,
    report: Report,
    /// How soon a job that was put off may be had.
    pause: Option<Duration>,
}

struct Watching {
    watcher: Watcher,
    tending: Tending,
    following: Following,
    /// Their jobs are all taken for ready. It is empty while a mount answers.
    inboxes: HashMap<Agent, Waiting>,
}

impl Holds {
    /// See [`Client::work`](crate::Client::work).
    pub(crate) fn take_work(
        &self,
        agent: &Agent,
        timeout: Option<Duration>,
        report: impl FnMut(Error),
    ) -> Result<Option<Work>> {
        self.between_exchanges(|| self.search(agent, timeout, report))
    }

    fn search(&self, agent: &Agent, timeout: Option<Duration>, report: impl FnMut(Error)) -> Result<Option<Work>> {
        let deadline = Deadline::after(timeout);
        let holds = &self.waiting_at_most(timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(Duration::MAX));
        let by = self.claimant(agent, Manner { blocks: timeout.is_none(), takes_one: true })?;
        let mut search = Search { holds, by, watching: None, unfit: HashSet::default(), report, pause: None };
        let mut has_changed = false;
        loop {
            self.store.check_active(agent)?;
            let served = self.store.served_by(agent).into_iter();
            let (queues, missing): (Vec<_>, Vec<_>) = served.partition(|queue| self.store.has_agent(queue));
            if let Some(work) = search.take(&queues)? {
                return Ok(Some(work));
            }
            if let Some(queue) = missing.first() {
                return Err(unservable(agent, queue, false));
            }
            if deadline.has_passed() {
                return Ok(None);
            }
            queues.iter().for_each(|queue| self.enlist(&search.by, queue));
            let Some(watching) = &mut search.watching else {
                search.watching = Some(Watching::new(&self.store)?);
                continue;
            };
            let second_look = (has_changed && watching.inboxes.is_empty()).then_some(SECOND_LOOK);
            let limit = [deadline.left(), search.pause.take(), second_look].into_iter().flatten().min();
            let changes = watching.wait(&self.store, limit)?;
            has_changed = !changes.is_empty();
            search.unfit.retain(|mail| !changes.iter().any(|change| concerns(change, mail)));
        }
    }
}

fn concerns(change: &Change, mail: &Mail) -> bool {
    matches!(change, Change::Entry { name, .. } if *name == mail.name) || change.stale_mail().is_some()
}

impl<Report: FnMut(Error)> Search<'_, Report> {
    /// Claims the first message that can be had now.
    fn take(&mut self, queues: &[Agent]) -> Result<Option<Work>> {
        let mut tried = self.unfit.clone();
        let mut queues = queues.to_vec();
        while let Some(mail) = self.choose(&queues, &tried)? {
            let unfit = match self.read(&mail) {
                Err(error) if error.is_shortage() => return Err(error),
                Err(error) => Some(error),
                Ok(None) => None,
                Ok(Some(work)) => {
                    // Its state was looked up a moment ago, and no other can be asked for during the turn.
                    let holds = self.holds.clone().with_gate(|_| true);
                    let turn = holds.turn_on([Subject::asking(self.by.agent())])?;
                    let mut claimed = turn.claim_named(&mail.agent, &self.by, &mail.name)?;
                    if claimed.job.is_some() {
                        return Ok(Some(work));
                    }
                    queues.retain(|queue| *queue != mail.agent || claimed.awaits_home.is_none());
                    self.pause = claimed.put_off.iter().map(|(_, pause)| *pause).chain(self.pause).min();
                    claimed.unfit.pop().map(|(_, reason)| reason)
                }
            };
            if let Some(reason) = unfit {
                (self.report)(reason);
                self.unfit.insert(mail.clone());
            }
            tried.insert(mail);
        }
        Ok(None)
    }

    fn choose(&mut self, queues: &[Agent], tried: &HashSet<Mail>) -> Result<Option<Mail>> {
        let agent = self.by.agent();
        if self.watching.as_ref().is_none_or(|watching| watching.inboxes.is_empty())
            && let Some(next) = self.holds.store.known_work(agent)
            && next.as_ref().is_none_or(|mail| !tried.contains(mail))
        {
            return Ok(next);
        }
        let watching = self.watching.take().map_or_else(|| Watching::new(&self.holds.store), Ok)?;
        self.watching.insert(watching).choose(self.holds, agent, queues, tried)
    }

    /// `None` if it has gone.
    fn read(&mut self, mail: &Mail) -> Result<Option<Work>> {
        let store = &self.holds.store;
        let mailboxes = store.mailboxes(&mail.agent)?;
        let Some(message) = mailboxes.open(Mailbox::Inbox, &mail.name)? else { return Ok(None) };
        let attachments = mailboxes.attachments(Mailbox::Inbox, &mail.name)?;
        let watching = self.watching.as_mut().filter(|watching| watching.following.is_asked());
        let states = watching.map(|watching| watching.following.states(&mut watching.watcher));
        let related = match states.filter(|states| states.has_index()) {
            Some(states) => Related::in_index(states.index()?, &message, attachments)?,
            None => Related::look_up(store, &message, attachments)?,
        };
        Work::read(store, self.by.agent(), &message, &related).map(Some)
    }
}

impl Watching {
    fn new(store: &Store) -> Result<Self> {
        let watcher = Watcher::new(store, Scope::AllMail)?;
        let tending = Tending::new(store, &watcher.waker())?;
        Ok(Self { watcher, tending, following: Following::new(store), inboxes: HashMap::default() })
    }

    fn wait(&mut self, store: &Store, timeout: Option<Duration>) -> Result<Vec<Change>> {
        let limit = self.following.tend(&mut self.watcher, self.tending.limit(timeout));
        let changes = self.watcher.wait(limit);
        if !changes.is_empty() {
            self.tending.stir();
        }
        self.tending.catch_up();
        self.following.take_in(&changes);
        for change in &changes {
            if let Some(place) = change.stale_mail() {
                self.inboxes.retain(|inbox, _| place.agent().is_some_and(|agent| agent != inbox));
            } else if let Change::Entry { place: Place::Folder(inbox, _), name, .. } = change
                && let Some(waiting) = self.inboxes.get_mut(inbox)
            {
                waiting.update_with(&store.mailboxes(inbox)?, name, |_| true)?;
            }
        }
        Ok(changes)
    }

    /// The graph is asked only once a job that has `after` is next in line.
    fn choose(
        &mut self,
        holds: &Holds,
        agent: &Agent,
        queues: &[Agent],
        tried: &HashSet<Mail>,
    ) -> Result<Option<Mail>> {
        let in_inbox =
            |agent: &Agent, name: &FileName| Mail { agent: agent.clone(), mailbox: Mailbox::Inbox, name: name.clone() };
        let mut taken = tried.clone();
        let mut held = Vec::new();
        for claim in holds.claims()? {
            if taken.insert(in_inbox(&claim.queue, &claim.filename)) && claim.hold.is_by(agent) {
                held.push((claim.queue, claim.filename));
            }
        }
        let mut ready = HashMap::default();
        loop {
            let mut choice = Choice::new(agent, held.clone());
            for inbox in [agent].into_iter().chain(queues) {
                if !choice.needs(inbox) {
                    break;
                }
                if !self.inboxes.contains_key(inbox) {
                    self.inboxes.insert(inbox.clone(), Waiting::load_with(&holds.store.mailboxes(inbox)?, |_| true)?);
                }
                let waiting = &self.inboxes[inbox];
                let ready: Option<&HashSet<_>> = ready.get(inbox);
                let is_held_back =
                    |id| waiting.dependents().contains(&id) && ready.is_some_and(|ids| !ids.contains(&id));
                choice.consider(inbox, waiting, |name| {
                    !name.message_id().is_some_and(is_held_back)
                        && !taken.contains(&in_inbox(inbox, name))
                        && !self.watcher.is_unfinished(&Place::mailbox(inbox, Mailbox::Inbox), name)
                });
            }
            let Some(mail) = choice.first() else { return Ok(None) };
            let dependents = self.inboxes.get(&mail.agent).map(Waiting::dependents);
            let has_after = dependents.zip(mail.name.message_id()).is_some_and(|(ids, id)| ids.contains(&id));
            if !has_after || ready.contains_key(&mail.agent) {
                return Ok(Some(mail));
            }
            ready.insert(mail.agent.clone(), self.following.states(&mut self.watcher).ready_in(&mail.agent)?);
        }
    }
}
