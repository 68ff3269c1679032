//! What is remembered of drafts that were sent.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use serde::{Deserialize, Serialize};

use super::Outline;
use crate::delivery::{Delivery, Outcome};
use crate::identity::{Actor, Caller, Recent};
use crate::model::{Address, DraftId, Target};
use crate::wire::packing;

/// How long a sent draft still answers its writer's `stat` and `chmod`.
const ANSWERS_FOR: Duration = Duration::from_secs(5);
/// A desk's writer that reads it later than this is not checking its own write.
const READS_BACK_FOR: Duration = Duration::from_secs(1);
const MAX_RECEIPTS: usize = 256;
/// How long a typed name is remembered as sent.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MAX_NAMES: NonZero<usize> = NonZero::new(2048).unwrap();
const MAX_SENDERS_OF_A_NAME: usize = 32;

/// A copy of a draft that was just sent.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub delivery: Arc<Delivery>,
    pub target: Target,
    pub outline: Outline,
    pub writers: Vec<u32>,
    #[serde(with = "packing")]
    pub since: Instant,
    pub reading: Reading,
}

/// An edit reads a file and then writes it, and at a desk one of the two must fail. Some tools read back
/// what they have just written, and some read whatever they are about to replace.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Reading {
    NotYet,
    /// Its writer has its text, so a write now would be an edit.
    Granted,
    /// Its writer was told that it is gone, so a write now is a new message.
    Denied,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sent(#[serde(with = "packing")] Instant, Arc<Delivery>);

#[derive(Serialize, Deserialize)]
pub(super) struct Receipts {
    /// Oldest first.
    fresh: VecDeque<Receipt>,
    #[serde(with = "packing")]
    names: LruCache<Address, Vec<Sent>>,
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

    pub fn ids(&self) -> impl Iterator<Item = DraftId> {
        self.fresh.iter().map(|receipt| receipt.delivery.draft)
    }

    pub fn get(&self, id: DraftId) -> Option<&Receipt> {
        self.fresh.iter().rfind(|receipt| receipt.delivery.draft == id)
    }

    pub fn remove(&mut self, id: DraftId) -> Option<Receipt> {
        self.fresh.remove(self.fresh.iter().rposition(|receipt| receipt.delivery.draft == id)?)
    }

    /// Says whether a desk may read this, if it is a receipt at all.
    pub fn note_reading(&mut self, id: DraftId, now: Instant) -> Option<(&Address, bool)> {
        let receipt = self.fresh.iter_mut().rfind(|receipt| receipt.delivery.draft == id)?;
        let may_read = receipt.reading == Reading::NotYet && now < receipt.since + READS_BACK_FOR;
        receipt.reading = if may_read { Reading::Granted } else { Reading::Denied };
        Some((&receipt.delivery.address, may_read))
    }

    /// Returns the same writers' earlier receipt for that name, which this one replaces.
    pub fn add(&mut self, receipt: Receipt) -> Option<Receipt> {
        let Delivery { address, name, author, .. } = &*receipt.delivery;
        if *name != address.name && address.verb.is_none() {
            let senders = self.names.get_or_insert_mut(address.clone(), Vec::new);
            senders.retain(|Sent(_, old)| {
                (&old.author.principal, old.author.session) != (&author.principal, author.session)
            });
            senders.truncate(MAX_SENDERS_OF_A_NAME - 1);
            senders.insert(0, Sent(receipt.since, receipt.delivery.clone()));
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

    pub fn last_sent_by(&self, author: &Actor) -> Option<DraftId> {
        Some(self.last_mail.get(author)?.1.as_ref()?.draft)
    }

    pub fn was_ever_sent(&self, address: &Address) -> bool {
        self.names.contains(address)
    }

    /// What this agent or session lately sent under this typed name.
    pub fn sent_as(&self, by: &Actor, address: &Address, now: Instant) -> Option<&Delivery> {
        let senders = self.names.peek(address)?;
        let Sent(when, delivery) = senders.iter().find(|Sent(_, delivery)| delivery.author.is_same_as(by))?;
        (now < *when + REMEMBERED_FOR && delivery.outcome() != Some(Outcome::SetAside)).then_some(delivery)
    }
}
