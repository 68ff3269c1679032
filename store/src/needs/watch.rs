//! Sleeping until the needs may have changed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::row::{Needs, Reader};
use crate::gate::States;
use crate::holds::{CLAIMS, SESSIONS, WORKERS};
use crate::local::create_private;
use crate::queues::SHARED;
use crate::sys::events::{Action, Queue, REPORTS_EVERY_CLOSE, Report};
use crate::watch::{Scope, Waker, Watcher};
use crate::{Dir, Error, Result, Store};

/// How often to look where events cannot be relied on.
const POLL: Duration = Duration::from_secs(5);
/// The kernel reports a closed file just before it drops the lock on it, so one look could be too early.
const SECOND_LOOKS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

/// Watches all the local state that needs rest on. A session that is killed closes its file, which is an event.
pub struct StateWatch {
    store: Store,
    events: Arc<Queue>,
    watched: BTreeSet<PathBuf>,
    is_polling: bool,
    closed_at: Option<Instant>,
}

impl StateWatch {
    /// It watches nothing before the first [`catch_up`](Self::catch_up).
    pub fn new(store: &Store) -> Result<Self> {
        let events = Arc::new(Queue::new().map_err(|cause| Error::io("watch", store.root(), cause))?);
        Ok(Self { store: store.clone(), events, watched: BTreeSet::new(), is_polling: true, closed_at: None })
    }

    /// For ending a [`wait`](Self::wait) from another thread.
    pub fn waker(&self) -> Waker {
        Waker(self.events.clone())
    }

    /// Takes the events so far as seen. Call it before each look at the needs.
    pub fn catch_up(&mut self) {
        self.events.read(|report| match report {
            Report::Entry { action: Action::Closed, name, .. } if !name.starts_with(b".") => {
                self.closed_at = Some(Instant::now());
            }
            Report::Gone(_) | Report::Moved(_) | Report::Overflow => self.watched.clear(),
            _ => {}
        });
        let Ok(holds) = self.store.holds() else { return };
        self.is_polling = !REPORTS_EVERY_CLOSE;
        let state = &holds.state;
        for path in [state.activities(), state.wakes(), state.path().join(SHARED), holds.path.join(SESSIONS)] {
            self.watch(path);
        }
        if self.store.is_marked() {
            // What this machine has heard from the homes of its queues is kept there.
            self.watch(holds.path.clone());
        }
        for folder in [CLAIMS, WORKERS] {
            self.watch(holds.path.join(folder));
            holds.agents_in(folder.into()).for_each(|queue| self.watch(holds.path.join(folder).join(queue.as_str())));
        }
    }

    fn watch(&mut self, path: PathBuf) {
        if !self.watched.contains(&path) {
            let dir = create_private(&path).and_then(|()| Dir::open(&path)).ok().flatten();
            match dir.and_then(|dir| self.events.watch(&dir, &path, false)) {
                Some(_) => _ = self.watched.insert(path),
                None => self.is_polling = true,
            }
        }
    }

    /// Sleeps until there is an event, it is woken or `timeout` passes.
    pub fn wait(&self, timeout: Option<Duration>) {
        self.events.wait(self.limit(timeout));
    }

    fn limit(&self, timeout: Option<Duration>) -> Option<Duration> {
        let second_look = |at: Instant| SECOND_LOOKS.iter().find_map(|delay| delay.checked_sub(at.elapsed()));
        [timeout, self.closed_at.and_then(second_look), self.is_polling.then_some(POLL)].into_iter().flatten().min()
    }
}

/// Follows one reader's needs. It keeps an index of its own only once no mount has answered.
pub struct NeedWatch {
    store: Store,
    reader: Reader,
    mail: Watcher,
    state: StateWatch,
    jobs: States,
}

impl NeedWatch {
    /// Starts watching. It fails where local state is out of reach.
    pub fn new(store: &Store, reader: Reader) -> Result<Self> {
        store.holds()?;
        let mail = Watcher::new(store, Scope::AllMail)?;
        let state = StateWatch::new(store)?;
        mail.waker().wake_on(state.events.clone());
        Ok(Self { store: store.clone(), reader, mail, state, jobs: States::new(store) })
    }

    /// For ending a [`wait`](Self::wait) from another thread.
    pub fn waker(&self) -> Waker {
        self.mail.waker()
    }

    /// The needs as of `now`, in Unix milliseconds.
    pub fn look(&mut self, now: u64) -> Result<Needs> {
        self.state.catch_up();
        self.jobs.take_in(&self.mail.drain());
        let agent = self.reader.agent.as_ref();
        let snags = match (!self.jobs.has_index()).then(|| self.store.known_snags(agent)).flatten() {
            Some(snags) => snags,
            None => self.store.snags_by(self.jobs.index()?, agent)?,
        };
        self.store.needs(&self.reader, &snags, now)
    }

    /// Sleeps until something has changed since the last look, it is woken or `timeout` passes.
    pub fn wait(&mut self, timeout: Option<Duration>) {
        self.jobs.take_in(&self.mail.wait(self.state.limit(timeout)));
    }
}
