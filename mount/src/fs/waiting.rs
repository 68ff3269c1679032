//! What a request must wait for. No thread ever blocks on this: a request that cannot be answered
//! yet is put by, and looked at again when something has happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smalltalk_store::mounts::SETTLE_LIMIT;
use smalltalk_store::{Agent, FileName, Folder, Mailbox, Place, Role};

use super::{Call, Core, Opcode};
use crate::delivery::{Delivery, Lane};
use crate::kernel_cache::Handle;
use crate::model::{Address, Claiming, Desk, DraftId, Held, Members, Node, ReplyName, ViewNode};
use crate::slow::Findings;
use crate::views::{Need, view};

/// How long new waits fail after the old ones were ended, so that a loop lets go of the mount too.
const WAITS_ENDED_FOR: Duration = Duration::from_secs(2);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(2);

/// What a request still waits for.
pub(crate) struct Wait {
    /// Drafts that may have been closed, though their release has not come yet, and how long to hope for it.
    closing: Option<(Vec<DraftId>, Instant)>,
    deliveries: Vec<Arc<Delivery>>,
    until: Until,
    need: Need,
    /// What the index must reach. It is taken once the deliveries have landed.
    goal: Option<u64>,
    /// Set while someone else has what would tell.
    look_again_at: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Until {
    Landed,
    OnDisk,
    Room,
}

/// What all waits share.
#[derive(Default)]
pub(super) struct Waits {
    /// Whether something has happened that one may have been waiting for.
    may_be_over: bool,
    indexed: u64,
    ended_until: Option<Instant>,
}

impl Wait {
    fn new(deliveries: Vec<Arc<Delivery>>, until: Until, need: Need) -> Self {
        Self { closing: None, deliveries, until, need, goal: None, look_again_at: None }
    }

    /// When time alone will next move it on.
    pub fn next_due(&self) -> Option<Instant> {
        self.closing.as_ref().map(|(_, due)| *due).or(self.look_again_at)
    }

    /// Whether it could last for ever.
    pub fn is_open_ended(&self) -> bool {
        matches!(self.need, Need::Mail(_) | Need::Job(..) | Need::Work(_) | Need::Reply(_) | Need::Done(_))
    }
}

fn names_a_reply(desk: Desk, folder: &Node, name: &FileName) -> bool {
    name.as_bytes().starts_with(b"re-")
        && folder.file_in(name).and_then(|file| ReplyName::of(&Address::of(desk, &file)?)).is_some()
}

impl Core {
    /// Takes note of a request that has just come, and says what it must wait for. That may be over already.
    pub(crate) fn receive(&mut self, call: &Call) -> Option<Wait> {
        if let (Opcode::Open | Opcode::Create, Some(thread)) = (call.op, call.caller.thread()) {
            self.cache.retries.set_late(thread, false);
        }
        let looks = matches!(
            call.op,
            Opcode::Getattr
                | Opcode::Readlink
                | Opcode::Open
                | Opcode::Opendir
                | Opcode::Fsyncdir
                | Opcode::Settle
                | Opcode::Index
        );
        if looks || call.reads.is_some() || call.name.is_some() && call.op != Opcode::Create {
            self.drafts.tick_if_an_editor_may_have_quit();
        }
        let mut wait = self.wait_for(call);
        if looks || wait.as_ref().is_some_and(|wait| !matches!(wait.until, Until::Room)) || call.name.is_some() {
            let endings = self.endings_seen_by(call, wait.as_ref().is_some_and(|wait| wait.need != Need::Nothing));
            if !endings.is_empty() {
                let wait = wait.get_or_insert_with(|| Wait::new(Vec::new(), Until::Landed, Need::Nothing));
                wait.deliveries.extend(endings);
            }
        }
        wait
    }

