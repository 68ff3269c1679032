//! What the graph is told of each message.

use std::sync::Arc;

use super::JobState;
use crate::{Agent, MessageId};

/// What a job's header says of it.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    pub name: Option<Arc<str>>,
    /// The words of `after`.
    pub after: Vec<Word>,
    /// The first copy, if the job went to a group.
    pub group: Option<MessageId>,
    /// The failed jobs that it retries, if it says.
    pub retried: Option<Vec<MessageId>>,
}

impl Terms {
    /// From a job's name and the words of its `after`.
    pub fn new<'a>(name: &str, after: impl Iterator<Item = &'a str>, group: Option<MessageId>) -> Self {
        let word = |word: &str| MessageId::from_reference(word).map_or_else(|| Word::Other(word.into()), Word::Id);
        Self { name: (!name.is_empty()).then(|| name.into()), after: after.map(word).collect(), group, retried: None }
    }

    /// The messages that `after` names by id.
    pub fn ids(&self) -> impl Iterator<Item = MessageId> {
        self.after.iter().filter_map(|word| if let Word::Id(id) = word { Some(*id) } else { None })
    }
}

/// One entry of `after`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Word {
    Id(MessageId),
    /// Only mail that was put in the plain tree by another program has these.
    Other(Arc<str>),
}

/// How a message ended, and when, in Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub state: JobState,
    pub millis: u64,
}

/// All that a message's state depends on, apart from other jobs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    pub inbox: Agent,
    pub sender: Option<Agent>,
    pub terms: Option<Arc<Terms>>,
    /// If not, it is plain mail that some job waits for.
    pub is_job: bool,
    pub outcome: Option<Outcome>,
}

impl Facts {
    pub(super) fn name(&self) -> Option<&Arc<str>> {
        self.terms.as_ref()?.name.as_ref()
    }

    pub(super) fn retried(&self) -> Option<&[MessageId]> {
        self.terms.as_ref()?.retried.as_deref()
    }

    pub(super) fn name_key(&self) -> Option<Key> {
        Some(Key::Name(self.sender.clone()?, self.name()?.clone()))
    }
}

/// Something on which the state of a job can depend.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Id(MessageId),
    /// Which jobs a sender has of one name.
    Name(Agent, Arc<str>),
}
