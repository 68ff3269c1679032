//! Which inboxes are queues, and who serves them.
//!
//! An inbox is a *queue* if another agent lists it in its `queues` file, if a person has declared it shared, or if it
//! has no owner and another agent has claimed from it. Local state remembers the last two. An inbox has an *owner* if
//! its agent has a status or has itself sent mail.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::header::decode_text;
use crate::local::create_private;
use crate::model::layout::QUEUES;
use crate::retirement::standing_in;
use crate::watch::Change;
use crate::{Agent, Dir, Error, FileName, Place, Result, Staged, Store};

/// The most bytes in a `queues` file.
pub const MAX_SIZE: u64 = 8 << 10;
/// Local state has an empty file in these folders for each inbox that is shared, or was claimed from.
pub(crate) const SHARED: &str = "shared";
const CLAIMED: &str = "claimed";

/// The names in the text of a `queues` file, in lowercase. They need not be valid.
pub fn names_in(bytes: &[u8]) -> Vec<String> {
    let text = decode_text(bytes).to_lowercase();
    let lines = text.split(['\n', '\r']).filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split(|c: char| c == ',' || c.is_whitespace()));
    let names = words.map(|word| word.trim_matches(['"', '\'', '[', ']', '/', '@', '\u{feff}']));
    // A dash is the mark of a list's item.
    names.filter(|name| !matches!(*name, "" | "-")).map(String::from).collect()
}

/// What every agent's `queues` file lists. [`note`](Self::note) keeps it true.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    by_agent: BTreeMap<Agent, Vec<Agent>>,
    /// How many agents list each queue.
    counts: BTreeMap<Agent, usize>,
}

impl Listed {
    /// Looks in every agent's folder.
    pub fn load(store: &Store) -> Self {
        let mut listed = Self::default();
        let Ok(Some(root)) = store.dir(&Place::Root) else { return listed };
        for agent in store.agent_folders().unwrap_or_default() {
            let queues = root.child(&agent.folder_name()).ok().flatten().map(|dir| read_list(&dir, &agent));
            listed.set(&agent, queues.unwrap_or_default());
        }
        listed
    }

    /// Takes in a change of the tree, and says whether any list is different now.
    pub fn note(&mut self, store: &Store, change: &Change) -> bool {
        match change {
            Change::Rescan(Place::Root) => std::mem::replace(self, Self::load(store)).by_agent != self.by_agent,
            Change::Rescan(Place::Agent(agent)) => self.set(agent, store.served_by(agent)),
            Change::Entry { place: Place::Agent(agent), name, .. } if name == QUEUES || name.is_retirement_record() => {
                self.set(agent, store.served_by(agent))
            }
            _ => false,
        }
    }

    fn set(&mut self, agent: &Agent, queues: Vec<Agent>) -> bool {
        if self.served_by(agent) == queues {
            return false;
        }
        for queue in self.by_agent.remove(agent).unwrap_or_default() {
            let others = self.counts.remove(&queue).unwrap_or_default().saturating_sub(1);
            self.counts.extend((others > 0).then_some((queue, others)));
        }
        queues.iter().for_each(|queue| *self.counts.entry(queue.clone()).or_default() += 1);
        self.by_agent.extend((!queues.is_empty()).then(|| (agent.clone(), queues)));
        true
    }

    /// What [`Store::served_by`] gives.
    pub fn served_by(&self, agent: &Agent) -> &[Agent] {
        self.by_agent.get(agent).map_or(&[], Vec::as_slice)
    }

    /// The agents that list `inbox`, in order.
    pub(crate) fn listers(&self, inbox: &Agent) -> impl Iterator<Item = &Agent> {
        self.by_agent.iter().filter(move |(_, queues)| queues.contains(inbox)).map(|(agent, _)| agent)
    }

    /// Whether another agent lists `inbox`.
    pub fn contains(&self, inbox: &Agent) -> bool {
        self.counts.contains_key(inbox)
    }

