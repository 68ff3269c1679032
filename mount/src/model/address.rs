//! Where a new file was typed.

use std::path::PathBuf;
use std::sync::Arc;

use smalltalk_store::{Agent, FileName, Folder, Mailbox, Place};

use super::{Desk, Node, place_path};

/// A folder such as `bob,carol`, whose inbox stands for each of theirs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Group(Arc<str>);

/// A group's folder, or what is in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

/// A name in a folder that takes files, as seen from one desk or the top.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub desk: Option<Agent>,
    /// For a group, its first member's inbox.
    pub place: Place,
    pub group: Option<Group>,
    pub name: FileName,
}

impl Address {
    pub fn new(desk: Desk, place: &Place, name: &FileName) -> Self {
        Self { desk: desk.cloned(), place: place.clone(), group: None, name: name.clone() }
    }

    /// `None` unless `node` is a file in such a folder.
    pub fn of(desk: Desk, node: &Node) -> Option<Self> {
        match node {
            Node::File(place, name) => Some(Self::new(desk, place, name)),
            Node::Group(group, InGroup::File(name)) => {
                let first = Place::mailbox(group.members().first()?, Mailbox::Inbox);
                Some(Self { group: Some(group.clone()), ..Self::new(desk, &first, name) })
            }
            _ => None,
        }
    }

    /// Another name in the same folder.
    pub fn beside(&self, name: FileName) -> Self {
        Self { name, ..self.clone() }
    }

    pub fn node(&self) -> Node {
        match &self.group {
            Some(group) => Node::Group(group.clone(), InGroup::File(self.name.clone())),
            None => Node::file(&self.place, &self.name),
        }
    }

    /// Its folder's path from the top of the mount.
    pub fn folder(&self) -> PathBuf {
        self.group.as_ref().map_or_else(|| place_path(&self.place), |group| group.path(&InGroup::Inbox))
    }

    pub fn is_in_inbox(&self) -> bool {
        self.place.folder() == Some(Folder::Inbox)
    }

    /// Whose folder it is in.
    pub fn owners(&self) -> Vec<Agent> {
        self.group.as_ref().map_or_else(|| self.place.agent().into_iter().cloned().collect(), Group::members)
    }
}
