//! What a path in the mount stands for.

use std::path::PathBuf;

use smalltalk_store::{Agent, FileName, Kind, Place};

use crate::drafts::DraftId;
use crate::views::{self, ViewNode};

/// One file or folder of the mount.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// A folder of the convention.
    Folder(Place),
    /// A regular file in one.
    File(Place, FileName),
    /// A folder that the convention does not know, or something in it, by its path from a place.
    Foreign(Place, Vec<FileName>),
    /// An inbox twin that was just swept, standing for the archive's copy.
    Swept(Agent, FileName),
    Draft(DraftId),
    View(ViewNode),
    /// Deleted or replaced, though someone may still have it open.
    Gone,
}

impl Node {
    pub const ROOT: Self = Self::Folder(Place::Root);

    /// The node for an entry of the plain tree, if the mount shows it.
    pub fn plain(place: &Place, name: &FileName, kind: Kind) -> Option<Self> {
        match (place.child(name), kind) {
            (Some(child), Kind::Folder) => Some(Self::Folder(child)),
            _ if *place == Place::Root || name.is_temporary() || smalltalk_store::mail::is_trim_record(name) => None,
            (_, Kind::Folder) => Some(Self::Foreign(place.clone(), vec![name.clone()])),
            (_, Kind::File) => Some(Self::File(place.clone(), name.clone())),
            (_, Kind::Special) => None,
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
            Self::Swept(agent, name) => {
                place_path(&Place::Folder(agent.clone(), smalltalk_store::Folder::Inbox)).join(name)
            }
            Self::View(view) => view.path(),
            Self::Draft(_) | Self::Gone => PathBuf::new(),
        }
    }
}

/// A place's path from the top of the mount.
pub(crate) fn place_path(place: &Place) -> PathBuf {
    match place.agent() {
        Some(agent) if views::top(&agent.folder_name()).is_some() => format!("@{}", place.path().display()).into(),
        _ => place.path(),
    }
}

/// The agent that shows under `name` at the top of the mount: one that is called like a view
/// shows with an `@` in front.
pub(crate) fn agent_shown_as(name: &FileName) -> Option<Agent> {
    let agent = Agent::new(name.to_str()?.trim_start_matches('@')).ok()?;
    (place_path(&Place::Agent(agent.clone())).as_os_str() == name.as_os_str()).then_some(agent)
}
