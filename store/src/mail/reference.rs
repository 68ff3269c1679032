//! The ways in which people name a message, and finding the one that they mean.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Component, Path};

use super::{Mail, Message, Standing};
use crate::{Agent, Error, FileName, Mailbox, MessageId, Result, Store};

/// A message as someone named it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    /// Its file name, or its id.
    Name(FileName),
    /// A path to it, in the plain tree or a mount.
    Path {
        /// The last part.
        name: FileName,
        /// The recipient, if the path shows it.
        owner: Option<Agent>,
    },
    /// The last six characters of its id.
    Rand6(String),
}

impl Reference {
    /// Reads a reference. A path is only ever a name for mail in the tree; it is never opened.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self> {
        let text = text.as_ref();
        let bytes = text.as_encoded_bytes();
        let reference = if bytes.contains(&b'/') {
            Self::from_path(Path::new(text))
        } else if bytes.len() == 6 && bytes.iter().all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase()) {
            Some(Self::Rand6(text.to_string_lossy().into()))
        } else {
            message_name(text).map(Self::Name)
        };
        reference.ok_or_else(|| Error::InvalidFileName(text.to_string_lossy().into()))
    }

    fn from_path(path: &Path) -> Option<Self> {
        let name = message_name(path.file_name()?)?;
        let folder = match path.parent()?.canonicalize() {
            Ok(folder) => folder,
            Err(_) if path.components().any(|part| part == Component::ParentDir) => return None,
            // Such as `bob/inbox/<file>`, which is how the mount and the logs name mail.
            Err(_) => path.parent()?.to_owned(),
        };
        let mut parts = folder.iter().rev().map(|part| part.to_str().unwrap_or_default());
        let agent = |part: &str| Agent::new(part.trim_start_matches('@')).ok();
        match (parts.next()?, parts.next()) {
            ("inbox" | "archive", owner) => Some(Self::Path { name, owner: owner.and_then(agent) }),
            (owner, Some("unread")) => Some(Self::Path { name, owner: agent(owner) }),
            _ => (name.message_id().is_some() && path.symlink_metadata().is_ok())
                .then_some(Self::Path { name, owner: None }),
        }
    }
}

fn message_name(text: &OsStr) -> Option<FileName> {
    let id = MessageId::parse(text.as_encoded_bytes());
    id.map(MessageId::file_name).or_else(|| FileName::new(text).ok().filter(FileName::is_message))
}

impl Store {
    /// The file name that `reference` stands for. A `rand6` must match exactly one id, in the
    /// mailboxes of `within` or else of every agent; any other form need not exist.
    pub fn resolve(&self, reference: &Reference, within: Option<&Agent>) -> Result<FileName> {
        let rand6 = match reference {
            Reference::Name(name) | Reference::Path { name, .. } => {
                return Ok(within.and_then(|agent| self.printed_as(agent, name)).unwrap_or_else(|| name.clone()));
            }
            Reference::Rand6(rand6) => rand6,
        };
        let mut found = self.mail_ending_in(rand6, within)?;
        found.sort_by(|a, b| a.name.cmp(&b.name));
        found.dedup_by(|a, b| a.name == b.name);
        match &found[..] {
            [] => Err(Error::NoSuchRand6(rand6.clone())),
            [only] => Ok(only.name.clone()),
            _ => Err(Error::Ambiguous(rand6.clone(), found)),
        }
    }

    pub(crate) fn search_for_ending(&self, rand6: &str, within: Option<&Agent>) -> Result<Vec<Mail>> {
        let ending = format!("-{rand6}.md");
        let mut found = Vec::new();
        for agent in within.map_or_else(|| self.agent_folders(), |agent| Ok(vec![agent.clone()]))? {
            let Ok(mailboxes) = self.mailboxes(&agent) else { continue };
            for (mailbox, dir) in Mailbox::BOTH.into_iter().filter_map(|one| Some((one, mailboxes.dir(one)?))) {
                let _ = dir.for_each(|name, _| {
                    if name.as_bytes().ends_with(ending.as_bytes())
                        && name.message_id().is_some()
                        && mailboxes.standing(mailbox, &name).is_ok_and(Standing::counts)
                    {
                        found.push(Mail { agent: agent.clone(), mailbox, name });
                    }
                });
            }
        }
        Ok(found)
    }

    /// The one outside message whose name is printed as `shown`, which has spaces for control
    /// characters and U+FFFD for what is not UTF-8.
    fn printed_as(&self, agent: &Agent, shown: &FileName) -> Option<FileName> {
        let text = shown.to_str().filter(|text| text.contains([' ', char::REPLACEMENT_CHARACTER]))?;
        let (mailboxes, mut found) = (self.mailboxes(agent).ok()?, BTreeSet::new());
        for mailbox in Mailbox::BOTH {
            let _ = mailboxes.walk(mailbox, |name, _| {
                if name.message_id().is_none() && (name.to_string() == text || name.to_string_lossy() == text) {
                    found.insert(name);
                }
            });
        }
        found.pop_first().filter(|_| found.is_empty())
    }

    /// Like [`resolve`](Self::resolve) over every agent, where an outside message will not do.
    pub fn resolve_id(&self, reference: &Reference) -> Result<MessageId> {
        let name = self.resolve(reference, None)?;
        name.message_id().ok_or_else(|| name.invalid())
    }

    /// Opens a message wherever it is: with `near`, else in others' archives, else in their inboxes.
    pub fn locate(&self, name: &FileName, near: Option<&Agent>) -> Result<Message> {
        self.locate_among(name, near, || self.possible_recipients(name))
    }

    /// Opens a message that is with `near`, or else with one of `others`.
    pub(crate) fn locate_among(
        &self,
        name: &FileName,
        near: Option<&Agent>,
        others: impl FnOnce() -> Result<Vec<Agent>>,
    ) -> Result<Message> {
        let open = |agent: &Agent, mailbox| {
            let mailboxes = self.mailboxes(agent)?;
            if mailboxes.standing(mailbox, name)?.counts() { mailboxes.open(mailbox, name) } else { Ok(None) }
        };
        for (agent, mailbox) in near.into_iter().flat_map(|agent| Mailbox::BOTH.map(|mailbox| (agent, mailbox))) {
            if let Some(message) = open(agent, mailbox)? {
                return Ok(message);
            }
        }
        let agents = others()?;
        // The archives come again last, in case the message moves there meanwhile.
        let found = [Mailbox::Archive, Mailbox::Inbox, Mailbox::Archive]
            .into_iter()
            .find_map(|mailbox| agents.iter().find_map(|agent| open(agent, mailbox).ok()?));
        found.ok_or_else(|| Error::NotFound(name.clone()))
    }
}
