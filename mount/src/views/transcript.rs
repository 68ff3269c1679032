//! A thread as one text: its messages in order, each under its sender, recipient and time.

use std::fmt::Write;
use std::sync::Arc;

use lru::LruCache;
use smalltalk_store::threads::{Member, Passage};
use smalltalk_store::{Mailbox, Mailboxes, MessageId, Store};

/// A longer body is cut. The message itself lies beside the transcript.
const MAX_BODY: u64 = 1 << 20;
/// Past this, messages get their heading alone.
const MAX_BODIES: usize = 16 << 20;
const CACHE_BYTES: usize = 4 << 20;

/// The transcripts that were asked for lately.
pub(crate) struct Transcripts {
    texts: LruCache<MessageId, Arc<[u8]>>,
    bytes: usize,
}

impl Transcripts {
    pub fn new() -> Self {
        Self { texts: LruCache::unbounded(), bytes: 0 }
    }

    pub fn get(&mut self, store: &Store, root: MessageId, members: impl FnOnce() -> Vec<Member>) -> Arc<[u8]> {
        if let Some(text) = self.texts.get(&root) {
            return text.clone();
        }
        while self.bytes > CACHE_BYTES
            && let Some((_, text)) = self.texts.pop_lru()
        {
            self.bytes -= text.len();
        }
        let text: Arc<[u8]> = render(store, members()).as_bytes().into();
        self.bytes += text.len();
        self.texts.put(root, text.clone());
        text
    }

    pub fn forget(&mut self, root: MessageId) {
        self.bytes -= self.texts.pop(&root).map_or(0, |text| text.len());
    }
}

fn render(store: &Store, mut members: Vec<Member>) -> String {
    members.sort_unstable_by_key(|member| member.id);
    let mut opened: LruCache<_, Option<Mailboxes>> = LruCache::new(std::num::NonZero::<usize>::MIN.saturating_add(7));
    let mut text = String::new();
    for Member { id, mail, .. } in members {
        let mailboxes = opened.get_or_insert(mail.agent.clone(), || store.mailboxes(&mail.agent).ok()).as_ref();
        let message = [mail.mailbox, Mailbox::Archive]
            .into_iter()
            .find_map(|mailbox| mailboxes?.open_listed(mailbox, &mail.name).ok()?);
        let passage = Passage(message);
        let time = jiff::Timestamp::from_millisecond(id.millis() as i64).unwrap_or_default();
        let gap = if text.is_empty() { "" } else { "\n" };
        let _ = writeln!(text, "{gap}## {} → {} · {time:.0} · {}", passage.from(), mail.agent, mail.name);
        if text.len() > MAX_BODIES {
            continue;
        }
        if let Some(subject) = passage.subject() {
            let _ = writeln!(text, "Subject: {subject}");
        }
        text.push('\n');
        text.push_str(&passage.body(MAX_BODY));
    }
    text
}
