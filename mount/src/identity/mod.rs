//! Who is calling. This guards against mistakes, not against a hostile user.
//!
//! The rules know only a [`Principal`]. A [`Caller`] has one from its desk, or else finds one from its
//! process, where that can be seen.

mod caller;
mod recent;

pub use caller::{Caller, Identities};
pub(crate) use recent::Recent;
use serde::{Deserialize, Serialize};
use smalltalk_store::Agent;

use crate::model::Desk;

/// Who acts, whatever process does it for them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Principal {
    pub agent: Option<Agent>,
    /// Whether the agent is known from the path. A desk's rules are stricter, and its scratch names,
    /// `.st/last` and `.st/why` are its own.
    pub is_at_desk: bool,
}

impl Principal {
    pub fn desk(&self) -> Desk<'_> {
        self.agent.as_ref().filter(|_| self.is_at_desk)
    }

    /// Whether both are known, and are different agents.
    pub fn is_stranger_to(&self, other: &Self) -> bool {
        matches!((&self.agent, &other.agent), (Some(one), Some(other)) if one != other)
    }
}

/// What is remembered of a caller after its request: the principal, and what was seen of its process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub principal: Principal,
    pub pid: Option<u32>,
    pub session: Option<u32>,
}

impl Actor {
    pub fn agent(&self) -> Option<&Agent> {
        self.principal.agent.as_ref()
    }

    /// Whether this is the same agent, or else the same terminal session and no stranger.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self.agent(), other.agent()) {
            (Some(one), Some(other)) => one == other,
            _ => self.session.is_some() && self.session == other.session,
        }
    }
}
