//! Which machine is a queue's home.
//!
//! A record is `homes/<queue>/<generation>-<Unix ms>-<machine id>`, and its name alone decides. So every machine that
//! has the same records picks the same home, even one that cannot read what a later version put in them.

use std::cmp::Reverse;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{Agent, Error, FileName, Kind, Machine, Result, Store, local, unix_millis};

/// The folder of these records.
pub const HOMES: &str = "homes";
const MAX_SIZE: u64 = 16 << 10;

/// Where a queue's claims are decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Home {
    /// The tree has no copies, so here, and nothing is recorded.
    Unmarked,
    /// No machine has served it yet.
    Nobody,
    /// On this machine.
    Here,
    /// On that machine.
    Away(Machine),
}

/// The record that makes a machine a queue's home.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HomeRecord {
    /// The queue.
    pub queue: Agent,
    /// Its home.
    pub machine: Machine,
    /// Whether that is this machine.
    pub is_here: bool,
    /// The root's path on that machine, which tells apart two on one host.
    pub root: String,
    /// One for the first home, and one more for each move.
    pub generation: u64,
    /// When it was written, in Unix milliseconds by that machine's clock.
    pub since: u64,
}

/// What a record holds, which is only for people.
#[derive(Serialize, Deserialize)]
struct Text {
    version: u32,
    label: String,
    root: String,
}

/// What a record's name says. The least wins: the highest generation, then the earliest time, then the id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    generation: Reverse<u64>,
    since: u64,
    id: String,
}

impl Rank {
    fn of(name: &FileName) -> Option<Self> {
        let mut parts = name.to_str()?.splitn(3, '-');
        let generation = Reverse(parts.next()?.parse().ok()?);
        let rank = Self { generation, since: parts.next()?.parse().ok()?, id: parts.next()?.into() };
        (Machine::is_id(&rank.id) && rank.name() == *name).then_some(rank)
    }

    fn name(&self) -> FileName {
        FileName::trusted(format!("{}-{:013}-{}", self.generation.0, self.since, self.id))
    }
}

/// The error for asking about homes in a root that has none.
pub(crate) fn unmarked() -> Error {
    Error::Refused(
        "this root is not marked as synced, so its queues have no home and every claim is decided here; \
         any `st sync` with a peer marks it, and for another sync tool `st sync mark` does"
            .into(),
    )
}

impl Store {
    /// Where `queue`'s claims are decided.
    pub fn home_of(&self, queue: &Agent) -> Result<Home> {
        if !self.is_marked() {
            return Ok(Home::Unmarked);
        }
        Ok(match self.home_record(queue)? {
            None => Home::Nobody,
            Some(record) if record.is_here => Home::Here,
            Some(record) => Home::Away(record.machine),
        })
    }

    /// Makes this machine the home of `queue` if it has [none](Home::Nobody), and says where its home is now.
    pub fn become_home(&self, queue: &Agent) -> Result<Home> {
        match self.home_of(queue)? {
            Home::Nobody => self.record_home(queue, 1).and_then(|()| self.home_of(queue)),
            home => Ok(home),
        }
    }

    /// Moves the home of `queue` to this machine. The tree must be marked.
    pub fn take_home(&self, queue: &Agent) -> Result<()> {
        self.check_marked()?;
        match self.home_record(queue)? {
            Some(record) if record.is_here => Ok(()),
            // A home that is chosen outranks one that a machine we have not heard from came by on its own.
            record => self.record_home(queue, record.map_or(1, |record| record.generation).saturating_add(1)),
        }
    }

    /// The home of each queue that has one, in the order of their names.
    pub fn homes(&self) -> Result<Vec<HomeRecord>> {
        let Some(dir) = self.records(&[HOMES])?.filter(|_| self.is_marked()) else { return Ok(Vec::new()) };
        let folders = dir.entries()?.into_iter().filter(|(_, kind)| *kind == Kind::Folder);
        let mut queues: Vec<_> = folders.filter_map(|(name, _)| Agent::of_folder(&name)).collect();
        queues.sort_unstable();
        queues.iter().filter_map(|queue| self.home_record(queue).transpose()).collect()
    }

    pub(crate) fn check_marked(&self) -> Result<()> {
        if self.is_marked() { Ok(()) } else { Err(unmarked()) }
    }

    pub(super) fn home_record(&self, queue: &Agent) -> Result<Option<HomeRecord>> {
        let Some(dir) = self.records(&[HOMES, queue.as_str()])? else { return Ok(None) };
        let Some(rank) = dir.files()?.iter().filter_map(Rank::of).min() else { return Ok(None) };
        let bytes = dir.read(&rank.name(), MAX_SIZE).ok().flatten();
        let text = bytes.and_then(|(bytes, _)| serde_json::from_slice::<Text>(&bytes).ok());
        let (label, root) = text.map_or_else(|| (rank.id.clone(), String::new()), |text| (text.label, text.root));
        Ok(Some(HomeRecord {
            queue: queue.clone(),
            is_here: self.known_machine()?.is_some_and(|machine| machine.id == rank.id),
            machine: Machine { id: rank.id, label },
            root,
            generation: rank.generation.0,
            since: rank.since,
        }))
    }

    fn record_home(&self, queue: &Agent, generation: u64) -> Result<()> {
        let Machine { id, label } = self.machine()?;
        let name = Rank { generation: Reverse(generation), since: unix_millis(SystemTime::now()), id }.name();
        let text = Text { version: 1, label, root: local::resolve(self.root()).to_string_lossy().into() };
        let mut bytes = serde_json::to_vec(&text).map_err(|cause| Error::io("write", &name, cause))?;
        bytes.push(b'\n');
        self.put_record(&[HOMES, queue.as_str()], &name, &bytes).map(drop)
    }
}
