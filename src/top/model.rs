//! What the view knows of the tree. Every text in here is safe for a terminal.

use std::sync::Arc;

use smalltalk_store::overview::Overview;
use smalltalk_store::violations::Violation;
use smalltalk_store::{Agent, Mail, Mailbox, MessageId};

pub enum News {
    Roster(Roster),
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

#[derive(Debug)]
pub struct Thread {
    pub root: MessageId,
    pub subject: String,
    /// Senders and recipients, in order of appearance.
    pub people: Vec<Agent>,
    /// Oldest first, and never empty.
    pub messages: Vec<(MessageId, Mail)>,
    /// Every subject and person, and the root's id, in lowercase.
    pub search_text: String,
}

impl Thread {
    pub fn latest(&self) -> MessageId {
        self.messages.last().map_or(self.root, |(id, _)| *id)
    }

    /// Where `id` is among the messages.
    pub fn position(&self, id: MessageId) -> Option<usize> {
        self.messages.binary_search_by_key(&id, |(id, _)| *id).ok()
    }

    /// The recipient of each message that is still in an inbox.
    pub fn unread_by(&self) -> impl Iterator<Item = &Agent> {
        self.messages.iter().filter(|(_, mail)| mail.mailbox == Mailbox::Inbox).map(|(_, mail)| &mail.agent)
    }
}
