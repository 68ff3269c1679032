//! Where a new file was typed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smalltalk_store::claims::Verb;
use smalltalk_store::{Agent, FileName, Folder, Mailbox, Place};

use super::{Desk, Endings, Group, InGroup, Node, ViewNode, place_path};

/// A name in a folder that takes files, as seen from one desk or the top.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Address {
    pub desk: Option<Agent>,
    /// For a group, its first member's inbox.
    pub place: Place,
    pub group: Option<Group>,
    /// Set in `.st/finish/` and `.st/fail/`, whose place is the root.
    pub verb: Option<Verb>,
    pub name: FileName,
}

impl Address {
    pub fn new(desk: Desk, place: &Place, name: &FileName) -> Self {
        Self { desk: desk.cloned(), place: place.clone(), group: None, verb: None, name: name.clone() }
    }

    /// `None` unless `node` is a file in such a folder.
    pub fn of(desk: Desk, node: &Node) -> Option<Self> {
        match node {
            Node::File(place, name) => Some(Self::new(desk, place, name)),
            Node::Group(group, InGroup::File(name)) => {
                let first = Place::mailbox(group.members().first()?, Mailbox::Inbox);
                Some(Self { group: Some(group.clone()), ..Self::new(desk, &first, name) })
            }
            Node::View(ViewNode::Endings(Endings::File(verb, name))) => {
                Some(Self { verb: Some(*verb), ..Self::new(desk, &Place::Root, name) })
            }
            _ => None,
        }
    }

    /// Another name in the same folder.
    pub fn beside(&self, name: FileName) -> Self {
        Self { name, ..self.clone() }
    }

    pub fn node(&self) -> Node {
        match (&self.group, self.verb) {
            (Some(group), _) => Node::Group(group.clone(), InGroup::File(self.name.clone())),
            (_, Some(verb)) => Endings::File(verb, self.name.clone()).into(),
            _ => Node::file(&self.place, &self.name),
        }
    }

    /// Its folder's path from the top of the mount.
    pub fn folder(&self) -> PathBuf {
        match (&self.group, self.verb) {
            (Some(group), _) => group.path(&InGroup::Inbox),
            (_, Some(verb)) => Node::from(Endings::Folder(verb)).path(),
            _ => place_path(&self.place),
        }
    }

    /// Whether it is at the top of the mount, or of a desk.
    pub fn is_at_top(&self) -> bool {
        self.place == Place::Root && self.verb.is_none()
    }

    pub fn is_in_inbox(&self) -> bool {
        self.place.folder() == Some(Folder::Inbox)
    }

    /// Whose folder it is in.
    pub fn owners(&self) -> Vec<Agent> {
        self.group.as_ref().map_or_else(|| self.place.agent().into_iter().cloned().collect(), Group::members)
    }
}
