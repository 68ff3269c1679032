//! Each inbox's messages, loaded when first asked for and then kept up by events, so that counting
//! or waiting for mail costs the same however much there is.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use smalltalk_store::mail::Mailrooms;
use smalltalk_store::{Agent, FileName, Mailbox, Place, Result, Store};

/// Past this many names to look at again, listing the inbox anew is no slower.
const MAX_DOUBTFUL: usize = 4096;

pub(crate) struct Inboxes {
    pub mailrooms: Mailrooms,
    loaded: HashMap<Agent, Inbox>,
}

struct Inbox {
    messages: BTreeSet<FileName>,
    doubtful: HashSet<FileName>,
}

impl Inboxes {
    pub fn new(store: &Store) -> Self {
        Self { mailrooms: Mailrooms::new(store), loaded: HashMap::default() }
    }

    /// Forgets what is known of everyone in `place`.
    pub fn reset(&mut self, place: &Place) {
        let is_spared = |agent: &Agent| place.agent().is_some_and(|affected| affected != agent);
        self.loaded.retain(|agent, _| is_spared(agent));
        self.mailrooms.reset(place);
    }

    /// Notes that something happened to `name` in one of `agent`'s mailboxes.
    pub fn doubt(&mut self, agent: &Agent, name: &FileName) {
        if let Some(inbox) = self.loaded.get_mut(agent).filter(|_| name.is_message()) {
            inbox.doubtful.insert(name.clone());
            if inbox.doubtful.len() > MAX_DOUBTFUL.max(inbox.messages.len() / 4) {
                self.loaded.remove(agent);
            }
        }
    }

    /// The messages and outside messages that wait for `agent`.
    pub fn messages(&mut self, agent: &Agent) -> Result<&BTreeSet<FileName>> {
        let mut inbox = match self.loaded.remove(agent) {
            Some(inbox) => inbox,
            None => {
                let messages = self.mailrooms.open(agent)?.list(Mailbox::Inbox)?.messages;
                Inbox { messages: messages.into_iter().collect(), doubtful: HashSet::default() }
            }
        };
        if !inbox.doubtful.is_empty() {
            let mailboxes = self.mailrooms.open(agent)?;
            for name in std::mem::take(&mut inbox.doubtful) {
                if mailboxes.standing(Mailbox::Inbox, &name)?.counts() {
                    inbox.messages.insert(name);
                } else {
                    inbox.messages.remove(&name);
                }
            }
        }
        Ok(&self.loaded.entry(agent.clone()).or_insert(inbox).messages)
    }
}
