//! What a request must wait for. No thread ever blocks on this: a request that cannot be answered
//! yet is put by, and looked at again when something has happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smalltalk_store::mounts::SETTLE_LIMIT;
use smalltalk_store::{FileName, Place};

use super::Core;
use super::handles::{Handle, HandleId};
use crate::descriptors::afford;
use crate::drafts::courier::Lane;
use crate::drafts::delivery::Delivery;
use crate::drafts::target::Target;
use crate::drafts::{DraftId, Stage};
use crate::node::Node;
use crate::views::{Need, ViewNode};
use crate::world::Ino;

/// After this long, what a reader waits for is published without waiting for the disk.
const HURRY_AFTER: Duration = Duration::from_millis(20);
/// A little under the limit, so that the answer is there in time.
const GIVE_UP_AFTER: Duration = SETTLE_LIMIT.saturating_sub(Duration::from_millis(5));
/// Writers are slowed to the disk's pace, so that the backlog can always be cleared in time.
const MAX_BACKLOG: usize = 128;
/// How long new waits fail after the old ones were ended, so that a loop lets go of the mount too.
const WAITS_ENDED_FOR: Duration = Duration::from_secs(2);

/// What a request is about.
#[derive(Clone, Copy, Debug)]
pub enum About<'a> {
    /// Nothing that could be under way.
    Nothing,
    /// A name in a folder.
    Name(Ino, &'a FileName),
    /// An inode's attributes.
    Attributes(Ino),
    /// A file's bytes or a folder's entries.
    Contents(Ino),
    /// A read.
    Reading(HandleId),
    /// Making a file.
    Creating,
    /// Having what was written in a folder on disk.
    Durability(Ino),
    /// The plain tree, for someone who does not come through the kernel.
    PlainTree,
    /// The thread index.
    Threads,
}

/// What a request still waits for.
pub struct Wait {
    /// Drafts that may have been closed, though their release has not come yet.
    closing: Vec<DraftId>,
    deliveries: Vec<Arc<Delivery>>,
    patience: Patience,
    need: Need,
    /// What the index or the overview must reach. It is taken once the deliveries have landed.
    goal: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Patience {
    /// Since this time, and for no more than [`SETTLE_LIMIT`].
    Bounded {
        since: Instant,
        has_hurried: bool,
    },
    UntilLanded,
    UntilOnDisk,
    UntilRoom,
}

impl Wait {
    /// When time alone will next move it on.
    pub fn next_due(&self) -> Option<Instant> {
        match self.patience {
            _ if self.deliveries.is_empty() && self.closing.is_empty() => None,
            Patience::Bounded { since, has_hurried } => {
                Some(since + if has_hurried { GIVE_UP_AFTER } else { HURRY_AFTER })
            }
            _ => None,
        }
    }

    /// Whether it could last for ever.
    pub fn is_open_ended(&self) -> bool {
        matches!(self.need, Need::Mail(_) | Need::Reply(_))
    }

    /// The deliveries to hurry, once.
    pub(crate) fn take_overdue(&mut self, now: Instant) -> &[Arc<Delivery>] {
        match &mut self.patience {
            Patience::Bounded { since, has_hurried } if !*has_hurried && now >= *since + HURRY_AFTER => {
                // On a starved machine this comes late, and must still get its time.
                (*since, *has_hurried) = (now - HURRY_AFTER, true);
                &self.deliveries
            }
            _ => &[],
        }
    }
}

impl Core {
    /// What a request must wait for, if anything.
    pub fn hold(&mut self, about: About<'_>) -> Option<Wait> {
        if self.has_unlocked_drafts && !matches!(about, About::Nothing | About::Creating) {
            self.age_drafts();
        }
        let mut wait = self.wait_for(about)?;
        if self.is_over(&mut wait) {
            return None;
        }
        self.courier.stop_gathering();
        Some(wait)
    }

