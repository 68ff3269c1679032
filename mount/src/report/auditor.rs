//! Runs the store's live audit, away from the threads that answer requests.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use smalltalk_store::audit::Live;
use smalltalk_store::local::create_private;
use smalltalk_store::watch::{Change, Event};
use smalltalk_store::{FileName, LocalState, Mail, Place, Store};

use super::Reporter;

/// Clues are taken in batches this far apart, so that a burst of mail wakes the thread only once.
const PAUSE: Duration = Duration::from_millis(50);

pub(crate) enum Clue {
    Changes(Vec<Change>, Instant),
    /// The mount itself is about to make this entry, and has said whatever there is to say.
    Vouched(Place, FileName),
    /// The index found other bytes under a message's name.
    Rewritten(Mail),
    /// The log is counting repeats.
    Folding,
}

impl Clue {
    fn changes(&self) -> &[Change] {
        if let Self::Changes(changes, _) = self { changes } else { &[] }
    }
}

/// Judges the changes that are made from below.
pub struct Auditor {
    live: Live,
    clues: Receiver<Clue>,
    reporter: Arc<Reporter>,
    /// Of several mounts of one root, only the one that holds this logs what they all see.
    turn: Option<File>,
    state: LocalState,
}

impl Auditor {
    pub(super) fn new(store: &Store, state: &LocalState, clues: Receiver<Clue>, reporter: Arc<Reporter>) -> Self {
        Self { live: Live::new(store), clues, reporter, turn: File::open(state.path()).ok(), state: state.clone() }
    }

    /// Passes over the changes so far, which an earlier daemon has judged.
    pub(crate) fn skip_to_now(&self) {
        self.clues.try_iter().for_each(drop);
    }

    pub(crate) fn run(&mut self) {
        self.settle([&Change::Rescan(Place::Root)]);
        loop {
            let due = self.reporter.flush().into_iter().chain(self.live.next_due()).min();
            let first = match due {
                Some(due) => self.clues.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => self.clues.recv().map_err(RecvTimeoutError::from),
            };
            if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                return;
            }
            std::thread::sleep(PAUSE);
            let now = Instant::now();
            let batch: Vec<_> = first.into_iter().chain(self.clues.try_iter()).collect();
            let changes = batch.iter().flat_map(Clue::changes);
            self.settle(changes);
            batch.into_iter().for_each(|clue| self.take(clue));
            let findings = self.live.findings(now);
            if !findings.is_empty() && self.has_turn() {
                findings.into_iter().for_each(|finding| self.reporter.log(finding));
            }
        }
    }

    fn settle<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) {
        if !self.reporter.options.read_only {
            self.reporter.store.settle_changes(changes);
        }
    }

    fn has_turn(&mut self) -> bool {
        // A lock on a folder that was deleted excludes no mount that came since.
        if self.turn.as_ref().is_none_or(|turn| turn.metadata().is_ok_and(|folder| folder.nlink() == 0)) {
            self.turn = create_private(self.state.path()).ok().and_then(|()| File::open(self.state.path()).ok());
        }
        self.turn.as_ref().is_none_or(|turn| turn.try_lock().is_ok())
    }

    fn take(&mut self, clue: Clue) {
        match clue {
            Clue::Changes(changes, seen) => changes.into_iter().for_each(|change| self.live.observe(change, seen)),
            Clue::Vouched(place, name) => self.live.vouch(place, name),
            Clue::Rewritten(mail) => {
                let change = Change::Entry { place: mail.place(), name: mail.name, event: Event::Edited };
                self.live.observe(change, Instant::now());
            }
            Clue::Folding => {}
        }
    }
}
