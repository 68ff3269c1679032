//! The drafts by id and by name. One name can stand for many drafts, each seen by its own writer.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use lru::LruCache;
use smalltalk_store::{FileName, Place};

use super::delivery::Delivery;
use super::target::{Target, editor_lock};
use super::{Draft, DraftId, Pause, Stage};
use crate::caller::{Caller, Witness};

/// How long a sent draft still answers its writer.
const LINGER: Duration = Duration::from_secs(5);
const MAX_LINGERING: usize = 256;
/// How long a typed name is remembered as sent.
const REMEMBER: Duration = Duration::from_secs(600);
const MAX_REMEMBERED_NAMES: NonZero<usize> = NonZero::new(2048).unwrap();
const MAX_SENDERS_OF_A_NAME: usize = 32;
const MAX_LATECOMERS: usize = 256;

type Key = (Place, FileName);

pub(crate) struct Drafts {
    by_id: HashMap<DraftId, Draft>,
    by_name: HashMap<Key, Vec<DraftId>>,
    lingering: VecDeque<DraftId>,
    sent: LruCache<Key, Vec<(Instant, Arc<Delivery>)>>,
    /// The threads whose truncating open came too late for the file that they had looked up.
    latecomers: Vec<u32>,
    last_id: DraftId,
}

impl Drafts {
    pub fn new() -> Self {
        Self {
            by_id: HashMap::default(),
            by_name: HashMap::default(),
            lingering: VecDeque::new(),
            sent: LruCache::sparse(MAX_REMEMBERED_NAMES),
            latecomers: Vec::new(),
            last_id: 0,
        }
    }

    pub fn next_id(&mut self) -> DraftId {
        self.last_id += 1;
        self.last_id
    }

    /// How many are open or paused.
    pub fn unsent_count(&self) -> usize {
        self.by_id.len().saturating_sub(self.lingering.len())
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Draft> {
        self.by_id.values()
    }

    pub fn get(&self, id: DraftId) -> Option<&Draft> {
        self.by_id.get(&id)
    }

    /// The draft's place and name must not be changed through this: take it out and put it back.
    pub fn get_mut(&mut self, id: DraftId) -> Option<&mut Draft> {
        self.by_id.get_mut(&id)
    }

    pub fn insert(&mut self, draft: Draft) {
        self.by_name.entry((draft.place.clone(), draft.name.clone())).or_default().push(draft.id);
        if draft.stage == Stage::Sent {
            self.lingering.push_back(draft.id);
        }
        self.by_id.insert(draft.id, draft);
    }

    pub fn remove(&mut self, id: DraftId) -> Option<Draft> {
        let draft = self.by_id.remove(&id)?;
        let key = (draft.place.clone(), draft.name.clone());
        if let Some(ids) = self.by_name.get_mut(&key) {
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                self.by_name.remove(&key);
            }
        }
        if draft.stage == Stage::Sent {
            self.lingering.iter().position(|other| *other == id).map(|position| self.lingering.remove(position));
        }
        Some(draft)
    }

