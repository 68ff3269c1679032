//! Opening a message.

use std::fs::File;

use super::Mailboxes;
use crate::{Dir, Document, Error, FileName, Header, Mail, MailKind, Mailbox, Meta, Result, Store, unix_millis};

/// The sender of every outside message.
pub const OUTSIDE: &str = "outside";

/// An open message or outside message.
#[derive(Debug)]
pub struct Message {
    /// Where it was found.
    pub mail: Mail,
    /// Its contents. An outside message is always untyped.
    pub document: Document,
}

impl Message {
    pub(super) fn new(dir: &Dir, mail: Mail, (file, meta): (File, Meta)) -> Result<Self> {
        let document = Document::new(file, meta, dir.path().join(&mail.name))?;
        Ok(Self { document: if mail.name.message_id().is_some() { document } else { document.untyped() }, mail })
    }

    /// Whether this is an outside message.
    pub fn is_outside(&self) -> bool {
        self.mail.name.mail_kind() == Some(MailKind::Outside)
    }

    /// The header, unless the message is untyped.
    pub fn header(&self) -> Option<&Header> {
        self.document.header()
    }

    /// The `from` text, or [`OUTSIDE`].
    pub fn from(&self) -> Option<&str> {
        if self.is_outside() { Some(OUTSIDE) } else { self.header()?.from() }
    }

    /// The subject.
    pub fn subject(&self) -> Option<&str> {
        self.header()?.subject()
    }

    /// The send time in Unix milliseconds: from the name, or else the file's mtime.
    pub fn millis(&self) -> u64 {
        self.mail.name.family().map_or_else(|| unix_millis(self.document.meta().modified), |id| id.millis())
    }
}

type Opener = fn(&Dir, &FileName) -> Result<Option<(File, Meta)>>;

impl Mailboxes {
    /// Opens the file in `mailbox` whether or not it [counts](super::Standing), as is right for a
    /// name from a listing.
    pub fn open(&self, mailbox: Mailbox, name: &FileName) -> Result<Option<Message>> {
        self.open_by(Dir::open_file, mailbox, name)
    }

    /// Opens a file that was listed in `mailbox`, following it if it has been archived since.
    pub(crate) fn open_listed(&self, mailbox: Mailbox, name: &FileName) -> Result<Option<Message>> {
        let open = |mailbox| self.open_by(Dir::open_listed, mailbox, name).transpose();
        [mailbox, Mailbox::Archive].into_iter().find_map(open).transpose()
    }

    /// Opens a file in a look at every message, which should not make the disk record each as read.
    pub(super) fn open_for_scan(&self, mailbox: Mailbox, name: &FileName) -> Result<Option<Message>> {
        self.open_by(Dir::open_for_scan, mailbox, name)
    }

    fn open_by(&self, open: Opener, mailbox: Mailbox, name: &FileName) -> Result<Option<Message>> {
        let Some(dir) = self.dir(mailbox) else { return Ok(None) };
        let mail = Mail { agent: self.agent.clone(), mailbox, name: name.clone() };
        open(dir, name)?.map(|opened| Message::new(dir, mail, opened)).transpose()
    }

    /// Opens a message from `first` or else the other mailbox, sweeping a twin that it meets.
    pub fn read(&self, name: &FileName, first: Mailbox) -> Result<Message> {
        if !name.is_message() {
            return Err(name.invalid());
        }
        let _ = self.discard(Mailbox::Inbox, name);
        // The archive comes last either way, in case the message moves there meanwhile.
        for mailbox in [first, Mailbox::Inbox, Mailbox::Archive] {
            if self.standing(mailbox, name)?.counts()
                && let Some(message) = self.open(mailbox, name)?
            {
                return Ok(message);
            }
        }
        let _ = self.discard(Mailbox::Archive, name);
        Err(Error::NotFound(name.clone()))
    }
}

impl Store {
    /// Opens mail that was seen at `mail`, following it if it has been archived since.
    pub fn open(&self, mail: &Mail) -> Result<Option<Message>> {
        let mailboxes = self.mailboxes(&mail.agent)?;
        match mailboxes.open(mail.mailbox, &mail.name)? {
            None if mail.mailbox == Mailbox::Inbox => mailboxes.open(Mailbox::Archive, &mail.name),
            found => Ok(found),
        }
    }
}
