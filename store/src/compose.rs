//! How a text that someone typed becomes a file of the tree.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::header::{Head, IN_REPLY_TO, SUBJECT, decode_text, reply_subject};
use crate::sys::files::access_list;
use crate::text::{one_line, shell_path};
use crate::violations::Hint;
use crate::{
    Agent, Dir, Document, Error, FileName, Header, Limit, MessageId, Meta, Result, Staged, Store, read_at, resources,
};

/// The tag of a [`not_sent_notice`].
pub(crate) const UNDELIVERED: &str = "undelivered";
/// A larger draft is linked into place where it can be, not copied.
const SMALL: u64 = 1 << 20;

/// What a draft is to become. A header that is rewritten comes out as [`Header::render`] gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// The same bytes.
    Exact,
    /// A message, whose header gains what it lacks of the heading, and of a reply's subject.
    Message(Heading),
    /// A message with an id of its own: the same bytes, unless it lacks a sender.
    Signed(Agent),
    /// Not the draft itself, but the message that brings it as the attachment with this name.
    Cover(Heading, FileName),
    /// A journal entry or a decision under a fresh name. Only a loose header is rewritten.
    Entry,
    /// A resource. A URL alone on its first line becomes a header.
    Resource {
        /// Whether it gets a fresh name. Only then is a loose header rewritten.
        is_fresh: bool,
    },
}

/// What is known of a message apart from its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Heading {
    /// Who wrote it, if that is known.
    pub author: Option<Agent>,
    /// The message that it answers.
    pub reply_to: Option<MessageId>,
    /// Every recipient, if there are several.
    pub group: Vec<Agent>,
    /// The group's first copy, unless this is it.
    pub copy_of: Option<MessageId>,
}

impl Heading {
    /// For a message to one agent.
    pub fn new(author: Option<Agent>, reply_to: Option<MessageId>) -> Self {
        Self { author, reply_to, ..Self::default() }
    }

    fn fill_in(&self, header: &mut Header) {
        if let Some(author) = self.author.as_ref().filter(|_| header.from().is_none()) {
            header.set_from(author);
        }
        if header.get(IN_REPLY_TO).is_none() {
            header.set_parent(self.reply_to);
        }
        if self.group.len() > 1 {
            header.set_group(&self.group, self.copy_of);
        }
    }

    fn cover(&self, attachment: &FileName) -> Result<String> {
        let (mut header, name) = (Header::default(), attachment.to_string());
        self.fill_in(header.set(SUBJECT, name.split_once('.').unwrap_or_default().1));
        Ok(format!("{}Attached: {name}\n", header.render()?))
    }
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

/// Whether a message's `from`, if it has one, is `author`. `None` if more bytes may change the answer.
pub fn is_from(author: Option<&Agent>, start: &[u8], is_whole: bool) -> Option<bool> {
    let head = Head::parse(start, is_whole);
    match head.header.as_ref().and_then(Header::from) {
        Some(from) => Some(author.is_some_and(|author| author.as_str() == from)),
        None => (!head.is_unfinished).then_some(true),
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
    /// The agents in a header's `to` and `cc`, other than its `author`, who are not among `recipients`.
    pub fn left_out(&self, header: &Header, author: &Agent, recipients: &[Agent]) -> Vec<Agent> {
        let named = header.addressees().into_iter().filter(|agent| agent != author && !recipients.contains(agent));
        named.take(Agent::MAX_GROUP).filter(|agent| self.has_agent(agent)).collect()
    }

    /// Writes the first `size` bytes of `draft` in `dir`, in the given form, unnamed and unsynced.
    ///
    /// Also says whether the staged file is the draft's own, which must then never be written again.
    /// The draft's file position is moved, so others must read it by offset.
    pub fn stage_draft(&self, dir: &Dir, draft: &File, size: u64, form: &Form) -> Result<(Staged, bool)> {
        if let Form::Cover(heading, attachment) = form {
            let mut staged = Staged::new(dir)?;
            staged.write(heading.cover(attachment)?.as_bytes())?;
            return Ok((staged, false));
        }
        let unreadable = |cause| Error::io("read a draft for", dir.path(), cause);
        let meta = Meta::of(draft).map_err(unreadable)?;
        if meta.size < size {
            return Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
        }
        let start = read_at(draft, 0, size.min(Head::WINDOW as u64) as usize).map_err(unreadable)?;
        let is_whole = start.len() as u64 == size;
        let head = Head::parse(&start, is_whole);
        let mut staged = Staged::new(dir)?;
        let (front, replaced) = match self.new_header(form, &start, &head) {
            // The new header is UTF-8, and no reader expects two encodings in one file.
            Some((header, _))
                if head.is_utf16()
                    || start.get(..head.body_offset as usize).is_some_and(|old| str::from_utf8(old).is_err()) =>
            {
                let draft = draft.try_clone().map_err(unreadable)?;
                let document = Document::new(draft, Meta { size, ..meta }, dir.path().into())?;
                staged.copy(header.render()?.as_bytes().chain(document.body_in_utf8()), Limit::Attachment)?;
                return Ok((staged, false));
            }
            Some((header, replaced)) => (header.render()?, replaced),
            None if size > SMALL && size == meta.size && can_stand_in(draft, staged.file()) => {
                return Ok((Staged::adopt(dir, draft.try_clone().map_err(unreadable)?), true));
            }
            None => (String::new(), 0),
        };
        staged.write(&[front.as_bytes(), start.get(replaced..).unwrap_or_default()].concat())?;
        if !is_whole {
            let (mut rest, offset) = (draft, start.len() as u64);
            rest.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
            staged.copy(rest.take(size - offset), Limit::Attachment)?;
        }
        Ok((staged, false))
    }

    /// The header that a draft gets, and how many of its bytes that replaces.
    fn new_header(&self, form: &Form, start: &[u8], head: &Head) -> Option<(Header, usize)> {
        let mut header = head.header.clone().unwrap_or_default();
        match form {
            Form::Message(heading) => {
                // A mount cannot be asked, since its answer would wait for this very delivery.
                let others = || self.agent_folders();
                if let Some(parent) = heading.reply_to.filter(|_| header.subject().is_none())
                    && let Ok(original) = self.locate_among(&parent.file_name(), heading.author.as_ref(), others)
                {
                    header.set(SUBJECT, &original.subject().map(reply_subject).unwrap_or_default());
                }
                heading.fill_in(&mut header);
            }
            Form::Signed(author) if header.from().is_none() => _ = header.set_from(author),
            Form::Resource { .. } if head.header.is_none() => {
                header.set(resources::URL, &first_line(start));
                return Some((header, after_first_line(start, head)));
            }
            Form::Entry | Form::Resource { is_fresh: true } => {}
            Form::Exact | Form::Signed(_) | Form::Cover(..) | Form::Resource { is_fresh: false } => return None,
        }
        (!header.is_empty()).then_some((header, head.body_offset as usize))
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
