//! The asks of this machine's workers for a job of a queue whose home is elsewhere.
//!
//! Each is a file named `<queue>_<agent>`. A claim writes it, and an exchange removes it once it is answered or idle.

use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::files::{encode, read};
use super::{Holds, Subject, Turn};
use crate::{Agent, FileName, Result, unix_millis};

pub(crate) const ASKS: &str = "asks";

/// A worker's wish for a job. The claim that answers it has its ticket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Ask {
    pub queue: Agent,
    pub agent: Agent,
    pub ticket: u64,
}

fn name_of(queue: &Agent, agent: &Agent) -> FileName {
    FileName::trusted(format!("{queue}_{agent}"))
}

impl Holds {
    pub(crate) fn asks(&self) -> Result<Vec<Ask>> {
        self.names_in(ASKS)?.iter().filter_map(|name| self.ask_in(name).transpose()).collect()
    }

    pub(crate) fn is_asking(&self, queue: &Agent, agent: &Agent) -> bool {
        matches!(self.ask_in(&name_of(queue, agent)), Ok(Some(_)))
    }

    fn ask_in(&self, name: &FileName) -> Result<Option<Ask>> {
        self.folder(ASKS)?.map_or(Ok(None), |dir| Ok(read(&dir, name)?.whole()))
    }
}

impl Turn<'_> {
    /// An ask that stands keeps its ticket, since its answer may be on the way.
    pub(crate) fn ask(&self, queue: &Agent, agent: &Agent) -> Result<()> {
        if self.holds.is_asking(queue, agent) {
            return Ok(());
        }
        let ask = Ask { queue: queue.clone(), agent: agent.clone(), ticket: unix_millis(SystemTime::now()) };
        self.put(Path::new(ASKS), &name_of(queue, agent), &encode(&ask)?, |_| Ok(())).map(drop)
    }

    pub(crate) fn withdraw(&self, ask: &Ask) -> Result<()> {
        let name = name_of(&ask.queue, &ask.agent);
        self.enter(Subject::file(Path::new(ASKS), &name))?;
        self.remove_file(Path::new(ASKS), &name)
    }
}
