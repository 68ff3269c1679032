//! How a text, its author and its address become files of the tree, whichever way the text came in.
//!
//! [`Heading::parcels`] says which files a message becomes, and reads nothing, so the mount may call it under its
//! lock. Each parcel's [`Form`] is applied to the text later, when the [publisher](crate::publish) stages it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::header::{AFTER, COPY_OF, Head, IN_REPLY_TO, JOB, PRIORITY, SUBJECT, Ties, decode_text};
use crate::sys::files::access_list;
use crate::text::{one_line, shell_path};
use crate::violations::Hint;
use crate::{Agent, Dir, Document, Error, FileName, Header, Limit, Mailbox, MessageId, Meta, Place, Priority};
use crate::{Result, Staged, Store, read_at, resources};

/// The tag of a [`not_sent_notice`].
pub(crate) const UNDELIVERED: &str = "undelivered";
/// A larger draft is linked into place where it can be, not copied.
const SMALL: u64 = 1 << 20;

/// One file of the tree that is yet to be written.
#[derive(Debug)]
pub struct Parcel {
    /// Its folder.
    pub place: Place,
    /// Its name.
    pub name: FileName,
    /// How it is made from the text.
    pub form: Form,
}

/// What a text is to become. A header that is rewritten comes out as [`Header::render`] gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// The same bytes.
    Exact,
    /// A message, whose header gains what it lacks of the heading.
    Message(Heading),
    /// A message with an id of its own: the same bytes, unless it lacks a sender.
    Signed(Agent),
    /// Not the text itself, but the message that brings it as the attachment with this name.
    Cover(Heading, FileName),
    /// Not the text, but the attachment at this position.
    Attachment(usize),
    /// A journal entry or a decision under a fresh name. Only a loose header is rewritten.
    Entry,
    /// A resource. A URL alone on its first line becomes a header.
    Resource {
        /// Whether it gets a fresh name. Only then is a loose header rewritten.
        is_fresh: bool,
    },
}

/// The bytes that parcels are made from.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    /// They are in memory.
    Bytes(&'a [u8]),
    /// They are this many at the start of a file. Its position is moved, so others must read it by offset. A large
    /// one may be linked into the tree, and must then never be written again.
    File(&'a File, u64),
}

/// A file to send along with a message.
pub struct Attachment<'a> {
    /// What follows `<id>.` in its name.
    pub suffix: FileName,
    /// Its size, which is 0 for a pipe.
    pub size: u64,
    /// Opens it, once for each recipient.
    pub open: Box<dyn Fn() -> Result<Box<dyn Read>> + 'a>,
}

impl<'a> Text<'a> {
    pub(crate) fn size(self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(_, size) => size,
        }
    }

    /// Its first bytes, and the header that they hold.
    pub(crate) fn head(self) -> io::Result<(Cow<'a, [u8]>, Head)> {
        let length = self.size().min(Head::WINDOW as u64) as usize;
        let start: Cow<'_, [u8]> = match self {
            Self::Bytes(bytes) => bytes[..length].into(),
            Self::File(file, _) => read_at(file, 0, length)?.into(),
        };
        let head = Head::parse(&start, start.len() as u64 == self.size());
        Ok((start, head))
    }

    pub(crate) fn ends_in_newline(self) -> io::Result<bool> {
        Ok(match self {
            Self::Bytes(bytes) => bytes.ends_with(b"\n"),
            Self::File(file, size) => read_at(file, size.saturating_sub(1), 1)? == b"\n",
        })
    }
}

/// What is known of a message apart from its text. But for a command's flags, the text's own header outranks it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heading {
    pub(crate) author: Option<Agent>,
    /// The message that it answers, which is looked up if a subject is needed.
    pub(crate) reply_to: Option<MessageId>,
    /// The subject, if nothing else gives one.
    pub(crate) subject: Option<String>,
    /// Set if a command sends the text. A file that is written in a mount has none.
    pub(crate) flags: Option<Flags>,
    /// Every recipient.
    pub(crate) group: Vec<Agent>,
    /// Whether it is the answer with which its parent is finished.
    pub(crate) is_finishing: bool,
    /// The group's first copy, unless this is it.
    pub(crate) copy_of: Option<MessageId>,
    /// The recipient whose copy goes straight to its archive.
    pub(crate) filed_with: Option<Agent>,
    /// What the text's `after` was found to name, and what it retries.
    pub(crate) ties: Ties,
}

