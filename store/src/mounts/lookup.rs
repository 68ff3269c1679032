//! Asking a mount where some mail is, to spare going through the tree.

use std::time::{Duration, Instant};

use super::socket::read_by;
use crate::{Agent, FileName, Folder, Mail, MessageId, Store};

const PATIENCE: Duration = Duration::from_millis(100);

/// Some mail that a mount can find at once. A mount that cannot says nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lookup {
    /// Every copy of a message and of its attachments.
    Family(MessageId),
    /// The direct replies to a message.
    Replies(MessageId),
    /// Every copy of the messages whose id ends in these six characters.
    Ending(String),
    /// Every copy of the messages from an agent.
    SentBy(Agent),
    /// Whether an agent has itself sent mail. The answer lists none, and leaves one out if so.
    HasSent(Agent),
    /// The first so many messages that wait in an inbox, the urgent first, and then their attachments.
    Waiting(Agent, usize),
    /// The oldest few messages in an inbox, and their attachments.
    Oldest(Agent),
    /// The first few jobs in a queue that could be claimed.
    Jobs(Agent),
    /// All the trim records in an archive.
    TrimRecords(Agent),
    /// What [`NewestArchived`](crate::overview::NewestArchived) finds.
    NewestArchived,
    /// One copy of the newest message that each agent sent itself.
    LastSent,
}

/// The answer to a [`Lookup`]. Any of it may have moved since.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sightings {
    /// What was found.
    pub mail: Vec<Mail>,
    /// How many messages are left out.
    pub left: usize,
}

impl Lookup {
    /// Whether a thread [`Index`](crate::threads::Index) answers it.
    pub fn is_for_index(&self) -> bool {
        matches!(
            self,
            Self::Family(_) | Self::Replies(_) | Self::Ending(_) | Self::SentBy(_) | Self::HasSent(_) | Self::LastSent
        )
    }

    /// Reads a client's line.
    pub fn parse(line: &str) -> Option<Self> {
        match line.strip_suffix('\n')?.split(' ').collect::<Vec<_>>()[..] {
            ["family", id] => MessageId::parse(id).map(Self::Family),
            ["replies", id] => MessageId::parse(id).map(Self::Replies),
            ["ending", rand6] => Some(Self::Ending(rand6.into())),
            ["sent-by", agent] => Agent::new(agent).ok().map(Self::SentBy),
            ["has-sent", agent] => Agent::new(agent).ok().map(Self::HasSent),
            ["waiting", agent, most] => Some(Self::Waiting(Agent::new(agent).ok()?, most.parse().ok()?)),
            ["oldest", agent] => Agent::new(agent).ok().map(Self::Oldest),
            ["jobs", agent] => Agent::new(agent).ok().map(Self::Jobs),
            ["trim-records", agent] => Agent::new(agent).ok().map(Self::TrimRecords),
            ["last-sent"] => Some(Self::LastSent),
            ["newest-archived"] => Some(Self::NewestArchived),
            _ => None,
        }
    }

    fn line(&self) -> String {
        match self {
            Self::Family(id) => format!("family {id}\n"),
            Self::Replies(id) => format!("replies {id}\n"),
            Self::Ending(rand6) => format!("ending {rand6}\n"),
            Self::SentBy(agent) => format!("sent-by {agent}\n"),
            Self::HasSent(agent) => format!("has-sent {agent}\n"),
            Self::Waiting(agent, most) => format!("waiting {agent} {most}\n"),
            Self::Oldest(agent) => format!("oldest {agent}\n"),
            Self::Jobs(agent) => format!("jobs {agent}\n"),
            Self::TrimRecords(agent) => format!("trim-records {agent}\n"),
            Self::LastSent => "last-sent\n".into(),
            Self::NewestArchived => "newest-archived\n".into(),
        }
    }
}

impl Sightings {
    /// This mail, and how many messages are `left` out.
    pub fn new(mail: Vec<Mail>, left: usize) -> Self {
        Self { mail, left }
    }

    /// As a mount sends it: each path and a NUL, and then a last line to show that none is missing.
    pub fn encode(&self) -> Vec<u8> {
        let paths = self.mail.iter().flat_map(|mail| [mail.path().into_os_string().into_encoded_bytes(), vec![0]]);
        paths.flatten().chain(format!("left {}\n", self.left).bytes()).collect()
    }

    fn decode(answer: &[u8]) -> Option<Self> {
        let mut parts = answer.split(|byte| *byte == 0);
        let left = str::from_utf8(parts.next_back()?).ok()?.strip_prefix("left ")?.strip_suffix('\n')?.parse().ok()?;
        let mail = parts.map(|path| {
            let mut names = path.split(|byte| *byte == b'/');
            let agent = Agent::new(str::from_utf8(names.next()?).ok()?).ok()?;
            let mailbox = Folder::from_path(str::from_utf8(names.next()?).ok()?)?.mailbox()?;
            Some(Mail { agent, mailbox, name: FileName::from_bytes(names.next()?).ok()? })
        });
        Some(Self { mail: mail.collect::<Option<_>>()?, left })
    }
}

impl Store {
    /// The first answer of a mount of this tree.
    pub(crate) fn look_up(&self, lookup: &Lookup) -> Option<Sightings> {
        let (mut streams, deadline) = (self.ask_each(&lookup.line()), Instant::now() + PATIENCE);
        streams.iter_mut().find_map(|stream| Sightings::decode(&read_by(stream, deadline, u64::MAX)?))
    }

    /// The names in that answer.
    pub(crate) fn look_up_names(&self, lookup: &Lookup) -> Option<Vec<FileName>> {
        Some(self.look_up(lookup)?.mail.into_iter().map(|mail| mail.name).collect())
    }

    /// The agents that hold the message `name`, in order, if a mount knows of any.
    pub(crate) fn known_holders(&self, name: &FileName) -> Option<Vec<Agent>> {
        let copies = self.look_up(&Lookup::Family(name.message_id()?))?.mail.into_iter();
        let holders: Vec<_> = copies.filter(|mail| mail.name == *name).map(|mail| mail.agent).collect();
        (!holders.is_empty()).then_some(holders)
    }
}
