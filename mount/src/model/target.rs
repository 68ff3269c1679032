//! What a typed name asks for.

use smalltalk_store::{FileName, Folder, Limit, MessageId, Place, Role};

use super::role_of;

/// Where a new file is bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// Nowhere, until it is renamed.
    Scratch,
    /// Into the plain tree under this name, which an immutable file must not have already.
    Named(Role, FileName),
    /// Into the plain tree under a name chosen at delivery.
    Fresh { role: Role, reply_to: Option<MessageId> },
}

impl Target {
    /// `None` if no reader would ever see a file of that name in that place.
    pub fn of(place: &Place, name: &FileName) -> Option<Self> {
        if role_of(place, name) == Role::Task {
            return Some(Self::Named(Role::Task, name.clone()));
        }
        if name.is_scratch() {
            return Some(Self::Scratch);
        }
        let stem = name.markdown_stem();
        let exact = stem.and_then(MessageId::parse).map(MessageId::file_name);
        let fresh = |role| stem.map(|_| Self::Fresh { role, reply_to: None });
        match (place.folder(), place.role(name), exact) {
            (Some(Folder::Inbox), _, Some(exact)) => Some(Self::Named(Role::Mail, exact)),
            (Some(Folder::Inbox), ..) if name.is_attachment() => Some(Self::Named(Role::Mail, name.clone())),
            (Some(Folder::Inbox), ..) => Some(Self::Fresh { role: Role::Mail, reply_to: parent_in(stem?) }),
            (Some(Folder::Resources), _, Some(exact)) => Some(Self::Named(Role::Resource, exact)),
            (Some(Folder::Resources), ..) => fresh(Role::Resource),
            (Some(Folder::Decisions), _, Some(exact)) => Some(Self::Named(Role::Decision, exact)),
            (Some(Folder::Decisions), ..) => fresh(Role::Decision),
            (Some(Folder::Journal), Role::Stray, _) => fresh(Role::JournalEntry),
            (_, Role::Stray | Role::Mail | Role::TrimRecord, _) => None,
            (_, role, _) => Some(Self::Named(role, name.clone())),
        }
    }

    pub fn role(&self) -> Option<Role> {
        match self {
            Self::Scratch => None,
            Self::Named(role, _) | Self::Fresh { role, .. } => Some(*role),
        }
    }

    /// Whether it takes the place of a file, rather than being written once.
    pub fn replaces(&self) -> bool {
        self.role().is_some_and(|role| !role.is_immutable())
    }

    pub fn is_attachment(&self) -> bool {
        matches!(self, Self::Named(Role::Mail, name) if name.is_attachment())
    }

    pub fn is_message(&self) -> bool {
        self.role() == Some(Role::Mail) && !self.is_attachment()
    }

    pub fn limit(&self) -> Limit {
        if *self == Self::Scratch || self.is_attachment() { Limit::Attachment } else { Limit::Message }
    }
}

/// The id in `re-<id>`, also where a script put `.md` after a name that had one.
fn parent_in(stem: &[u8]) -> Option<MessageId> {
    let parent = stem.strip_prefix(b"re-")?;
    MessageId::parse(parent.strip_suffix(b".md").unwrap_or(parent))
}
