//! Sweeping twins and trimmed copies, and remembering for a moment which names were swept.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use smalltalk_store::{Agent, FileName, Mailbox, Mailboxes, Standing};

use crate::sys::Clock;
use crate::wire::packing;

/// How long a swept name still reads.
const READS_FOR: Duration = Duration::from_secs(2);
const MAX_SWEPT: std::num::NonZero<usize> = std::num::NonZero::new(4096).unwrap();

pub(crate) struct Sweeper {
    is_read_only: bool,
    clock: Arc<dyn Clock>,
    pub swept: Mutex<Swept>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Swept(#[serde(with = "packing")] LruCache<(Agent, FileName), When>);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct When(#[serde(with = "packing")] Instant);

impl Sweeper {
    pub(super) fn new(is_read_only: bool, clock: Arc<dyn Clock>) -> Self {
        Self { is_read_only, clock, swept: Mutex::new(Swept(LruCache::sparse(MAX_SWEPT))) }
    }

    /// Deletes a twin or a trimmed copy. It is hidden whether or not that works.
    pub(super) fn sweep(&self, mailboxes: &Mailboxes, mailbox: Mailbox, name: &FileName) {
        if self.is_read_only {
            return;
        }
        if matches!(mailboxes.standing(mailbox, name), Ok(Standing::Twin)) {
            self.swept.lock().0.put((mailboxes.agent().clone(), name.clone()), When(self.clock.monotonic()));
        }
        let _ = mailboxes.discard(mailbox, name);
    }

    /// Whether this name left the inbox as a twin a moment ago.
    pub fn has_just_swept(&self, agent: &Agent, name: &FileName) -> bool {
        let when = self.swept.lock().0.peek(&(agent.clone(), name.clone())).copied();
        when.is_some_and(|When(when)| self.clock.monotonic() < when + READS_FOR)
    }

    pub fn forget(&self, agent: &Agent, name: &FileName) {
        self.swept.lock().0.pop(&(agent.clone(), name.clone()));
    }
}
