//! Opening mailboxes again and again, for a program that watches the tree.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Mailboxes, Trimmed};
use crate::{Agent, Mailbox, Place, Result, Store};

/// Opens mailboxes without listing the archive for trim records each time. Clones share what they know.
#[derive(Clone, Debug)]
pub struct Mailrooms {
    store: Store,
    trimmed: Arc<Mutex<HashMap<Agent, Arc<Trimmed>>>>,
}

impl Mailrooms {
    /// Knows nothing yet.
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), trimmed: Arc::default() }
    }

    /// Like [`Store::mailboxes`].
    pub fn open(&self, agent: &Agent) -> Result<Mailboxes> {
        let mailboxes = self.store.mailboxes(agent)?;
        let mut known = self.trimmed.lock();
        if let Some(trimmed) = known.get(agent) {
            return Ok(mailboxes.with_trimmed(trimmed.clone()));
        }
        if mailboxes.dir(Mailbox::Archive).is_some() {
            // Read under the lock, so that news of a record cannot slip in before it is stored.
            known.extend(mailboxes.trimmed_to_keep().map(|trimmed| (agent.clone(), trimmed)));
        }
        Ok(mailboxes)
    }

    /// Forgets what is known of everyone in `place`, as each [upheaval](crate::watch::Change::upheaval) requires.
    pub fn reset(&self, place: &Place) {
        self.trimmed.lock().retain(|agent, _| place.agent().is_some_and(|affected| affected != agent));
    }
}
