//! Messages as listings and JSON show them.

use serde::Serialize;

use super::{Listing, Mail, Mailboxes, Message, OUTSIDE};
use crate::header::{BodyText, IN_REPLY_TO};
use crate::{Agent, FileName, Header, Mailbox, MessageId, Priority, Result, Store, unix_millis};

/// What is known of a message without its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// The file's name.
    pub filename: FileName,
    /// The send time, in Unix milliseconds.
    pub ts: u64,
    /// The `from` text, or [`OUTSIDE`].
    pub from: Option<String>,
    /// The subject.
    pub subject: Option<String>,
    /// The `in-reply-to` text.
    pub in_reply_to: Option<String>,
    /// The tags.
    pub tags: Vec<String>,
    /// The priority.
    pub priority: Option<Priority>,
}

impl Envelope {
    fn new(name: &FileName, ts: u64, header: Option<&Header>) -> Self {
        let from = if name.message_id().is_some() { header.and_then(Header::from) } else { Some(OUTSIDE) };
        Self {
            filename: name.clone(),
            ts,
            from: from.map(String::from),
            subject: header.and_then(Header::subject).map(String::from),
            in_reply_to: header.and_then(|header| header.get(IN_REPLY_TO)).map(String::from),
            tags: header.map(|header| header.tags().to_vec()).unwrap_or_default(),
            priority: header.and_then(Header::priority),
        }
    }
}

/// A whole message and its place, for serialising. The body is streamed.
#[derive(Debug, Serialize)]
pub struct Located<'a> {
    filename: &'a FileName,
    identity: &'a Agent,
    folder: Mailbox,
    message: Contents<'a>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Contents<'a> {
    from: &'a str,
    body: BodyText<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_reply_to: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Priority>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<&'a FileName>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cc: Vec<Agent>,
}

impl<'a> Located<'a> {
    /// Names these as its [attachments](Mailboxes::locate_attachments).
    #[must_use]
    pub fn with_attachments(mut self, attachments: &'a [Mail]) -> Self {
        self.message.attachments = attachments.iter().map(|mail| &mail.name).collect();
        self
    }
}

impl Message {
    /// Its envelope.
    pub fn envelope(&self) -> Envelope {
        Envelope::new(&self.mail.name, self.millis(), self.header())
    }

    /// The form in which `st message read --json` and the MCP tools give it.
    pub fn located(&self) -> Located<'_> {
        let header = self.header();
        let message = Contents {
            from: self.from().unwrap_or_default(),
            body: BodyText(&self.document),
            subject: self.subject(),
            in_reply_to: header.and_then(|header| header.get(IN_REPLY_TO)),
            tags: header.map(Header::tags).unwrap_or_default(),
            priority: header.and_then(Header::priority),
            attachments: Vec::new(),
            cc: header.map(Header::cc).unwrap_or_default(),
        };
        Located { filename: &self.mail.name, identity: &self.mail.agent, folder: self.mail.mailbox, message }
    }
}

impl Store {
    /// The [envelope](Mailboxes::envelope) of mail that was seen at `mail`.
    pub fn envelope(&self, mail: &Mail) -> Envelope {
        match self.mailboxes(&mail.agent) {
            Ok(mailboxes) => mailboxes.envelope(mail.mailbox, &mail.name),
            Err(_) => Envelope::new(&mail.name, mail.name.family().map_or(0, MessageId::millis), None),
        }
    }
}

impl Mailboxes {
    /// The send time of a listed file: from its name, or else its mtime.
    pub fn millis(&self, mailbox: Mailbox, name: &FileName) -> u64 {
        let modified = || Some(unix_millis(self.dir(mailbox)?.stat(name).ok()??.modified));
        name.family().map(|id| id.millis()).or_else(modified).unwrap_or(0)
    }

    /// The envelope of a listed message. One that cannot be read shows what its name says.
    pub fn envelope(&self, mailbox: Mailbox, name: &FileName) -> Envelope {
        // It may have been archived since it was listed.
        let message = [mailbox, Mailbox::Archive].into_iter().find_map(|mailbox| self.open(mailbox, name).transpose());
        match message {
            Some(Ok(message)) => message.envelope(),
            _ => Envelope::new(name, self.millis(mailbox, name), None),
        }
    }

    /// Like [`list`](Self::list), and deletes the twins that it meets where it can.
    pub fn list_and_sweep(&self, mailbox: Mailbox) -> Result<Listing> {
        let mut listing = self.list(mailbox)?;
        listing.redundant.retain(|name| self.discard(mailbox, name).is_err());
        Ok(listing)
    }

    /// The messages sent at `since` or later, and by `from`, in name order. Sweeps as it lists.
    pub fn select(&self, mailbox: Mailbox, since: Option<u64>, from: Option<&str>) -> Result<Vec<FileName>> {
        let mut names = self.list_and_sweep(mailbox)?.messages;
        names.retain(|name| {
            since.is_none_or(|since| self.millis(mailbox, name) >= since)
                && from.is_none_or(|from| self.envelope(mailbox, name).from.as_deref() == Some(from))
        });
        Ok(names)
    }

    /// The attachments whose message is not in the same mailbox, in name order. Sweeps as it lists.
    pub fn orphans(&self, mailbox: Mailbox, since: Option<u64>) -> Result<Vec<FileName>> {
        let Listing { messages, mut attachments, .. } = self.list_and_sweep(mailbox)?;
        let is_wanted = |id: MessageId| Some(id.millis()) >= since && messages.binary_search(&id.file_name()).is_err();
        attachments.retain(|file| file.family().is_some_and(is_wanted));
        Ok(attachments)
    }
}
