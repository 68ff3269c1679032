//! Who a client acts as, and which agent a request means.
//!
//! A request may name an agent. If it names none, or an empty one, it means the actor. Check a request's other
//! arguments before asking for its agent, because that may make the actor's folders.

use std::sync::OnceLock;

use rustix::io::Errno;

use super::{Client, Who};
use crate::{Agent, Error, Result};

impl Client {
    /// Acts as `agent`.
    #[must_use]
    pub fn acting_as(self, agent: Agent) -> Self {
        Self { who: Who::Agent(agent), me: OnceLock::new(), ..self }
    }

    /// Acts as whoever `lookup` names. It is called only when an operation needs the name.
    #[must_use]
    pub fn identified_by(self, lookup: fn() -> Result<Option<Agent>>) -> Self {
        Self { who: Who::Lookup(lookup), me: OnceLock::new(), ..self }
    }

    /// Who acts, if anyone is known. Changes nothing.
    pub fn actor(&self) -> Result<Option<Agent>> {
        match &self.who {
            Who::Agent(agent) => Ok(Some(agent.clone())),
            Who::Lookup(lookup) => lookup(),
        }
    }

    /// The `named` agent, else the actor. Neither need exist. Changes nothing.
    pub fn name(&self, named: Option<&str>) -> Result<Agent> {
        given(named).map_or_else(|| self.actor()?.ok_or(Error::NoActor), Agent::new)
    }

    /// The actor, whose folders are made if it has none.
    pub fn me(&self) -> Result<Agent> {
        if let Some(me) = self.me.get() {
            return Ok(me.clone());
        }
        let me = self.name(None)?;
        self.make_folders(&me)?;
        Ok(self.me.get_or_init(|| me).clone())
    }

    pub(super) fn make_folders(&self, agent: &Agent) -> Result<()> {
        let made = if self.me.get() == Some(agent) { Ok(()) } else { self.store.create_agent(agent) };
        match made {
            // A tree that cannot be written can still be read, and a write reports its own error.
            Err(error) if matches!(error.errno(), Errno::ROFS | Errno::ACCESS | Errno::PERM) => Ok(()),
            made => made,
        }
    }

    /// The `named` agent, which must exist, or else [`me`](Self::me).
    pub fn agent(&self, named: Option<&str>) -> Result<Agent> {
        let Some(name) = given(named) else { return self.me() };
        let agent = Agent::new(name)?;
        if self.store.has_agent(&agent) { Ok(agent) } else { Err(self.missing(agent)) }
    }

    /// The agent in whose name a request writes. A named one must have both of its mailboxes. Changes nothing.
    pub fn author(&self, named: Option<&str>) -> Result<Agent> {
        let agent = self.name(named)?;
        self.check_author(&agent)?;
        if given(named).is_some() && !self.store.mailboxes(&agent)?.both_exist() {
            return Err(self.missing(agent));
        }
        Ok(agent)
    }

    /// The [`author`](Self::author), whose folders are made if it is the actor and has none.
    pub fn writer(&self, named: Option<&str>) -> Result<Agent> {
        let author = self.author(named)?;
        if given(named).is_some() { Ok(author) } else { self.me() }
    }

    /// The actor, for taking on work or a lock, which one that has retired may not.
    pub(super) fn worker(&self) -> Result<Agent> {
        let me = self.writer(None)?;
        self.store.check_active(&me).map(|()| me)
    }

    /// Only a name that looks neither like a slip nor like a file's comes with the way to make its folders.
    fn missing(&self, agent: Agent) -> Error {
        let may_be_meant = self.desk.is_none() && !agent.as_str().contains('.');
        match self.store.unknown_agent(&agent) {
            Error::UnknownAgent(_, near) if self.store.has_agent(&agent) || near.is_empty() && may_be_meant => {
                Error::NoSuchAgent(agent)
            }
            error => error,
        }
    }
}

fn given(named: Option<&str>) -> Option<&str> {
    named.filter(|name| !name.is_empty())
}
