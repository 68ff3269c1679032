//! The ways to break a rule. Each gives its rule and its errno, so that the reply and the log cannot disagree.

use std::path::PathBuf;

use rustix::io::Errno;
use smalltalk_store::header::Refusal;
use smalltalk_store::violations::Rule;
use smalltalk_store::{Agent, Error, Limit, Mail, MessageId};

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
    /// A list of queues that is too long.
    LongList,
    TooManyDrafts,
    /// The daemon itself may not write in that folder of the plain tree.
    Unwritable(Errno),
    UnknownCaller,
    FalseSender,
    /// Claiming or archiving in another agent's inbox, on a strict mount.
    PrivateInbox,
    /// Claiming or archiving, at a desk, in an inbox that another agent owns.
    OwnedInbox,
    /// Making an agent at a desk, or writing to one that is not there.
    NoSuchAgent(String),
    /// Writing to this agent or listing it as a queue, or working as it, when it has retired.
    Retired(Agent),
    /// Making, changing or removing the record of a retirement.
    RetirementRecord,
    /// The header names some who would get no copy. These are all who were meant.
    LeftOut(Vec<Agent>),
    /// A job cannot be sent as it is written.
    Job(Refusal),
    /// A reply's name fits no message, or these several.
    NoSuchParent(String, Vec<MessageId>),
    /// A reply has to find its own way, and its parent does not say who sent it.
    NobodyToAnswer(MessageId),
    /// Creating in an inbox a name that is archived, or else trimmed.
    DealtWith {
        is_archived: bool,
    },
    /// Attaching a file to a message that is in another agent's mailboxes, here.
    AttachedElsewhere(Mail),
    /// Changing a draft that went out under this path.
    AlreadySent(PathBuf),
    /// Writing another name to a desk's `.st/me`.
    AnothersName,
    TooManyPlaceholders,
    /// Finishing, renewing or ending a claim or a lock of this other agent.
    Held(Agent),
    /// Claiming or locking as nobody.
    UnknownHolder,
    /// Finishing or failing a job by a name that fits none, or several. The text says which.
    NoSuchJob(String),
    /// Ending or archiving a job whose state does not allow it. The text says why.
    JobState(String),
}

impl Breach {
    /// The breach that the store's refusal to end a job stands for. Any other error is given back.
    pub fn of_job(error: Error) -> Result<Self, Error> {
        match error {
            Error::Held(_, hold) => Ok(Self::Held(hold.holder)),
            Error::Missing(_) | Error::Ambiguous(..) | Error::NotFound(_) => Ok(Self::NoSuchJob(error.to_string())),
            Error::Refused(_) | Error::Conflict(_) => Ok(Self::JobState(error.to_string())),
            _ => Err(error),
        }
    }

    pub fn rule_and_errno(&self) -> (Rule, Errno) {
        match self {
            Self::Edit | Self::PartialWrite | Self::AlreadySent(_) | Self::DealtWith { .. } => {
                (Rule::Immutable, Errno::PERM)
            }
            Self::Delete => (Rule::NoDelete, Errno::PERM),
            Self::Move(_) | Self::CreateInArchive => (Rule::ArchiveOnlyRename, Errno::PERM),
            Self::DivergentTwin => (Rule::DivergentTwin, Errno::EXIST),
            Self::AgentName | Self::OwnName => (Rule::AgentName, Errno::INVAL),
            Self::StatusValue => (Rule::StatusValue, Errno::INVAL),
            Self::ResourceUrl => (Rule::ResourceUrl, Errno::INVAL),
            Self::NotOwner(_) | Self::UnknownDeleter | Self::PrivateInbox | Self::OwnedInbox | Self::Held(_) => {
                (Rule::OwnerOnly, Errno::ACCESS)
            }
            Self::Unreadable | Self::Layout | Self::AttachedElsewhere(_) => (Rule::Layout, Errno::PERM),
            Self::View | Self::ReadOnlyMount => (Rule::ReadOnlyView, Errno::ROFS),
            Self::TooLarge(_) | Self::LongList => (Rule::Limit, Errno::FBIG),
            Self::TooManyDrafts | Self::TooManyPlaceholders => (Rule::Limit, Errno::NOSPC),
            Self::Unfilled => (Rule::Undelivered, Errno::INVAL),
            Self::Unwritable(errno) => (Rule::Undelivered, *errno),
            Self::UnknownCaller | Self::Unseen | Self::UnknownHolder => (Rule::NoSender, Errno::ACCESS),
            Self::FalseSender | Self::AnothersName => (Rule::SenderMismatch, Errno::ACCESS),
            Self::NoSuchAgent(_) | Self::NobodyToAnswer(_) => (Rule::UnknownRecipient, Errno::PERM),
            Self::Retired(_) | Self::RetirementRecord => (Rule::Retired, Errno::PERM),
            Self::LeftOut(_) => (Rule::UnknownRecipient, Errno::INVAL),
            Self::Job(_) => (Rule::JobHeader, Errno::INVAL),
            Self::JobState(_) => (Rule::Undelivered, Errno::PERM),
            Self::NoSuchParent(..) | Self::NoSuchJob(_) => (Rule::UnknownParent, Errno::PERM),
        }
    }

    /// Whether the answer could change if the caller turns out to be someone else.
    pub fn is_about_the_caller(&self) -> bool {
        matches!(self, Self::NotOwner(_) | Self::UnknownCaller)
    }
}
