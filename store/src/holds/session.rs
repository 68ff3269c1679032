//! Sessions: which agents have a process alive.
//!
//! All of an agent's sessions hold one file. The first writes a fresh id into it, so that a worker which is
//! killed and restarted at once does not pass for one that never stopped.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::files::{encode, read};
use super::run::{hold_as, holds_a_run};
use super::{Holds, Parting, Presence, Run, SESSIONS, Subject, Turn};
use crate::status::STALE_AFTER;
use crate::sys::presence::{free_bytes, is_held, is_held_at};
use crate::{Agent, Error, MessageId, Meta, Result, Status};

#[derive(Serialize, Deserialize)]
struct SessionRecord {
    id: Presence,
}

impl Holds {
    /// Begins a session of `agent`, which lasts as long as the returned file is open.
    pub(crate) fn begin_session(&self, agent: &Agent, run: Option<Run>) -> Result<File> {
        let name = agent.folder_name();
        let turn = self.turn_on([Subject::session(agent)])?;
        self.store.check_active(agent)?;
        // Opened for writing, because only the closing of such a file raises an event.
        let shared = self.folder(SESSIONS)?.map_or(Ok(None), |dir| dir.open_for_editing(&name, false));
        if let Ok(Some((file, _))) = shared
            && is_held(&file).is_ok_and(|is_held| is_held)
        {
            let failed = |cause| Error::io("lock", self.path.join(SESSIONS).join(&name), cause);
            if !run.map_or(Ok(true), |run| run.is_admitted(&file)).map_err(failed)? {
                return Err(Error::Running(agent.clone()));
            }
            hold_as(&file, run).map_err(failed)?;
            return Ok(file);
        }
        // Whatever is there may be damaged, and must not keep a new session from beginning.
        let _ = turn.end_presence_if_over(agent);
        turn.remove_file(Path::new(SESSIONS), &name)?;
        let id = Presence(MessageId::fresh()?.to_string());
        turn.put(Path::new(SESSIONS), &name, &encode(&SessionRecord { id })?, |file| hold_as(file, run))
    }

    /// Closes the file of a session, if it ever began, and marks `agent` offline unless it has another.
    pub(crate) fn end_session(&self, agent: &Agent, file: Option<File>, parting: Parting) -> Result<()> {
        let turn = self.turn_on([Subject::session(agent)]).ok();
        if let Some(Ok(has_other)) = file.as_ref().map(is_held) {
            self.part_with_holds(agent, parting, !has_other);
        }
        // A mount's keeper may still have a copy of the file.
        _ = file.map(|file| free_bytes(&file, None));
        if matches!(self.presence(agent), Ok(Some(_))) {
            return Ok(());
        }
        self.store.set_status(agent, Status::Offline)?;
        turn.map_or(Ok(()), |turn| turn.remove_file(Path::new(SESSIONS), &agent.folder_name()))
    }

    /// `agent`'s presence, if it has a session now.
    pub(crate) fn presence(&self, agent: &Agent) -> Result<Option<Presence>> {
        let (Some(dir), Some((_, true))) = (self.folder(SESSIONS)?, self.session_file(agent)?) else { return Ok(None) };
        let record = read::<SessionRecord>(&dir, &agent.folder_name())?.whole();
        Ok(Some(record.map(|record| record.id).unwrap_or_default()))
    }

    /// Whether the run of this id is alive, and is `agent`'s.
    pub fn has_run(&self, agent: &Agent, id: u32) -> Result<bool> {
        let name = agent.folder_name();
        let Some(dir) = self.folder(SESSIONS)? else { return Ok(false) };
        let Some((file, _)) = dir.open_file(&name)? else { return Ok(false) };
        is_held_at(&file, id, 1).map_err(|cause| dir.error("inspect", &name, cause))
    }

    /// Whether any run of `agent` is alive.
    pub(crate) fn has_any_run(&self, agent: &Agent) -> Result<bool> {
        let name = agent.folder_name();
        let Some(dir) = self.folder(SESSIONS)? else { return Ok(false) };
        let Some((file, _)) = dir.open_file(&name)? else { return Ok(false) };
        holds_a_run(&file).map_err(|cause| dir.error("inspect", &name, cause))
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
    pub(crate) fn is_to_go_offline(&self, agent: &Agent) -> Result<bool> {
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
        self.enter(Subject::session(agent))?;
        if !self.holds.is_to_go_offline(agent)? {
            return Ok(());
        }
        if self.holds.store.has_agent(agent) {
            self.holds.store.set_status(agent, Status::Offline)?;
        }
        self.remove_file(Path::new(SESSIONS), &agent.folder_name())
    }
}
