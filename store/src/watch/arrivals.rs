//! New mail, each message once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::watcher::DEFAULT_POLL_INTERVAL;
use super::{Change, Event, Scope, Waker, Watcher};
use crate::mail::Trimmed;
use crate::{Agent, FileName, Folder, Mail, Mailbox, Meta, Place, Result, Store};

/// How often the inboxes are checked for a change that raised no event.
const SAFETY_NET: Duration = Duration::from_secs(15);

/// Announces the messages and outside messages that come into inboxes, once each and only when
/// whole. Twins and trimmed copies are never announced.
pub struct Arrivals {
    store: Store,
    scope: Scope,
    watcher: Watcher,
    inboxes: HashMap<Agent, Inbox>,
    next_check: Instant,
    found: BTreeSet<Mail>,
}

#[derive(Default)]
struct Inbox {
    announced: HashSet<FileName>,
    trimmed: Option<Arc<Trimmed>>,
    scanned: Option<Meta>,
}

impl Arrivals {
    /// Starts watching. Also returns the mail that is already there, by agent and then name.
    pub fn new(store: &Store, scope: Scope) -> Result<(Self, Vec<Mail>)> {
        Self::with_poll_interval(store, scope, DEFAULT_POLL_INTERVAL)
    }

    /// Like [`new`](Self::new), saying how often to look at folders that send no events.
    pub fn with_poll_interval(store: &Store, scope: Scope, interval: Duration) -> Result<(Self, Vec<Mail>)> {
        let watcher = Watcher::with_poll_interval(store, scope.clone(), interval)?;
        let mut arrivals = Self {
            store: store.clone(),
            scope,
            watcher,
            inboxes: HashMap::default(),
            next_check: Instant::now() + SAFETY_NET,
            found: BTreeSet::new(),
        };
        for agent in arrivals.agents()? {
            arrivals.scan(&agent);
        }
        let backlog = arrivals.take_found();
        Ok((arrivals, backlog))
    }

    /// For ending a [`wait`](Self::wait) from another thread.
    pub fn waker(&self) -> Waker {
        self.watcher.waker()
    }

    /// Sleeps until something changes in scope, it is woken or `timeout` passes, and returns the
    /// new mail by agent and then name. That may be none: a change of status wakes it too.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Vec<Mail> {
        let until_check = self.next_check.saturating_duration_since(Instant::now());
        for change in self.watcher.wait(Some(timeout.map_or(until_check, |timeout| timeout.min(until_check)))) {
            self.apply(change);
        }
        if Instant::now() >= self.next_check {
            self.next_check = Instant::now() + SAFETY_NET;
            for agent in self.agents().unwrap_or_default() {
                if self.inboxes.get(&agent).is_none_or(|inbox| inbox.scanned != self.inbox_meta(&agent)) {
                    self.scan(&agent);
                }
            }
        }
        self.take_found()
    }

    /// Whether a message that was announced is still in the inbox.
    pub(crate) fn is_waiting(&self, agent: &Agent, name: &FileName) -> bool {
        self.inboxes.get(agent).is_some_and(|inbox| inbox.announced.contains(name))
    }

    fn take_found(&mut self) -> Vec<Mail> {
        std::mem::take(&mut self.found).into_iter().collect()
    }

    fn agents(&self) -> Result<Vec<Agent>> {
        match &self.scope {
            Scope::MailOf(agent) => Ok(vec![agent.clone()]),
            _ => self.store.agent_folders(),
        }
    }

    fn inbox_meta(&self, agent: &Agent) -> Option<Meta> {
        self.store.dir(&Place::mailbox(agent, Mailbox::Inbox)).ok()??.meta().ok()
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Rescan(Place::Root) => self.agents().unwrap_or_default().iter().for_each(|agent| self.scan(agent)),
            Change::Rescan(Place::Agent(agent) | Place::Folder(agent, Folder::Inbox | Folder::Archive)) => {
                self.scan(&agent)
            }
            Change::Entry { place: Place::Folder(agent, Folder::Archive), name, .. } if name.is_trim_record() => {
                self.inboxes.entry(agent).or_default().trimmed = None;
            }
            Change::Entry { place: Place::Folder(agent, Folder::Inbox), name, event: Event::Ready }
                if name.is_message() =>
            {
                self.consider(agent, name);
            }
            Change::Entry { place: Place::Folder(agent, Folder::Inbox), name, event: Event::Removed } => {
                self.inboxes.entry(agent).or_default().announced.remove(&name);
            }
            _ => {}
        }
    }

    fn consider(&mut self, agent: Agent, name: FileName) {
        let Ok(mut mailboxes) = self.store.mailboxes(&agent) else { return };
        let inbox = self.inboxes.entry(agent.clone()).or_default();
        match &inbox.trimmed {
            Some(trimmed) => mailboxes = mailboxes.with_trimmed(trimmed.clone()),
            None => inbox.trimmed = mailboxes.trimmed_to_keep(),
        }
        let counts = mailboxes.standing(Mailbox::Inbox, &name).is_ok_and(|standing| standing.counts());
        if counts && inbox.announced.insert(name.clone()) {
            self.found.insert(Mail { agent, mailbox: Mailbox::Inbox, name });
        }
    }

    fn scan(&mut self, agent: &Agent) {
        let scanned = self.inbox_meta(agent);
        let Ok(mailboxes) = self.store.mailboxes(agent) else { return };
        let Ok(listing) = mailboxes.list(Mailbox::Inbox) else { return };
        let place = Place::mailbox(agent, Mailbox::Inbox);
        let inbox = self.inboxes.entry(agent.clone()).or_default();
        (inbox.scanned, inbox.trimmed) = (scanned, mailboxes.trimmed_to_keep());
        inbox.announced.retain(|name| listing.messages.binary_search(name).is_ok());
        for name in listing.messages {
            if !self.watcher.is_unfinished(&place, &name) && inbox.announced.insert(name.clone()) {
                self.found.insert(Mail { agent: agent.clone(), mailbox: Mailbox::Inbox, name });
            }
        }
    }
}
