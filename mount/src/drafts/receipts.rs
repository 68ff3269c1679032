//! What is remembered of drafts that were sent.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use smalltalk_store::{FileName, Place};

use super::Outline;
use crate::delivery::{Delivery, Outcome};
use crate::identity::{Actor, Caller, Recent};
use crate::model::DraftId;

/// How long a sent draft still answers its writer's `stat` and `chmod`.
const ANSWERS_FOR: Duration = Duration::from_secs(5);
const MAX_RECEIPTS: usize = 256;
/// How long a typed name is remembered as sent.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MAX_NAMES: NonZero<usize> = NonZero::new(2048).unwrap();
const MAX_SENDERS_OF_A_NAME: usize = 32;

/// A copy of a draft that was just sent.
pub(super) struct Receipt {
    pub delivery: Arc<Delivery>,
    pub outline: Outline,
    pub writers: Vec<u32>,
    pub since: Instant,
}

type Senders = Vec<(Instant, Arc<Delivery>)>;

pub(super) struct Receipts {
    /// Oldest first.
    fresh: VecDeque<Receipt>,
    names: LruCache<(Place, FileName), Senders>,
    pub last_mail: Recent<Arc<Delivery>>,
}

impl Receipts {
    pub fn new() -> Self {
        Self { fresh: VecDeque::new(), names: LruCache::sparse(MAX_NAMES), last_mail: Recent::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.fresh.is_empty()
    }

    pub fn get(&self, id: DraftId) -> Option<&Receipt> {
        self.fresh.iter().rfind(|receipt| receipt.delivery.draft == id)
    }

    /// Returns the same writers' earlier receipt for that name, which this one replaces.
    pub fn add(&mut self, receipt: Receipt) -> Option<Receipt> {
        let Delivery { place, typed, name, author, .. } = &*receipt.delivery;
        if name != typed {
            let senders = self.names.get_or_insert_mut((place.clone(), typed.clone()), Vec::new);
            senders
                .retain(|(_, old)| (&old.author.principal, old.author.session) != (&author.principal, author.session));
            senders.truncate(MAX_SENDERS_OF_A_NAME - 1);
            senders.insert(0, (receipt.since, receipt.delivery.clone()));
        }
        let earlier = self.fresh.iter().rposition(|old| old.writers == receipt.writers && old.is_named(place, typed));
        self.fresh.push_back(receipt);
        self.fresh.remove(earlier?)
    }

    /// Takes one that has answered long enough, or that must make room.
    pub fn expire(&mut self, now: Instant) -> Option<Receipt> {
        let is_full = self.fresh.len() > MAX_RECEIPTS;
        self.fresh.pop_front_if(|oldest| is_full || now >= oldest.since + ANSWERS_FOR)
    }

    /// What this process sent under this typed name a moment ago.
    pub fn just_sent(&self, caller: &Caller, place: &Place, name: &FileName, now: Instant) -> Option<&Receipt> {
        self.fresh.iter().rfind(|receipt| {
            receipt.is_named(place, name)
                && now < receipt.since + ANSWERS_FOR
                && caller.pid().is_some_and(|pid| receipt.writers.contains(&pid))
        })
    }

    pub fn was_ever_sent(&self, place: &Place, name: &FileName) -> bool {
        self.names.contains(&(place.clone(), name.clone()))
    }

    /// What this agent or session lately sent under this typed name.
    pub fn sent_as(&self, by: &Actor, place: &Place, name: &FileName, now: Instant) -> Option<&Delivery> {
        let senders = self.names.peek(&(place.clone(), name.clone()))?;
        let (when, delivery) = senders.iter().find(|(_, delivery)| delivery.author.is_same_as(by))?;
        (now < *when + REMEMBERED_FOR && delivery.outcome() != Some(Outcome::SetAside)).then_some(delivery)
    }
}

impl Receipt {
    fn is_named(&self, place: &Place, typed: &FileName) -> bool {
        self.delivery.typed == *typed && self.delivery.place == *place
    }
}
