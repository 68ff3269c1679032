//! The ways to break a rule. Each gives its rule and its errno, so that the reply and the log cannot disagree.

use rustix::io::Errno;
use smalltalk_store::violations::Rule;
use smalltalk_store::{Agent, Limit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Breach {
    /// Changing a file that is written once.
    Edit,
    /// Changing part of a file that is replaced whole.
    PartialWrite,
    /// Closing a text that was lengthened by a truncation, and never filled.
    Unfilled,
    Delete,
    /// Moving mail anywhere but to its archive; here towards this agent's folders.
    Move(Option<Agent>),
    CreateInArchive,
    DivergentTwin,
    AgentName,
    /// Writing something other than an agent's name to `.st/me`.
    OwnName,
    /// Writing to `.st/me` from another PID namespace.
    Unseen,
    StatusValue,
    ResourceUrl,
    NotOwner(Agent),
    UnknownDeleter,
    /// Making a file that no reader would ever see.
    Unreadable,
    Layout,
    View,
    ReadOnlyMount,
    TooLarge(Limit),
    TooManyDrafts,
    /// The daemon itself may not write in that folder of the plain tree.
    Unwritable(Errno),
    UnknownCaller,
    FalseSender,
    PrivateInbox,
}

impl Breach {
    pub fn rule_and_errno(&self) -> (Rule, Errno) {
        match self {
            Self::Edit | Self::PartialWrite => (Rule::Immutable, Errno::PERM),
            Self::Delete => (Rule::NoDelete, Errno::PERM),
            Self::Move(_) | Self::CreateInArchive => (Rule::ArchiveOnlyRename, Errno::PERM),
            Self::DivergentTwin => (Rule::DivergentTwin, Errno::EXIST),
            Self::AgentName | Self::OwnName => (Rule::AgentName, Errno::INVAL),
            Self::StatusValue => (Rule::StatusValue, Errno::INVAL),
            Self::ResourceUrl => (Rule::ResourceUrl, Errno::INVAL),
            Self::NotOwner(_) | Self::UnknownDeleter | Self::PrivateInbox => (Rule::OwnerOnly, Errno::ACCESS),
            Self::Unreadable | Self::Layout => (Rule::Layout, Errno::PERM),
            Self::View | Self::ReadOnlyMount => (Rule::ReadOnlyView, Errno::ROFS),
            Self::TooLarge(_) => (Rule::Limit, Errno::FBIG),
            Self::TooManyDrafts => (Rule::Limit, Errno::NOSPC),
            Self::Unfilled => (Rule::Undelivered, Errno::INVAL),
            Self::Unwritable(errno) => (Rule::Undelivered, *errno),
            Self::UnknownCaller | Self::Unseen => (Rule::NoSender, Errno::ACCESS),
            Self::FalseSender => (Rule::SenderMismatch, Errno::ACCESS),
        }
    }

    /// Whether the answer could change if the caller turns out to be someone else.
    pub fn is_about_the_caller(&self) -> bool {
        matches!(self, Self::NotOwner(_) | Self::UnknownCaller)
    }
}
