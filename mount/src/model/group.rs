//! The folders that stand for several agents.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smalltalk_store::{Agent, FileName, Folder};

/// A folder such as `bob,carol`, whose inbox stands for each of theirs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Group(Arc<str>);

/// A group's folder, or what is in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum InGroup {
    Top,
    Inbox,
    File(FileName),
}

impl Group {
    pub fn named(name: &str) -> Option<Self> {
        (name.contains(',') && Agent::parse_group(name).is_ok()).then(|| Self(name.into()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn members(&self) -> Vec<Agent> {
        Agent::parse_group(&self.0).unwrap_or_default()
    }

    pub fn path(&self, part: &InGroup) -> PathBuf {
        match part {
            InGroup::Top => self.name().into(),
            InGroup::Inbox => self.path(&InGroup::Top).join(Folder::Inbox.path()),
            InGroup::File(name) => self.path(&InGroup::Inbox).join(name),
        }
    }
}
