//! The little that threading needs to know about a message, packed so that a million cost no
//! allocation each.

use std::os::unix::fs::FileExt;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::header::{Head, ThreadFields};
use crate::plan::Terms;
use crate::text::clip;
use crate::{Dir, Header, Mailbox, MessageId, Meta, Result};

/// Bounds the memory that a tree full of 64 KiB subjects can take.
const MAX_TEXT: usize = u8::MAX as usize;

const IS_ARCHIVED: u8 = 1;
const IS_CLIPPED: u8 = 2;
const HAS_PARENT: u8 = 4;
const IS_GROUP_COPY: u8 = 8;
const IS_REPORT: u8 = 16;
const IS_FINISHING: u8 = 32;
const HAS_TERMS: u8 = 64;

/// What ties a message to its thread.
#[derive(Clone, Copy, Debug)]
pub(super) enum Link {
    ReplyTo(MessageId),
    /// The first copy of a group message. The copies of a reply need no such tie, since each is a reply.
    CopyOf(MessageId),
}

impl Link {
    pub fn target(self) -> MessageId {
        let (Self::ReplyTo(id) | Self::CopyOf(id)) = self;
        id
    }

    pub fn is_group_copy(self) -> bool {
        matches!(self, Self::CopyOf(_))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Summary<'a> {
    pub id: MessageId,
    pub mailbox: Mailbox,
    pub link: Option<Link>,
    from: &'a [u8],
    subject: &'a [u8],
    /// Whether `from` or `subject` is longer than what is held here.
    pub is_clipped: bool,
    /// Whether `st` wrote it in the name of `from`.
    pub is_report: bool,
    /// Whether it is the answer with which its parent was finished.
    pub is_finishing: bool,
    /// What [`pack_terms`] gives.
    terms: &'a [u8],
    /// A checksum of the size and the first 4 KiB; 0 for a file that is empty or unreadable.
    pub fingerprint: u32,
    /// The file's [`stamp`], or 0 if that could miss a change.
    stamp: u64,
}

impl<'a> Summary<'a> {
    pub fn from(&self) -> Option<&'a str> {
        str::from_utf8(self.from).ok().filter(|text| !text.is_empty())
    }

    pub fn subject(&self) -> Option<&'a str> {
        str::from_utf8(self.subject).ok().filter(|text| !text.is_empty())
    }

    /// What its header says of it as a job, if anything.
    pub fn terms(&self) -> Option<Terms> {
        let (group, rest) = str::from_utf8(self.terms).ok()?.split_once('\n')?;
        let (retried, rest) = rest.split_once('\n')?;
        let retried = retried.strip_prefix('=').map(|ids| ids.split(' ').filter_map(MessageId::parse).collect());
        let (name, after) = rest.rsplit_once('\n')?;
        Some(Terms { retried, ..Terms::new(name, after.split_whitespace(), MessageId::parse(group)) })
    }

    /// Whether its file in `dir` is unchanged.
    pub fn still_holds(&self, dir: &Dir) -> bool {
        matches!(dir.stat_file(&self.id.file_name()), Ok(Some(meta)) if stamp(&meta) == self.stamp)
    }

    /// Takes one off the front of what [`Summaries`] packed.
    pub fn unpack(bytes: &mut &'a [u8]) -> Option<Self> {
        let [flags, from, subject] = take(bytes)?;
        let link = if flags & IS_GROUP_COPY == 0 { Link::ReplyTo } else { Link::CopyOf };
        Some(Self {
            id: MessageId::unpack(take(bytes)?),
            mailbox: if flags & IS_ARCHIVED == 0 { Mailbox::Inbox } else { Mailbox::Archive },
            link: if flags & HAS_PARENT == 0 { None } else { Some(link(MessageId::unpack(take(bytes)?))) },
            is_clipped: flags & IS_CLIPPED != 0,
            is_report: flags & IS_REPORT != 0,
            is_finishing: flags & IS_FINISHING != 0,
            fingerprint: u32::from_le_bytes(take(bytes)?),
            stamp: u64::from_le_bytes(take(bytes)?),
            from: bytes.split_off(..usize::from(from))?,
            subject: bytes.split_off(..usize::from(subject))?,
            terms: match flags & HAS_TERMS {
                0 => b"",
                _ => take(bytes).and_then(|length| bytes.split_off(..u32::from_le_bytes(length) as usize))?,
            },
        })
    }
}

