//! What an agent at a desk may not do. These rules are decided here for every way in, the mount included.
//!
//! - It writes in no name but its own.
//! - It sends only to agents that exist.
//! - It claims and archives in no inbox that another agent owns, unless that is a [queue](crate::queues).
//! - It makes no such inbox a queue by listing it.
//! - It deletes no mail, retires nobody, and does not change which inboxes are shared.
//!
//! An agent under `st launch` runs some commands unasked, so it keeps these rules even where it has no desk.

use super::{Client, Way};
use crate::environment::{env_path, state_home};
use crate::queues::Listed;
use crate::text::shell_path;
use crate::{Agent, Error, Result, Store, mounts};

/// The agent whose desk `$ST_ROOT` is, if it is one.
pub fn from_env() -> Result<Option<Agent>> {
    env_path("ST_ROOT").map_or(Ok(None), |root| mounts::desk_at(&root, state_home().as_deref()))
}

/// Whether another agent's desk may claim and archive in `inbox`. `has_sent` says whether the inbox's agent has
/// itself sent mail. It is called last, because it may have to read the whole tree.
pub fn may_take_from<E: From<Error>>(
    store: &Store,
    listed: &Listed,
    inbox: &Agent,
    has_sent: impl FnOnce() -> Result<bool, E>,
) -> Result<bool, E> {
    Ok(listed.contains(inbox) || store.is_shared(inbox) || store.status_file(inbox)?.is_none() && !has_sent()?)
}

/// Refuses to let `agent` list `queue`, unless that exists. At a desk it must also be an inbox that the desk may take
/// from already, or else an agent could get at another's mail by writing its name.
pub fn check_listing(store: &Store, agent: &Agent, queue: &Agent, is_at_desk: bool) -> Result<()> {
    if queue == agent || store.served_by(agent).contains(queue) {
        return Ok(());
    }
    if !store.has_agent(queue) {
        return Err(store.unknown_agent(queue));
    }
    store.check_active(queue)?;
    let may_list = !is_at_desk
        || store.is_queue(queue)
        || store.status_file(queue)?.is_none() && !store.last_sent()?.contains_key(queue);
    if may_list { Ok(()) } else { Err(Error::Owned(queue.clone())) }
}

impl Client {
    /// Seats the actor at its desk if `st launch` started this process.
    pub fn under_launch(self) -> Result<Self> {
        if env_path("ST_LAUNCH").is_some() { self.seated() } else { Ok(self) }
    }

    /// Keeps the rules of the actor's desk from now on, unless the tree was named by a desk already.
    pub fn seated(mut self) -> Result<Self> {
        let agent = self.name(None)?;
        if let Way::Mount(mounted) = &mut self.way
            && !mounted.is_desk
        {
            mounted.root.push(agent.desk_name());
            mounted.is_desk = true;
            self.store = self.store.seen_at(mounted.root.clone());
        }
        self.desk.get_or_insert(agent);
        Ok(self)
    }

    /// Refuses to let a desk write in another agent's name.
    pub fn check_author(&self, author: &Agent) -> Result<()> {
        match self.desk.as_ref().filter(|desk| *desk != author) {
            Some(desk) => Err(Error::Invalid(format!(
                "st is at {desk}'s desk, where nothing is written as {author}; be {desk}, or use {author}'s desk"
            ))),
            None => Ok(()),
        }
    }

    /// Refuses to let a desk claim or archive in an inbox that another agent owns.
    pub(super) fn check_taking(&self, inbox: &Agent) -> Result<()> {
        let has_sent = || self.store.last_sent().map(|last| last.contains_key(inbox));
        // A mount applies the rule itself, with the local state and the index that this client lacks.
        let may_take =
            self.desk.as_ref().is_none_or(|desk| desk == inbox || self.store.served_by(desk).contains(inbox))
                || self.is_through_mount()
                || self.store.queues_from_mount().is_some_and(|queues| queues.contains(inbox))
                || may_take_from(&self.store, &Listed::load(&self.store), inbox, has_sent)?;
        if may_take { Ok(()) } else { Err(Error::Owned(inbox.clone())) }
    }

    /// The plain tree, for deleting mail in it.
    pub fn for_trimming(&self) -> Result<Store> {
        self.as_person("delete mail")
    }

    /// Declares `inbox` shared, or takes that back. Every mount and command follows at once.
    pub fn set_shared(&self, inbox: &Agent, is_shared: bool) -> Result<()> {
        self.as_person_with_state("change which inboxes are shared")?.set_shared(inbox, is_shared)
    }

    /// The plain tree, for an `act` that only a person may do, and that changes local state.
    pub(super) fn as_person_with_state(&self, act: &'static str) -> Result<Store> {
        let store = self.as_person(act)?;
        if let Way::Mount(mounted) = &self.way
            && !mounted.has_state
        {
            return Err(Error::Invalid(format!(
                "the local state of the mount at {} is out of reach; do this where, and as whom, it was mounted",
                shell_path(&mounted.root)
            )));
        }
        Ok(store)
    }

    /// The plain tree, for an `act` that only a person may do.
    fn as_person(&self, act: &'static str) -> Result<Store> {
        self.desk.as_ref().map_or_else(|| self.plain(), |desk| Err(Error::OnlyAPerson(desk.clone(), act)))
    }
}
