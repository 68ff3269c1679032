//! What a draft says, and what is put in front of it on delivery.

use smalltalk_store::header::{Head, IN_REPLY_TO, SUBJECT, decode_text, reply_subject};
use smalltalk_store::{Agent, Header, Mailbox, MessageId, Result, Role, Store, resources};

use super::target::Target;

/// Whether the start of a draft passes a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Good,
    /// More bytes may change the answer.
    Undecided,
    Bad,
}

/// Whether a resource has a URL: in its header, or alone on its first line.
pub(crate) fn has_url(start: &[u8], is_whole: bool) -> Verdict {
    let head = Head::parse(start, is_whole);
    let url = match &head.header {
        Some(header) => header.get(resources::URL).map(String::from),
        None if !is_whole && (head.is_unfinished || !start.trim_ascii_start().contains(&b'\n')) => {
            return Verdict::Undecided;
        }
        None => Some(bare_url(start)),
    };
    if url.is_some_and(|url| resources::is_url(&url)) { Verdict::Good } else { Verdict::Bad }
}

/// The first line that is not blank.
fn bare_url(start: &[u8]) -> String {
    decode_text(start).trim_start().lines().next().unwrap_or_default().trim().into()
}

/// Where the text after that line starts, unless it is in UTF-16.
fn after_bare_url(start: &[u8], head: &Head) -> usize {
    let line = start.get(head.body_offset as usize..).unwrap_or_default().trim_ascii_start();
    start.len() - line.iter().position(|byte| *byte == b'\n').map_or(0, |end| line.len() - end - 1)
}

/// Whether a message's `from`, if it has one, is `author`.
pub(crate) fn is_from(author: Option<&Agent>, start: &[u8], is_whole: bool) -> Verdict {
    let head = Head::parse(start, is_whole);
    match head.header.as_ref().and_then(Header::from) {
        Some(from) if author.is_none_or(|author| author.as_str() != from) => Verdict::Bad,
        None if head.is_unfinished => Verdict::Undecided,
        _ => Verdict::Good,
    }
}

/// How the delivered file differs from the draft.
pub(crate) enum Rewrite {
    Nothing,
    /// This header goes in front of the draft's body.
    Header(String),
    /// This header takes the place of so many bytes.
    Start(String, usize),
}

/// `start` is the draft's first bytes, and `head` what they hold.
pub(crate) fn rewrite(
    store: &Store,
    target: &Target,
    author: Option<&Agent>,
    start: &[u8],
    head: &Head,
) -> Result<Rewrite> {
    let mut header = head.header.clone().unwrap_or_default();
    match target {
        Target::Fresh { role: Role::Mail, reply_to } => {
            if let Some(author) = author.filter(|_| header.from().is_none()) {
                header.set_from(author);
            }
            if let Some(parent) = *reply_to {
                if header.subject().is_none() {
                    header.set(
                        SUBJECT,
                        &subject_of(store, parent, author).as_deref().map(reply_subject).unwrap_or_default(),
                    );
                }
                if header.get(IN_REPLY_TO).is_none() {
                    header.set(IN_REPLY_TO, &format!("{parent}.md"));
                }
            }
        }
        _ if target.role() == Some(Role::Resource) && head.header.is_none() => {
            header.set(resources::URL, &bare_url(start));
            if !head.is_utf16() {
                return Ok(Rewrite::Start(header.render()?, after_bare_url(start, head)));
            }
        }
        Target::Fresh { .. } => {}
        Target::Named(..) | Target::Scratch => return Ok(Rewrite::Nothing),
    }
    Ok(if header.is_empty() { Rewrite::Nothing } else { Rewrite::Header(header.render()?) })
}

/// The subject of message `id`, which is most likely in the mailboxes of whoever replies to it.
fn subject_of(store: &Store, id: MessageId, replier: Option<&Agent>) -> Option<String> {
    let find = |agent: &Agent| {
        let mailboxes = store.mailboxes(agent).ok()?;
        Mailbox::BOTH.into_iter().find_map(|mailbox| mailboxes.open(mailbox, &id.file_name()).ok()?)
    };
    let message = replier.and_then(find).or_else(|| store.agent_folders().ok()?.iter().find_map(find))?;
    message.subject().map(String::from)
}
