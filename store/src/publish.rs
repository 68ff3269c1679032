//! The one publisher, which writes parcels into the tree for the mount's courier and for every command.
//!
//! It stages every file of a batch without a name, syncs them together, and only then names them, in their order.
//! So no reader sees part of a file, a crash leaves no name without its bytes, and attachments precede their message.

use std::fs::{File, Permissions};
use std::io::Seek;
use std::os::unix::fs::PermissionsExt;
use std::thread;

use parking_lot::Mutex;
use rustix::io::Errno;

use crate::compose::{Attachment, Form, Parcel, Text};
use crate::sys::files::start_writing;
use crate::{Agent, Dir, Error, FileName, Folder, Mailbox, MessageId, Place, Result, Staged, Store, same_bytes};

/// Syncs that are under way together share the disk's flushes.
const SYNCS_PER_THREAD: usize = 16;

/// The files that one text becomes.
pub struct Shipment<'a> {
    /// The files, in the order in which they must appear.
    pub parcels: &'a [Parcel],
    /// The text that they are made from.
    pub text: Text<'a>,
    /// The files that go with it.
    pub attachments: &'a [Attachment<'a>],
    /// What their names mean.
    pub naming: Naming,
}

/// Where the names of a shipment come from, which decides what is done if one is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// The id in the names is replaced by a fresh one once the bytes are on disk, however long that took. Nobody
    /// could finish such a shipment later, so one that fails is taken back.
    Fresh,
    /// The names were made up and recorded earlier. The same bytes under one are left from an earlier try.
    Recorded,
    /// The author chose the name. The same bytes under it, in either mailbox, count as this file.
    Chosen,
    /// The file takes the place of any that has its name.
    Replacing,
}

/// How far a shipment got.
#[derive(Debug, Default)]
pub struct Published {
    /// Where each file is that has its name.
    pub files: Vec<(Place, FileName)>,
    /// What stopped the rest. Its errno is `EEXIST` if other bytes have the name.
    pub error: Option<Error>,
}

