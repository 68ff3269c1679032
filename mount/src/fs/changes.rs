//! Passing on what has changed in one part to the others.

use std::time::Instant;

use foldhash::HashSet;
use smalltalk_store::watch::{Change, Event};
use smalltalk_store::{FileName, Mailbox, Place};

use super::Core;
use crate::drafts::Fallout;
use crate::model::{Node, Threads, ViewNode};
use crate::report::Clue;
use crate::slow::{Findings, contain};
use crate::tree::{Reindexed, mailbox_at};
use crate::views::{Upkeep, affected_by_mail, view};

impl Core {
    /// Takes in every change to the plain tree so far, and whatever the indexer has finished.
    pub(crate) fn catch_up(&mut self) {
        let changes = self.tree.catch_up(&self.pool);
        let mut places = HashSet::default();
        for change in &changes {
            match (change.stale_mail(), change) {
                (Some(scope), _) => self.invalidate_within(scope),
                (None, Change::Rescan(scope)) => self.invalidate_within(scope.clone()),
                (None, Change::Entry { .. } | Change::Record { .. }) => {}
            }
            if let Change::Entry { place, name, event } = change {
                places.insert(place);
                self.invalidate_entry(place, name, *event);
            }
        }
        for place in places {
            if let Some(agent) = place.agent() {
                // Each mailbox decides what counts in the other.
                self.cache.invalidate(&Node::Folder(Place::mailbox(agent, Mailbox::Inbox)));
                self.cache.invalidate(&affected_by_mail(agent, None));
            }
            self.cache.invalidate(&Node::Folder(place.clone()));
        }
        if !changes.is_empty() {
            self.reporter.tell_auditor(Clue::Changes(changes, Instant::now()));
            self.cache.continue_passes();
            self.tree.queues.watch.stir();
            self.recheck_waits();
        }
        self.follow_index();
        self.follow_claims();
        self.tidy_holds();
    }

    fn invalidate_within(&mut self, scope: Place) {
        self.cache.invalidate_all(move |node| match node {
            Node::View(shown) => view(shown).upkeep() == Some(Upkeep::Events) && scope.contains(&view(shown).place()),
            _ => node.place().is_some_and(|place| scope.contains(place)),
        });
    }

    fn invalidate_entry(&mut self, place: &Place, name: &FileName, event: Event) {
        let mut own = vec![Node::file(place, name)];
        let mut others = Vec::from_iter(place.child(name).map(Node::Folder));
        match mailbox_at(place) {
            Some((agent, Mailbox::Inbox)) => own.push(affected_by_mail(agent, Some(name))),
            Some((agent, Mailbox::Archive)) => {
                others =
                    vec![affected_by_mail(agent, Some(name)), Node::file(&Place::mailbox(agent, Mailbox::Inbox), name)];
            }
            None => {}
        }
        own.retain(|node| self.cache.knows(node));
        own.iter().chain(&others).for_each(|node| self.cache.invalidate(node));
        if event == Event::Removed && !own.is_empty() && matches!(self.tree.stat(place, name), Ok(None)) {
            own.iter().for_each(|node| self.retire_gone(node));
        }
    }

    pub(super) fn retire_gone(&mut self, node: &Node) {
        // Sandboxes mount on desks and placeholders.
        if self.is_cached(node) && self.placeholders.is_empty() && !self.cache.knows_a_desk() {
            self.cache.forget_names_if_open(node);
        }
        self.cache.retire(node);
    }

    pub(crate) fn follow_index(&mut self) {
        let (served, results) = self.tree.indexer.take_results();
        self.note_indexed(served);
        for result in results {
            match result {
                Reindexed::Rewritten(mail) => self.reporter.tell_auditor(Clue::Rewritten(mail)),
                Reindexed::Gate(agent, None) => {
                    self.invalidate_within(Place::mailbox(&agent, Mailbox::Inbox));
                    self.cache.continue_passes();
                }
                Reindexed::Gate(agent, Some(id)) => {
                    let unread = affected_by_mail(&agent, Some(&id.file_name()));
                    self.cache.invalidate(&affected_by_mail(&agent, None));
                    self.cache.invalidate(&unread);
                    if self.cache.knows(&unread) && self.tree.indexer.gate.is_held_back(id) {
                        self.retire_gone(&unread);
                    }
                }
                Reindexed::Everything => {
                    self.views.reindex_all();
                    self.cache.invalidate_all(
                        |node| matches!(node, Node::View(shown) if view(shown).upkeep() == Some(Upkeep::Index)),
                    );
                    self.cache.continue_passes();
                }
                Reindexed::Name(name, update) => {
                    self.views.reindex(&name, &update).iter().for_each(|node| self.reindex(node))
                }
            }
        }
    }

    fn reindex(&mut self, node: &Node) {
        if !self.cache.knows(node) {
            return;
        }
        self.cache.invalidate(node);
        // Asking for a transcript would make it; its folder's fate is its own.
        let decisive = match node {
            Node::View(ViewNode::Threads(Threads::Transcript(root))) => &Threads::Thread(*root).into(),
            _ => node,
        };
        if matches!(self.at_once(|request| request.stat(&request.identities.caller(0), decisive)), Ok(None)) {
            self.retire_gone(node);
        }
    }

    /// Does one piece of work on the core, and then passes on what that did to drafts. `None` after a panic.
    pub(crate) fn step<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let result = contain(|| work(self));
        contain(|| self.follow_drafts());
        result
    }

    fn follow_drafts(&mut self) {
        for fallout in self.drafts.take_fallout() {
            match fallout {
                Fallout::Closed(author, place, parent) => {
                    let (folders, transcript) =
                        self.sources_with(&Findings::default()).affected_by_delivery(author.agent, &place, parent);
                    folders.iter().for_each(|folder| self.cache.invalidate_if_open(folder));
                    transcript.inspect(|transcript| self.cache.invalidate(transcript));
                }
                Fallout::Ending(job) => self.expect_ending(&job),
                Fallout::Gone(id, bytes) => {
                    self.cache.retire(&Node::Draft(id));
                    self.cache.retries.unreserve(id);
                    bytes.into_iter().for_each(|bytes| self.pool.detach(|| drop(bytes)));
                }
            }
        }
    }

    /// When [`tick`](Self::tick) or [`catch_up`](Self::catch_up) will next have something to do.
    pub(crate) fn next_due(&self) -> Option<Instant> {
        let claims = self.tree.queues.watch.next_due().map(|due| due.saturating_duration_since(Instant::now()));
        let sleep = self.tree.watcher().max_sleep().into_iter().chain(claims).min();
        let watcher = sleep.and_then(|sleep| self.now().checked_add(sleep));
        [self.drafts.next_due(), self.cache.next_due(), self.tree.next_due(), self.views.next_due(), watcher]
            .into_iter()
            .flatten()
            .min()
    }

    /// Does what time alone calls for, if anything is due.
    pub fn tick(&mut self) {
        self.drafts.tick();
        self.tree.tick();
        self.views.tick();
        if self.cache.tick() {
            self.pool.detach(crate::sys::give_back_memory);
        }
    }
}
