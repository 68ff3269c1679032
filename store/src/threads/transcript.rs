//! A thread as one text: its messages in order, each under its sender, recipients and time.

use std::fmt::Write;
use std::num::NonZero;

use foldhash::HashMap;
use lru::LruCache;

use super::{Excerpt, Index, Member};
use crate::{Agent, FileName, Mailboxes, MessageId, Store};

/// A longer body is cut.
const MAX_BODY: u64 = 1 << 20;
/// Past this, messages get their heading alone.
const MAX_BODIES: usize = 16 << 20;
const MOST_OPEN: NonZero<usize> = NonZero::<usize>::MIN.saturating_add(7);

/// What the index knows of a thread: its messages, each with its attachments.
#[derive(Debug)]
pub struct Transcript(Vec<(Member, Vec<FileName>)>);

/// One message, or the copies of one that went to a group.
struct Entry {
    id: MessageId,
    recipients: Vec<Agent>,
    attachments: Vec<FileName>,
    from: String,
    /// The subject and the body.
    text: Option<(Option<String>, String)>,
}

impl Transcript {
    /// The thread of `id`. No file is read, so that a shared index is held only briefly.
    pub fn of(index: &mut Index, id: MessageId) -> Self {
        let members = index.thread(id).into_iter();
        let with_attachments = |member: Member| {
            let attachments = index.attachments(member.id).cloned().collect();
            (member, attachments)
        };
        Self(members.map(with_attachments).collect())
    }

    /// Reads the messages. The text of a group's copies is shown once, unless they differ.
    pub fn render(mut self, store: &Store) -> String {
        self.0.sort_unstable_by_key(|(member, _)| member.id);
        let mut opened: LruCache<_, Option<Mailboxes>> = LruCache::new(MOST_OPEN);
        let (mut entries, mut groups, mut size) = (Vec::<Entry>::new(), HashMap::default(), 0);
        for (Member { id, mail, .. }, attachments) in self.0 {
            let mailboxes = opened.get_or_insert(mail.agent.clone(), || store.mailboxes(&mail.agent).ok()).as_ref();
            let message = mailboxes.and_then(|mailboxes| mailboxes.open_listed(mail.mailbox, &mail.name).ok()?);
            let first = message.as_ref().and_then(|message| message.header()?.copy_of()).unwrap_or(id);
            let excerpt = Excerpt(message);
            let text = (size <= MAX_BODIES).then(|| (excerpt.subject().map(String::from), excerpt.body(MAX_BODY)));
            let entry = Entry { id, recipients: vec![mail.agent], attachments, from: excerpt.from().into(), text };
            let position = *groups.entry(first).or_insert(entries.len());
            match entries.get_mut(position).filter(|shown| shown.says_the_same_as(&entry)) {
                Some(shown) => shown.recipients.extend(entry.recipients),
                None => {
                    size += entry.text.as_ref().map_or(0, |(_, body)| body.len());
                    entries.push(entry);
                }
            }
        }
        let mut text = String::with_capacity(size);
        entries.into_iter().for_each(|entry| entry.write(&mut text));
        text
    }
}

impl Entry {
    fn says_the_same_as(&self, other: &Self) -> bool {
        self.from == other.from && self.text == other.text && self.suffixes().eq(other.suffixes())
    }

    fn suffixes(&self) -> impl Iterator<Item = &[u8]> {
        self.attachments.iter().map(|name| &name.as_bytes()[MessageId::LEN..])
    }

    fn write(self, text: &mut String) {
        let time = jiff::Timestamp::from_millisecond(self.id.millis() as i64).unwrap_or_default();
        let recipients = self.recipients.iter().map(Agent::as_str).collect::<Vec<_>>().join(", ");
        let gap = if text.is_empty() { "" } else { "\n" };
        let _ = writeln!(text, "{gap}## {} → {recipients} · {time:.0} · {}.md", self.from, self.id);
        let Some((subject, body)) = self.text else { return };
        if let Some(subject) = subject {
            let _ = writeln!(text, "Subject: {subject}");
        }
        for name in self.attachments {
            let _ = writeln!(text, "Attachment: {name}");
        }
        text.push('\n');
        text.push_str(&body);
    }
}
