//! What an agent at a desk may not do. These rules are decided here for every way in, the mount included.
//!
//! - It writes in no name but its own.
//! - It sends only to agents that exist.
//! - It claims and archives in no inbox that another agent owns. An inbox has an *owner* if its agent has a status
//!   or has itself sent mail. Any other inbox is a queue, and so is one that a person has declared *shared*.
//! - It deletes no mail, and does not change which inboxes are shared.
//!
//! An agent under `st launch` runs some commands unasked, so it keeps these rules even where it has no desk.

use std::path::PathBuf;

use super::{Client, Way};
use crate::environment::{env_path, state_home};
use crate::{Agent, Dir, Error, Result, Staged, Store, mounts};

/// The agent whose desk `$ST_ROOT` is, if it is one.
pub fn from_env() -> Result<Option<Agent>> {
    env_path("ST_ROOT").map_or(Ok(None), |root| mounts::desk_at(&root, state_home().as_deref()))
}

/// Whether another agent's desk may claim and archive in `inbox`. `has_sent` says whether the inbox's agent has
/// itself sent mail. It is called last, because it may have to read the whole tree.
pub fn may_take_from<E: From<Error>>(
    store: &Store,
    inbox: &Agent,
    has_sent: impl FnOnce() -> Result<bool, E>,
) -> Result<bool, E> {
    Ok(is_shared(store, inbox) || store.status_file(inbox)?.is_none() && !has_sent()?)
}

/// Whether a person has declared, on this machine, that any agent may claim and archive in `inbox`.
pub fn is_shared(store: &Store, inbox: &Agent) -> bool {
    shared_folder(store).is_ok_and(|folder| folder.join(inbox.as_str()).is_file())
}

/// Local state has an empty file here for each shared inbox.
fn shared_folder(store: &Store) -> Result<PathBuf> {
    Ok(store.local_state()?.path().join("shared"))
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
        // A mount applies the rule itself, with the local state and the index that this client lacks.
        let may_take = self.desk.as_ref().is_none_or(|desk| desk == inbox)
            || self.is_through_mount()
            || may_take_from(&self.store, inbox, || self.store.last_sent().map(|last| last.contains_key(inbox)))?;
        if may_take { Ok(()) } else { Err(Error::Owned(inbox.clone())) }
    }

    /// The plain tree, for deleting mail in it.
    pub fn for_trimming(&self) -> Result<Store> {
        self.as_person("delete mail")
    }

    /// Declares `inbox` shared, or takes that back. Every mount and command follows at once.
    pub fn set_shared(&self, inbox: &Agent, is_shared: bool) -> Result<()> {
        let store = self.as_person("change which inboxes are shared")?;
        let folder = shared_folder(&store)?;
        crate::local::create_private(&folder)?;
        let folder = Dir::create(&folder)?;
        match is_shared {
            true => Staged::new(&folder)?.replace(&inbox.folder_name())?,
            false => _ = folder.remove(&inbox.folder_name())?,
        }
        store.sync_dir(&folder)
    }

    /// The plain tree, for an `act` that only a person may do.
    fn as_person(&self, act: &'static str) -> Result<Store> {
        self.desk.as_ref().map_or_else(|| self.plain(), |desk| Err(Error::OnlyAPerson(desk.clone(), act)))
    }
}
