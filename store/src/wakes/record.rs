//! What is stored. Each file is one line of JSON with a `version`, and is replaced whole.
//!
//! - `wakes/<agent>` is small. Every waker reads it, and so does whoever shows what needs a person.
//! - `hooks/<agent>/notices` says which notice named each message in the inbox.
//!
//! A damaged file counts as empty, since a repeat is better than a miss. Times are in Unix milliseconds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::brake::{Debt, Limit};
use crate::dir::Stamp;
use crate::holds::Presence;
use crate::local::create_private;
use crate::{Agent, Error, LocalState, Result, Store, unix_millis};

const VERSION: u32 = 1;
const NOTICES: &str = "notices";

/// What `st launch` knows of the agent that it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launched {
    /// The terminal on which the harness draws its screen, unless it runs without one.
    pub terminal: Option<PathBuf>,
    /// How often other launched agents may wake it.
    pub brake: Limit,
    /// Whether only `st ding` can wake it.
    pub needs_typing: bool,
    /// Whether a turn that ends with no event has failed, since the harness tells of every other end.
    pub fails_silently: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Launch {
    #[serde(flatten)]
    pub launched: Launched,
    pub at: u64,
    pub presence: Presence,
}

/// A notice is known by its time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Notice {
    pub at: u64,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Fate {
    /// It should start a turn, or join the one that runs.
    Sent,
    /// It waits in the harness's queue for a turn of its own.
    Queued,
    /// It is in the turn that runs.
    Heard,
    /// Its turn has ended, and word that it failed may yet follow.
    Over,
    /// It was in a turn that failed.
    Lost,
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TurnEnd {
    /// The model had its say.
    Done,
    /// A person stopped it, so what it heard is not repeated.
    Stopped,
    /// An error ended it, so what it heard is repeated after a pause.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Offer {
    pub at: u64,
    pub queue: Agent,
    /// The [keys](super::work) of the jobs that were ready then.
    pub jobs: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reminder {
    pub at: u64,
    /// The key of the claim.
    pub claim: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub launch: Option<Launch>,
    /// The notices whose fate is still open, oldest first.
    pub notices: Vec<Notice>,
    pub last_notice: u64,
    /// Whether that one only repeated what a failed turn had heard.
    pub is_repeat: bool,
    /// How the last turn ended, until the next begins.
    pub ended: Option<TurnEnd>,
    /// How many turns in a row have failed, and when the last did.
    pub failures: u32,
    pub failed_at: u64,
    /// By the agent that wakes this one.
    pub debts: BTreeMap<Agent, Debt>,
    pub offer: Option<Offer>,
    pub reminders: Vec<Reminder>,
    /// Since when a waker has seen news that is still untold.
    pub untold_since: Option<u64>,
    /// When a notice last could not be given.
    pub refused_at: Option<u64>,
    /// Whether a waker last found the agent `busy` or `dnd`.
    pub is_gated: bool,
    pub quiet: Quiet,
}

/// The time of the notice that named each message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Told {
    pub mail: HashMap<String, u64>,
}

/// The stamps that the inbox had when it was last found to hold nothing that is news, or that could become news while
/// its names stay. They are dropped whenever a notice makes told mail news again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Quiet {
    pub of_urgent: Option<Stamp>,
    pub of_all: Option<Stamp>,
}

impl Record {
    pub fn fate_of(&self, at: u64) -> Option<Fate> {
        self.notices.iter().find(|notice| notice.at == at).map(|notice| notice.fate)
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    record: T,
}

/// The wakes of one agent.
#[derive(Clone, Debug)]
pub struct Wakes {
    pub(super) store: Store,
    pub(super) agent: Agent,
    pub(super) state: LocalState,
}

impl LocalState {
    /// Holds a record of each agent's wakes. It may not exist yet.
    pub fn wakes(&self) -> PathBuf {
        self.path().join("wakes")
    }