    fn wait_for(&self, call: &Call) -> Option<Wait> {
        let Call { op, caller, ino, .. } = call;
        let node = |ino| self.cache.node(ino).ok();
        let wait = |deliveries, until, need| Some(Wait::new(deliveries, until, need));
        // Another agent's large file is waited for only by those who look into its very folder.
        let showing = |place: &Place, need| {
            let mut deliveries =
                self.courier.pending(|delivery, lane| lane == Lane::Bulk && delivery.lands_within(place));
            deliveries.retain(|delivery| {
                delivery.parcels.iter().any(|parcel| parcel.place == *place)
                    || !delivery.author.principal.is_stranger_to(caller.principal())
            });
            deliveries
                .extend(self.courier.pending(|delivery, lane| lane == Lane::Quick && delivery.lands_within(place)));
            wait(deliveries, Until::Landed, need)
        };
        // Where a job is held back, mail in any folder may be what makes it ready.
        let counting = |place: &Place, need| match need {
            need if !self.tree.indexer.gate.holds_back_within(place) => showing(place, need),
            Need::Events => showing(&Place::Root, Need::Index),
            need => showing(&Place::Root, need),
        };
        let on_view = |shown| match (shown, view(shown).need()) {
            (_, Need::Nothing) => None,
            // It is at the top, where `ls -l` must not wait for the index. A read does not depend on its size.
            (&ViewNode::Overview(_), _) if *op == Opcode::Getattr => showing(&Place::Root, Need::Events),
            (ViewNode::Unread(_) | ViewNode::Members(Members(Some(_))) | ViewNode::Waits(_), need) => {
                counting(&view(shown).place(), need)
            }
            (ViewNode::Rows(_), need) if *op == Opcode::Open => counting(&view(shown).place(), need),
            (_, need) => showing(&view(shown).place(), need),
        };
        // An agent that has only just sent its first message owns its inbox already.
        let on_owner = |agent: &Agent| {
            // A list of queues that is on its way may make it a queue.
            let is_list = |delivery: &Delivery| delivery.place.role(&delivery.name) == Role::Queues;
            let deliveries =
                self.courier.pending(|delivery, _| delivery.author.agent() == Some(agent) || is_list(delivery));
            wait(deliveries, Until::Landed, Need::Index)
        };
        let on_contents = |ino| match node(ino)? {
            Node::View(ViewNode::Held(Held::Claim(Some(queue)))) if self.taking_needs_index(caller, queue) => {
                on_owner(queue)
            }
            // An append starts from what the last writer left.
            file @ Node::File(place, _) if file.role() == Some(Role::Queues) => showing(place, Need::Events),
            Node::Folder(place @ (Place::Agent(_) | Place::Folder(..))) => showing(place, Need::Events),
            // Writing a sent name again starts a draft, as a create does.
            Node::Draft(id) if self.drafts.outline(*id)?.is_sent => wait(Vec::new(), Until::Room, Need::Nothing),
            Node::View(ViewNode::Waits(_)) => None,
            Node::View(shown) => on_view(shown),
            _ => None,
        };
        match (op, &call.name, call.reads) {
            (Opcode::Create, ..) => wait(Vec::new(), Until::Room, Need::Nothing),
            (Opcode::Names, ..) => wait(Vec::new(), Until::Landed, Need::Events),
            (Opcode::Index, ..) => showing(&Place::Root, Need::Index),
            (_, Some(name), _) => match node(*ino)? {
                // The create or the rename that follows finds the parent in the index.
                folder if names_a_reply(self.cache.desk(*ino), folder, name) => showing(&Place::Root, Need::Index),
                Node::Folder(place) => {
                    let deliveries = self.courier.pending(|delivery, _| {
                        // A message is archived only once it is known whether the answer to it went.
                        delivery.lands_as(place, name) || *op == Opcode::Rename && delivery.answers(name)
                    });
                    let is_taken = |agent| name.mail_kind().is_some() && self.taking_needs_index(caller, agent);
                    let is_held_back = || name.family().is_some_and(|id| self.tree.indexer.gate.is_held_back(id));
                    let mut wait = match (op, place) {
                        (Opcode::Rename, _) if is_held_back() => showing(&Place::Root, Need::Index),
                        (Opcode::Rename, Place::Folder(agent, Folder::Inbox)) if is_taken(agent) => on_owner(agent),
                        _ => wait(Vec::new(), Until::Landed, Need::Nothing),
                    }?;
                    wait.deliveries.extend(deliveries);
                    Some(wait)
                }
                Node::View(shown) => on_view(shown),
                _ => None,
            },
            (Opcode::Getattr, ..) => {
                matches!(node(*ino)?, Node::View(shown) if !shown.is_folder()).then(|| on_contents(*ino))?
            }
            (Opcode::Readlink | Opcode::Open | Opcode::Opendir, ..) => on_contents(*ino),
            (.., Some(handle)) => match self.cache.handle(handle).ok()? {
                Handle::Waiting(Node::View(shown)) => on_view(shown),
                Handle::Claiming(Claiming { queue, by, blocks }) => {
                    let need = if *blocks { Need::Job(queue.clone(), by.agent().clone()) } else { Need::Events };
                    counting(&Place::mailbox(queue, Mailbox::Inbox), need)
                }
                Handle::Working(working) => showing(&Place::Root, Need::Work(working.until)),
                Handle::Folder(_) => on_contents(self.cache.ino_of(handle).ok()?),
                _ => None,
            },
            (Opcode::Fsyncdir, ..) => {
                let place = node(*ino)?.place().unwrap_or(&Place::Root);
                wait(self.courier.pending(|delivery, _| delivery.lands_within(place)), Until::OnDisk, Need::Nothing)
            }
            // A request through the kernel queues behind the release; this one does not.
            (Opcode::Settle, ..) => {
                let closing = Some((self.drafts.closing(SETTLE_LIMIT), self.now() + SETTLE_LIMIT));
                Some(Wait { closing, ..showing(&Place::Root, Need::Nothing)? })
            }
            _ => None,
        }
    }

