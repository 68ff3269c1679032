//! What is remembered of drafts that were sent.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;

use super::Outline;
use crate::delivery::{Delivery, Outcome};
use crate::identity::{Actor, Caller, Recent};
use crate::model::{Address, DraftId, Target};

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
    pub target: Target,
    pub outline: Outline,
    pub writers: Vec<u32>,
    pub since: Instant,
}

type Senders = Vec<(Instant, Arc<Delivery>)>;

pub(super) struct Receipts {
    /// Oldest first.
    fresh: VecDeque<Receipt>,
    names: LruCache<Address, Senders>,
    /// `None` once a later message from that desk has failed.
    pub last_mail: Recent<Option<Arc<Delivery>>>,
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
        let Delivery { address, name, author, .. } = &*receipt.delivery;
        if *name != address.name {
            let senders = self.names.get_or_insert_mut(address.clone(), Vec::new);
            senders
                .retain(|(_, old)| (&old.author.principal, old.author.session) != (&author.principal, author.session));
            senders.truncate(MAX_SENDERS_OF_A_NAME - 1);
            senders.insert(0, (receipt.since, receipt.delivery.clone()));
        }
        let earlier =
            self.fresh.iter().rposition(|old| old.writers == receipt.writers && old.delivery.address == *address);
        self.fresh.push_back(receipt);
        self.fresh.remove(earlier?)
    }

    /// Takes one that has answered long enough, or that must make room.
    pub fn expire(&mut self, now: Instant) -> Option<Receipt> {
        let is_full = self.fresh.len() > MAX_RECEIPTS;
        self.fresh.pop_front_if(|oldest| is_full || now >= oldest.since + ANSWERS_FOR)
    }

    /// What this process sent under this typed name a moment ago.
    pub fn just_sent(&self, caller: &Caller, address: &Address, now: Instant) -> Option<&Receipt> {
        self.fresh.iter().rfind(|receipt| {
            receipt.delivery.address == *address
                && now < receipt.since + ANSWERS_FOR
                && caller.pid().is_some_and(|pid| receipt.writers.contains(&pid))
        })
    }

    pub fn was_ever_sent(&self, address: &Address) -> bool {
        self.names.contains(address)
    }

    /// What this agent or session lately sent under this typed name.
    pub fn sent_as(&self, by: &Actor, address: &Address, now: Instant) -> Option<&Delivery> {
        let senders = self.names.peek(address)?;
        let (when, delivery) = senders.iter().find(|(_, delivery)| delivery.author.is_same_as(by))?;
        (now < *when + REMEMBERED_FOR && delivery.outcome() != Some(Outcome::SetAside)).then_some(delivery)
    }
}
