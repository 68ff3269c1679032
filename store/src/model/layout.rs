//! The folders of the convention.

use std::fmt;
use std::path::PathBuf;

use crate::{Agent, FileName};

/// A folder that an agent may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Folder {
    /// Mail that waits.
    Inbox,
    /// Mail that was dealt with.
    Archive,
    /// The owner's tasks, which it edits freely.
    Tasks,
    /// The owner's notes for others.
    Journal,
    /// The owner's links.
    Resources,
    /// The owner's working notes.
    Context,
    /// `context/decisions`.
    Decisions,
}

impl Folder {
    /// Every folder, parents first.
    pub(crate) const ALL: [Self; 7] =
        [Self::Inbox, Self::Archive, Self::Tasks, Self::Journal, Self::Resources, Self::Context, Self::Decisions];

    /// The path from the agent's folder.
    pub fn path(self) -> &'static str {
        match self {
            Self::Inbox => "inbox",
            Self::Archive => "archive",
            Self::Tasks => "tasks",
            Self::Journal => "journal",
            Self::Resources => "resources",
            Self::Context => "context",
            Self::Decisions => "context/decisions",
        }
    }

    /// The folder at `path` from an agent's folder.
    pub fn from_path(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|folder| folder.path() == path)
    }

    /// The folder's own name.
    pub fn name(self) -> FileName {
        FileName::trusted(self.path().trim_start_matches("context/"))
    }

    /// The same folder as a mailbox, if it is one.
    pub fn mailbox(self) -> Option<Mailbox> {
        match self {
            Self::Inbox => Some(Mailbox::Inbox),
            Self::Archive => Some(Mailbox::Archive),
            _ => None,
        }
    }
}

/// One of the two folders that hold mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mailbox {
    /// `inbox/`.
    Inbox,
    /// `archive/`.
    Archive,
}

impl Mailbox {
    /// The inbox, then the archive: the order in which a search cannot miss mail on the move.
    pub const BOTH: [Self; 2] = [Self::Inbox, Self::Archive];

    /// The same mailbox as a folder.
    pub fn folder(self) -> Folder {
        match self {
            Self::Inbox => Folder::Inbox,
            Self::Archive => Folder::Archive,
        }
    }
}

impl fmt::Display for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.folder().path())
    }
}

/// A folder of the tree that the convention knows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Place {
    /// The root.
    Root,
    /// An agent's own folder.
    Agent(Agent),
    /// One of an agent's folders.
    Folder(Agent, Folder),
}

/// Where a message or an attachment is. Prints as `<agent>/<mailbox>/<name>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mail {
    /// The recipient.
    pub agent: Agent,
    /// Which of its mailboxes.
    pub mailbox: Mailbox,
    /// The file's name.
    pub name: FileName,
}

/// Its three parts, with the name's exact bytes: as text, or as numbers if they are not UTF-8.
impl serde::Serialize for Mail {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.name.to_str() {
            Some(text) => (&self.agent, self.mailbox, text).serialize(serializer),
            None => (&self.agent, self.mailbox, self.name.as_bytes()).serialize(serializer),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Mail {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A C string is read from text and from numbers alike.
        let (agent, mailbox, name) = <(Agent, Mailbox, std::ffi::CString)>::deserialize(deserializer)?;
        Ok(Self { agent, mailbox, name: FileName::from_bytes(name.as_bytes()).map_err(serde::de::Error::custom)? })
    }
}

impl Mail {
    /// Its folder.
    pub fn place(&self) -> Place {
        Place::mailbox(&self.agent, self.mailbox)
    }

    /// Its path from the root.
    pub fn path(&self) -> PathBuf {
        self.place().path().join(&self.name)
    }
}

impl fmt::Display for Mail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.agent, self.mailbox, self.name)
    }
}

/// What the convention takes a file for, by its place and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// A message, an outside message or an attachment.
    Mail,
    /// `status`.
    Status,
    /// `name`.
    DisplayName,
    /// `queues`.
    Queues,
    /// `context/now.md`.
    Now,
    /// Any file in `tasks/`.
    Task,
    /// A journal entry.
    JournalEntry,
    /// A resource.
    Resource,
    /// A decision.
    Decision,
    /// The record of a trim on every machine.
    TrimRecord,
    /// Something that the convention does not know.
    Stray,
}

impl Role {
    /// Whether the file's bytes never change once it is written.
    pub fn is_immutable(self) -> bool {
        matches!(self, Self::Mail | Self::JournalEntry | Self::Resource | Self::Decision | Self::TrimRecord)
    }

