//! The latest something, for each desk, each agent and each terminal session.

use std::num::NonZero;

use lru::LruCache;
use serde::{Deserialize, Serialize};
use smalltalk_store::Agent;

use super::Actor;
use crate::wire::packing;

const CAPACITY: NonZero<usize> = NonZero::new(2048).unwrap();

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Clone + Serialize + serde::de::DeserializeOwned")]
pub(crate) struct Recent<T> {
    #[serde(with = "packing")]
    latest: LruCache<Whose, (u64, T)>,
    count: u64,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Whose {
    Desk(Agent),
    Agent(Agent),
    /// By anyone in a session. Callers from another PID namespace count as one session.
    Session(Option<u32>),
    UnknownInSession(Option<u32>),
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { latest: LruCache::sparse(CAPACITY), count: 0 }
    }
}

impl<T: Clone> Recent<T> {
    pub fn put(&mut self, by: &Actor, value: T) {
        self.count += 1;
        if let Some(agent) = by.principal.desk() {
            return drop(self.latest.put(Whose::Desk(agent.clone()), (self.count, value)));
        }
        let own = by.agent().cloned().map_or(Whose::UnknownInSession(by.session), Whose::Agent);
        self.latest.put(own, (self.count, value.clone()));
        self.latest.put(Whose::Session(by.session), (self.count, value));
    }

    /// The latest, with its place in the order of all. Agents that share a session each get their
    /// own, if they have one.
    pub fn get(&self, by: &Actor) -> Option<&(u64, T)> {
        if let Some(agent) = by.principal.desk() {
            return self.latest.peek(&Whose::Desk(agent.clone()));
        }
        let own = by.agent().cloned().and_then(|agent| self.latest.peek(&Whose::Agent(agent)));
        let in_session = if own.is_some() { Whose::UnknownInSession(by.session) } else { Whose::Session(by.session) };
        own.into_iter().chain(self.latest.peek(&in_session)).max_by_key(|(count, _)| count)
    }
}
