//! Each inbox's messages, loaded when first asked for and then kept up by events, so that counting
//! or waiting for mail costs the same however much there is.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};
use smalltalk_store::mail::{MailboxCache, Waiting};
use smalltalk_store::{Agent, FileName, Mailbox, Mailboxes, Place, Result};

/// Past this many names to look at again, the inbox is listed anew.
const MAX_DOUBTFUL: usize = 16 << 10;
/// So many are looked at with no slow work.
const FEW_DOUBTFUL: usize = 64;

/// The messages and outside messages that wait in an inbox.
pub(crate) type Messages = BTreeSet<FileName>;

pub(crate) struct Inboxes {
    mailboxes: MailboxCache,
    by_agent: Mutex<HashMap<Agent, Arc<Inbox>>>,
}

/// The two are kept apart, so that reading every header for the order holds up no wait for mail.
#[derive(Default)]
struct Inbox {
    messages: Kept<Messages>,
    in_order: Kept<Waiting>,
}

/// Something known of an inbox.
#[derive(Default)]
struct Kept<T> {
    /// Slow work may lock this for long.
    value: Mutex<T>,
    /// The names that have changed since; `None` if any may have.
    doubtful: Mutex<Option<HashSet<FileName>>>,
}

impl<T> Kept<T> {
    fn doubt(&self, name: &FileName) {
        self.doubtful.lock().take_if(|names| names.insert(name.clone()) && names.len() > MAX_DOUBTFUL);
    }

    /// The value, brought up to date however long that takes.
    fn refreshed(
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
    fn refreshed_if_quick(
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

impl Inboxes {
    pub(super) fn new(mailboxes: MailboxCache) -> Self {
        Self { mailboxes, by_agent: Mutex::default() }
    }

    /// Forgets what is known of everyone in `place`, and leaves it to the caller where to free that.
    pub(super) fn take(&self, place: &Place) -> Vec<impl Send + use<>> {
        let mut by_agent = self.by_agent.lock();
        match place.agent() {
            Some(agent) => by_agent.remove(agent).into_iter().collect(),
            None => by_agent.drain().map(|(_, inbox)| inbox).collect(),
        }
    }

    /// Notes that something happened to `name` in one of `agent`'s mailboxes.
    pub(super) fn doubt(&self, agent: &Agent, name: &FileName) {
        if let Some(inbox) = self.by_agent.lock().get(agent).filter(|_| name.mail_kind().is_some()) {
            inbox.in_order.doubt(name);
            if name.is_message() {
                inbox.messages.doubt(name);
            }
        }
    }

    fn inbox(&self, agent: &Agent) -> Arc<Inbox> {
        self.by_agent.lock().entry(agent.clone()).or_default().clone()
    }

    /// Answers a question about an inbox, however long it takes to bring that up to date.
    pub fn read<T>(&self, agent: &Agent, question: impl FnOnce(&Messages) -> T) -> Result<T> {
        let load = |mailboxes: &Mailboxes| Ok(mailboxes.list(Mailbox::Inbox)?.messages.into_iter().collect());
        let update = |messages: &mut Messages, mailboxes: &Mailboxes, name: &FileName| {
            let counts = mailboxes.standing(Mailbox::Inbox, name)?.counts();
            _ = if counts { messages.insert(name.clone()) } else { messages.remove(name) };
            Ok(())
        };
        let inbox = self.inbox(agent);
        let (messages, _) = inbox.messages.refreshed(|| self.mailboxes.open(agent), load, update)?;
        Ok(question(&messages))
    }

    /// Like [`read`](Self::read), with the messages in the order in which to deal with them. The first
    /// call reads every header, so only slow work may make it.
    pub fn in_order<T>(&self, agent: &Agent, question: impl FnOnce(&Mailboxes, &Waiting) -> T) -> Result<T> {
        let inbox = self.inbox(agent);
        let (waiting, mailboxes) =
            inbox.in_order.refreshed(|| self.mailboxes.open(agent), Waiting::load, Waiting::update)?;
        Ok(question(&mailboxes, &waiting))
    }

    pub fn is_busy(&self, agent: &Agent) -> bool {
        self.by_agent.lock().get(agent).is_some_and(|inbox| inbox.messages.value.is_locked())
    }

    pub fn is_being_ordered(&self, agent: &Agent) -> bool {
        self.by_agent.lock().get(agent).is_some_and(|inbox| inbox.in_order.value.is_locked())
    }

    /// Like [`read`](Self::read), or `None` if that would take more than a moment.
    pub fn peek<T>(&self, agent: &Agent, question: impl FnOnce(&Messages) -> T) -> Option<T> {
        let inbox = self.by_agent.lock().get(agent)?.clone();
        let update = |messages: &mut Messages, _: &Mailboxes, name: &FileName, counts| {
            _ = if counts { messages.insert(name.clone()) } else { messages.remove(name) };
            Ok(())
        };
        inbox.messages.refreshed_if_quick(|| self.mailboxes.open_quickly(agent), update).map(|all| question(&all))
    }

    /// Answers as [`in_order`](Self::in_order) would, if that takes only a moment.
    pub fn peek_in_order<T>(&self, agent: &Agent, question: impl FnOnce(&Waiting) -> T) -> Option<T> {
        let inbox = self.by_agent.lock().get(agent)?.clone();
        let update = |waiting: &mut Waiting, mailboxes: &Mailboxes, name: &FileName, _| waiting.update(mailboxes, name);
        inbox.in_order.refreshed_if_quick(|| self.mailboxes.open_quickly(agent), update).map(|all| question(&all))
    }
}
