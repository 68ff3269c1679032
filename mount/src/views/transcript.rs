//! Keeping the transcripts that were asked for lately.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use smalltalk_store::MessageId;
use smalltalk_store::threads::Transcript;

use super::Sources;
use crate::model::Threads;
use crate::slow::Attempt;

/// How much text is kept for long, and how much while it is being asked for.
const KEPT_BYTES: usize = 4 << 20;
const BUSY_BYTES: usize = 64 << 20;
const BUSY_FOR: Duration = Duration::from_secs(2);

/// Readers of one transcript share its making. One that is forgotten meanwhile is never found again.
type Text = Arc<OnceLock<Arc<[u8]>>>;

/// The transcripts that were asked for lately.
pub(super) struct Transcripts(Mutex<Kept>);

struct Kept {
    /// Each with the size that was counted for it.
    texts: LruCache<MessageId, (Text, usize)>,
    bytes: usize,
    shrink_at: Option<Instant>,
}

impl Default for Transcripts {
    fn default() -> Self {
        Self(Mutex::new(Kept { texts: LruCache::unbounded(), bytes: 0, shrink_at: None }))
    }
}

impl Kept {
    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some((_, (_, size))) = self.texts.pop_lru()
        {
            self.bytes -= size;
        }
    }
}

impl Transcripts {
    pub fn get(self: &Arc<Self>, sources: &Sources, root: MessageId) -> Attempt<Arc<[u8]>> {
        if let Some(text) = self.0.lock().texts.get(&root).and_then(|(text, _)| text.get()) {
            return Ok(text.clone());
        }
        let (this, store, indexer) = (self.clone(), sources.tree.store.clone(), sources.tree.indexer.clone());
        sources.findings.text.get(Threads::Transcript(root).into(), move || {
            let shared = this.0.lock().texts.get_or_insert(root, Default::default).0.clone();
            let text = shared.get_or_init(|| {
                let transcript = Transcript::of(&mut indexer.index(), root);
                transcript.render(&store).as_bytes().into()
            });
            let kept = &mut *this.0.lock();
            if let Some((_, size)) = kept.texts.peek_mut(&root).filter(|(listed, _)| Arc::ptr_eq(listed, &shared)) {
                kept.bytes = kept.bytes + text.len() - std::mem::replace(size, text.len());
            }
            kept.shrink_to(BUSY_BYTES);
            kept.shrink_at = (kept.bytes > KEPT_BYTES).then(|| Instant::now() + BUSY_FOR);
            Ok(text.clone())
        })
    }

    /// With `None`, all of them.
    pub fn forget(&self, root: Option<MessageId>) {
        let kept = &mut *self.0.lock();
        match root {
            Some(root) => kept.bytes -= kept.texts.pop(&root).map_or(0, |(_, size)| size),
            None => (kept.texts, kept.bytes) = (LruCache::unbounded(), 0),
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.lock().shrink_at
    }

    pub fn shrink(&self) {
        let mut kept = self.0.lock();
        if kept.shrink_at.take_if(|due| *due <= Instant::now()).is_some() {
            kept.shrink_to(KEPT_BYTES);
        }
    }
}
