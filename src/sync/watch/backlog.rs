//! What has changed here and is yet to be pushed to one peer.

use std::collections::BTreeSet;
use std::sync::mpsc::SyncSender;

use parking_lot::Mutex;
use smalltalk_store::replica::{Travel, TreePath};
use smalltalk_store::watch::Change;
use smalltalk_store::{Folder, Mailbox, Place, Store};

use crate::sync::Outcome;

/// More files than this are left to a pass.
const MOST_NAMED: usize = 2000;

pub(super) struct Backlog {
    state: Mutex<State>,
    /// Asks for a pass. If the channel is full, that has been done already.
    passes: SyncSender<()>,
}

#[derive(Default)]
struct State {
    paths: BTreeSet<TreePath>,
    wants_pass: bool,
    /// Whether the peer has been offered all that changed before `paths`.
    is_caught_up: bool,
    /// Whether the last pass failed, so that only its retry tries the peer.
    is_down: bool,
}

impl Backlog {
    pub fn new(passes: SyncSender<()>) -> Self {
        Self { state: Mutex::default(), passes }
    }

    pub fn add(&self, changes: &[Change]) {
        let mut state = self.state.lock();
        for change in changes {
            // Archived mail may not overtake an older trim record or attachment, which only a pass finds.
            let may_go = |place: &Place| state.is_caught_up || place.folder() != Some(Folder::Archive);
            match change {
                Change::Entry { place, name, .. }
                    if may_go(place) && change.stale_mail().is_none() && state.paths.len() < MOST_NAMED =>
                {
                    state
                        .paths
                        .extend(Some(TreePath::within(place, name)).filter(|path| path.travel() != Travel::Never));
                }
                Change::Record { folders, name, .. } if state.paths.len() < MOST_NAMED => {
                    state.paths.extend(Some(TreePath::of_record(folders, name)).filter(|path| !path.is_mark()));
                }
                _ => self.fall_behind(&mut state),
            }
        }
    }

    /// The files to push now, in order.
    pub fn take(&self, store: &Store) -> Vec<TreePath> {
        let mut state = self.state.lock();
        let (mut paths, is_caught_up) = (std::mem::take(&mut state.paths), state.is_caught_up);
        if state.is_down {
            // The retry may have begun already.
            self.fall_behind(&mut state);
            return Vec::new();
        }
        drop(state);
        if !is_caught_up {
            add_attachments(store, &mut paths);
        }
        paths.into_iter().collect()
    }

    /// For when those files did not all go.
    pub fn leave_to_pass(&self) {
        self.fall_behind(&mut self.state.lock());
    }

    fn fall_behind(&self, state: &mut State) {
        (state.wants_pass, state.is_caught_up) = (true, false);
        let _ = self.passes.try_send(());
    }

    /// Runs a pass that pushes.
    pub fn during_pass(&self, pass: impl FnOnce() -> Outcome) -> Outcome {
        self.state.lock().wants_pass = false;
        let outcome = pass();
        let mut state = self.state.lock();
        state.is_caught_up = !outcome.is_cut_short && !state.wants_pass;
        state.is_down = outcome.is_cut_short;
        outcome
    }
}

/// A message's attachments may be older than the watch, and must arrive before it.
fn add_attachments(store: &Store, paths: &mut BTreeSet<TreePath>) {
    let mail = paths.iter().filter_map(TreePath::mail).filter(|mail| mail.mailbox == Mailbox::Inbox);
    let families: BTreeSet<_> = mail.filter_map(|mail| Some((mail.place(), mail.name.message_id()?))).collect();
    for place in families.iter().map(|(place, _)| place).collect::<BTreeSet<_>>() {
        let Ok(Some(inbox)) = store.dir(place) else { continue };
        let _ = inbox.for_each(|name, _| {
            if name.is_attachment() && name.family().is_some_and(|id| families.contains(&(place.clone(), id))) {
                paths.insert(TreePath::within(place, &name));
            }
        });
    }
}
