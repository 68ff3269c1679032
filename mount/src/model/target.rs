//! What a typed name asks for.

use serde::{Deserialize, Serialize};
use smalltalk_store::{Agent, FileName, Folder, Limit, Mail, Mailbox, MessageId, Place, Role};

use super::{Address, role_of};

/// Where a new file is bound.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Target {
    /// Nowhere, until it is renamed.
    Scratch,
    /// As scratch for a few quiet seconds, and then as this attachment.
    Doubtful(Box<Self>),
    /// Into the plain tree under this name, which an immutable file must not have already.
    Named(Role, FileName),
    /// Into one of its owner's folders, under a name chosen at delivery.
    Entry(Role),
    Letter(Letter),
    /// To the end of this job, once that has been looked up. Its address says how the job ends.
    Ending(Option<Mail>),
}

/// A message that gets a fresh id in each recipient's inbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub to: Vec<Agent>,
    pub reply_to: Option<MessageId>,
    /// Set if the file is not the text, but goes with the message under this name.
    pub attached: Option<FileName>,
    /// Whether it is a reply that was written beside a job, and so does not go to that queue's inbox.
    pub is_steered: bool,
    /// The recipient whose copy goes straight to its archive.
    pub filed_with: Option<Agent>,
    /// Those whom a reply to all leaves out, because they have retired.
    pub retired: Vec<Agent>,
}

/// What `re-[all-]<parent>.…` says at a desk. Only the tree can tell which message that is.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ReplyName {
    /// As it was typed: an id, its last six characters, or a slip.
    pub parent: String,
    pub to_all: bool,
    attached: Option<FileName>,
}

impl ReplyName {
    pub fn of(address: &Address) -> Option<Self> {
        let name = &address.name;
        let is_read = address.desk.is_some() && address.is_in_inbox() && (!name.is_scratch() || name.is_doubtful());
        let rest = name.as_bytes().strip_prefix(b"re-").filter(|_| is_read)?;
        let (to_all, rest) = rest.strip_prefix(b"all-").map_or((false, rest), |rest| (true, rest));
        let (parent, suffix) = rest.split_at(rest.iter().position(|byte| *byte == b'.')?);
        // A script may put more after a name that has its `.md` already.
        let suffix = suffix[1..].strip_prefix(b"md.").unwrap_or(&suffix[1..]);
        let is_reference = MessageId::parse(parent).is_some() || MessageId::is_made_rand6(parent);
        let attached =
            FileName::from_bytes(suffix).ok().filter(|_| is_reference && !suffix.eq_ignore_ascii_case(b"md"));
        // `re-index.py` is just a file.
        (attached.is_some() || name.markdown_stem().is_some()).then(|| Self {
            parent: String::from_utf8_lossy(parent).into(),
            to_all,
            attached,
        })
    }
}

impl Target {
    /// `None` if no reader would ever see a file of that name in that place. A [`ReplyName`] has yet
    /// to be looked up.
    pub fn of(address: &Address) -> Option<Self> {
        let Address { place, name, .. } = address;
        if address.verb.is_some() {
            return Some(if name.is_scratch() { Self::Scratch } else { Self::Ending(None) });
        }
        if role_of(place, name) == Role::Task {
            return Some(Self::Named(Role::Task, name.clone()));
        }
        let is_messages_own = name.family().is_some_and(|id| name.extends(&id.file_name()));
        if address.desk.is_some() && address.is_in_inbox() && name.is_doubtful() {
            let attachment = Self::of_finished(address).filter(|_| !is_messages_own || !name.is_scratch());
            return attachment.map(Self::in_doubt).or_else(|| name.is_scratch().then_some(Self::Scratch));
        }
        if name.is_scratch() { Some(Self::Scratch) } else { Self::of_finished(address) }
    }

