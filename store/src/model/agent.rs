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

    /// The first of `others` that is one edit away, as a mistyped name would be. The members
    /// of a numbered series, such as `worker-1` and `worker-2`, are not taken for slips.
    pub fn lookalike<'a>(&self, others: &'a [Agent]) -> Option<&'a Agent> {
        let shape = |agent: &Agent| agent.0.replace(|c: char| c.is_ascii_digit(), "0");
        others.iter().find(|other| strsim::osa_distance(&self.0, &other.0) == 1 && shape(self) != shape(other))
    }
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
    fn names_follow_the_convention() {
        for name in ["a", "007", "team.lead-1", "unread", "context"] {
            assert!(Agent::is_valid(name), "{name}");
        }
        for name in ["", "Bob", "-a", "a.", "a_b", "a/b", "..", "tasks", "inbox", "é", "a\n"] {
            assert!(!Agent::is_valid(name), "{name}");
        }
    }
}
