//! Sweeping twins and trimmed copies, and remembering for a moment which names were swept.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use smalltalk_store::{Agent, FileName, Mailbox, Mailboxes, Standing};

use crate::sys::Clock;

/// How long a swept name still reads.
const READS_FOR: Duration = Duration::from_secs(2);
const MAX_SWEPT: std::num::NonZero<usize> = std::num::NonZero::new(4096).unwrap();

pub(crate) struct Sweeper {
    is_read_only: bool,
    clock: Arc<dyn Clock>,
    swept: Mutex<LruCache<(Agent, FileName), Instant>>,
}

impl Sweeper {
    pub(super) fn new(is_read_only: bool, clock: Arc<dyn Clock>) -> Self {
        Self { is_read_only, clock, swept: Mutex::new(LruCache::sparse(MAX_SWEPT)) }
    }

    /// Deletes a twin or a trimmed copy. It is hidden whether or not that works.
    pub(super) fn sweep(&self, mailboxes: &Mailboxes, mailbox: Mailbox, name: &FileName) {
        if self.is_read_only {
            return;
        }
        if matches!(mailboxes.standing(mailbox, name), Ok(Standing::Twin)) {
            self.swept.lock().put((mailboxes.agent().clone(), name.clone()), self.clock.monotonic());
        }
        let _ = mailboxes.discard(mailbox, name);
    }

    /// Whether this name left the inbox as a twin a moment ago.
    pub fn has_just_swept(&self, agent: &Agent, name: &FileName) -> bool {
        let when = self.swept.lock().peek(&(agent.clone(), name.clone())).copied();
        when.is_some_and(|when| self.clock.monotonic() < when + READS_FOR)
    }

    pub fn forget(&self, agent: &Agent, name: &FileName) {
        self.swept.lock().pop(&(agent.clone(), name.clone()));
    }
}
