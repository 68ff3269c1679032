//! The unsent drafts by id and by name. One name can stand for many, each seen by its own writer.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::state::{Delay, Stage};
use crate::identity::Caller;
use crate::model::{Address, DraftId, Reply, STALE};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Table {
    by_id: BTreeMap<DraftId, Draft>,
    by_name: HashMap<Address, Vec<DraftId>>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Draft> {
        self.by_id.values()
    }

    pub fn get(&self, id: DraftId) -> Reply<&Draft> {
        self.by_id.get(&id).ok_or(STALE)
    }

    /// The draft's address must not be changed through this: take it out and put it back.
    pub fn get_mut(&mut self, id: DraftId) -> Reply<&mut Draft> {
        self.by_id.get_mut(&id).ok_or(STALE)
    }

    pub fn insert(&mut self, draft: Draft) {
        self.by_name.entry(draft.address.clone()).or_default().push(draft.id);
        self.by_id.insert(draft.id, draft);
    }

    pub fn remove(&mut self, id: DraftId) -> Option<Draft> {
        let draft = self.by_id.remove(&id)?;
        let key = draft.address.clone();
        let ids = self.by_name.get_mut(&key)?;
        ids.retain(|other| *other != id);
        if ids.is_empty() {
            self.by_name.remove(&key);
        }
        Some(draft)
    }

    /// The drafts that bear this name, oldest first.
    pub fn named(&self, address: &Address) -> impl Iterator<Item = &Draft> + use<'_> {
        let ids = self.by_name.get(address).into_iter().flatten();
        ids.filter_map(|id| self.by_id.get(id)).filter(|draft| !draft.state.is_deleted())
    }

    /// The editor's lock that holds `draft` back. It holds only what that editor wrote. Where no
    /// process can be seen, a lock that vim no longer has open is a dead vim's.
    pub fn lock_of(&self, draft: &Draft) -> Option<&Draft> {
        self.named(&draft.address.beside(draft.address.name.editor_lock()?)).find(|lock| {
            lock.writers.overlap(&draft.writers)
                && (!lock.writers.all.is_empty() || lock.state.is_open() || lock.is_nanos_lock())
        })
    }

    /// Whether `caller` must leave these bytes whole. Writing their name anew, or renaming onto it, then
    /// makes another draft.
    pub fn must_stay(&self, draft: &Draft, caller: &Caller) -> bool {
        let is_writer = || draft.writers.include(caller.pid());
        let is_its_editor = || (is_writer() || draft.writers.all.is_empty()) && self.lock_of(draft).is_some();
        match draft.state.stage() {
            Stage::Open { .. } => !draft.target.is_provisional() && self.lock_of(draft).is_none(),
            Stage::Closed(_) if draft.bytes.size == 0 => false,
            Stage::Closed(Delay::Scratch | Delay::Doubtful) => {
                draft.author.principal != *caller.principal() && !draft.author.is_same_as(&caller.actor())
            }
            Stage::Closed(Delay::Locked | Delay::Unlocked(_)) if is_writer() => false,
            Stage::Closed(_) => !is_its_editor(),
        }
    }

    /// The draft that `caller` most likely means by this name, of those that `is_wanted` lets through.
    pub fn meant_by(&self, caller: &Caller, address: &Address, is_wanted: impl Fn(DraftId) -> bool) -> Option<&Draft> {
        let is_blank_attachment = |draft: &Draft| draft.is_doubtful() && !draft.target.is_provisional();
        let closeness = |draft: &Draft| match draft.state.stage() {
            _ if draft.writers.include(caller.pid()) => Some(4),
            Stage::Open { .. } if !draft.target.is_provisional() => None,
            // Callers from another PID namespace cannot be told apart, nor sent back for a draft of their own.
            Stage::Closed(delay)
                if caller.thread().is_none()
                    && (delay == Delay::Empty || is_blank_attachment(draft) || self.must_stay(draft, caller)) =>
            {
                None
            }
            _ if draft.author.principal.is_stranger_to(caller.principal()) => None,
            _ => {
                let is_same_agent = draft.author.principal == *caller.principal();
                Some(1 + u8::from(is_same_agent) + u8::from(draft.author.session == caller.session()))
            }
        };
        let drafts = self.named(address).filter(|draft| is_wanted(draft.id));
        let candidates = drafts.filter_map(|draft| Some((closeness(draft)?, draft)));
        candidates.max_by_key(|(closeness, draft)| (*closeness, draft.id)).map(|(_, draft)| draft)
    }
}
