//! What the view knows of the tree. Every text in here is safe for a terminal.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use smalltalk_store::activity::Activity;
use smalltalk_store::needs::Need;
use smalltalk_store::overview::Overview;
use smalltalk_store::rows::{BoardRow, Page};
use smalltalk_store::threads::LastSent;
use smalltalk_store::violations::Violation;
use smalltalk_store::{Agent, FileName, Mail, Mailbox, MessageId, Priority, Store};

/// How many of a thread's unread messages, the newest, are read for their priority.
const ASKED_FOR_PRIORITY: usize = 50;

pub enum Update {
    Roster(Roster),
    LastSent(LastSent),
    Activities(BTreeMap<Agent, Activity>),
    Needs(Vec<Need>),
    Holds(Vec<Held>),
    Board(Page<BoardRow>),
    /// Every thread, the one with the newest message first.
    Threads(Vec<Arc<Thread>>),
    /// Oldest first.
    Violations(Vec<Violation>),
    /// Why some part of the view is not up to date.
    Trouble(String),
}

pub struct Roster {
    pub overview: Overview,
    /// A line about each member's current task, in the members' order.
    pub tasks: Vec<String>,
}

/// A claimed job or a lock.
#[derive(Clone, PartialEq, Eq)]
pub struct Held {
    pub holder: Agent,
    pub what: String,
    pub attempt: usize,
    /// In Unix milliseconds.
    pub since: u64,
}

#[derive(Debug)]
pub struct Thread {
    pub root: MessageId,
    pub subject: String,
    /// Senders and recipients, in order of appearance.
    pub people: Vec<Agent>,
    /// Oldest first, and never empty.
    pub messages: Vec<(MessageId, Mail)>,
    /// Every subject and person, and the root's id, folded as for a search.
    pub search_text: String,
    /// Those of every message, in order. These names are as they are on disk.
    pub attachments: Vec<FileName>,
    /// The jobs among the messages that are waiting or blocked, in order.
    pub held_back: Vec<MessageId>,
    pub is_urgent: OnceLock<bool>,
}

impl Thread {
    pub fn latest(&self) -> MessageId {
        self.messages.last().map_or(self.root, |(id, _)| *id)
    }

    /// Where `id` is among the messages.
    pub fn position(&self, id: MessageId) -> Option<usize> {
        self.messages.binary_search_by_key(&id, |(id, _)| *id).ok()
    }

    pub fn attachments_of(&self, id: MessageId) -> impl Iterator<Item = &FileName> {
        self.attachments.iter().filter(move |name| name.family() == Some(id))
    }

    /// Whether an unread message has high priority. That is read once, when the thread first comes into view.
    pub fn is_urgent(&self, store: &Store) -> bool {
        *self.is_urgent.get_or_init(|| {
            let unread = self.messages.iter().rev().filter(|message| self.is_unread(message));
            unread.take(ASKED_FOR_PRIORITY).any(|(_, mail)| store.envelope(mail).priority == Some(Priority::High))
        })
    }

    pub fn is_unread(&self, (id, mail): &(MessageId, Mail)) -> bool {
        mail.mailbox == Mailbox::Inbox && self.held_back.binary_search(id).is_err()
    }

    /// The recipient of each message that is unread.
    pub fn unread_by(&self) -> impl Iterator<Item = &Agent> {
        self.messages.iter().filter(|message| self.is_unread(message)).map(|(_, mail)| &mail.agent)
    }
}
