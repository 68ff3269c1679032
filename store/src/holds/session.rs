//! Sessions: which agents have a process alive.
//!
//! All of an agent's sessions hold one file. The first writes a fresh id into it, so that a worker which is
//! killed and restarted at once does not pass for one that never stopped.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::files::{encode, read};
use super::{Holds, SESSIONS, Turn};
use crate::mounts::SESSION_FILE;
use crate::status::STALE_AFTER;
use crate::sys::presence::{hold, is_held};
use crate::{Agent, Error, MessageId, Meta, Result, Status, Store};

/// One unbroken stretch in which an agent has at least one session. The id is empty if its record is damaged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Presence(String);

impl Presence {
    /// Whether the agent has had a session ever since, if this is its presence `now`. Damage robs no live one.
    pub fn lasts_into(&self, now: Option<&Self>) -> bool {
        now.is_some_and(|now| now == self || now.0.is_empty() || self.0.is_empty())
    }
}

#[derive(Serialize, Deserialize)]
struct SessionRecord {
    id: Presence,
}

/// A session of an agent. It ends with its process at the latest, however that dies; children do not inherit it.
#[derive(Debug)]
pub struct Session {
    store: Store,
    agent: Agent,
    file: Mutex<Option<File>>,
}

impl Session {
    /// A session of `agent` that has not [begun](Self::begin).
    pub fn new(store: &Store, agent: &Agent) -> Self {
        Self { store: store.clone(), agent: agent.clone(), file: Mutex::default() }
    }

    /// Lets others see the session. If this fails the rest still works, as if the agent had no other.
    pub fn begin(&self) -> Result<()> {
        if self.store.is_through_mount() {
            let path = self.store.controls_of(&self.agent)?.join(SESSION_FILE);
            *self.file.lock() = Some(File::open(&path).map_err(|cause| Error::io("open", path, cause))?);
            return Ok(());
        }
        let (holds, name) = (self.store.holds()?, self.agent.folder_name());
        let (mut own, turn) = (self.file.lock(), holds.turn()?);
        // Opened for writing, because only the closing of such a file raises an event.
        let shared = holds.folder(SESSIONS)?.map_or(Ok(None), |dir| dir.open_for_editing(&name, false));
        *own = Some(match shared {
            Ok(Some((file, _))) if is_held(&file).is_ok_and(|is_held| is_held) => {
                hold(&file).map_err(|cause| Error::io("lock", holds.path.join(SESSIONS).join(name), cause))?;
                file
            }
            _ => {
                // Whatever is there may be damaged, and must not keep a new session from beginning.
                let _ = turn.end_presence_if_over(&self.agent);
                turn.remove_file(Path::new(SESSIONS), &name)?;
                let id = Presence(MessageId::fresh()?.to_string());
                turn.put(Path::new(SESSIONS), &name, &encode(&SessionRecord { id })?, hold)?
            }
        });
        Ok(())
    }

    /// Keeps the agent's status from going stale. Call it every [`REFRESH_EVERY`](crate::status::REFRESH_EVERY).
    pub fn refresh(&self) -> Result<()> {
        _ = self.file.lock().as_ref().map(|file| file.set_modified(SystemTime::now()));
        self.store.refresh_status(&self.agent)
    }

    /// Ends the session. The agent becomes `offline` if it has no other.
    pub fn end(&self) -> Result<()> {
        let mut own = self.file.lock();
        let holds = self.store.holds().ok();
        let turn = holds.as_ref().and_then(|holds| holds.turn().ok());
        if let Some(file) = own.take().filter(|_| self.store.is_through_mount()) {
            // The mount would end it at the close, but only after this process has gone on.
            return file.sync_all().map_err(|cause| Error::io("end a session at", self.store.root(), cause));
        }
        if holds.as_ref().is_some_and(|holds| matches!(holds.presence(&self.agent), Ok(Some(_)))) {
            return Ok(());
        }
        self.store.set_status(&self.agent, Status::Offline)?;
        turn.map_or(Ok(()), |turn| turn.remove_file(Path::new(SESSIONS), &self.agent.folder_name()))
    }
}

impl Holds {
    /// `agent`'s presence, if it has a session now.
    pub(crate) fn presence(&self, agent: &Agent) -> Result<Option<Presence>> {
        let (Some(dir), Some((_, true))) = (self.folder(SESSIONS)?, self.session_file(agent)?) else { return Ok(None) };
        let record = read::<SessionRecord>(&dir, &agent.folder_name())?.whole();
        Ok(Some(record.map(|record| record.id).unwrap_or_default()))
    }

    /// The file of `agent`'s sessions, and whether any is alive.
    fn session_file(&self, agent: &Agent) -> Result<Option<(Meta, bool)>> {
        let (Some(dir), name) = (self.folder(SESSIONS)?, agent.folder_name()) else { return Ok(None) };
        let Some((file, meta)) = dir.open_file(&name)? else { return Ok(None) };
        Ok(Some((meta, is_held(&file).map_err(|cause| dir.error("inspect", &name, cause))?)))
    }

    /// Whether `agent`'s last session died without a word.
    pub(crate) fn has_died(&self, agent: &Agent) -> bool {
        matches!(self.session_file(agent), Ok(Some((_, false))))
    }

    /// Dates the last sign of life of a session that was just seen to die, whatever the clock has done since its
    /// last refresh.
    pub(crate) fn note_death(&self, agent: &Agent) {
        let file = self.folder(SESSIONS).ok().flatten().and_then(|dir| dir.open_file(&agent.folder_name()).ok()?);
        _ = file.map(|(file, _)| file.set_modified(SystemTime::now()));
    }

    /// A status from long after a dead session's last sign of life is someone else's, as on another machine. The
    /// session's file then stays, since its death may yet be [noted](Self::note_death).
    fn is_to_go_offline(&self, agent: &Agent) -> Result<bool> {
        let Some((session, false)) = self.session_file(agent)? else { return Ok(false) };
        let age =
            self.store.status_file(agent)?.and_then(|status| status.modified.duration_since(session.modified).ok());
        Ok(age.is_none_or(|age| age < STALE_AFTER))
    }

    /// Marks offline every agent whose last session was killed.
    pub(crate) fn tidy_sessions(&self) -> Result<()> {
        let agents = self.names_in(SESSIONS)?;
        let dead =
            agents.iter().filter_map(Agent::of_folder).filter(|agent| matches!(self.is_to_go_offline(agent), Ok(true)));
        dead.map(|agent| self.turn()?.end_presence_if_over(&agent)).fold(Ok(()), Result::and)
    }
}

impl Turn<'_> {
    fn end_presence_if_over(&self, agent: &Agent) -> Result<()> {
        if !self.holds.is_to_go_offline(agent)? {
            return Ok(());
        }
        if self.holds.store.has_agent(agent) {
            self.holds.store.set_status(agent, Status::Offline)?;
        }
        self.remove_file(Path::new(SESSIONS), &agent.folder_name())
    }
}