impl Store {
    /// Publishes a batch, and tells `on_published` of each shipment by its position. The names are visible by then,
    /// but are on disk only once the folders that this returns are [synced](Self::sync_dir).
    pub fn publish(&self, batch: &[Shipment<'_>], mut on_published: impl FnMut(usize, Published)) -> Vec<Dir> {
        let mut folders: Vec<(Place, Dir)> = Vec::new();
        let mut stage = |Parcel { place, form, .. }: &Parcel, shipment: &Shipment| {
            let dir = match folders.iter().find(|(known, _)| known == place) {
                Some((_, dir)) => dir.clone(),
                None => self.make_dir(place).inspect(|dir| folders.push((place.clone(), dir.clone())))?,
            };
            self.stage_form(&dir, shipment.text, shipment.attachments, form)
        };
        let mut staged: Vec<Result<Vec<Staged>>> = (batch.iter())
            .map(|shipment| shipment.parcels.iter().map(|parcel| stage(parcel, shipment)).collect())
            .collect();
        if self.is_durable() {
            sync_together(&mut staged);
        }
        for (position, (shipment, staged)) in batch.iter().zip(staged).enumerate() {
            let mut files = Vec::new();
            let error = staged.and_then(|staged| self.give_names(shipment, staged, &mut files)).err();
            on_published(position, Published { files, error });
        }
        folders.into_iter().map(|(_, dir)| dir).collect()
    }

    /// Publishes one shipment and waits for the disk. Returns where its last file is.
    pub fn publish_one(&self, shipment: Shipment<'_>) -> Result<(Place, FileName)> {
        let mut published = Published::default();
        let folders = self.publish(&[shipment], |_, result| published = result);
        published.error.map_or(Ok(()), Err)?;
        let (place, name) = published.files.pop().ok_or(Error::EmptyBody)?;
        folders.iter().try_for_each(|dir| self.sync_name(dir, &name))?;
        Ok((place, name))
    }

    /// Whether either of `agent`'s mailboxes has this name. They are tried in the order in which mail moves.
    pub fn has_arrived(&self, agent: &Agent, name: &FileName) -> Result<bool> {
        for mailbox in [Mailbox::Inbox, Mailbox::Archive] {
            if self.dir(&Place::mailbox(agent, mailbox))?.map_or(Ok(None), |dir| dir.stat(name))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Copies the first `size` bytes of `file` to a new name in a folder outside the tree, and waits for the disk.
    pub fn copy_out(&self, file: &File, size: u64, dir: &Dir, name: &FileName) -> Result<()> {
        let staged = self.stage_form(dir, Text::File(file, size), &[], &Form::Exact)?;
        self.sync_staged(&staged)?;
        self.publish_new(staged, || Ok(name.clone())).map(drop)
    }

    fn give_names(&self, shipment: &Shipment, staged: Vec<Staged>, named: &mut Vec<(Place, FileName)>) -> Result<()> {
        let fresh = (shipment.naming == Naming::Fresh).then(MessageId::fresh).transpose()?;
        for (parcel, staged) in shipment.parcels.iter().zip(staged) {
            let name = fresh.map_or_else(|| parcel.name.clone(), |id| id.in_place_of_own(&parcel.name));
            let dir = staged.dir().clone();
            let follows_attachments = fresh.is_some() && name.is_message() && !named.is_empty();
            let synced = if follows_attachments { self.sync_dir(&dir) } else { Ok(()) };
            let place = synced.and_then(|()| self.give_name(staged, &parcel.place, &name, shipment.naming));
            if place.is_err() && fresh.is_some_and(|id| matches!(dir.stat(&id.file_name()), Ok(None))) {
                named.drain(..).for_each(|(_, name)| _ = dir.remove(&name));
            }
            named.push((place?, name));
        }
        Ok(())
    }

    /// Returns the folder that holds the file. It closes the file, since a mount delivers one only then.
    fn give_name(&self, mut staged: Staged, place: &Place, name: &FileName, naming: Naming) -> Result<Place> {
        if naming == Naming::Replacing {
            if let Some(old) = staged.dir().stat_file(name)? {
                let _ = staged.file().set_permissions(Permissions::from_mode(old.mode));
            }
            return staged.replace(name).map(|()| place.clone());
        }
        let other = match place {
            _ if naming != Naming::Chosen => None,
            Place::Folder(agent, Folder::Inbox) => Some(Place::Folder(agent.clone(), Folder::Archive)),
            Place::Folder(agent, Folder::Archive) => Some(Place::Folder(agent.clone(), Folder::Inbox)),
            _ => None,
        };
        let twin = || match &other {
            Some(other) => self.dir(other)?.map_or(Ok(None), |dir| dir.open_file(name)),
            None => Ok(None),
        };
        let (existing, holder) = match twin()? {
            Some(twin) => (Some(twin), other.as_ref().unwrap_or(place)),
            None if staged.publish(name)? => return Ok(place.clone()),
            None if naming == Naming::Fresh => (None, place),
            None => (staged.dir().open_file(name)?.map_or_else(twin, |file| Ok(Some(file)))?, place),
        };
        let mut ours = staged.file();
        match existing.map(|(existing, _)| ours.rewind().and_then(|()| same_bytes(ours, existing))) {
            Some(Ok(true)) => Ok(holder.clone()),
            Some(Err(cause)) => Err(staged.dir().error("compare", name, cause)),
            _ => Err(staged.dir().error("create", name, Errno::EXIST)),
        }
    }
}

/// A shipment with a file that cannot be synced becomes that error.
fn sync_together(shipments: &mut [Result<Vec<Staged>>]) {
    let count = shipments.iter().flatten().flatten().count();
    // This starts every write at once, so that the first sync commits most of them.
    shipments.iter().flatten().flatten().filter(|_| count > 1).for_each(|staged| start_writing(staged.file()));
    let helpers = shipments.len().saturating_sub(1) / SYNCS_PER_THREAD;
    let unsynced = Mutex::new(shipments.iter_mut());
    let work = || {
        for shipment in std::iter::from_fn(|| unsynced.lock().next()) {
            if let Ok(Err(error)) = shipment.as_ref().map(|files| files.iter().try_for_each(Staged::sync)) {
                *shipment = Err(error);
            }
        }
    };
    thread::scope(|scope| {
        (0..helpers).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
}
