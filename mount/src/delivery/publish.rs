//! Writing a batch of deliveries into the plain tree. Bytes reach the disk before any name does.

use std::fs::Permissions;
use std::io::Seek;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::thread;

use rustix::fs::{Advice, fadvise};
use smalltalk_store::violations::Rule;
use smalltalk_store::{Agent, Dir, Error, Folder, Mailbox, Place, Staged, Store, same_bytes};

use super::{Delivery, Outcome, Parcel};
use crate::model::Target;

/// Syncs that are under way together share the disk's flushes.
const SYNCS_PER_THREAD: usize = 16;

/// Why a draft is set aside.
pub(crate) struct Failure {
    pub rule: Rule,
    pub cause: String,
    /// Whether its writer's `close` failed for this.
    pub was_refused: bool,
    /// Whether `.st/why` holds a refusal that says more.
    pub is_explained: bool,
}

impl Failure {
    pub fn new(rule: Rule, cause: impl Into<String>) -> Self {
        Self { rule, cause: cause.into(), was_refused: false, is_explained: false }
    }

    pub fn refused(rule: Rule, cause: impl Into<String>) -> Self {
        Self { was_refused: true, ..Self::new(rule, cause) }
    }

    pub fn because(cause: impl Into<String>) -> Self {
        Self::new(Rule::Undelivered, cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let rule = if matches!(error, Error::TooLarge(_)) { Rule::Limit } else { Rule::Undelivered };
        Self::new(rule, format!("delivery failed: {error}"))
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
    let mut stage_all = |delivery: &Delivery| {
        delivery.parcels.iter().map(|parcel| stage(store, delivery, parcel, &mut folders)).collect()
    };
    let mut files: Vec<_> = batch.iter().map(|delivery| stage_all(delivery)).collect();
    if store.is_durable() {
        sync(&mut files);
    }
    for (delivery, files) in batch.iter().zip(files) {
        on_result(delivery, files.and_then(|files| give_names(store, delivery, files)));
    }
    if store.is_durable() {
        on_visible();
    }
    for error in folders.iter().filter_map(|(_, dir)| store.sync_dir(dir).err()) {
        tracing::error!(%error, "delivered files may not be on disk");
    }
}

fn stage(
    store: &Store,
    delivery: &Delivery,
    parcel: &Parcel,
    folders: &mut Vec<(Place, Dir)>,
) -> Result<Staged, Failure> {
    let dir = match folders.iter().find(|(place, _)| *place == parcel.place) {
        Some((_, dir)) => dir.clone(),
        None => store.make_dir(&parcel.place).inspect(|dir| folders.push((parcel.place.clone(), dir.clone())))?,
    };
    let slot = delivery.slot.lock();
    let draft = slot.as_ref().ok_or_else(|| Failure::because("its draft is gone"))?.file();
    Ok(store.stage_draft(&dir, draft, delivery.size, &parcel.form)?.0)
}

fn sync(files: &mut [Result<Vec<Staged>, Failure>]) {
    let count = files.iter().flatten().flatten().count();
    // This starts every write at once, so that the first sync commits most of them.
    for staged in files.iter().flatten().flatten().filter(|_| count > 1) {
        let _ = fadvise(staged.file(), 0, None, Advice::DontNeed);
    }
    let helpers = files.len().saturating_sub(1) / SYNCS_PER_THREAD;
    let unsynced = parking_lot::Mutex::new(files.iter_mut());
    let work = || {
        for file in std::iter::from_fn(|| unsynced.lock().next()) {
            if let Ok(Err(error)) = file.as_ref().map(|all| all.iter().try_for_each(Staged::sync)) {
                *file = Err(error.into());
            }
        }
    };
    thread::scope(|scope| {
        (0..helpers).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
}

/// Every file is whole before the first gets its name, so a group is seldom left half served.
fn give_names(store: &Store, delivery: &Delivery, files: Vec<Staged>) -> Result<Outcome, Failure> {
    let (mut outcome, mut served) = (Outcome::Delivered, Vec::new());
    for (parcel, staged) in delivery.parcels.iter().zip(files) {
        outcome = give_name(store, delivery, parcel, staged).map_err(|mut failure| {
            if !served.is_empty() {
                failure.cause += &format!(", after a copy went to {}", served.join(", "));
            }
            failure
        })?;
        served.extend(parcel.place.agent().filter(|_| parcel.name.is_message()).map(Agent::as_str));
    }
    Ok(outcome)
}

fn give_name(store: &Store, delivery: &Delivery, parcel: &Parcel, mut staged: Staged) -> Result<Outcome, Failure> {
    let name = &parcel.name;
    if delivery.target.replaces() {
        if let Some(old) = staged.dir().stat_file(name)? {
            let _ = staged.file().set_permissions(Permissions::from_mode(old.mode));
        }
        return Ok(staged.replace(name).map(|()| Outcome::Delivered)?);
    }
    let archived = || match (&parcel.place, &delivery.target) {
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
        _ => Err(Failure::new(Rule::DivergentTwin, "other bytes have that name already")),
    }
}
