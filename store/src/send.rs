//! Sending a message from a command: its text and its flags, with no regard to who may send what.
//!
//! A text that begins with a header of its own keeps it, as it does in a mount, and the flags outrank it. One whose
//! `from` names someone else is forwarded mail, and all of it is body.

use crate::compose::{Attachment, Flags, Heading, Text};
use crate::header::check_body;
use crate::publish::{Naming, Shipment};
use crate::{Agent, Dir, Error, Header, Limit, MessageId, Priority, Result, Staged, Store};

/// How much of a text that arrives piece by piece is kept in memory.
const IN_MEMORY: u64 = 1 << 20;

/// A message to send.
#[derive(Debug)]
pub struct Outgoing {
    /// The sender.
    pub from: Agent,
    /// The subject. An empty one leaves the message with none.
    pub subject: Option<String>,
    /// The message that this answers. It need not exist.
    pub in_reply_to: Option<MessageId>,
    /// The tags.
    pub tags: Vec<String>,
    /// The priority.
    pub priority: Option<Priority>,
    /// The short name that makes it a job.
    pub job: Option<String>,
    /// What it waits for: the names of its sender's jobs, or messages. Each may be a list, such as `a, b`.
    pub after: Vec<String>,
    /// The text. It gains a final newline if it has none.
    pub body: Body,
}

/// The text of an [`Outgoing`].
#[derive(Debug)]
pub enum Body {
    /// It is in memory.
    Bytes(Vec<u8>),
    /// It is in a file that goes when this does, and has this size.
    Spilled(Staged, u64),
}

impl Body {
    /// Appends `bytes`. A text that outgrows memory moves to a file in the folder that `folder` gives.
    pub(crate) fn push(&mut self, bytes: &[u8], folder: impl FnOnce() -> Result<Dir>) -> Result<()> {
        let size = self.text().size() + bytes.len() as u64;
        Limit::Message.check(size)?;
        match self {
            Self::Bytes(start) if size <= IN_MEMORY => start.extend(bytes),
            Self::Bytes(start) => {
                let mut file = Staged::new(&folder()?)?;
                file.write(start).and_then(|()| file.write(bytes))?;
                *self = Self::Spilled(file, size);
            }
            Self::Spilled(file, written) => file.write(bytes).map(|()| *written = size)?,
        }
        Ok(())
    }

    /// As much of it as could hold a header, as text.
    pub fn start(&self) -> std::io::Result<String> {
        Ok(crate::header::decode_text(&self.text().head()?.0).into_owned())
    }

    pub(crate) fn text(&self) -> Text<'_> {
        match self {
            Self::Bytes(bytes) => Text::Bytes(bytes),
            Self::Spilled(file, size) => Text::File(file.file(), *size),
        }
    }
}

impl Outgoing {
    /// A message with only a sender and a text.
    pub fn new(from: Agent, body: impl Into<Vec<u8>>) -> Self {
        let body = Body::Bytes(body.into());
        Self {
            from,
            subject: None,
            in_reply_to: None,
            tags: Vec::new(),
            priority: None,
            job: None,
            after: Vec::new(),
            body,
        }
    }

    pub(crate) fn heading(&self) -> Heading {
        let flags = Flags {
            subject: self.subject.clone(),
            in_reply_to: self.in_reply_to,
            tags: self.tags.clone(),
            priority: self.priority,
            job: self.job.clone(),
            after: self.after.clone(),
        };
        Heading { author: Some(self.from.clone()), flags: Some(flags), ..Heading::default() }
    }
}

impl Store {
    /// Delivers `message` to `to`'s inbox, which is made if need be.
    pub fn send(&self, to: &Agent, message: &Outgoing) -> Result<MessageId> {
        self.check_active(to)?;
        let heading = message.heading();
        self.check_text(message, &heading, &[std::slice::from_ref(to)])?;
        self.send_copy(to, &heading, message.body.text(), &[])
    }

    /// The text's own header with the message's `job` and `after`, unless these could not be sent.
    pub(crate) fn check_job(&self, message: &Outgoing) -> Result<Header> {
        let (start, head) =
            message.body.text().head().map_err(|cause| Error::io("read a draft for", self.root(), cause))?;
        let heading = message.heading();
        let (mut header, replaced) = heading.own_header(&head);
        heading.flags.inspect(|flags| flags.set_job_keys(&mut header));
        header.check_job_keys(false)?;
        check_body(start.get(replaced..).unwrap_or_default(), Some(&message.from), true).transpose()?;
        Ok(header)
    }

    /// Refuses a text that is empty or too large, or whose header names an agent that one of `groups` lacks.
    pub(crate) fn check_text(&self, message: &Outgoing, heading: &Heading, groups: &[&[Agent]]) -> Result<()> {
        let text = message.body.text();
        if text.size() == 0 {
            return Err(Error::EmptyBody);
        }
        let unreadable = |cause| Error::io("read a draft for", self.root(), cause);
        let (header, replaced) = heading.own_header(&text.head().map_err(unreadable)?.1);
        for group in groups {
            let left_out = self.left_out(&header, &message.from, group);
            if let Some(first) = left_out.first() {
                let all: Vec<_> = group.iter().chain(&left_out).map(Agent::as_str).collect();
                return Err(Error::Invalid(format!(
                    "the text's header names {first} in `to` or `cc`, but {first} would get no copy of this message; \
                     take that line out, or send it to {} as a group (--group)",
                    all.join(",")
                )));
            }
        }
        // The later copies of a group have the longer header.
        let longest = Heading { copy_of: Some(MessageId::PLACEHOLDER), ..heading.clone() }.complete(self, header);
        let newline = u64::from(!text.ends_in_newline().map_err(unreadable)?);
        Limit::Message.check(longest.render()?.len() as u64 + text.size() - replaced as u64 + newline)
    }

    /// Delivers `to`'s copy with its attachments: all of it, or on an error none of it.
    pub(crate) fn send_copy(
        &self,
        to: &Agent,
        heading: &Heading,
        text: Text,
        files: &[Attachment],
    ) -> Result<MessageId> {
        let parcels = heading.parcels(&[(to.clone(), MessageId::PLACEHOLDER)], files, None)?;
        let (_, name) =
            self.publish_one(Shipment { parcels: &parcels, text, attachments: files, naming: Naming::Fresh })?;
        name.message_id().ok_or_else(|| name.invalid())
    }
}
