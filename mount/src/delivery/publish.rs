//! Writing a batch of deliveries into the plain tree. Bytes reach the disk before any name does.

use std::fs::Permissions;
use std::io::Seek;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::thread;

use rustix::fs::{Advice, fadvise};
use smalltalk_store::compose::Form;
use smalltalk_store::violations::Rule;
use smalltalk_store::{Dir, Error, Folder, Mailbox, Place, Role, Staged, Store, same_bytes};

use super::{Delivery, Outcome};
use crate::model::Target;

/// Syncs that are under way together share the disk's flushes.
const SYNCS_PER_THREAD: usize = 16;

/// Why a draft is set aside.
pub(crate) struct Failure {
    pub rule: Rule,
    pub cause: String,
}

impl Failure {
    pub fn because(cause: impl Into<String>) -> Self {
        Self { rule: Rule::Undelivered, cause: cause.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let rule = if matches!(error, Error::TooLarge(_)) { Rule::Limit } else { Rule::Undelivered };
        Self { rule, cause: format!("delivery failed: {error}") }
    }
}

/// Gives each delivery's result to `on_result`, and calls `on_visible` before it syncs the folders.
pub(super) fn publish(
    store: &Store,
    batch: &[Arc<Delivery>],
    mut on_result: impl FnMut(&Delivery, Result<Outcome, Failure>),
    on_visible: impl Fn(),
) {
    let mut folders = Vec::new();
    let mut files: Vec<_> = batch.iter().map(|delivery| stage(store, delivery, &mut folders)).collect();
    if store.is_durable() {
        sync(&mut files);
    }
    for (delivery, file) in batch.iter().zip(files) {
        on_result(delivery, file.and_then(|file| give_name(store, delivery, file)));
    }
    if store.is_durable() {
        on_visible();
    }
    for error in folders.iter().filter_map(|(_, dir)| store.sync_dir(dir).err()) {
        tracing::error!(%error, "delivered files may not be on disk");
    }
}

fn stage(store: &Store, delivery: &Delivery, folders: &mut Vec<(Place, Dir)>) -> Result<Staged, Failure> {
    let dir = match folders.iter().find(|(place, _)| *place == delivery.place) {
        Some((_, dir)) => dir.clone(),
        None => store.make_dir(&delivery.place).inspect(|dir| folders.push((delivery.place.clone(), dir.clone())))?,
    };
    let form = match delivery.target {
        Target::Fresh { role: Role::Mail, reply_to } => {
            Form::Message { author: delivery.author.agent().cloned(), reply_to }
        }
        Target::Fresh { role: Role::Resource, .. } => Form::Resource { is_fresh: true },
        Target::Named(Role::Resource, _) => Form::Resource { is_fresh: false },
        Target::Fresh { .. } => Form::Entry,
        Target::Named(..) | Target::Scratch => Form::Exact,
    };
    let slot = delivery.slot.lock();
    let draft = slot.as_ref().ok_or_else(|| Failure::because("its draft is gone"))?.file();
    Ok(store.stage_draft(&dir, draft, delivery.size, &form)?.0)
}

fn sync(files: &mut [Result<Staged, Failure>]) {
    // This starts every write at once, so that the first sync commits most of them.
    for staged in files.iter().flatten().filter(|_| files.len() > 1) {
        let _ = fadvise(staged.file(), 0, None, Advice::DontNeed);
    }
    let helpers = files.len().saturating_sub(1) / SYNCS_PER_THREAD;
    let unsynced = parking_lot::Mutex::new(files.iter_mut());
    let work = || {
        for file in std::iter::from_fn(|| unsynced.lock().next()) {
            if let Ok(Err(error)) = file.as_ref().map(Staged::sync) {
                *file = Err(error.into());
            }
        }
    };
    thread::scope(|scope| {
        (0..helpers).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
}

fn give_name(store: &Store, delivery: &Delivery, mut staged: Staged) -> Result<Outcome, Failure> {
    let name = &delivery.name;
    if delivery.target.replaces() {
        if let Some(old) = staged.dir().stat_file(name)? {
            let _ = staged.file().set_permissions(Permissions::from_mode(old.mode));
        }
        return Ok(staged.replace(name).map(|()| Outcome::Delivered)?);
    }
    let archived = || match (&delivery.place, &delivery.target) {
        (Place::Folder(agent, Folder::Inbox), Target::Named(..)) => {
            store.dir(&Place::mailbox(agent, Mailbox::Archive))?.map_or(Ok(None), |archive| archive.open_file(name))
        }
        _ => Ok(None),
    };
    let (held, outcome) = match archived()? {
        Some(held) => (Some(held), Outcome::AlreadyArchived),
        None if staged.publish(name)? => return Ok(Outcome::Delivered),
        None => (staged.dir().open_file(name)?.map_or_else(archived, |held| Ok(Some(held)))?, Outcome::Delivered),
    };
    let mut ours = staged.file();
    match held.map(|(held, _)| ours.rewind().and_then(|()| same_bytes(ours, held))) {
        Some(Ok(true)) => Ok(outcome),
        Some(Err(cause)) => Err(Error::io("compare", delivery.path(), cause).into()),
        _ => Err(Failure { rule: Rule::DivergentTwin, cause: "other bytes have that name already".into() }),
    }
}
