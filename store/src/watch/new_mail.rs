//! New mail, each message once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::{Change, Event, Scope, Watcher};
use crate::mail::Trimmed;
use crate::{Agent, FileName, Folder, Mail, Mailbox, Meta, Place, Result, Store};

/// How often the inboxes are checked for a change that raised no event.
const SAFETY_NET: Duration = Duration::from_secs(15);

/// Finds the messages and outside messages that come into inboxes, once each and only when whole, for
/// [`Arrivals`](crate::gate::Arrivals) to announce. Twins and trimmed copies are left out.
pub(crate) struct NewMail {
    store: Store,
    scope: Scope,
    /// It may be widened past `scope`.
    pub watcher: Watcher,
    inboxes: HashMap<Agent, Inbox>,
    next_check: Instant,
    found: BTreeSet<Mail>,
}

/// What one [`NewMail::wait`] came to.
pub(crate) struct Round {
    /// By agent and then name.
    pub mail: Vec<Mail>,
    /// All that the watcher reported.
    pub changes: Vec<Change>,
    /// Whether it was woken, or something changed in scope.
    pub is_eventful: bool,
    /// Whether the time had come to check for changes that raised no event.
    pub was_checked: bool,
}

#[derive(Default)]
struct Inbox {
    announced: HashSet<FileName>,
    trimmed: Option<Arc<Trimmed>>,
    scanned: Option<Meta>,
}

impl NewMail {
    /// Starts watching. Also returns the mail that is already there, by agent and then name.
    pub fn new(store: &Store, scope: Scope, interval: Duration) -> Result<(Self, Vec<Mail>)> {
        let watcher = Watcher::with_poll_interval(store, scope.clone(), interval)?;
        let mut new_mail = Self {
            store: store.clone(),
            scope,
            watcher,
            inboxes: HashMap::default(),
            next_check: Instant::now() + SAFETY_NET,
            found: BTreeSet::new(),
        };
        for agent in new_mail.agents()? {
            new_mail.scan(&agent);
        }
        let backlog = new_mail.take_found();
        Ok((new_mail, backlog))
    }

    /// Sleeps until the watcher reports something, it is woken or `timeout` passes.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Round {
        let until_check = self.next_check.saturating_duration_since(Instant::now());
        let (changes, mut is_eventful) = self.watcher.wait_or_wake(timeout.into_iter().chain([until_check]).min());
        for change in &changes {
            if self.scope.covers(change.place()) {
                is_eventful = true;
                self.apply(change.clone());
            }
        }
        let was_checked = Instant::now() >= self.next_check;
        if was_checked {
            self.next_check = Instant::now() + SAFETY_NET;
            for agent in self.agents().unwrap_or_default() {
                if self.inboxes.get(&agent).is_none_or(|inbox| inbox.scanned != self.inbox_meta(&agent)) {
                    self.scan(&agent);
                }
            }
        }
        Round { mail: self.take_found(), changes, is_eventful, was_checked }
    }

    /// Whether a message that was announced is still in the inbox.
    pub fn is_waiting(&self, agent: &Agent, name: &FileName) -> bool {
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