    fn wait_for(&self, about: About<'_>) -> Option<Wait> {
        let node = |ino| self.inodes.get(ino).map(|inode| &inode.node);
        let wait =
            |deliveries, patience, need| Some(Wait { closing: Vec::new(), deliveries, patience, need, goal: None });
        let bounded = || Patience::Bounded { since: self.now(), has_hurried: false };
        let within = |place: &Place| self.courier.pending(|delivery| place.contains(&delivery.place));
        let on_everything = |need| (need != Need::Nothing).then(|| wait(within(&Place::Root), bounded(), need))?;
        match about {
            About::Nothing => None,
            About::Creating => wait(Vec::new(), Patience::UntilRoom, Need::Nothing),
            About::Threads => on_everything(Need::Index),
            About::Name(parent, name) => match node(parent)? {
                Node::Folder(place) => {
                    let deliveries =
                        self.courier.pending(|delivery| delivery.name == *name && delivery.place == *place);
                    wait(deliveries, Patience::UntilLanded, Need::Nothing)
                }
                Node::View(view) => on_everything(view.need()),
                _ => None,
            },
            About::Attributes(ino) | About::Contents(ino) => match (node(ino)?, about) {
                (Node::Folder(place @ (Place::Agent(_) | Place::Folder(..))), About::Contents(_)) => {
                    wait(within(place), bounded(), Need::Events)
                }
                // Writing a sent name again starts a draft, as a create does.
                (Node::Draft(id), About::Contents(_)) if self.drafts.get(*id)?.stage == Stage::Sent => {
                    self.wait_for(About::Creating)
                }
                (Node::View(ViewNode::Waits(_)), _) => None,
                (Node::View(view), About::Attributes(_)) if view.is_folder() => None,
                (Node::View(view), _) => on_everything(view.need()),
                _ => None,
            },
            About::Reading(handle) => match self.handles.get(handle).ok()? {
                Handle::Waiting(Node::View(view)) => on_everything(view.need()),
                _ => None,
            },
            About::Durability(ino) => {
                wait(within(node(ino)?.place().unwrap_or(&Place::Root)), Patience::UntilOnDisk, Need::Nothing)
            }
            About::PlainTree => {
                // A request through the kernel queues behind the release; this one does not.
                let is_closing = |flushed: Instant| self.now() < flushed + GIVE_UP_AFTER;
                let closing = self.drafts.iter().filter(|draft| {
                    draft.size > 0 && draft.target != Target::Scratch && draft.flushed.is_some_and(is_closing)
                });
                Some(Wait {
                    closing: closing.map(|draft| draft.id).collect(),
                    ..wait(within(&Place::Root), bounded(), Need::Nothing)?
                })
            }
        }
    }

    /// Whether the request can be answered now.
    pub fn is_over(&mut self, wait: &mut Wait) -> bool {
        self.has_ended || self.have_landed(wait) && self.is_met(wait)
    }

    fn have_landed(&self, wait: &mut Wait) -> bool {
        let is_open = |id: &DraftId| {
            self.drafts
                .get(*id)
                .is_some_and(|draft| matches!(draft.stage, Stage::Open { .. }) && draft.flushed.is_some())
        };
        for id in wait.closing.extract_if(.., |id| !is_open(id)) {
            wait.deliveries.extend(self.courier.pending(|delivery| delivery.draft == id));
        }
        match wait.patience {
            Patience::UntilRoom => return self.courier.backlog(Lane::Quick) < afford(MAX_BACKLOG),
            Patience::UntilOnDisk => wait.deliveries.retain(|delivery| !delivery.is_finished()),
            Patience::Bounded { since, has_hurried: true } if self.now() >= since + GIVE_UP_AFTER => {
                wait.closing.clear();
                wait.deliveries.clear();
            }
            _ => wait.deliveries.retain(|delivery| !delivery.has_landed()),
        }
        wait.closing.is_empty() && wait.deliveries.is_empty()
    }

    fn is_met(&mut self, wait: &mut Wait) -> bool {
        if wait.need == Need::Nothing {
            return true;
        }
        let goal = *wait.goal.get_or_insert_with(|| {
            self.catch_up();
            if matches!(wait.need, Need::Index | Need::Reply(_)) { self.sources.indexer.ticket() } else { self.version }
        });
        match &wait.need {
            Need::Nothing | Need::Events => true,
            Need::Index => self.indexed >= goal,
            Need::Overview => self.sources.surveyor.has_reached(goal, self.version),
            Need::Mail(_) | Need::Reply(_) if self.are_waits_ended() => true,
            // An error ends the wait too, and the read then reports it.
            Need::Mail(agent) => self.sources.whole_messages(agent).map_or(true, |mut names| names.next().is_some()),
            Need::Reply(id) => {
                // Asking for a ticket is what keeps the indexer from gathering changes at leisure.
                self.sources.indexer.ticket();
                self.indexed >= goal && self.sources.first_reply(*id).is_some()
            }
        }
    }

    /// Whether some [`Wait`] may have ended since the last call.
    pub fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.is_stirred)
    }

    /// Fails every blocked read, so that its process lets go of the mount.
    pub fn end_waits(&mut self) {
        self.waits_ended_until = Some(self.now() + WAITS_ENDED_FOR);
        self.is_stirred = true;
    }

    pub(super) fn are_waits_ended(&self) -> bool {
        self.has_ended || self.waits_ended_until.is_some_and(|until| self.now() < until)
    }
}