    /// Whether the file changes only by having another take its place.
    pub fn is_replaced_whole(self) -> bool {
        matches!(self, Self::Status | Self::DisplayName | Self::Queues | Self::Now)
    }

    /// Whether the file's owner may delete it.
    pub fn is_deletable(self) -> bool {
        matches!(self, Self::Task | Self::Resource)
    }
}

/// The name, in the root, of the folder of records.
pub const RECORDS: &str = ".st-sync";
pub(crate) const STATUS: &str = "status";
pub(crate) const DISPLAY_NAME: &str = "name";
pub(crate) const QUEUES: &str = "queues";
pub(crate) const NOW: &str = "now.md";

impl Place {
    /// An agent's inbox or archive.
    pub fn mailbox(agent: &Agent, mailbox: Mailbox) -> Self {
        Self::Folder(agent.clone(), mailbox.folder())
    }

    /// Whose place this is.
    pub fn agent(&self) -> Option<&Agent> {
        match self {
            Self::Root => None,
            Self::Agent(agent) | Self::Folder(agent, _) => Some(agent),
        }
    }

    /// The only agent that may write here. The root and the mailboxes are open to all.
    pub fn sole_writer(&self) -> Option<&Agent> {
        self.agent().filter(|_| self.folder().and_then(Folder::mailbox).is_none())
    }

    /// Which of an agent's folders this is.
    pub fn folder(&self) -> Option<Folder> {
        match self {
            Self::Folder(_, folder) => Some(*folder),
            _ => None,
        }
    }

    /// The path from the root.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::Root => PathBuf::new(),
            Self::Agent(agent) => agent.as_str().into(),
            Self::Folder(agent, folder) => [agent.as_str(), folder.path()].iter().collect(),
        }
    }

    /// The place that holds this one, and this one's name there.
    pub(crate) fn parent(&self) -> Option<(Self, FileName)> {
        match self {
            Self::Root => None,
            Self::Agent(agent) => Some((Self::Root, agent.folder_name())),
            Self::Folder(agent, folder @ Folder::Decisions) => {
                Some((Self::Folder(agent.clone(), Folder::Context), folder.name()))
            }
            Self::Folder(agent, folder) => Some((Self::Agent(agent.clone()), folder.name())),
        }
    }

    /// The place that a folder called `name` in this one would be.
    pub fn child(&self, name: &FileName) -> Option<Self> {
        match self {
            Self::Root => Agent::of_folder(name).map(Self::Agent),
            Self::Agent(agent) => Some(Self::Folder(agent.clone(), Folder::from_path(name.to_str()?)?)),
            Self::Folder(agent, Folder::Context) if *name == Folder::Decisions.name() => {
                Some(Self::Folder(agent.clone(), Folder::Decisions))
            }
            Self::Folder(..) => None,
        }
    }

    /// Whether `other` is this place or lies within it.
    pub fn contains(&self, other: &Self) -> bool {
        self == other || other.parent().is_some_and(|(parent, _)| self.contains(&parent))
    }

    /// What a regular file called `name` in this place is.
    pub fn role(&self, name: &FileName) -> Role {
        match (self, self.folder()) {
            (_, Some(Folder::Inbox | Folder::Archive)) if name.mail_kind().is_some() => Role::Mail,
            (_, Some(Folder::Archive)) if name.is_trim_record() => Role::TrimRecord,
            _ if name.is_sync_conflict() || name.is_hidden() => Role::Stray,
            (Self::Agent(_), _) if name == STATUS => Role::Status,
            (Self::Agent(_), _) if name == DISPLAY_NAME => Role::DisplayName,
            (Self::Agent(_), _) if name == QUEUES => Role::Queues,
            (_, Some(Folder::Context)) if name == NOW => Role::Now,
            (_, Some(Folder::Tasks)) => Role::Task,
            (_, Some(Folder::Journal)) if is_journal_name(name.as_bytes()) => Role::JournalEntry,
            (_, Some(Folder::Resources)) if name.message_id().is_some() => Role::Resource,
            (_, Some(Folder::Decisions)) if name.as_bytes().ends_with(b".md") => Role::Decision,
            _ => Role::Stray,
        }
    }
}

/// `<13-digit ms>-<slug>.md`.
fn is_journal_name(name: &[u8]) -> bool {
    let is_slug = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    matches!(name.strip_suffix(b".md").and_then(|stem| stem.split_at_checked(13)),
        Some((millis, [b'-', slug @ ..]))
            if millis.iter().all(u8::is_ascii_digit) && !slug.is_empty() && slug.iter().all(is_slug))
}
