//! What a command that waits does about jobs: it follows their states, and with no mount it tells of stalls.
//!
//! A job's state changes with mail in any mailbox. So the command's watcher is widened to all of them, but only once
//! there is a job to follow.

use std::time::{Duration, Instant};

use super::{Stalls, States};
use crate::Store;
use crate::watch::{Change, Watcher};

/// How long a wait has lasted when it looks for jobs that no command here has met, such as those that were synced.
const SEARCH_AFTER: Duration = Duration::from_secs(1);
/// How long a mount that has said that it tells of stalls is believed.
const BELIEVED_FOR: Duration = Duration::from_secs(10);

pub(crate) struct Following {
    store: Store,
    states: States,
    is_asked: bool,
    search_at: Option<Instant>,
    tell_at: Option<Instant>,
    mount_answered: Option<Instant>,
}

impl Following {
    pub fn new(store: &Store) -> Self {
        let search_at = store.holds().is_ok().then(|| Instant::now() + SEARCH_AFTER);
        Self {
            store: store.clone(),
            states: States::new(store),
            is_asked: false,
            search_at,
            tell_at: None,
            mount_answered: None,
        }
    }

    /// The states of jobs, whose changes `watcher` reports from now on.
    pub fn states(&mut self, watcher: &mut Watcher) -> &mut States {
        watcher.widen_to_all_mail();
        self.is_asked = true;
        if !self.states.has_index() {
            self.tell_at.get_or_insert_with(Instant::now);
        }
        &mut self.states
    }

    /// Whether the [states](Self::states) were ever wanted.
    pub fn is_asked(&self) -> bool {
        self.is_asked
    }

    /// Takes in all that the watcher has reported, and says whether the state of any job may have changed.
    pub fn take_in(&mut self, changes: &[Change]) -> bool {
        let has_changed = self.states.take_in(changes);
        if has_changed && self.states.has_index() {
            self.tell_at = self.tell_at.into_iter().chain([Instant::now() + Stalls::GATHER]).min();
        }
        has_changed
    }

    /// Does what is due before a sleep, and returns how much of `timeout` may be slept.
    pub fn tend(&mut self, watcher: &mut Watcher, timeout: Option<Duration>) -> Option<Duration> {
        let is_due = |time: &mut Instant| *time <= Instant::now();
        let searches = self.search_at.take_if(is_due).is_some();
        let mut tells = self.tell_at.take_if(is_due).is_some();
        if !self.states.has_index() {
            tells = (searches || self.store.may_have_plan())
                && !self.is_left_to_mount()
                && (self.store.may_have_plan() || self.store.search_for_plan());
        }
        if tells {
            watcher.widen_to_all_mail();
            let again = self.states.index().ok().and_then(|index| Stalls::of(index).tell(&self.store));
            self.tell_at = again.map(|pause| Instant::now() + pause);
        }
        let due = self.search_at.into_iter().chain(self.tell_at);
        due.map(|due| due.saturating_duration_since(Instant::now())).chain(timeout).min()
    }

    fn is_left_to_mount(&mut self) -> bool {
        self.mount_answered.take_if(|when| when.elapsed() > BELIEVED_FOR);
        self.mount_answered = self.mount_answered.or_else(|| self.store.mount_tells_of_stalls().then(Instant::now));
        self.mount_answered.is_some()
    }
}
