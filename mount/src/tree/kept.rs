//! What is known of each inbox, and the names in it that have changed since.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};
use smalltalk_store::mail::Waiting;
use smalltalk_store::{Agent, FileName, Mailbox, Mailboxes, MessageId, Place, Result};

/// Past this many names to look at again, the inbox is listed anew.
const MAX_DOUBTFUL: usize = 16 << 10;
/// So many are looked at with no slow work.
const FEW_DOUBTFUL: usize = 64;

/// The messages and outside messages that wait in an inbox.
pub(crate) type Messages = BTreeSet<FileName>;

/// The inboxes that have been asked about.
#[derive(Default)]
pub(super) struct Known(Mutex<HashMap<Agent, Arc<Inbox>>>);

/// The two are kept apart, so that reading every header for the order holds up no wait for mail.
#[derive(Default)]
pub(super) struct Inbox {
    pub messages: Kept<Counted>,
    pub in_order: Kept<Waiting>,
}

#[derive(Default)]
pub(super) struct Counted {
    /// Without the jobs that are held back.
    pub messages: Messages,
    /// The messages that have `after`, whether or not they are held back.
    pub dependents: HashSet<MessageId>,
}

impl Known {
    /// Forgets what is known of everyone in `place`, and leaves it to the caller where to free that.
    pub fn take(&self, place: &Place) -> Vec<impl Send + use<>> {
        let mut by_agent = self.0.lock();
        match place.agent() {
            Some(agent) => by_agent.remove(agent).into_iter().collect(),
            None => by_agent.drain().map(|(_, inbox)| inbox).collect(),
        }
    }

    /// Notes that something happened to `name`, in one of `agent`'s mailboxes or in the graph of jobs.
    pub fn doubt(&self, agent: &Agent, name: &FileName) {
        if let Some(inbox) = self.0.lock().get(agent).filter(|_| name.mail_kind().is_some()) {
            inbox.in_order.doubt(name);
            if name.is_message() {
                inbox.messages.doubt(name);
            }
        }
    }

    pub fn get(&self, agent: &Agent) -> Option<Arc<Inbox>> {
        self.0.lock().get(agent).cloned()
    }

    pub fn get_or_add(&self, agent: &Agent) -> Arc<Inbox> {
        self.0.lock().entry(agent.clone()).or_default().clone()
    }
}

/// Something known of an inbox.
#[derive(Default)]
pub(super) struct Kept<T> {
    /// Slow work may lock this for long.
    value: Mutex<T>,
    /// The names that have changed since; `None` if any may have.
    doubtful: Mutex<Option<HashSet<FileName>>>,
}

impl<T> Kept<T> {
    pub fn is_locked(&self) -> bool {
        self.value.is_locked()
    }

    fn doubt(&self, name: &FileName) {
        self.doubtful.lock().take_if(|names| names.insert(name.clone()) && names.len() > MAX_DOUBTFUL);
    }

    /// The value, brought up to date however long that takes.
    pub fn refreshed(
        &self,
        open: impl FnOnce() -> Result<Mailboxes>,
        load: impl FnOnce(&Mailboxes) -> Result<T>,
        update: impl Fn(&mut T, &Mailboxes, &FileName) -> Result<()>,
    ) -> Result<(MutexGuard<'_, T>, Mailboxes)> {
        let mut value = self.value.lock();
        let doubtful = self.doubtful.lock().replace(HashSet::default());
        let refresh = || {
            let mailboxes = open()?;
            match doubtful {
                Some(names) => names.iter().try_for_each(|name| update(&mut value, &mailboxes, name))?,
                None => *value = load(&mailboxes)?,
            }
            Ok(mailboxes)
        };
        let refreshed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(refresh));
        if !matches!(refreshed, Ok(Ok(_))) {
            *self.doubtful.lock() = None;
        }
        refreshed.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|mailboxes| (value, mailboxes))
    }

    /// Brings the value up to date, if that takes only a moment. `update` is also told whether the name counts.
    pub fn refreshed_if_quick(
        &self,
        open: impl FnOnce() -> Result<Mailboxes>,
        update: impl Fn(&mut T, &Mailboxes, &FileName, bool) -> Result<()>,
    ) -> Option<MutexGuard<'_, T>> {
        let (mut value, mut doubtful) = (self.value.try_lock()?, self.doubtful.lock());
        let names = doubtful.as_mut().filter(|names| names.len() <= FEW_DOUBTFUL)?;
        if !names.is_empty() {
            let mailboxes = open().ok()?;
            for name in &*names {
                let counts = match mailboxes.dir(Mailbox::Inbox).map_or(Ok(None), |dir| dir.stat_file(name)).ok()? {
                    Some(meta) => mailboxes.standing_if_quick(Mailbox::Inbox, name, &meta)?.counts(),
                    None => false,
                };
                update(&mut value, &mailboxes, name, counts).ok()?;
            }
            *names = HashSet::default();
        }
        Some(value)
    }
}