    /// Whether `inbox` is a queue. `has_sent` says whether an agent has itself sent mail, and is seldom called.
    pub fn is_queue<E>(
        &self,
        store: &Store,
        inbox: &Agent,
        has_sent: impl FnOnce(&Agent) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let may_be_ownerless = || store.has_mark(CLAIMED, inbox) && matches!(store.status_file(inbox), Ok(None));
        let is_queue = self.contains(inbox) || store.is_shared(inbox) || may_be_ownerless() && !has_sent(inbox)?;
        Ok(is_queue && store.has_agent(inbox))
    }

    /// Every inbox that [is a queue](Self::is_queue). This takes time in proportion to the queues, not the agents.
    pub fn queues<E>(
        &self,
        store: &Store,
        mut has_sent: impl FnMut(&Agent) -> Result<bool, E>,
    ) -> Result<BTreeSet<Agent>, E> {
        let mut queues = BTreeSet::new();
        for inbox in self.counts.keys().cloned().chain(store.marked(SHARED)).chain(store.marked(CLAIMED)) {
            if !queues.contains(&inbox) && self.is_queue(store, &inbox, &mut has_sent)? {
                queues.insert(inbox);
            }
        }
        Ok(queues)
    }
}

fn read_list(dir: &Dir, agent: &Agent) -> Vec<Agent> {
    let Ok(Some((bytes, _))) = dir.read(&FileName::trusted(QUEUES), MAX_SIZE) else { return Vec::new() };
    if standing_in(dir).is_ok_and(|records| !records.is_empty()) {
        return Vec::new();
    }
    let mut seen = BTreeSet::from([agent.clone()]);
    names_in(&bytes)
        .iter()
        .filter_map(|name| Agent::new(name).ok())
        .filter(|queue| seen.insert(queue.clone()))
        .collect()
}

impl Store {
    /// The queues that `agent` lists, in its order, each once, and without its own inbox. They need not exist.
    /// One that has retired lists none.
    pub fn served_by(&self, agent: &Agent) -> Vec<Agent> {
        self.dir(&Place::Agent(agent.clone())).ok().flatten().map_or_else(Vec::new, |dir| read_list(&dir, agent))
    }

    /// Whether a person has declared, on this machine, that any agent may claim and archive in `inbox`.
    pub fn is_shared(&self, inbox: &Agent) -> bool {
        self.has_mark(SHARED, inbox)
    }

    pub(crate) fn set_shared(&self, inbox: &Agent, is_shared: bool) -> Result<()> {
        let folder = self.make_marks(SHARED)?;
        match is_shared {
            true => Staged::new(&folder)?.replace(&inbox.folder_name())?,
            false => _ = folder.remove(&inbox.folder_name())?,
        }
        self.sync_dir(&folder)
    }

    /// Remembers that `agent` claims from `inbox`. This does not wait for the disk, since the next claim does it again.
    pub(crate) fn remember_claim(&self, inbox: &Agent, agent: &Agent) -> Result<()> {
        if inbox == agent || self.has_mark(CLAIMED, inbox) {
            return Ok(());
        }
        let path = self.make_marks(CLAIMED)?.path().join(inbox.as_str());
        std::fs::write(&path, "").map_err(|cause| Error::io("write", path, cause))
    }

    fn marks(&self, kind: &str) -> Result<PathBuf> {
        Ok(self.local_state()?.path().join(kind))
    }

    fn make_marks(&self, kind: &str) -> Result<Dir> {
        let folder = self.marks(kind)?;
        create_private(&folder)?;
        Dir::create(&folder)
    }

    fn has_mark(&self, kind: &str, inbox: &Agent) -> bool {
        self.marks(kind).is_ok_and(|folder| folder.join(inbox.as_str()).is_file())
    }

    fn marked(&self, kind: &str) -> Vec<Agent> {
        let names = self.marks(kind).ok().and_then(|folder| Dir::open(&folder).ok()??.files().ok());
        names.iter().flatten().filter_map(Agent::of_folder).collect()
    }
}
