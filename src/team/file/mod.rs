//! `team.yaml`. Reading it runs nothing that it names.

mod keys;
mod machine;
mod member;
mod source;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use smalltalk_store::Agent;

pub use member::{Member, Program, overlays};
use member::{Reader, agent_name};
use source::Source;

pub const NAME: &str = "team.yaml";

pub struct TeamFile {
    pub folder: PathBuf,
    pub person: Option<Agent>,
    /// In the file's order.
    pub members: Vec<Member>,
    source: Source,
}

impl TeamFile {
    /// Reads the file at the absolute `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let (source, written) = Source::read(path)?;
        let folder = path.parent().unwrap_or(path);
        let person = written.person.as_deref().map(agent_name).transpose();
        let person = person.map_err(|error| source.fault(&["person"], error))?;
        let mut entries = written.agents.unwrap_or_default();
        let mut members = Vec::new();
        for key in source.names() {
            let entry = entries.remove(key).flatten().unwrap_or_default();
            members.extend(Reader { source: &source, folder, key, entry }.members()?);
        }
        if members.is_empty() {
            return Err(source.fault(&["agents"], "no agent is named; below `agents:`, add `lead: {harness: claude}`"));
        }
        let file = Self { folder: folder.into(), person, members, source };
        file.check_names()?;
        Ok(file)
    }

    pub fn has(&self, agent: &Agent) -> bool {
        self.members.iter().any(|member| member.name == *agent)
    }

    /// An error at the line of `member`'s `key`, or else of its name.
    pub fn fault(&self, member: &Member, key: &str, problem: impl Display) -> Error {
        self.source.fault(&["agents", &member.entry, key], problem)
    }

    pub fn fault_of_person(&self, problem: impl Display) -> Error {
        self.source.fault(&["person"], problem)
    }

    /// Fails if `member`'s folder or program is missing.
    pub fn check_machine(&self, member: &Member) -> Result<()> {
        machine::lack(member).map_or(Ok(()), |(key, problem)| Err(self.fault(member, key, problem)))
    }

    fn check_names(&self) -> Result<()> {
        let is_person = |name: &Agent| self.person.as_ref() == Some(name);
        for (place, member) in self.members.iter().enumerate() {
            let name = &member.name;
            if is_person(name) {
                return Err(self.fault(member, "", format!("{name} is the person's name too; rename one of them")));
            }
            if let Some(first) = self.members[..place].iter().find(|other| other.name == *name) {
                let problem = format!("`{}` and `{}` both make {name}; rename one of them", first.entry, member.entry);
                return Err(self.fault(member, "", problem));
            }
            if let Some(queue) = member.queues.iter().find(|queue| self.has(queue) || is_person(queue)) {
                let whose = if is_person(queue) { "the person's" } else { "an agent's" };
                let problem = format!("the queue {queue} has {whose} name, and would give that mail away; rename it");
                return Err(self.fault(member, "queues", problem));
            }
        }
        Ok(())
    }
}
