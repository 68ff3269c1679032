//! Holding a session of an agent, as `st run` and `st mcp` do.

use std::sync::Arc;

use anyhow::Result;
use smalltalk_store::holds::Session;
use smalltalk_store::status::REFRESH_EVERY;
use smalltalk_store::{Agent, Status, Store};

use crate::{background, exit};

/// A session that ends with this process at the latest. Clones share it.
#[derive(Clone)]
pub struct Presence {
    store: Store,
    agent: Agent,
    session: Arc<Session>,
}

impl Presence {
    pub fn new(store: &Store, agent: &Agent) -> Self {
        Self { store: store.clone(), agent: agent.clone(), session: Arc::new(Session::new(store, agent)) }
    }

    /// Begins the session, and keeps the status fresh from now on.
    pub fn begin(&self) -> Result<()> {
        if let Err(error) = self.session.begin() {
            exit::complain(format_args!(
                "{}'s session is not recorded, so its claims last 15 minutes: {error}",
                self.agent
            ));
        }
        let session = self.session.clone();
        background::spawn("status", move || {
            loop {
                std::thread::sleep(REFRESH_EVERY);
                session.refresh().unwrap_or_else(exit::complain);
            }
        })
    }

    /// Also makes the agent `available`. A `busy` or `dnd` that is already set is kept.
    pub fn come_online(&self) -> Result<()> {
        self.begin()?;
        match self.store.status(&self.agent) {
            Status::Offline | Status::Unknown => Ok(self.store.set_status(&self.agent, Status::Available)?),
            _ => Ok(self.session.refresh()?),
        }
    }

    /// If it was the last, the agent goes offline, and its claims and locks end.
    pub fn end(&self) {
        self.session.end().unwrap_or_else(exit::complain);
        self.store.tidy_holds().iter().for_each(exit::complain);
    }
}
