//! Dealing with the drafts of a mount that died.

use std::sync::Arc;

use smalltalk_store::{FileName, Mailbox, Meta, Place, Role, Store, same_bytes};

use super::spool::{Record, Slot, Spool};
use super::{Courier, Delivery, Failure};
use crate::identity::{Actor, Principal};
use crate::model::Target;

/// Delivers, once, what was complete in a dead mount's spool, and sets aside the rest.
pub(super) fn recover(courier: &Courier, spool: &Spool) {
    let mut leftovers: Vec<_> = spool.leftovers().collect();
    // Attachments go before their messages.
    leftovers.sort_by_key(|(_, record)| !record.as_ref().is_some_and(|record| record.typed.is_attachment()));
    for (slot, record) in leftovers {
        let Ok(meta) = Meta::of(slot.file()) else { continue };
        match record.or_else(nameless) {
            Some(record) if meta.size > 0 => recover_draft(courier, spool, slot, record, &meta),
            _ => spool.release(slot, false),
        }
    }
    spool.remove_if_done();
}

/// Stands in for a record that was lost with the power.
fn nameless() -> Option<Record> {
    let place = Place::Agent("nobody".parse().ok()?);
    Some(Record::new(&place, &FileName::new("draft").ok()?, None))
}

fn recover_draft(courier: &Courier, spool: &Spool, slot: Slot, record: Record, meta: &Meta) {
    let author = Actor { principal: Principal { agent: record.author.clone(), is_at_desk: false }, ..Actor::default() };
    let target = record.target();
    let is_sealed = spool.is_from_this_boot() && record.sealed.as_ref().is_some_and(|(_, size)| *size == meta.size);
    if is_sealed && was_delivered(&courier.store, &record, target.as_ref(), &slot)
        || target == Some(Target::Scratch) && record.typed.is_litter() && !record.is_precious
    {
        return spool.release(slot, false);
    }
    let set_aside = |slot, cause| courier.undelivered.add(spool, slot, &record, &author, &Failure::because(cause));
    if !is_sealed {
        return set_aside(slot, "the mount ended before it was finished");
    }
    if target.as_ref().is_some_and(Target::replaces) && was_overtaken(&courier.store, &record, meta) {
        return set_aside(slot, "the mount ended, and that file has been written since");
    }
    match Delivery::new(0, slot, record.clone(), author.clone()) {
        Ok(delivery) => courier.deliver(spool, &[Arc::new(delivery)], &|| {}),
        Err(slot) => set_aside(slot, "the mount ended before it was finished"),
    }
}

/// A fresh id is this draft's alone, so its presence is proof. So are its bytes in the file that it
/// replaces. Other names are compared on delivery.
fn was_delivered(store: &Store, record: &Record, target: Option<&Target>, slot: &Slot) -> bool {
    if target.is_some_and(Target::replaces) {
        let current = store.dir(&record.place).ok().flatten().and_then(|dir| dir.open_file(&record.typed).ok()?);
        return current.is_some_and(|(current, _)| matches!(same_bytes(&**slot.file(), current), Ok(true)));
    }
    let (Some(Target::Fresh { role: Role::Mail, .. }), Some((name, _)), Some(agent)) =
        (target, &record.sealed, record.place.agent())
    else {
        return false;
    };
    store.mailboxes(agent).is_ok_and(|mailboxes| {
        Mailbox::BOTH
            .into_iter()
            .any(|mailbox| mailboxes.dir(mailbox).is_some_and(|dir| matches!(dir.stat(name), Ok(Some(_)))))
    })
}

fn was_overtaken(store: &Store, record: &Record, draft: &Meta) -> bool {
    let current = store.dir(&record.place).ok().flatten().and_then(|dir| dir.stat(&record.typed).ok()?);
    current.is_some_and(|current| current.changed > draft.modified)
}
