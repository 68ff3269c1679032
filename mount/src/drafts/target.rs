//! What a typed name asks for.

use smalltalk_store::{FileName, Folder, Limit, MessageId, Place, Role};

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
        if is_scratch(name) {
            return Some(Self::Scratch);
        }
        let stem = markdown_stem(name);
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

/// The name without its `.md`, in any letter case.
pub(crate) fn markdown_stem(name: &FileName) -> Option<&[u8]> {
    name.as_bytes().split_last_chunk::<3>().filter(|(_, end)| end.eq_ignore_ascii_case(b".md")).map(|(stem, _)| stem)
}

/// Whether this is a name under which tools write before they rename.
pub(crate) fn is_scratch(name: &FileName) -> bool {
    const ENDINGS: [&[u8]; 7] = [b"~", b".tmp", b".part", b".swp", b".bak", b".orig", b".new"];
    let bytes = name.as_bytes();
    matches!(bytes, [b'.' | b'#' | b'~', ..])
        || markdown_stem(name).is_none()
            && (ENDINGS.iter().any(|ending| bytes.ends_with(ending))
                || name.contains(b".tmp.")
                || name.contains(b".tmp-")
                || matches!(bytes, b"4913" | [b's', b'e', b'd', _, _, _, _, _, _] | [b't', b'm', b'p', ..]))
}

/// Whether an editor or a file manager made this for its own use, so that nobody will miss it.
pub(crate) fn is_litter(name: &FileName) -> bool {
    matches!(
        name.as_bytes(),
        b"4913"
            | b".DS_Store"
            | [b'.', b'_' | b'#', ..]
            | [b'#', .., b'#']
            | [.., b'~']
            | [b'.', .., b'.', b's', b'w', _]
            | [b'.', .., b'.', b's', b'w', b'p', b'x']
    )
}

/// The name of the lock that vim and nano keep while they edit `name`.
pub(crate) fn editor_lock(name: &FileName) -> Option<FileName> {
    FileName::from_bytes(&[b".", name.as_bytes(), b".swp"].concat()).ok()
}

/// The name that `lock` is the editor lock of.
pub(crate) fn locked_by(lock: &FileName) -> Option<FileName> {
    FileName::from_bytes(lock.as_bytes().strip_prefix(b".")?.strip_suffix(b".swp")?).ok()
}