    /// Holds what the hooks of `agent` must remember. It may not exist yet.
    pub fn hooks(&self, agent: &Agent) -> PathBuf {
        self.path().join("hooks").join(agent.as_str())
    }
}

impl Store {
    /// The wakes of `agent`. Fails if there is no local state.
    pub fn wakes(&self, agent: &Agent) -> Result<Wakes> {
        Ok(Wakes { store: self.clone(), agent: agent.clone(), state: self.local_state()? })
    }
}

impl Wakes {
    /// Notes that the agent, whose session has begun, is launched for as long as that lasts.
    pub fn launch(&self, launched: Launched) -> Result<()> {
        let presence = self.presence();
        self.change(|record| {
            let launch = presence.map(|presence| Launch { launched, at: now(), presence });
            *record = Record { launch, debts: std::mem::take(&mut record.debts), ..Record::default() };
        })?;
        self.forget()
    }

    /// How the agent was launched, if it was and still runs.
    pub fn launched(&self) -> Option<Launched> {
        self.record().launch.map(|launch| launch.launched)
    }

    /// Makes all of the inbox and every job news again, for a session that has heard nothing.
    pub fn forget(&self) -> Result<()> {
        let _lock = self.lock()?;
        let quiet = Quiet::default();
        self.save(&Record { notices: Vec::new(), offer: None, reminders: Vec::new(), quiet, ..self.record() })?;
        self.save_told(&Told::default())
    }

    pub(super) fn of(&self, agent: &Agent) -> Self {
        Self { agent: agent.clone(), ..self.clone() }
    }

    fn presence(&self) -> Option<Presence> {
        self.store.holds().ok()?.presence(&self.agent).ok()?
    }

    /// A launch that is over is left out.
    pub(super) fn record(&self) -> Record {
        let mut record: Record = read(&self.state.wakes().join(self.agent.as_str()));
        record.launch.take_if(|launch| !launch.presence.lasts_into(self.presence().as_ref()));
        record
    }

    pub(super) fn told(&self) -> Told {
        read(&self.state.hooks(&self.agent).join(NOTICES))
    }

    /// Opens one of the agent's files that are only ever locked.
    pub(super) fn lock_file(&self, name: &str) -> Result<(File, PathBuf)> {
        let folder = self.state.hooks(&self.agent);
        create_private(&folder)?;
        let path = folder.join(name);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        Ok((file.map_err(|cause| Error::io("open", &path, cause))?, path))
    }

    /// Hooks are separate processes, so an agent's files are changed only while this is held.
    pub(super) fn lock(&self) -> Result<File> {
        let (file, path) = self.lock_file("lock")?;
        file.lock().map(|()| file).map_err(|cause| Error::io("lock", path, cause))
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Record) -> T) -> Result<T> {
        let _lock = self.lock()?;
        let old = self.record();
        let mut record = old.clone();
        let result = change(&mut record);
        if record != old {
            self.save(&record)?;
        }
        Ok(result)
    }

    pub(super) fn save(&self, record: &Record) -> Result<()> {
        create_private(&self.state.wakes())?;
        self.write(&self.state.wakes().join(self.agent.as_str()), record)
    }

    pub(super) fn save_told(&self, told: &Told) -> Result<()> {
        self.write(&self.state.hooks(&self.agent).join(NOTICES), told)
    }

    fn write(&self, path: &Path, record: &impl Serialize) -> Result<()> {
        let new = self.state.hooks(&self.agent).join("new");
        let write = || {
            fs::write(&new, serde_json::to_string(&Versioned { version: VERSION, record })? + "\n")?;
            fs::rename(&new, path)
        };
        write().map_err(|cause| Error::io("write", path, cause))
    }

    /// The agents that have a record, in order.
    pub(super) fn agents_in(state: &LocalState) -> Vec<Agent> {
        let entries = fs::read_dir(state.wakes()).into_iter().flatten().flatten();
        let mut agents: Vec<_> = entries.filter_map(|entry| Agent::new(entry.file_name().to_str()?).ok()).collect();
        agents.sort_unstable();
        agents
    }
}

fn read<T: Default + DeserializeOwned>(path: &Path) -> T {
    match serde_json::from_slice(&fs::read(path).unwrap_or_default()) {
        Ok(Versioned { version: VERSION, record }) => record,
        _ => T::default(),
    }
}

pub(super) fn now() -> u64 {
    unix_millis(SystemTime::now())
}