    /// Until the index has what has been sent so far, but for other agents' large files.
    pub(super) fn wait_for_mail_of(&self, sender: Option<&Agent>) -> Wait {
        let is_own = |delivery: &Delivery| delivery.author.agent().is_none_or(|author| Some(author) == sender);
        let deliveries = self.courier.pending(|delivery, lane| lane == Lane::Quick || is_own(delivery));
        Wait { closing: None, deliveries, until: Until::Landed, need: Need::Index, goal: None, look_again_at: None }
    }

    /// Whether the request can be answered now.
    pub(crate) fn is_over(&mut self, wait: &mut Wait) -> bool {
        self.drafts.has_ended() || self.have_landed(wait) && self.is_met(wait)
    }

    fn have_landed(&self, wait: &mut Wait) -> bool {
        if let Some((drafts, due)) = &mut wait.closing {
            let still = self.drafts.closing(2 * SETTLE_LIMIT);
            for id in drafts.extract_if(.., |id| !still.contains(id)) {
                wait.deliveries.extend(self.courier.pending(|delivery, _| delivery.draft == id));
            }
            if drafts.is_empty() || self.now() >= *due {
                wait.closing = None;
            }
        }
        match wait.until {
            Until::Room => return self.courier.has_room(),
            Until::OnDisk => wait.deliveries.retain(|delivery| !delivery.is_finished()),
            Until::Landed => wait.deliveries.retain(|delivery| delivery.outcome().is_none()),
        }
        if !wait.deliveries.is_empty() {
            self.courier.stop_gathering();
        }
        wait.closing.is_none() && wait.deliveries.is_empty()
    }

    fn is_met(&mut self, wait: &mut Wait) -> bool {
        if wait.need == Need::Nothing {
            return true;
        }
        let goal = *wait.goal.get_or_insert_with(|| {
            self.catch_up();
            if matches!(wait.need, Need::Index | Need::Work(_) | Need::Reply(_) | Need::Done(_)) {
                self.tree.indexer.ticket()
            } else {
                0
            }
        });
        let is_met = match &wait.need {
            _ if wait.is_open_ended() && self.are_waits_ended() => Some(true),
            Need::Job(queue, agent) => self.tree.may_have_job(queue, agent),
            Need::Mail(agent) => self.sources_with(&Findings::default()).may_have_mail(agent),
            Need::Work(until) if self.waits.indexed >= goal => {
                self.tree.indexer.ticket();
                wait.look_again_at = *until;
                return true;
            }
            Need::Reply(_) | Need::Done(_) => {
                // Asking for a ticket is what keeps the indexer from gathering changes at leisure.
                self.tree.indexer.ticket();
                if self.waits.indexed >= goal {
                    self.sources_with(&Findings::default()).does_index_meet(&wait.need)
                } else {
                    Some(false)
                }
            }
            _ => Some(self.waits.indexed >= goal),
        };
        wait.look_again_at = is_met.is_none().then(|| self.now() + LOOK_AGAIN_AFTER);
        is_met == Some(true)
    }

    /// Says that some [`Wait`] may have ended.
    pub(crate) fn recheck_waits(&mut self) {
        self.waits.may_be_over = true;
    }

    pub(super) fn note_indexed(&mut self, ticket: u64) {
        self.waits.may_be_over |= std::mem::replace(&mut self.waits.indexed, ticket) != ticket;
    }

    /// Whether some [`Wait`] may have ended since the last call.
    pub(crate) fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.waits.may_be_over)
    }

    /// Fails every blocked read, so that its process lets go of the mount.
    pub(crate) fn end_waits(&mut self) {
        self.waits.ended_until = Some(self.now() + WAITS_ENDED_FOR);
        self.recheck_waits();
    }

    pub(crate) fn are_waits_ended(&self) -> bool {
        self.drafts.has_ended() || self.waits.ended_until.is_some_and(|until| self.now() < until)
    }
}
