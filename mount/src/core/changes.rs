//! Keeping up with the plain tree, and telling the kernel what it must forget.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use smalltalk_store::watch::{Change, Event};
use smalltalk_store::{FileName, Mail, Mailbox, Place};

use super::Core;
use crate::auditor::News;
use crate::indexer::Reindexed;
use crate::inodes::Cache;
use crate::node::Node;
use crate::views::{Sent, Threads, Transcripts, Unread, ViewNode};
use crate::world::Ino;

/// The kernel ignores an invalidation that overtakes the lookup that it is meant to undo, so each
/// is repeated after this long.
const REPEAT_AFTER: Duration = Duration::from_millis(40);

impl Core {
    /// Takes in every change to the plain tree so far, and whatever the indexer has finished.
    pub fn catch_up(&mut self) {
        let changes = self.sources.watcher.drain();
        if !changes.is_empty() {
            self.version += 1;
            self.open_mailboxes.clear();
            self.is_stirred = true;
            let mut places = HashSet::default();
            for change in &changes {
                self.apply(change, &mut places);
            }
            for place in places {
                if let Some(agent) = place.agent() {
                    // Each mailbox decides what counts in the other.
                    self.invalidate(&Node::Folder(Place::mailbox(agent, Mailbox::Inbox)));
                    self.invalidate(&Unread::Of(agent.clone()).into());
                }
                self.invalidate(&Node::Folder(place.clone()));
            }
            self.sources.reporter.tell_auditor(News::Changes(changes, Instant::now()));
            self.sources.watcher.patience().inspect(|patience| self.tick_within(*patience));
        }
        self.take_index_results();
    }

