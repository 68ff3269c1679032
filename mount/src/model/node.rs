//! What a path in the mount stands for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smalltalk_store::claims::Verb;
use smalltalk_store::{Agent, FileName, Folder, Kind, Place, Role};

use super::{Endings, Group, Held, InGroup, ViewNode};

pub(crate) type DraftId = u64;

/// Whose desk a path leads through, or `None` for the top of the mount. Each shows the same nodes.
pub(crate) type Desk<'a> = Option<&'a Agent>;

/// One file or folder of the mount.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Node {
    /// A folder of the convention.
    Folder(Place),
    /// A regular file in one.
    File(Place, FileName),
    /// A folder that the convention does not know, or something in it, by its path from a place.
    Foreign(Place, Vec<FileName>),
    /// An inbox twin that was just swept, standing for the archive's copy.
    Swept(Agent, FileName),
    Group(Group, InGroup),
    /// An empty file or folder at the top, which a sandbox made to mount over.
    Placeholder(FileName),
    Draft(DraftId),
    View(ViewNode),
    /// Deleted or replaced, though someone may still have it open.
    Gone,
}

impl Node {
    pub const ROOT: Self = Self::Folder(Place::Root);

    /// What `name` at the top of the mount, or of a desk, would be.
    pub fn at_top(desk: Desk, name: &FileName) -> Option<Self> {
        let agent = || Agent::new(name.to_str()?.trim_start_matches('@')).ok().map(Place::Agent);
        let folder = || agent().filter(|place| place_path(place).as_os_str() == name.as_os_str()).map(Self::Folder);
        let own =
            || desk.and_then(|agent| ViewNode::of_desk(agent).into_iter().find(|view| view.path() == name.as_os_str()));
        let group = || Some(Self::Group(Group::named(name.to_str()?)?, InGroup::Top));
        let placeholder = || name.is_hidden().then(|| Self::Placeholder(name.clone()));
        ViewNode::at_top(name).or_else(own).map(Self::View).or_else(folder).or_else(group).or_else(placeholder)
    }

    pub fn file(place: &Place, name: &FileName) -> Self {
        Self::File(place.clone(), name.clone())
    }

    /// A file called `name` in this folder, if this is one that takes files.
    pub fn file_in(&self, name: &FileName) -> Option<Self> {
        match self {
            Self::Folder(place) => Some(Self::file(place, name)),
            Self::Group(group, InGroup::Inbox) => Some(Self::Group(group.clone(), InGroup::File(name.clone()))),
            Self::View(ViewNode::Endings(Endings::Folder(verb) | Endings::Mailbox(verb, ..))) => {
                Some(Endings::File(*verb, name.clone()).into())
            }
            // A file tool writes a note beside the claim, and renames it. Until then it is kept as hidden scratch of
            // `.st/finish/`, where it can end no job.
            Self::View(ViewNode::Held(Held::Queue(_)))
                if !name.is_message() && (name.is_scratch() || name.is_doubtful() && name.contains(b".")) =>
            {
                let hidden = FileName::from_bytes(&[b".note.", name.as_bytes()].concat()).ok()?;
                Some(Endings::File(Verb::Finish, hidden).into())
            }
            _ => None,
        }
    }

    pub fn role(&self) -> Option<Role> {
        if let Self::File(place, name) = self { Some(role_of(place, name)) } else { None }
    }

    /// The node for an entry of the plain tree, if the mount shows it.
    pub fn plain(place: &Place, name: &FileName, kind: Kind) -> Option<Self> {
        match (place.child(name), kind) {
            (Some(child), Kind::Folder) => Some(Self::Folder(child)),
            (_, Kind::File) if role_of(place, name) == Role::Task => Some(Self::File(place.clone(), name.clone())),
            _ if *place == Place::Root || name.is_temporary() || name.is_trim_record() => None,
            (_, Kind::Folder) => Some(Self::Foreign(place.clone(), vec![name.clone()])),
            (_, Kind::File) => Some(Self::File(place.clone(), name.clone())),
            (_, Kind::Special) => None,
        }
    }

    /// Whether it can be a working folder, or have something mounted on it.
    pub fn may_be_held(&self) -> bool {
        match self {
            Self::Folder(_) | Self::Foreign(..) | Self::Group(_, InGroup::Top | InGroup::Inbox) => true,
            Self::Placeholder(_) => true,
            Self::View(view) => view.is_folder(),
            _ => false,
        }
    }

    /// The place in the plain tree that this is, or lies in.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Folder(place) | Self::File(place, _) | Self::Foreign(place, _) => Some(place),
            _ => None,
        }
    }

    /// The path from the top of the mount. Drafts know their own.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::Folder(place) => place_path(place),
            Self::File(place, name) => place_path(place).join(name),
            Self::Foreign(place, names) => names.iter().fold(place_path(place), |path, name| path.join(name)),
            Self::Swept(agent, name) => place_path(&Place::Folder(agent.clone(), Folder::Inbox)).join(name),
            Self::Group(group, part) => group.path(part),
            Self::Placeholder(name) => name.as_os_str().into(),
            Self::View(view) => view.path(),
            Self::Draft(_) | Self::Gone => PathBuf::new(),
        }
    }
}

/// `tasks/` is an ordinary folder, so every file in it is treated as a task is.
pub(crate) fn role_of(place: &Place, name: &FileName) -> Role {
    if place.folder() == Some(Folder::Tasks) { Role::Task } else { place.role(name) }
}

/// A place's path from the top of the mount. An agent that is called like a view has an `@` in front.
pub(crate) fn place_path(place: &Place) -> PathBuf {
    match place.agent() {
        Some(agent) if ViewNode::at_top(&agent.folder_name()).is_some() => {
            format!("@{}", place.path().display()).into()
        }
        _ => place.path(),
    }
}
