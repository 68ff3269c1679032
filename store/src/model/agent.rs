//! Agents' names.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, FileName, Result};

const RESERVED: [&str; 16] = [
    "agents",
    "archive",
    "available",
    "away",
    "busy",
    "dnd",
    "inbox",
    "journal",
    "members",
    "name",
    "offline",
    "overview",
    "resources",
    "status",
    "tasks",
    "unknown",
];

/// A valid agent name: lowercase letters, digits, `.` and `-`, with a letter or digit at each end,
/// and not a reserved word.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Agent(Arc<str>);

impl Agent {
    /// The most recipients that a group may have. Their names always fit in a header.
    pub(crate) const MAX_GROUP: usize = 200;

    /// Checks `name`.
    pub fn new(name: &str) -> Result<Self> {
        if Self::is_valid(name) { Ok(Self(name.into())) } else { Err(Error::InvalidAgent(name.into())) }
    }

    /// Whether `name` could be an agent's.
    pub fn is_valid(name: &str) -> bool {
        let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        name.len() <= FileName::MAX_LEN
            && name.starts_with(is_edge)
            && name.ends_with(is_edge)
            && name.chars().all(|c| is_edge(c) || c == '.' || c == '-')
            && !RESERVED.contains(&name)
    }

    /// The agent whose folder is called `name`, if that is a valid name.
    pub fn of_folder(name: &FileName) -> Option<Self> {
        Self::new(name.to_str()?).ok()
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the agent's folder.
    pub fn folder_name(&self) -> FileName {
        FileName::trusted(self.as_str())
    }

    /// Whether a mount has a view of this name. The agent's folder there takes one `@`, and its desk two.
    pub(crate) fn is_shadowed(&self) -> bool {
        matches!(self.as_str(), "by-thread" | "unread")
    }

    /// The name of the agent's desk in a mount: `@alice`.
    pub fn desk_name(&self) -> String {
        format!("{}{self}", if self.is_shadowed() { "@@" } else { "@" })
    }

    /// The agent whose [desk](Self::desk_name) is called `name`.
    pub fn of_desk(name: &str) -> Option<Self> {
        Self::new(name.trim_start_matches('@')).ok().filter(|agent| agent.desk_name() == name)
    }

    /// The recipients in a list such as `bob,carol`: in order, each once, and at most
    /// 200.
    pub fn parse_group(list: &str) -> Result<Vec<Self>> {
        let mut group = Vec::new();
        for name in list.split(',') {
            let agent = Self::new(name.trim())?;
            if !group.contains(&agent) {
                group.push(agent);
                Self::check_group(&group)?;
            }
        }
        Ok(group)
    }

    pub(crate) fn check_group(group: &[Self]) -> Result<()> {
        match group.len() > Self::MAX_GROUP {
            true => Err(Error::Invalid(format!("a group has at most {} recipients; split it", Self::MAX_GROUP))),
            false => Ok(()),
        }
    }

    /// The first of `others` that is one edit away, as a mistyped name would be. The members
    /// of a numbered series, such as `worker-1` and `worker-2`, are not taken for slips.
    pub fn lookalike<'a>(&self, others: &'a [Agent]) -> Option<&'a Agent> {
        let shape = |agent: &Agent| agent.0.replace(|c: char| c.is_ascii_digit(), "0");
        others.iter().find(|other| strsim::osa_distance(&self.0, &other.0) == 1 && shape(self) != shape(other))
    }
}

/// Up to three of `agents` that `name` may be a slip for, the closest first. Two swapped letters are
/// one edit, and case is ignored.
pub fn nearest(name: &str, agents: &[Agent]) -> Vec<Agent> {
    let name: String = name.chars().take(FileName::MAX_LEN).flat_map(char::to_lowercase).collect();
    let mut near: Vec<_> = agents.iter().map(|agent| (strsim::osa_distance(&name, &agent.0), agent)).collect();
    near.retain(|(edits, agent)| *edits <= name.len().max(agent.0.len()).div_ceil(2));
    near.sort_unstable();
    near.into_iter().take(3).map(|(_, agent)| agent.clone()).collect()
}

impl Borrow<str> for Agent {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::new(name)
    }
}

impl TryFrom<String> for Agent {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        Self::new(&name)
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Serialize for Agent {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_desk_has_one_name() {
        for (agent, desk) in [("alice", "@alice"), ("unread", "@@unread"), ("by-thread", "@@by-thread")] {
            assert_eq!(Agent::of_desk(desk), Agent::new(agent).ok());
        }
        for name in ["alice", "@@alice", "@unread", "@by-thread", "@@@unread", "@", "@Bob"] {
            assert_eq!(Agent::of_desk(name), None, "{name}");
        }
    }

    #[test]
    fn a_group_keeps_its_order_and_its_limit() {
        let names = |list: &str| Agent::parse_group(list).map(|group| group.iter().map(Agent::to_string).collect());
        assert_eq!(names("carol, bob,carol").ok(), Some(vec!["carol".to_owned(), "bob".into()]));
        let many = |count| (0..count).map(|n| format!("a{n}")).collect::<Vec<_>>().join(",");
        assert!(names(&many(Agent::MAX_GROUP)).is_ok());
        for list in ["", "bob,", "bob,Carol", &many(Agent::MAX_GROUP + 1)] {
            assert!(names(list).is_err(), "{list}");
        }
    }

    #[test]
    fn the_nearest_names_come_first_and_far_ones_never() {
        let agents = Agent::parse_group("alice,bob,carl,carol").unwrap();
        assert_eq!(nearest("Carlo", &agents), [agents[2].clone(), agents[3].clone()]);
        assert_eq!(nearest("obb", &agents), [agents[1].clone()]);
        assert_eq!(nearest("zzz", &agents), []);
    }

    #[test]
    fn names_follow_the_convention() {
        for name in ["a", "007", "team.lead-1", "unread", "context"] {
            assert!(Agent::is_valid(name), "{name}");
        }
        for name in ["", "Bob", "-a", "a.", "a_b", "a/b", "..", "tasks", "inbox", "é", "a\n"] {
            assert!(!Agent::is_valid(name), "{name}");
        }
    }
}