    fn apply<'a>(&mut self, change: &'a Change, places: &mut HashSet<&'a Place>) {
        if let Some(scope) = change.upheaval() {
            self.sources.inboxes.reset(&scope);
            self.invalidate_all(|node| match node {
                Node::View(
                    ViewNode::Unread(Unread::Of(agent) | Unread::Message(agent, _)) | ViewNode::Sent(Sent::By(agent)),
                ) => scope.contains(&Place::Agent(agent.clone())),
                _ => node.place().is_some_and(|place| scope.agent().is_none_or(|agent| place.agent() == Some(agent))),
            });
        }
        self.sources.indexer.note(change);
        match change {
            Change::Rescan(scope) if change.upheaval().is_none() => {
                self.invalidate_all(|node| node.place().is_some_and(|place| scope.contains(place)))
            }
            Change::Rescan(_) => {}
            Change::Entry { place, name, event } => {
                places.insert(place);
                self.apply_to_entry(place, name, *event);
            }
        }
    }

    fn apply_to_entry(&mut self, place: &Place, name: &FileName, event: Event) {
        let mut nodes = vec![Node::File(place.clone(), name.clone())];
        nodes.extend(place.child(name).map(Node::Folder));
        if let (Some(agent), Some(mailbox)) = (place.agent(), place.folder().and_then(|folder| folder.mailbox())) {
            self.sources.inboxes.doubt(agent, name);
            nodes.push(Unread::Message(agent.clone(), name.clone()).into());
            if mailbox == Mailbox::Archive {
                nodes.push(Node::File(Place::mailbox(agent, Mailbox::Inbox), name.clone()));
            }
        }
        for node in nodes {
            self.invalidate(&node);
            if event == Event::Removed && !matches!(node, Node::Folder(_)) {
                self.retire_if_gone(&node);
            }
        }
    }

    pub(crate) fn take_index_results(&mut self) {
        let (served, results) = self.sources.indexer.take_results();
        self.is_stirred |= served != self.indexed;
        self.indexed = served;
        for result in results {
            let Reindexed::Name(agent, name, update) = result else {
                self.sources.transcripts = Transcripts::new();
                self.invalidate_all(|node| matches!(node, Node::View(ViewNode::Threads(_) | ViewNode::Sent(_))));
                continue;
            };
            let mut nodes: Vec<Node> = Vec::new();
            for root in update.roots {
                self.sources.transcripts.forget(root);
                nodes.extend(
                    [Threads::Thread(root), Threads::Transcript(root), Threads::File(root, name.clone())]
                        .map(Node::from),
                );
            }
            nodes.extend(update.changed_threads.then(|| Threads::Top.into()));
            for sender in update.senders {
                nodes.extend(name.message_id().map(|id| Sent::Message(sender.clone(), id).into()));
                nodes.push(Sent::By(sender).into());
            }
            for node in nodes {
                self.invalidate(&node);
                // Asking for a transcript would make it; its folder's fate is its own.
                match &node {
                    Node::View(ViewNode::Threads(Threads::Transcript(root)))
                        if self.inodes.find(&Threads::Thread(*root).into()).is_none() =>
                    {
                        self.retire(&node);
                    }
                    Node::View(
                        ViewNode::Threads(Threads::Transcript(_) | Threads::Top) | ViewNode::Sent(Sent::By(_)),
                    ) => {}
                    _ => self.retire_if_gone(&node),
                }
            }
            if let Some(mailbox) = update.rewritten_in {
                self.sources.reporter.tell_auditor(News::Rewritten(Mail { agent, mailbox, name }));
            }
        }
    }

    fn retire_if_gone(&mut self, node: &Node) {
        let Some(ino) = self.inodes.find(node) else { return };
        if matches!(self.stat(&self.identities.caller(0), node), Ok(None)) {
            // An open file must go on answering `fstat`, which we cannot tell from a `stat` by name.
            if self.inodes.get(ino).is_some_and(|inode| inode.open_handles > 0) && self.is_cached(node) {
                self.kernel.iter().for_each(|kernel| kernel.forget_names());
            }
            self.inodes.retire(ino);
        }
    }

    pub(super) fn invalidate(&mut self, node: &Node) {
        if let Some(ino) = self.inodes.find(node) {
            self.invalidate_inode(ino);
        }
    }

    fn invalidate_all(&mut self, is_affected: impl Fn(&Node) -> bool) {
        let affected: Vec<_> = self.inodes.iter().filter(|(_, node)| is_affected(node)).map(|(ino, _)| ino).collect();
        affected.into_iter().for_each(|ino| self.invalidate_inode(ino));
    }

    fn invalidate_inode(&mut self, ino: Ino) {
        let Some(inode) = self.inodes.get_mut(ino) else { return };
        if inode.cache != Cache::Cold {
            inode.cache = Cache::Stale;
        }
        if inode.open_handles > 0 {
            self.outdate_listings(ino);
        }
        self.kernel.iter().for_each(|kernel| kernel.forget_attributes(ino));
        self.to_repeat.insert(ino);
        self.tick_within(REPEAT_AFTER);
    }

    /// Makes sure that [`tick`](Self::tick) is due no later than this.
    pub(super) fn tick_within(&mut self, delay: Duration) {
        let due = self.now() + delay;
        if self.next_tick.is_none_or(|next| due < next) {
            self.next_tick = Some(due);
            self.bell().ring();
        }
    }

    /// Does what time alone calls for, if anything is due. Says how long until it may be called again.
    pub fn tick(&mut self) -> Option<Duration> {
        let now = self.now();
        if self.next_tick.is_some_and(|due| due <= now) {
            self.next_tick = None;
            self.open_mailboxes.clear();
            for ino in std::mem::take(&mut self.to_repeat) {
                self.kernel.iter().for_each(|kernel| kernel.forget_attributes(ino));
            }
            self.swept.retain(|_, until| now < *until);
            self.age_drafts();
            if self.inodes.shrink() {
                crate::process::give_back_memory();
            }
            if !self.drafts.is_empty() || !self.swept.is_empty() {
                self.tick_within(Duration::from_millis(if self.has_unlocked_drafts { 20 } else { 1000 }));
            }
        }
        self.next_tick
            .map(|due| due.saturating_duration_since(now))
            .into_iter()
            .chain(self.sources.watcher.patience())
            .min()
    }
}
