//! The teams that `st team up` has started on this machine. Local state has a record of each, so that a team is found
//! from any folder, and after its file has changed or gone.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::activity::Terminal;
use crate::local::{create_private, resolve};
use crate::text::{hex, shell_path};
use crate::{Agent, Dir, Error, FileName, LocalState, Result, Staged, Store};

const VERSION: u32 = 1;

/// A team, as its last `st team up` left it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Team {
    version: u32,
    /// The name of its record, and of its tmux server's socket.
    pub id: String,
    /// Its file, by an absolute path.
    pub file: PathBuf,
    /// The agents that the file named.
    pub agents: Vec<Agent>,
}

impl Team {
    /// Whether `socket` is that of its tmux server.
    pub fn has_socket(&self, socket: &str) -> bool {
        Path::new(socket).ends_with(&self.id)
    }

    /// The shell command that does `verb` to it from any folder.
    pub fn command(&self, verb: &str) -> String {
        format!("st team {verb} --file {}", shell_path(&self.file))
    }
}

impl LocalState {
    /// Holds the record of each team, and its locks. It may not exist yet.
    pub fn teams(&self) -> PathBuf {
        self.path().join("teams")
    }
}

impl Store {
    /// The team of the absolute path `file`. It has no agents until it is [recorded](Self::record_team).
    pub fn team(&self, file: &Path) -> Team {
        let paths = [resolve(self.root()), file.into()].map(|path| path.into_os_string().into_encoded_bytes());
        let id = format!("st-{}", hex(&Sha256::digest(paths.join(&0))[..8]));
        let recorded = self.teams().into_iter().find(|team| team.id == id);
        recorded.unwrap_or(Team { version: VERSION, id, file: file.into(), agents: Vec::new() })
    }

    /// Every recorded team, in the order of their files. Behind a mount there is none.
    pub fn teams(&self) -> Vec<Team> {
        let entries = self.holds().ok().and_then(|holds| fs::read_dir(holds.state.teams()).ok());
        let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        let records = paths.filter(|path| path.extension() == Some("json".as_ref()));
        let mut teams: Vec<Team> =
            records.filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok()).collect();
        teams.retain(|team| team.version == VERSION);
        teams.sort_by(|a, b| a.file.cmp(&b.file));
        teams
    }

    /// Writes `team`'s record.
    pub fn record_team(&self, team: &Team) -> Result<()> {
        let folder = self.local_state()?.teams();
        create_private(&folder)?;
        let line = serde_json::to_string(team).map_err(|error| {
            Error::Invalid(format!("cannot record the team of {}: {error}; move it", shell_path(&team.file)))
        })?;
        let dir = Dir::create(&folder)?;
        let mut staged = Staged::new(&dir)?;
        writeln!(staged.file(), "{line}").map_err(|cause| Error::io("write in", &folder, cause))?;
        staged.replace(&FileName::new(format!("{}.json", team.id))?)
    }

    /// The team that names `agent`, unless the agent was last run in a terminal that is not that team's.
    pub fn team_of(&self, agent: &Agent) -> Option<Team> {
        let terminal = self.terminal(agent);
        let was_there = |team: &Team| match &terminal {
            Some(Terminal::Tmux { socket, .. }) => team.has_socket(socket),
            other => other.is_none(),
        };
        self.teams().into_iter().find(|team| team.agents.contains(agent) && was_there(team))
    }

    /// Whether an `st run` or `st launch` of `agent` is alive on this machine.
    pub fn has_live_run(&self, agent: &Agent) -> Result<bool> {
        self.holds()?.has_any_run(agent)
    }
}
