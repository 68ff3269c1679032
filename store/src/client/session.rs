//! Being present: a session tells others that an agent has a process alive.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::{Client, Way};
use crate::holds::{Holds, Parting, Run};
use crate::mounts::{RUN_FOLDER, SESSION_FILE};
use crate::{Agent, Error, Result, Status};

/// A session of an agent. It ends with its process at the latest, however that dies; children do not inherit it.
#[derive(Debug)]
pub struct Session {
    client: Client,
    agent: Agent,
    file: Mutex<Option<File>>,
}

impl Session {
    /// A session of `agent` that has not [begun](Self::begin).
    pub fn new(client: Client, agent: Agent) -> Self {
        Self { client, agent, file: Mutex::default() }
    }

    /// Whose it is.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The session whose [file](Self::share) this process was started with.
    pub fn inherited(client: Client, agent: Agent, file: File) -> Self {
        Self { client, agent, file: Some(file).into() }
    }

    /// Lets others see the session. If this fails the rest still works, as if the agent had no other.
    ///
    /// A `run` fails with [`Error::Running`] if the agent has another that does not admit it.
    pub fn begin(&self, run: Option<Run>) -> Result<()> {
        let mut file = self.file.lock();
        *file = Some(match &self.client.way {
            Way::Direct => self.client.store.holds()?.begin_session(&self.agent, run)?,
            Way::Mount(mounted) => {
                self.client.check_author(&self.agent)?;
                self.client.store.check_active(&self.agent)?;
                let name = run.map_or_else(|| SESSION_FILE.into(), |run| format!("{RUN_FOLDER}/{run}"));
                let path = mounted.controls(&self.agent).join(name);
                File::options().read(true).write(true).open(&path).map_err(|cause| match cause.kind() {
                    ErrorKind::AlreadyExists => Error::Running(self.agent.clone()),
                    _ => Error::io("open", path, cause),
                })?
            }
        });
        Ok(())
    }

    /// A file that keeps the session alive in another process, until it is [ended](Self::end). `None` if it has not
    /// begun.
    pub fn share(&self) -> Option<File> {
        self.file.lock().as_ref()?.try_clone().ok()
    }

    /// Makes the agent `available`. A `busy` or `dnd` that is already set is kept.
    pub fn come_online(&self) -> Result<()> {
        _ = self.client.store.dismiss_gone(&self.agent);
        match self.client.store.status(&self.agent) {
            Status::Offline | Status::Unknown => self.client.store.set_status(&self.agent, Status::Available),
            _ => self.refresh(),
        }
    }

    /// Keeps the agent's status from going stale, and its jobs heard of at their homes. Call it every
    /// [`REFRESH_EVERY`](crate::status::REFRESH_EVERY).
    pub fn refresh(&self) -> Result<()> {
        _ = self.file.lock().as_ref().map(|file| file.set_modified(SystemTime::now()));
        self.client.store.holds().iter().for_each(Holds::exchange_in_passing);
        self.client.store.refresh_status(&self.agent)
    }

    /// Ends the session. The agent becomes `offline` if it has no other.
    pub fn end(&self, parting: Parting) -> Result<()> {
        let mut own = self.file.lock();
        match (&self.client.way, own.take()) {
            // The mount would end it at the close, but only after this process has gone on.
            (Way::Mount(mounted), Some(mut file)) => file
                .write_all(parting.word().as_bytes())
                .map_err(|cause| Error::io("end a session at", &mounted.root, cause)),
            (_, file) => match self.client.store.holds() {
                Ok(holds) => holds.end_session(&self.agent, file, parting),
                Err(_) => self.client.store.set_status(&self.agent, Status::Offline),
            },
        }
    }
}
