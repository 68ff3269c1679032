//! Which message is next.

use std::cmp::Reverse;

use crate::mail::Waiting;
use crate::{Agent, Error, FileName, Mail, Mailbox, Priority};

/// The kinds of work, in the order in which they are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    UrgentMail,
    Mail,
    HeldJob,
    Queued(Reverse<u8>),
    LowMail,
}

/// The first of all that it was shown. An outside message has no time in its name, and so counts as the oldest.
#[derive(Debug)]
pub struct Choice<'a> {
    agent: &'a Agent,
    /// What the agent has picked up in its own inbox.
    picked_up: Vec<FileName>,
    first: Option<(Rank, Option<u64>, Mail)>,
}

impl<'a> Choice<'a> {
    /// Begins with the messages that `agent` holds, each with its inbox.
    pub fn new(agent: &'a Agent, held: impl IntoIterator<Item = (Agent, FileName)>) -> Self {
        let mut choice = Self { agent, picked_up: Vec::new(), first: None };
        for (inbox, name) in held {
            if inbox == *agent { choice.picked_up.push(name) } else { choice.offer(Rank::HeldJob, &inbox, name) }
        }
        choice.picked_up.sort_unstable();
        choice
    }

    /// Looks at the agent's own inbox, or at one of its queues. The cost does not depend on how many jobs are free.
    pub fn consider(&mut self, inbox: &Agent, waiting: &Waiting, is_free: impl Fn(&FileName) -> bool) {
        let is_own = inbox == self.agent;
        for priority in Priority::ALL {
            let rank = match priority {
                _ if !is_own => Rank::Queued(Reverse(priority as u8)),
                Priority::High => Rank::UrgentMail,
                Priority::Normal => Rank::Mail,
                Priority::Low => Rank::LowMail,
            };
            // What was given before is given again, even if something older has come or become ready since.
            let again = self.picked_up.iter().find(|name| is_own && waiting.priority_of(name) == Some(priority));
            if let Some(name) = again.cloned().or_else(|| waiting.with_priority(priority).find(&is_free)) {
                self.offer(rank, inbox, name);
            }
        }
    }

    fn offer(&mut self, rank: Rank, inbox: &Agent, name: FileName) {
        let millis = name.message_id().map(|id| id.millis());
        let offer = (rank, millis, Mail { agent: inbox.clone(), mailbox: Mailbox::Inbox, name });
        self.first = self.first.take().into_iter().chain([offer]).min();
    }

    /// Whether something in `inbox` could still come first.
    pub fn needs(&self, inbox: &Agent) -> bool {
        inbox == self.agent || self.first.as_ref().is_none_or(|(rank, ..)| *rank > Rank::HeldJob)
    }

    /// The message to give.
    pub fn first(self) -> Option<Mail> {
        self.first.map(|(.., mail)| mail)
    }
}

/// What `agent` is told instead of being left to wait on a queue that can give it nothing.
pub fn unservable(agent: &Agent, queue: &Agent, exists: bool) -> Error {
    let (cause, cure) = match exists {
        true => ("is not shared", format!("a person can share it with `st mount --shared {queue}`")),
        false => ("does not exist", format!("a person can make it with `mkdir -p $ST_ROOT/{queue}/{{inbox,archive}}`")),
    };
    Error::Invalid(format!("{agent} serves the queue {queue}, which {cause}; correct {agent}/queues, or {cure}"))
}
