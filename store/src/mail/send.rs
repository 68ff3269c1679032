//! Sending a message, with its attachments in place before it appears.

use std::io::Read;

use rustix::io::Errno;

use super::Body;
use crate::header::{PRIORITY, Priority, SUBJECT};
use crate::{Agent, Dir, Error, FileName, Header, Limit, Mailbox, MessageId, Place, Result, Staged, Store};

/// A message to send.
#[derive(Clone, Debug)]
pub struct Outgoing {
    /// The sender.
    pub from: Agent,
    /// The subject.
    pub subject: Option<String>,
    /// The message that this answers. It need not exist.
    pub in_reply_to: Option<MessageId>,
    /// The tags.
    pub tags: Vec<String>,
    /// The priority.
    pub priority: Option<Priority>,
    /// The body. It gains a final newline if it has none.
    pub body: Vec<u8>,
}

/// A file to send along with a message.
pub struct Attachment<'a> {
    /// What follows `<id>.` in its name.
    pub suffix: FileName,
    /// Its bytes, which are streamed.
    pub source: Box<dyn Read + 'a>,
}

impl Outgoing {
    /// A message with only a sender and a body.
    pub fn new(from: Agent, body: impl Into<Vec<u8>>) -> Self {
        Self { from, subject: None, in_reply_to: None, tags: Vec::new(), priority: None, body: body.into() }
    }

    /// The file's bytes, or the reason why the message cannot be sent.
    pub fn render(&self) -> Result<Vec<u8>> {
        let (body, mut bytes) = (Body::new(&self.body), Vec::new());
        body.write_after(&self.header(&body, &[], None)?, &mut bytes)
            .map_err(|cause| Error::Invalid(cause.to_string()))?;
        Ok(bytes)
    }

    /// Fails if the message cannot be sent with `body` in place of its own.
    pub fn check(&self, body: &Body<'_>) -> Result<()> {
        self.header(body, &[], None).map(drop)
    }

    /// The header of one copy of a message to `group`, unless that is empty.
    pub(super) fn header(&self, body: &Body<'_>, group: &[Agent], first: Option<MessageId>) -> Result<String> {
        if body.size() == 0 {
            return Err(Error::EmptyBody);
        }
        let mut header = Header::default();
        header
            .set_from(&self.from)
            .set(SUBJECT, self.subject.as_deref().unwrap_or_default())
            .set_parent(self.in_reply_to)
            .set_tags(&self.tags)
            .set(PRIORITY, self.priority.map(Priority::as_str).unwrap_or_default());
        if !group.is_empty() {
            header.set_group(group, first);
        }
        let header = header.render()?;
        Limit::Message.check(header.len() as u64 + body.size())?;
        Ok(header)
    }
}

impl Store {
    /// Delivers `message` to `to`'s inbox, which is made if need be.
    pub fn send(&self, to: &Agent, message: &Outgoing) -> Result<MessageId> {
        self.send_with(to, message, Vec::new())
    }

    /// Delivers a message with attachments: all of it, or on an error none of it.
    pub fn send_with(&self, to: &Agent, message: &Outgoing, attachments: Vec<Attachment<'_>>) -> Result<MessageId> {
        self.mailing_of(message, Body::new(&message.body), std::slice::from_ref(to), false)?.send(to, attachments)
    }

    pub(super) fn deliver(
        &self,
        to: &Agent,
        header: &str,
        body: &Body<'_>,
        attachments: Vec<Attachment<'_>>,
    ) -> Result<MessageId> {
        let sample = MessageId::random_at(0)?;
        attachments.iter().try_for_each(|file| sample.attachment_name(file.suffix.as_bytes()).map(drop))?;
        let inbox = self.make_dir(&Place::mailbox(to, Mailbox::Inbox))?;
        let staged = body.stage_after(header, &inbox)?;
        self.sync_staged(&staged)?;
        let mut files = Vec::new();
        for Attachment { suffix, source } in attachments {
            let mut file = Staged::new(&inbox)?;
            file.copy(source, Limit::Attachment)?;
            self.sync_staged(&file)?;
            files.push((suffix, file));
        }

        let mut published = Vec::new();
        let mut chosen = sample;
        let sent = self.publish_new(staged, || {
            if !published.is_empty() {
                return Err(inbox.error("create", &chosen.file_name(), Errno::EXIST));
            }
            chosen = MessageId::fresh()?;
            self.publish_attachments(&inbox, chosen, &mut files, &mut published)?;
            Ok(chosen.file_name())
        });
        if sent.is_err() && matches!(inbox.stat(&chosen.file_name()), Ok(None)) {
            for name in &published {
                let _ = inbox.remove(name);
            }
        }
        sent.map(|_| chosen)
    }

    fn publish_attachments(
        &self,
        inbox: &Dir,
        id: MessageId,
        files: &mut Vec<(FileName, Staged)>,
        published: &mut Vec<FileName>,
    ) -> Result<()> {
        // Each is closed here, since a mount delivers a file only then.
        for (suffix, mut file) in files.drain(..) {
            let name = id.attachment_name(suffix.as_bytes())?;
            if !file.publish(&name)? {
                return Err(inbox.error("create", &name, Errno::EXIST));
            }
            published.push(name);
        }
        if published.is_empty() { Ok(()) } else { self.sync_dir(inbox) }
    }
}
