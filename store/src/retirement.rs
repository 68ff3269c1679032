//! The records that say whether an agent has retired.
//!
//! `<agent>/.retired-<id>` retires it, and `<agent>/.restored-<id>` undoes that very record. Neither ever changes or is
//! deleted, so machines agree without a clock, through any tool that copies files. An undo sorts before its record,
//! so a transfer that brings both never retires the agent for a moment.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Agent, Dir, Error, FileName, Kind, Limit, Mail, MessageId, Place, Result, Store};

const RETIRED: &str = ".retired-";
const RESTORED: &str = ".restored-";
const VERSION: u32 = 1;
/// Two machines that undo one record must write one file.
const UNDO: &[u8] = b"{\"version\":1}\n";

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The mail that was unread, and the jobs that waited for it. Any other has crossed the record on the way.
    left: BTreeSet<Mail>,
}

impl FileName {
    /// Whether a file of this name in an agent's own folder retires the agent, or undoes that.
    pub fn is_retirement_record(&self) -> bool {
        self.id_after(RETIRED).or_else(|| self.id_after(RESTORED)).is_some()
    }

    fn id_after(&self, prefix: &str) -> Option<MessageId> {
        MessageId::parse(self.as_bytes().strip_prefix(prefix.as_bytes())?)
    }
}

/// The records in an agent's folder that have no undo, oldest first. Their names alone decide.
pub(crate) fn standing_in(home: &Dir) -> Result<Vec<FileName>> {
    let mut retired = BTreeSet::new();
    let mut restored = BTreeSet::new();
    home.for_each(|name, kind| {
        if kind == Kind::File {
            retired.extend(name.id_after(RETIRED));
            restored.extend(name.id_after(RESTORED));
        }
    })?;
    Ok(retired.difference(&restored).map(|id| named(RETIRED, *id)).collect())
}

/// What the author of a reply to all is told, if that left anyone out.
pub fn left_out_remark(retired: &[Agent]) -> Option<String> {
    let names = retired.iter().map(Agent::as_str).collect::<Vec<_>>().join(", ");
    let verb = if retired.len() == 1 { "has" } else { "have" };
    (!retired.is_empty()).then(|| format!("{names} {verb} retired, and got no copy"))
}

fn named(prefix: &str, id: MessageId) -> FileName {
    FileName::trusted(format!("{prefix}{id}"))
}

impl Store {
    /// Whether `agent` has retired, and has not been brought back. It lists only the agent's own folder.
    pub fn is_retired(&self, agent: &Agent) -> bool {
        self.retirements(agent).is_ok_and(|records| !records.is_empty())
    }

    /// Refuses to let an agent that has retired take mail or work.
    pub fn check_active(&self, agent: &Agent) -> Result<()> {
        if self.is_retired(agent) { Err(Error::Retired(agent.clone())) } else { Ok(()) }
    }

    /// Refuses a message to `recipients` if one has retired. A reply `to_all` instead goes to the others, if there
    /// are any. Returns those that it leaves out.
    pub fn leave_out_retired(&self, recipients: &mut Vec<Agent>, to_all: bool) -> Result<Vec<Agent>> {
        let retired: Vec<_> = recipients.extract_if(.., |agent| self.is_retired(agent)).collect();
        match retired.first() {
            Some(first) if !to_all || recipients.is_empty() => Err(Error::Retired(first.clone())),
            _ => Ok(retired),
        }
    }

    /// Whether `agent` exists, and has not retired.
    pub fn is_member(&self, agent: &Agent) -> bool {
        self.has_agent(agent) && !self.is_retired(agent)
    }

    /// The agents that have not retired, in order.
    pub fn active_agents(&self) -> Result<Vec<Agent>> {
        let mut agents = self.agent_folders()?;
        agents.retain(|agent| self.is_member(agent));
        Ok(agents)
    }

    /// The agents that have retired, in order.
    pub fn retired_agents(&self) -> Result<Vec<Agent>> {
        let mut agents = self.agent_folders()?;
        agents.retain(|agent| self.is_retired(agent));
        Ok(agents)
    }

    /// The names of `agent`'s records that have no undo.
    pub(crate) fn retirements(&self, agent: &Agent) -> Result<Vec<FileName>> {
        self.dir(&Place::Agent(agent.clone()))?.map_or(Ok(Vec::new()), |home| standing_in(&home))
    }

    /// What one of `agent`'s records says was left. `None` if it is damaged, or from a later version.
    pub(crate) fn left_at(&self, agent: &Agent, record: &FileName) -> Result<Option<BTreeSet<Mail>>> {
        let home = self.dir(&Place::Agent(agent.clone()))?;
        let file = home.map_or(Ok(None), |home| home.read(record, Limit::Message.bytes()))?;
        let record = file.and_then(|(bytes, _)| serde_json::from_slice::<Record>(&bytes).ok());
        Ok(record.filter(|record| record.version == VERSION).map(|record| record.left))
    }

    pub(crate) fn record_retirement(&self, agent: &Agent, left: BTreeSet<Mail>) -> Result<()> {
        let record = Record { version: VERSION, left };
        let text = serde_json::to_string(&record).map_err(|cause| Error::Invalid(cause.to_string()))? + "\n";
        let name = || Ok(named(RETIRED, MessageId::fresh()?));
        self.write_new(&Place::Agent(agent.clone()), text.as_bytes(), name).map(drop)
    }

    /// Undoes every record that is known here, and says whether there was one.
    pub(crate) fn undo_retirements(&self, agent: &Agent) -> Result<bool> {
        let records = self.retirements(agent)?;
        for id in records.iter().filter_map(|record| record.id_after(RETIRED)) {
            self.replace(&Place::Agent(agent.clone()), &named(RESTORED, id), UNDO)?;
        }
        Ok(!records.is_empty())
    }
}
