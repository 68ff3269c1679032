//! Dealing with the drafts of a mount that died.

use std::sync::Arc;

use smalltalk_store::{Agent, FileName, LocalState, Meta, Place, Result, Store, same_bytes};

use super::spool::{Slot, Spool};
use super::{Courier, Delivery, Failure, Nature, Record};
use crate::identity::{Actor, Principal};
use crate::model::{Address, Target};
use crate::report::Reporter;

impl Courier {
    /// Starts a new spool, and deals with the drafts of mounts that died.
    pub fn start(store: &Store, state: &LocalState, reporter: Arc<Reporter>) -> Result<Self> {
        let (spool, dead_spools) = Spool::start(state)?;
        let courier = Self::new(store, store.holds()?, state, spool, reporter);
        if !courier.reporter.options.read_only {
            // Its own may be a dead mount's too.
            recover(&courier, &courier.spool);
            for dead in &dead_spools {
                recover(&courier, dead);
                dead.remove_if_done();
            }
        }
        courier.finish();
        Ok(courier)
    }
}

/// Delivers, once, what was complete in a dead mount's spool, and sets aside the rest.
fn recover(courier: &Courier, spool: &Spool) {
    let mut leftovers: Vec<_> = spool.leftovers().collect();
    // Attachments go before their messages.
    leftovers.sort_by_key(|(_, record)| !record.as_ref().is_some_and(|record| record.address.name.is_attachment()));
    for (slot, record) in leftovers {
        let Ok(meta) = Meta::of(slot.file()) else { continue };
        match record.or_else(nameless) {
            Some(record) if meta.size > 0 || is_empty_attachment(spool, &record) => {
                recover_draft(courier, spool, slot, record, &meta)
            }
            _ => spool.release(slot, false),
        }
    }
}

fn is_empty_attachment(spool: &Spool, record: &Record) -> bool {
    spool.is_from_this_boot()
        && matches!(record.sealed, Some((_, 0)))
        && record.target().is_some_and(|target| target.is_attachment())
}

/// Stands in for a record that was lost with the power.
fn nameless() -> Option<Record> {
    let place = Place::Agent("nobody".parse().ok()?);
    Some(Record::new(&Address::new(None, &place, &FileName::new("draft").ok()?), None))
}

fn recover_draft(courier: &Courier, spool: &Spool, slot: Slot, record: Record, meta: &Meta) {
    let principal = Principal { agent: record.author.clone(), is_at_desk: record.address.desk.is_some() };
    let author = Actor { principal, ..Actor::default() };
    let target = record.target();
    let store = &courier.store;
    let is_sealed = spool.is_from_this_boot() && record.sealed.as_ref().is_some_and(|(_, size)| *size == meta.size);
    let replaces = target.as_ref().is_some_and(Target::replaces);
    if is_sealed && replaces && is_in_place(store, &record.address, &slot)
        || target == Some(Target::Scratch) && record.address.name.is_litter() && record.nature != Nature::Precious
    {
        return spool.release(slot, false);
    }
    let set_aside = |slot, cause| courier.set_aside_from(spool, slot, &record, &author, &Failure::because(cause));
    if !is_sealed {
        return set_aside(slot, "the mount ended before it was finished");
    }
    if replaces && was_overtaken(store, &record.address, meta) {
        return set_aside(slot, "the mount ended, and that file has been written since");
    }
    match Delivery::new(0, slot, record.clone(), author.clone()) {
        Ok(mut delivery) => {
            // A fresh id is this draft's alone, so its presence is proof. Other names are compared on delivery.
            let is_fresh = matches!(delivery.target, Target::Letter(_));
            let has_arrived = |agent: &Agent, name: &FileName| matches!(store.has_arrived(agent, name), Ok(true));
            delivery
                .parcels
                .retain(|parcel| !(is_fresh && parcel.place.agent().is_some_and(|to| has_arrived(to, &parcel.name))));
            courier.deliver(spool, &[Arc::new(delivery)], &|| {});
        }
        Err(slot) => set_aside(slot, "the mount ended before it was finished"),
    }
}

fn is_in_place(store: &Store, address: &Address, slot: &Slot) -> bool {
    let current = store.dir(&address.place).ok().flatten().and_then(|dir| dir.open_file(&address.name).ok()?);
    current.is_some_and(|(current, _)| matches!(same_bytes(&**slot.file(), current), Ok(true)))
}

fn was_overtaken(store: &Store, address: &Address, draft: &Meta) -> bool {
    let current = store.dir(&address.place).ok().flatten().and_then(|dir| dir.stat(&address.name).ok()?);
    current.is_some_and(|current| current.changed > draft.modified)
}
