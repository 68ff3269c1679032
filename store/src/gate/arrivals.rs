//! New mail, each message once, and a job only when it may start.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashSet;

use super::Following;
use crate::watch::{Change, DEFAULT_POLL_INTERVAL, Deadline, Event, NewMail, Scope, Waker};
use crate::{Agent, FileName, Folder, Mail, Mailbox, MessageId, Place, Result, Store};

/// Announces the messages and outside messages that come into inboxes, once each and only when whole. Twins and
/// trimmed copies are never announced, and a job that is held back is announced when it becomes ready.
pub struct Arrivals {
    store: Store,
    new_mail: NewMail,
    following: Following,
    dependents: BTreeMap<Agent, Dependents>,
    /// Mail whose header has yet to be looked at.
    unsorted: BTreeSet<Mail>,
    is_in_doubt: bool,
}

/// The messages in one inbox that have `after`.
#[derive(Default)]
struct Dependents {
    all: HashSet<MessageId>,
    announced: HashSet<MessageId>,
}

impl Arrivals {
    /// Starts watching. Also returns the mail that is already there, by agent and then name.
    pub fn new(store: &Store, scope: Scope) -> Result<(Self, Vec<Mail>)> {
        Self::with_poll_interval(store, scope, DEFAULT_POLL_INTERVAL)
    }

    /// Like [`new`](Self::new), saying how often to look at folders that send no events.
    pub fn with_poll_interval(store: &Store, scope: Scope, interval: Duration) -> Result<(Self, Vec<Mail>)> {
        let (new_mail, backlog) = NewMail::new(store, scope, interval)?;
        let mut arrivals = Self {
            store: store.clone(),
            new_mail,
            following: Following::new(store),
            dependents: BTreeMap::new(),
            unsorted: backlog.into_iter().collect(),
            is_in_doubt: false,
        };
        let backlog = arrivals.take_ready();
        Ok((arrivals, backlog))
    }

    /// For ending a [`wait`](Self::wait) from another thread.
    pub fn waker(&self) -> Waker {
        self.new_mail.watcher.waker()
    }

    /// Sleeps until something changes in scope, a job there becomes ready, it is woken or `timeout` passes, and
    /// returns the new mail by agent and then name. That may be none: a change of status wakes it too.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Vec<Mail> {
        let deadline = Deadline::after(timeout);
        loop {
            let limit = self.following.tend(&mut self.new_mail.watcher, deadline.left());
            let round = self.new_mail.wait(limit);
            self.is_in_doubt |= self.following.take_in(&round.changes) || round.was_checked;
            round.changes.iter().for_each(|change| self.apply(change));
            self.unsorted.extend(round.mail);
            let mail = self.take_ready();
            if !mail.is_empty() || round.is_eventful || round.was_checked || deadline.has_passed() {
                return mail;
            }
        }
    }

    /// Whether a message that was announced is still in the inbox, and is not held back after all.
    pub(crate) fn is_waiting(&self, agent: &Agent, name: &FileName) -> bool {
        let dependent = self.dependents.get(agent).zip(name.message_id());
        self.new_mail.is_waiting(agent, name)
            && dependent.is_none_or(|(jobs, id)| !jobs.all.contains(&id) || jobs.announced.contains(&id))
    }

    /// A job that has gone is forgotten, and the header of one that is held back is read again if it has changed.
    fn apply(&mut self, change: &Change) {
        for (agent, jobs) in &mut self.dependents {
            let ids = match change {
                Change::Entry { place: Place::Folder(owner, Folder::Inbox), name, event }
                    if owner == agent && *event != Event::Begun =>
                {
                    Vec::from_iter(name.message_id().filter(|id| jobs.all.contains(id)))
                }
                Change::Rescan(place) if place.agent().is_none_or(|owner| owner == agent) => {
                    jobs.all.iter().copied().collect()
                }
                _ => continue,
            };
            for id in ids {
                if !self.new_mail.is_waiting(agent, &id.file_name()) {
                    jobs.all.remove(&id);
                    jobs.announced.remove(&id);
                } else if !jobs.announced.contains(&id) {
                    jobs.all.remove(&id);
                    self.unsorted.insert(in_inbox(agent, id));
                }
            }
        }
    }

    /// What cannot be found out now is tried again after the next sleep.
    fn take_ready(&mut self) -> Vec<Mail> {
        let mut found = BTreeSet::new();
        let unsorted = Vec::from_iter(std::mem::take(&mut self.unsorted));
        for mail in unsorted.chunk_by(|one, other| one.agent == other.agent) {
            let agent = &mail[0].agent;
            let names = mail.iter().map(|mail| &mail.name);
            let Ok(ids) = self.store.mailboxes(agent).and_then(|mailboxes| mailboxes.dependents(names)) else {
                self.unsorted.extend(mail.iter().cloned());
                continue;
            };
            let is_plain = |mail: &&Mail| mail.name.message_id().is_none_or(|id| ids.binary_search(&id).is_err());
            found.extend(mail.iter().filter(is_plain).cloned());
            if !ids.is_empty() {
                let jobs = self.dependents.entry(agent.clone()).or_default();
                ids.iter().for_each(|id| _ = jobs.announced.remove(id));
                jobs.all.extend(ids);
                self.is_in_doubt = true;
            }
        }
        self.dependents.retain(|_, jobs| !jobs.all.is_empty());
        if std::mem::take(&mut self.is_in_doubt) {
            for (agent, jobs) in &mut self.dependents {
                let Ok(mut ready) = self.following.states(&mut self.new_mail.watcher).ready_in(agent) else {
                    self.is_in_doubt = true;
                    continue;
                };
                ready.retain(|id| jobs.all.contains(id));
                found.extend(ready.difference(&jobs.announced).map(|id| in_inbox(agent, *id)));
                jobs.announced = ready;
            }
        }
        found.into_iter().collect()
    }
}

fn in_inbox(agent: &Agent, id: MessageId) -> Mail {
    Mail { agent: agent.clone(), mailbox: Mailbox::Inbox, name: id.file_name() }
}