/// Four lines: a group's first copy, `=` and what the job retries if it says, its name, and the words of `after`. It is
/// empty for plain mail.
fn pack_terms(id: MessageId, header: &Header) -> String {
    let after = header.after();
    if header.job().is_none() && after.is_empty() {
        return String::new();
    }
    let group = header.copy_of().or_else(|| (header.cc().len() > 1).then_some(id));
    let name = clip(header.job().unwrap_or_default(), MAX_TEXT);
    let listed = |ids: Vec<MessageId>| format!("={}", Vec::from_iter(ids.iter().map(MessageId::to_string)).join(" "));
    let retried = header.retry_of().map(listed).unwrap_or_default();
    format!("{}\n{retried}\n{name}\n{}", group.map(|id| id.to_string()).unwrap_or_default(), after.join(" "))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// Summaries, one after another.
#[derive(Debug, Default)]
pub(super) struct Summaries {
    pub bytes: Vec<u8>,
}

impl Summaries {
    pub fn iter(&self) -> impl Iterator<Item = Summary<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || Summary::unpack(&mut rest))
    }

    pub fn push(&mut self, summary: Summary<'_>) {
        let flags = (u8::from(summary.mailbox == Mailbox::Archive) * IS_ARCHIVED)
            | (u8::from(summary.is_clipped) * IS_CLIPPED)
            | (u8::from(summary.is_report) * IS_REPORT)
            | (u8::from(summary.is_finishing) * IS_FINISHING)
            | (u8::from(!summary.terms.is_empty()) * HAS_TERMS)
            | (u8::from(summary.link.is_some()) * HAS_PARENT)
            | (u8::from(summary.link.is_some_and(Link::is_group_copy)) * IS_GROUP_COPY);
        self.bytes.extend([flags, summary.from.len() as u8, summary.subject.len() as u8]);
        self.bytes.extend(summary.id.pack());
        summary.link.inspect(|link| self.bytes.extend(link.target().pack()));
        self.bytes.extend(summary.fingerprint.to_le_bytes());
        self.bytes.extend(summary.stamp.to_le_bytes());
        self.bytes.extend(summary.from);
        self.bytes.extend(summary.subject);
        if !summary.terms.is_empty() {
            self.bytes.extend((summary.terms.len() as u32).to_le_bytes());
            self.bytes.extend(summary.terms);
        }
    }
}

/// Makes summaries from files. Use one for a moment only.
pub(super) struct Reader {
    pub summaries: Summaries,
    /// Whether a [shortage](crate::Error::is_shortage) kept some file from being read.
    pub is_provisional: bool,
    started: SystemTime,
    buffer: [u8; Head::START],
}

impl Reader {
    pub fn new() -> Self {
        let summaries = Summaries { bytes: Vec::with_capacity(4096) };
        Self { summaries, is_provisional: false, started: SystemTime::now(), buffer: [0; Head::START] }
    }

    /// Adds a message from its file in `dir`, and says whether that is there. One that cannot be read
    /// is a message with no header.
    pub fn read(&mut self, dir: &Dir, mailbox: Mailbox, id: MessageId) -> bool {
        let blank = Summary {
            id,
            mailbox,
            link: None,
            from: b"",
            subject: b"",
            is_clipped: false,
            is_report: false,
            is_finishing: false,
            terms: b"",
            fingerprint: 0,
            stamp: 0,
        };
        self.fill_in(blank, dir).unwrap_or_else(|error| {
            self.is_provisional |= error.is_shortage();
            self.summaries.push(blank);
            true
        })
    }

    fn fill_in(&mut self, blank: Summary<'_>, dir: &Dir) -> Result<bool> {
        let name = blank.id.file_name();
        let failed = |cause| dir.error("read", &name, cause);
        let Some((file, meta)) = dir.open_for_scan(&name)? else { return Ok(false) };
        let start = &mut self.buffer[..meta.size.min(Head::START as u64) as usize];
        let is_filled = file.read_at(start, 0).map_err(failed)? == start.len();
        let mut header = None;
        let ((fields, original), checksum) = match ThreadFields::of_plain(start).filter(|_| is_filled) {
            Some(fields) => (fields, crc32fast::hash(start)),
            None => {
                let (head, start) = Head::read(&file, meta.size).map_err(failed)?;
                header = head.header;
                let fields = header.as_ref().map(|header| (header.into(), header.copy_of()));
                (fields.unwrap_or_default(), crc32fast::hash(&start))
            }
        };
        let terms = header.as_ref().map(|header| pack_terms(blank.id, header)).unwrap_or_default();
        self.summaries.push(Summary {
            link: fields.parent.map(Link::ReplyTo).or(original.map(Link::CopyOf)),
            from: clip(&fields.from, MAX_TEXT).as_bytes(),
            subject: clip(&fields.subject, MAX_TEXT).as_bytes(),
            is_clipped: fields.from.len().max(fields.subject.len()) > MAX_TEXT,
            is_report: header.as_ref().is_some_and(Header::is_failure_report),
            is_finishing: header.as_ref().is_some_and(Header::is_finishing_answer),
            terms: terms.as_bytes(),
            fingerprint: fingerprint(checksum, meta.size),
            stamp: if meta.had_settled_by(self.started) { stamp(&meta) } else { 0 },
            ..blank
        });
        Ok(true)
    }
}

/// A number that changes whenever the file does. No program can set a ctime back.
fn stamp(meta: &Meta) -> u64 {
    let changed = meta.changed.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    let mix = |sum: u64, part: u64| (sum ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    [changed, meta.size, meta.identity.1].into_iter().fold(0, mix).max(1)
}

fn fingerprint(checksum: u32, size: u64) -> u32 {
    if size == 0 { 0 } else { (checksum ^ size as u32).max(1) }
}

/// Whether the message starts with what had the fingerprint `before`, as it does when a sync has made a half whole.
pub(super) fn has_grown_from(dir: &Dir, id: MessageId, before: u32) -> bool {
    let Ok(Some((file, meta))) = dir.open_for_scan(&id.file_name()) else { return false };
    let mut checksum = crc32fast::Hasher::new();
    let start = crate::read_at(&file, 0, Head::START).unwrap_or_default();
    let was_short = start.iter().zip(1..).any(|(byte, size)| {
        checksum.update(&[*byte]);
        fingerprint(checksum.clone().finalize(), size) == before
    });
    was_short || (start.len() as u64..meta.size).contains(&u64::from(checksum.finalize() ^ before))
}
