//! Which agents have retired, so that only a change that concerns one makes the mount look for mail that crossed.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use smalltalk_store::watch::Change;
use smalltalk_store::{Agent, Folder, Place, Store};

pub(super) struct Retired(Mutex<BTreeSet<Agent>>);

impl Retired {
    pub fn load(store: &Store) -> Self {
        Self(Mutex::new(store.retired_agents().into_iter().flatten().collect()))
    }

    pub fn all(&self) -> BTreeSet<Agent> {
        self.0.lock().clone()
    }

    /// Takes in a change of the tree, and says whether someone has retired or come back.
    pub fn note(&self, store: &Store, change: &Change) -> bool {
        let agent = match change {
            Change::Rescan(Place::Root) => {
                let all = Self::load(store).0.into_inner();
                return std::mem::replace(&mut *self.0.lock(), all.clone()) != all;
            }
            Change::Rescan(Place::Agent(agent)) => agent,
            Change::Entry { place: Place::Agent(agent), name, .. } if name.is_retirement_record() => agent,
            _ => return false,
        };
        if store.is_retired(agent) { self.0.lock().insert(agent.clone()) } else { self.0.lock().remove(agent) }
    }

    /// Whether this may have brought mail for one of them.
    pub fn may_get_mail_by(&self, change: &Change) -> bool {
        match change {
            Change::Entry { place: Place::Folder(agent, Folder::Inbox), .. } => self.0.lock().contains(agent),
            Change::Entry { .. } => false,
            Change::Rescan(_) => !self.0.lock().is_empty(),
            Change::Record { .. } => false,
        }
    }
}