    fn of_finished(address: &Address) -> Option<Self> {
        let Address { place, name, .. } = address;
        let stem = name.markdown_stem();
        let exact = stem.and_then(MessageId::parse).map(MessageId::file_name);
        let entry = |role| stem.map(|_| Self::Entry(role));
        // Each of a group's copies needs an id of its own.
        let mail = |name| address.group.is_none().then_some(Self::Named(Role::Mail, name));
        match (place.folder(), place.role(name), exact) {
            (Some(Folder::Inbox), _, Some(exact)) => mail(exact),
            (Some(Folder::Inbox), ..) if name.is_attachment() => mail(name.clone()),
            (Some(Folder::Inbox), ..) => Letter::of(address).map(Self::Letter),
            (Some(Folder::Resources), _, Some(exact)) => Some(Self::Named(Role::Resource, exact)),
            (Some(Folder::Resources), ..) => entry(Role::Resource),
            (Some(Folder::Decisions), _, Some(exact)) => Some(Self::Named(Role::Decision, exact)),
            (Some(Folder::Decisions), ..) => entry(Role::Decision),
            (Some(Folder::Journal), Role::Stray, _) => entry(Role::JournalEntry),
            (_, Role::Stray | Role::Mail | Role::TrimRecord, _) => None,
            (_, role, _) => Some(Self::Named(role, name.clone())),
        }
    }

    /// Makes it wait a few quiet seconds.
    pub fn in_doubt(self) -> Self {
        Self::Doubtful(Box::new(self.settled()))
    }

    /// What it is once no doubt is left.
    pub fn settled(self) -> Self {
        if let Self::Doubtful(target) = self { *target } else { self }
    }

    /// Whether its writer may go on to rename it, so that its close does not send it.
    pub fn is_provisional(&self) -> bool {
        matches!(self, Self::Scratch | Self::Doubtful(_))
    }

    pub fn role(&self) -> Option<Role> {
        match self {
            Self::Scratch | Self::Ending(_) => None,
            Self::Doubtful(target) => target.role(),
            Self::Named(role, _) | Self::Entry(role) => Some(*role),
            Self::Letter(_) => Some(Role::Mail),
        }
    }

    /// The folders that it goes to from `address`.
    pub fn places(&self, address: &Address) -> Vec<Place> {
        match self {
            Self::Letter(letter) => letter.to.iter().map(|agent| letter.place_with(agent)).collect(),
            Self::Doubtful(target) => target.places(address),
            Self::Ending(Some(job)) => Mailbox::BOTH.map(|mailbox| Place::mailbox(&job.agent, mailbox)).into(),
            _ if address.verb.is_some() => Vec::new(),
            _ => vec![address.place.clone()],
        }
    }

    /// Whether it takes the place of a file, rather than being written once.
    pub fn replaces(&self) -> bool {
        self.role().is_some_and(|role| !role.is_immutable())
    }

    pub fn is_attachment(&self) -> bool {
        match self {
            Self::Named(Role::Mail, name) => name.is_attachment(),
            Self::Letter(letter) => letter.attached.is_some(),
            Self::Doubtful(_) => true,
            _ => false,
        }
    }

    /// The job that it ends.
    pub fn job(&self) -> Option<&Mail> {
        if let Self::Ending(job) = self { job.as_ref() } else { None }
    }

    pub fn is_message(&self) -> bool {
        self.role() == Some(Role::Mail) && !self.is_attachment()
    }

    pub fn limit(&self) -> Limit {
        if *self == Self::Scratch || self.is_attachment() { Limit::Attachment } else { Limit::Message }
    }
}

impl Letter {
    fn of(address: &Address) -> Option<Self> {
        let name = &address.name;
        let stem = name.markdown_stem();
        // This is a message or a reply whose `.md` was forgotten.
        let is_slip =
            MessageId::parse(name.as_bytes()).is_some() || name.as_bytes().starts_with(b"re-") && !name.contains(b".");
        let attached = match ReplyName::of(address) {
            Some(reply) => reply.attached,
            None if stem.is_some() => None,
            None => Some(Some(name.clone()).filter(|_| address.desk.is_some() && !is_slip)?),
        };
        let fits = |name: &FileName| MessageId::PLACEHOLDER.attachment_name(name.as_bytes()).is_ok();
        attached.as_ref().is_none_or(fits).then(|| Self {
            to: address.owners(),
            reply_to: stem.and_then(parent_in),
            attached,
            is_steered: false,
            filed_with: None,
            retired: Vec::new(),
        })
    }

    fn place_with(&self, agent: &Agent) -> Place {
        Place::mailbox(agent, if self.filed_with.as_ref() == Some(agent) { Mailbox::Archive } else { Mailbox::Inbox })
    }
}

/// The id in `re-<id>`, also where a script put `.md` after a name that had one.
fn parent_in(stem: &[u8]) -> Option<MessageId> {
    let parent = stem.strip_prefix(b"re-")?;
    MessageId::parse(parent.strip_suffix(b".md").unwrap_or(parent))
}