/// What a command says of a message. An empty subject leaves it with none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Flags {
    pub subject: Option<String>,
    pub in_reply_to: Option<MessageId>,
    pub tags: Vec<String>,
    pub priority: Option<Priority>,
    pub job: Option<String>,
    pub after: Vec<String>,
}

impl Flags {
    pub(crate) fn set_job_keys(&self, header: &mut Header) {
        header.set(JOB, self.job.as_deref().unwrap_or_default()).set_after_words(&self.after);
    }
}

impl Heading {
    /// For a text that was written as a file, to all of `group`.
    pub fn new(author: Option<Agent>, reply_to: Option<MessageId>, group: Vec<Agent>) -> Self {
        Self { author, reply_to, group, ..Self::default() }
    }

    /// Has the copy for `queue` go to its archive, where it is no job.
    #[must_use]
    pub fn filed_with(self, queue: Option<Agent>) -> Self {
        Self { filed_with: queue, ..self }
    }

    /// Has these take the place of the words in the text's `after`, and of its `retry-of`.
    #[must_use]
    pub fn tied(self, ties: Ties) -> Self {
        Self { ties, ..self }
    }

    /// The files that these copies of the message are, in the order in which they must appear.
    ///
    /// If the text is itself a file to be attached, `covered` is its name, and it comes with a message that says so.
    pub fn parcels(
        &self,
        copies: &[(Agent, MessageId)],
        attachments: &[Attachment<'_>],
        covered: Option<&FileName>,
    ) -> Result<Vec<Parcel>> {
        let mut heading = self.clone();
        let mut parcels = Vec::new();
        for (to, id) in copies {
            let mailbox = if self.filed_with.as_ref() == Some(to) { Mailbox::Archive } else { Mailbox::Inbox };
            let mut add = |name, form| parcels.push(Parcel { place: Place::mailbox(to, mailbox), name, form });
            for (position, attachment) in attachments.iter().enumerate() {
                add(id.attachment_name(attachment.suffix.as_bytes())?, Form::Attachment(position));
            }
            if let Some(suffix) = covered {
                let name = id.attachment_name(suffix.as_bytes())?;
                add(name.clone(), Form::Exact);
                add(id.file_name(), Form::Cover(Self { subject: Some(suffix.to_string()), ..heading.clone() }, name));
            } else {
                add(id.file_name(), Form::Message(heading.clone()));
            }
            heading.copy_of.get_or_insert(*id);
        }
        Ok(parcels)
    }

    /// The header that the text brings, and how many of its bytes are not body.
    ///
    /// A command that is given someone else's message forwards it, so all of that is body.
    pub(crate) fn own_header(&self, head: &Head) -> (Header, usize) {
        let is_own = head.header.as_ref().is_some_and(|header| is_signed_by(header, self.author.as_ref()));
        match self.flags.is_none() || is_own {
            true => (head.header.clone().unwrap_or_default(), head.body_offset as usize),
            false => (Header::default(), 0),
        }
    }

    /// Makes a text's own header into the message's.
    pub(crate) fn complete(&self, store: &Store, mut header: Header) -> Header {
        if let Some(author) = self.author.as_ref().filter(|_| header.from().is_none()) {
            header.set_from(author);
        }
        match self.flags.as_ref().and_then(|flags| flags.subject.as_deref()) {
            Some("") => _ = header.remove(SUBJECT),
            Some(subject) => _ = header.set(SUBJECT, subject),
            None if header.subject().is_some() => {}
            None => _ = header.set(SUBJECT, &self.default_subject(store).unwrap_or_default()),
        }
        if header.get(IN_REPLY_TO).is_none() {
            header.set_parent(self.reply_to);
        }
        if let Some(flags @ Flags { in_reply_to, tags, priority, .. }) = &self.flags {
            header.set_parent(*in_reply_to).set_tags(tags).set(PRIORITY, priority.map_or("", Priority::as_str));
            flags.set_job_keys(&mut header);
            // A command sends a new message, which readers must not fold into the one that its text came from.
            header.remove(COPY_OF);
        }
        if !self.ties.awaited.is_empty() {
            header.set_after(&self.ties.awaited);
        }
        if header.job().is_some() {
            header.set_retry_of(self.ties.retried.as_deref());
        }
        if self.is_finishing {
            // An answer that quotes its job's header must not become a job.
            header.remove(JOB).remove(AFTER).set_finishing_answer();
        }
        if self.group.len() > 1 {
            header.set_group(&self.group, self.copy_of);
        }
        header
    }

    fn default_subject(&self, store: &Store) -> Option<String> {
        self.subject.clone().or_else(|| {
            // A mount cannot be asked, since its answer would wait for this very delivery.
            let others = || store.agent_folders();
            store.locate_among(&self.reply_to?.file_name(), self.author.as_ref(), others).ok()?.reply_subject()
        })
    }
}

/// Whether a message's `from`, if it has one, is `author`.
pub fn is_signed_by(header: &Header, author: Option<&Agent>) -> bool {
    header.from().is_none_or(|from| author.is_some_and(|author| author.as_str() == from))
}

/// The message that tells an author that the file at `path` was set aside. It ends with the hint's command.
///
/// It has no sender and no parent, so nothing answers it, and no wait takes it for an answer.
pub fn not_sent_notice(path: &Path, hint: &Hint, is_for_desk: bool) -> Result<String> {
    let mut header = Header::default();
    header.set(SUBJECT, &format!("not sent: {}", shell_path(path))).set_tags(&[UNDELIVERED.into()]);
    let seat = if is_for_desk { ", at your desk" } else { "" };
    Ok(format!("{}{}{seat}:\n  {}\n", header.render()?, one_line(&hint.advice), hint.command))
}

/// Whether a resource has a URL: in its header, or alone on its first line. `None` if more bytes may
/// change the answer.
pub fn has_url(start: &[u8], is_whole: bool) -> Option<bool> {
    let head = Head::parse(start, is_whole);
    match &head.header {
        Some(header) => Some(header.get(resources::URL).is_some_and(resources::is_url)),
        None if !is_whole && (head.is_unfinished || !start.trim_ascii_start().contains(&b'\n')) => None,
        None => Some(resources::is_url(&first_line(start))),
    }
}

/// The first line that is not blank.
fn first_line(start: &[u8]) -> String {
    decode_text(start).trim_start().lines().next().unwrap_or_default().trim().into()
}

/// Where the text after that line starts, unless it is in UTF-16.
fn after_first_line(start: &[u8], head: &Head) -> usize {
    let line = start.get(head.body_offset as usize..).unwrap_or_default().trim_ascii_start();
    start.len() - line.iter().position(|byte| *byte == b'\n').map_or(0, |end| line.len() - end - 1)
}

impl Store {
    /// The first of `recipients` that has no folder in the root.
    pub fn first_unknown<'a>(&self, recipients: impl IntoIterator<Item = &'a Agent>) -> Result<Option<&'a Agent>> {
        for agent in recipients {
            if self.dir(&Place::Agent(agent.clone()))?.is_none() {
                return Ok(Some(agent));
            }
        }
        Ok(None)
    }

    /// The agents in a header's `to` and `cc`, other than its `author`, who are not among `recipients`.
    pub fn left_out(&self, header: &Header, author: &Agent, recipients: &[Agent]) -> Vec<Agent> {
        let named = header.addressees().into_iter().filter(|agent| agent != author && !recipients.contains(agent));
        named.take(Agent::MAX_GROUP).filter(|agent| self.is_member(agent)).collect()
    }

    /// Writes one form of `text` in `dir`, unnamed and unsynced, and in flat memory.
    pub(crate) fn stage_form(&self, dir: &Dir, text: Text, attachments: &[Attachment], form: &Form) -> Result<Staged> {
        let mut staged = Staged::new(dir)?;
        match form {
            Form::Cover(heading, name) => {
                let header = heading.complete(self, Header::default()).render()?;
                staged.write(format!("{header}Attached: {name}\n").as_bytes())?;
            }
            Form::Attachment(position) => staged.copy((attachments[*position].open)()?, Limit::Attachment)?,
            _ => return self.stage_text(dir, staged, text, form),
        }
        Ok(staged)
    }

    fn stage_text(&self, dir: &Dir, mut staged: Staged, text: Text, form: &Form) -> Result<Staged> {
        let unreadable = |cause| Error::io("read a draft for", dir.path(), cause);
        let file = match text {
            Text::File(file, size) => Some((file, size, Meta::of(file).map_err(unreadable)?)),
            Text::Bytes(_) => None,
        };
        if file.is_some_and(|(_, size, meta)| meta.size < size) {
            return Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
        }
        let (start, head) = text.head().map_err(unreadable)?;
        let (front, replaced) = match (self.new_header(form, &start, &head), file) {
            (Some((header, replaced)), _) => (header.render()?, replaced),
            (None, Some((file, size, meta)))
                if size > SMALL && size == meta.size && can_stand_in(file, staged.file()) =>
            {
                return Ok(Staged::adopt(dir, file.try_clone().map_err(unreadable)?));
            }
            (None, _) => (String::new(), 0),
        };
        // The new header is UTF-8, and no reader expects two encodings in one file.
        let old_header = start.get(..replaced.min(head.body_offset as usize)).unwrap_or_default();
        let is_recoded = replaced > 0 && head.is_utf16() || str::from_utf8(old_header).is_err();
        let is_commands = matches!(form, Form::Message(Heading { flags: Some(_), .. }));
        let gains_newline = is_commands && (replaced as u64) < text.size() && !(is_recoded && head.is_utf16());
        let end: &[u8] = if gains_newline && !text.ends_in_newline().map_err(unreadable)? { b"\n" } else { b"" };
        let after_header = start.get(replaced..).unwrap_or_default();
        match (text, file) {
            (_, Some((file, size, meta))) if is_recoded => {
                let file = file.try_clone().map_err(unreadable)?;
                let document = Document::new(file, Meta { size, ..meta }, dir.path().into())?;
                staged.copy(front.as_bytes().chain(document.body_in_utf8()).chain(end), Limit::Attachment)?;
            }
            (Text::Bytes(bytes), _) if is_recoded => {
                // Only a file can be recoded.
                staged.write(bytes)?;
                return self.stage_text(dir, Staged::new(dir)?, Text::File(staged.file(), text.size()), form);
            }
            _ if start.len() as u64 == text.size() => staged.write(&[front.as_bytes(), after_header, end].concat())?,
            (Text::Bytes(bytes), _) => {
                [front.as_bytes(), &bytes[replaced..], end].into_iter().try_for_each(|part| staged.write(part))?
            }
            (Text::File(mut file, size), _) => {
                staged.write(&[front.as_bytes(), after_header].concat())?;
                let offset = file.seek(SeekFrom::Start(start.len() as u64)).map_err(unreadable)?;
                staged.copy(file.take(size - offset), Limit::Attachment)?;
                staged.write(end)?;
            }
        }
        Ok(staged)
    }

    /// The header that a text gets, and how many of its bytes that replaces.
    fn new_header(&self, form: &Form, start: &[u8], head: &Head) -> Option<(Header, usize)> {
        let mut header = head.header.clone().unwrap_or_default();
        let mut replaced = head.body_offset as usize;
        match form {
            Form::Message(heading) => {
                (header, replaced) = heading.own_header(head);
                header = heading.complete(self, header);
            }
            Form::Signed(author) if header.from().is_none() => _ = header.set_from(author),
            Form::Resource { .. } if head.header.is_none() => {
                header.set(resources::URL, &first_line(start));
                replaced = after_first_line(start, head);
            }
            Form::Entry | Form::Resource { is_fresh: true } => {}
            _ => return None,
        }
        (!header.is_empty()).then_some((header, replaced))
    }
}

/// Whether `draft` can be linked where `fresh` was made, and would be open to just the same people.
fn can_stand_in(draft: &File, fresh: &File) -> bool {
    let traits = |file| {
        let meta = Meta::of(file).ok()?;
        Some((meta.identity.0, meta.owner, meta.mode, access_list(file).ok()?))
    };
    traits(draft).is_some_and(|draft| Some(draft) == traits(fresh))
}