    /// The drafts that bear this name, newest first.
    pub fn named(&self, place: &Place, name: &FileName) -> impl Iterator<Item = &Draft> + use<'_> {
        let ids = self.by_name.get(&(place.clone(), name.clone())).into_iter().flatten().rev();
        ids.filter_map(|id| self.by_id.get(id)).filter(|draft| !draft.is_unlinked)
    }

    /// The draft that `caller` means by this name.
    pub fn visible(&self, place: &Place, name: &FileName, caller: &Caller, now: Instant) -> Option<DraftId> {
        let closeness = |draft: &Draft| match (draft.stage, &draft.target) {
            _ if draft.reserved_for.is_some() => (draft.reserved_for == caller.thread()).then_some(5),
            // Under its own name, the real file takes over.
            (Stage::Sent, Target::Named(_, name)) if *name == draft.name => None,
            (Stage::Sent, _) => (now < draft.since + LINGER && draft.was_written_by(caller.pid())).then_some(0),
            _ if draft.was_written_by(caller.pid()) => Some(4),
            // Callers from another PID namespace cannot be told apart, so they must not share these.
            (Stage::Paused(Pause::Empty | Pause::InsideHeader), _) if caller.thread().is_none() => None,
            (Stage::Paused(_), _) | (_, Target::Scratch) if !draft.author.is_stranger_to(caller.agent()) => {
                let is_same_agent = draft.author.agent.as_ref() == caller.agent();
                Some(1 + u8::from(is_same_agent) + u8::from(draft.author.session == caller.session()))
            }
            _ => None,
        };
        let candidates = self.named(place, name).filter_map(|draft| Some((closeness(draft)?, draft.id)));
        let is_late = caller.thread().is_some_and(|thread| self.latecomers.contains(&thread));
        let is_hidden = |id: &DraftId| is_late && self.get(*id).is_some_and(|draft| self.is_on_its_way(draft, caller));
        candidates.max().map(|(_, id)| id).filter(|id| !is_hidden(id))
    }

    /// The kernel tries an open again only once. A caller that has spent that on a file that was
    /// gone must not then find a draft that would send it back a second time.
    pub fn set_late(&mut self, caller: &Caller, is_late: bool) {
        self.latecomers.retain(|thread| Some(*thread) != caller.thread());
        if let Some(thread) = caller.thread().filter(|_| is_late) {
            self.latecomers.truncate(MAX_LATECOMERS - 1);
            self.latecomers.insert(0, thread);
        }
    }

    /// The sent draft that `caller` wrote under this name a moment ago.
    pub fn just_sent(&self, place: &Place, name: &FileName, caller: &Caller, now: Instant) -> Option<&Draft> {
        self.named(place, name).find(|draft| {
            draft.stage == Stage::Sent && now < draft.since + LINGER && draft.was_written_by(caller.pid())
        })
    }

    /// The editor lock that holds `draft` back.
    pub fn lock_of(&self, draft: &Draft) -> Option<&Draft> {
        self.named(&draft.place, &editor_lock(&draft.name)?)
            .find(|lock| !lock.author.is_stranger_to(draft.author.agent.as_ref()))
    }

    /// Whether `draft` is sent, or will be with no more said. Writing its name anew, or renaming onto
    /// it, then makes another message and leaves this one whole.
    pub fn is_on_its_way(&self, draft: &Draft, caller: &Caller) -> bool {
        match draft.stage {
            Stage::Sent => true,
            Stage::Paused(Pause::Scratch | Pause::Empty | Pause::Locked) => false,
            Stage::Paused(Pause::Unlocked(editor)) if caller.pid() == Some(editor) => false,
            _ => draft.target != Target::Scratch && self.lock_of(draft).is_none(),
        }
    }

    /// A sent draft that has lingered long enough, or that must make room.
    pub fn next_to_expire(&self, now: Instant) -> Option<DraftId> {
        let oldest = self.by_id.get(self.lingering.front()?)?;
        (self.lingering.len() > MAX_LINGERING || now >= oldest.since + LINGER).then_some(oldest.id)
    }

    pub fn remember_sent(&mut self, delivery: &Arc<Delivery>, now: Instant) {
        let senders = self.sent.get_or_insert_mut((delivery.place.clone(), delivery.typed.clone()), Vec::new);
        let is_superseded =
            |old: &Witness| (&old.agent, old.session) == (&delivery.author.agent, delivery.author.session);
        senders.retain(|(_, old)| !is_superseded(&old.author));
        senders.truncate(MAX_SENDERS_OF_A_NAME - 1);
        senders.insert(0, (now, delivery.clone()));
    }

    pub fn was_ever_sent(&self, place: &Place, name: &FileName) -> bool {
        self.sent.contains(&(place.clone(), name.clone()))
    }

    /// What this agent or session lately sent under this typed name.
    pub fn sent_as(&self, place: &Place, name: &FileName, caller: &Caller, now: Instant) -> Option<&Arc<Delivery>> {
        let senders = self.sent.peek(&(place.clone(), name.clone()))?;
        let witness = caller.witness();
        let (when, delivery) = senders.iter().find(|(_, delivery)| delivery.author.is_akin_to(&witness))?;
        (now < *when + REMEMBER && !delivery.has_failed()).then_some(delivery)
    }
}
