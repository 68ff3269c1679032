//! One complete draft on its way into the plain tree. Any thread may take its next step.

use std::fs::{File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smalltalk_store::header::Head;
use smalltalk_store::violations::Rule;
use smalltalk_store::{
    Dir, Document, Error, FileName, Folder, Limit, Mailbox, Meta, Place, Result, Staged, Store, same_bytes,
};

use super::compose::{self, Rewrite};
use super::spool::{Record, Slot};
use super::target::Target;
use super::{DraftId, read_at};
use crate::caller::Witness;
use crate::node::place_path;

/// Larger drafts go by a lane of their own, and are linked into place where they can be.
const SMALL: u64 = 1 << 20;

pub(crate) struct Delivery {
    pub draft: DraftId,
    pub place: Place,
    pub typed: FileName,
    pub target: Target,
    /// Its name in the plain tree.
    pub name: FileName,
    pub size: u64,
    pub author: Witness,
    work: Mutex<Work>,
    has_landed: AtomicBool,
    has_failed: AtomicBool,
    is_finished: AtomicBool,
}

struct Work {
    slot: Option<Slot>,
    is_linked: bool,
    progress: Progress,
}

enum Progress {
    Queued,
    Staged(Staged),
    /// With the file, unless the tree held the same bytes already.
    Published(Option<Staged>),
    Failed(Failure),
}

pub(crate) struct Failure {
    pub rule: Rule,
    pub cause: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let rule = if matches!(error, Error::TooLarge(_)) { Rule::Limit } else { Rule::Undelivered };
        Self { rule, cause: format!("delivery failed: {error}") }
    }
}

/// What is left when a delivery is over.
pub(crate) struct Remains {
    pub slot: Slot,
    pub is_linked: bool,
    pub failure: Option<Failure>,
}

/// The folder of a batch's last delivery, which is likely to be that of its next.
#[derive(Default)]
pub(crate) struct Folders(Option<(Place, Dir)>);

impl Folders {
    fn open(&mut self, store: &Store, place: &Place) -> Result<Dir> {
        match &self.0 {
            Some((last, dir)) if last == place => Ok(dir.clone()),
            _ => Ok(self.0.insert((place.clone(), store.make_dir(place)?)).1.clone()),
        }
    }
}

impl Delivery {
    /// `None` unless the record is of a complete draft.
    pub fn new(draft: DraftId, slot: Slot, record: Record, author: Witness) -> Result<Self, Slot> {
        let (Some((name, size)), Some(target)) = (record.sealed, Target::of(&record.place, &record.typed)) else {
            return Err(slot);
        };
        Ok(Self {
            draft,
            place: record.place,
            typed: record.typed,
            target,
            name,
            size,
            author,
            work: Mutex::new(Work { slot: Some(slot), is_linked: false, progress: Progress::Queued }),
            has_landed: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
            is_finished: AtomicBool::new(false),
        })
    }

    pub fn record(&self) -> Record {
        Record::new(&self.place, &self.typed, self.author.agent.clone())
    }

    /// Its delivered path, from the top of the mount.
    pub fn path(&self) -> PathBuf {
        place_path(&self.place).join(&self.name)
    }

    pub fn is_small(&self) -> bool {
        self.size <= SMALL
    }

    /// Whether readers of the plain tree see it, or it has been set aside.
    pub fn has_landed(&self) -> bool {
        self.has_landed.load(Ordering::Acquire)
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Acquire)
    }

    /// Whether it is on disk too.
    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Acquire)
    }

    /// Writes the file, unnamed. Returns a descriptor by which to sync it.
    pub fn stage(&self, store: &Store, folders: &mut Folders) -> Option<(File, Dir)> {
        let mut work = self.work.lock();
        self.stage_locked(store, folders, &mut work);
        let (Progress::Staged(staged) | Progress::Published(Some(staged))) = &work.progress else { return None };
        match staged.file().try_clone() {
            Ok(file) => Some((file, staged.dir().clone())),
            Err(cause) => {
                let error = Error::io("write in", staged.dir().path(), cause);
                work.fail(error);
                None
            }
        }
    }

    fn stage_locked(&self, store: &Store, folders: &mut Folders, work: &mut Work) {
        if let (Progress::Queued, Some(slot)) = (&work.progress, &work.slot) {
            (work.progress, work.is_linked) = match self.write(store, folders, slot.file()) {
                Ok((staged, is_linked)) => (Progress::Staged(staged), is_linked),
                Err(error) => (Progress::Failed(error.into()), false),
            };
        }
    }

    fn write(&self, store: &Store, folders: &mut Folders, draft: &File) -> Result<(Staged, bool)> {
        let unreadable = |cause| Error::io("read the draft of", self.path(), cause);
        let dir = folders.open(store, &self.place)?;
        let start = read_at(draft, 0, self.size.min(Head::WINDOW as u64) as usize).map_err(unreadable)?;
        let is_whole = start.len() as u64 == self.size;
        let head = Head::parse(&start, is_whole);
        let rewrite = compose::rewrite(store, &self.target, self.author.agent.as_ref(), &start, &head)?;
        if matches!(rewrite, Rewrite::Nothing) && !self.is_small() && is_same_filesystem(draft, &dir) {
            return Ok((Staged::adopt(&dir, draft.try_clone().map_err(unreadable)?), true));
        }
        let mut staged = Staged::new(&dir)?;
        let (front, skipped) = match &rewrite {
            Rewrite::Nothing => ("", 0),
            Rewrite::Header(header) => (header.as_str(), head.body_offset as usize),
            Rewrite::Start(header, skipped) => (header.as_str(), *skipped),
        };
        if head.is_utf16() && matches!(rewrite, Rewrite::Header(_)) {
            let meta = Meta::of(draft).map_err(unreadable)?;
            let document = Document::new(draft.try_clone().map_err(unreadable)?, meta, self.path())?;
            staged.copy(front.as_bytes().chain(document.body()), Limit::Attachment)?;
        } else {
            staged.write(&[front.as_bytes(), start.get(skipped..).unwrap_or_default()].concat())?;
            if !is_whole {
                let mut rest = draft;
                std::io::Seek::seek(&mut rest, std::io::SeekFrom::Start(start.len() as u64)).map_err(unreadable)?;
                staged.copy(rest, Limit::Attachment)?;
            }
        }
        Ok((staged, false))
    }

    /// Marks a staged file as not fit to be published.
    pub fn fail(&self, error: Error) {
        self.work.lock().fail(error);
    }

    /// Gives the file its name.
    pub fn publish(&self, store: &Store) {
        self.publish_locked(store, &mut self.work.lock());
    }

    /// Does both, with no sync between.
    pub fn stage_and_publish(&self, store: &Store, folders: &mut Folders) {
        let mut work = self.work.lock();
        self.stage_locked(store, folders, &mut work);
        self.publish_locked(store, &mut work);
    }

    /// Publishes it without waiting for the disk, unless that would mean a long copy.
    pub fn hurry(&self, store: &Store) {
        if self.is_small() {
            self.stage_and_publish(store, &mut Folders::default());
        } else if let Some(mut work) = self.work.try_lock() {
            self.publish_locked(store, &mut work);
        }
    }

    fn publish_locked(&self, store: &Store, work: &mut Work) {
        work.progress = match std::mem::replace(&mut work.progress, Progress::Queued) {
            Progress::Staged(mut staged) => match self.name_file(store, &mut staged) {
                Ok(is_new) => {
                    self.has_landed.store(true, Ordering::Release);
                    Progress::Published(is_new.then_some(staged))
                }
                Err(failure) => Progress::Failed(failure),
            },
            other => other,
        };
    }

    /// Says whether the file is new to the tree.
    fn name_file(&self, store: &Store, staged: &mut Staged) -> Result<bool, Failure> {
        if self.target.replaces() {
            if let Some(old) = staged.dir().stat_file(&self.name)? {
                let _ = staged.file().set_permissions(Permissions::from_mode(old.mode));
            }
            return Ok(staged.replace(&self.name).map(|()| true)?);
        }
        let archived = || match (&self.place, &self.target) {
            (Place::Folder(agent, Folder::Inbox), Target::Named(..)) => store
                .dir(&Place::mailbox(agent, Mailbox::Archive))?
                .map_or(Ok(None), |archive| archive.open_file(&self.name)),
            _ => Ok(None),
        };
        let mut held = archived()?;
        if held.is_none() {
            if staged.publish(&self.name)? {
                return Ok(true);
            }
            held = staged.dir().open_file(&self.name)?.map_or_else(archived, |held| Ok(Some(held)))?;
        }
        let mut ours = staged.file();
        let compared = held.map(|(held, _)| std::io::Seek::rewind(&mut ours).and_then(|()| same_bytes(ours, held)));
        match compared {
            Some(Ok(true)) => Ok(false),
            Some(Err(cause)) => Err(Error::io("compare", self.path(), cause).into()),
            _ => Err(Failure { rule: Rule::DivergentTwin, cause: "other bytes have that name already".into() }),
        }
    }

    /// Ends the delivery. [`mark_finished`](Self::mark_finished) follows once the remains are dealt with.
    pub fn take_remains(&self) -> Option<Remains> {
        let mut work = self.work.lock();
        let failure = match std::mem::replace(&mut work.progress, Progress::Published(None)) {
            Progress::Published(_) => None,
            Progress::Failed(failure) => Some(failure),
            Progress::Queued | Progress::Staged(_) => {
                Some(Failure { rule: Rule::Undelivered, cause: "delivery was cut short".into() })
            }
        };
        self.has_failed.store(failure.is_some(), Ordering::Release);
        Some(Remains { slot: work.slot.take()?, is_linked: work.is_linked, failure })
    }

    pub fn mark_finished(&self) {
        self.has_landed.store(true, Ordering::Release);
        self.is_finished.store(true, Ordering::Release);
    }
}

impl Work {
    /// Too late for a file that was hurried into the tree: others may have read it.
    fn fail(&mut self, error: Error) {
        match self.progress {
            Progress::Published(_) => tracing::error!(%error, "a delivered file may not be on disk"),
            _ => self.progress = Progress::Failed(error.into()),
        }
    }
}

fn is_same_filesystem(file: &File, dir: &Dir) -> bool {
    matches!((Meta::of(file), dir.meta()), (Ok(file), Ok(dir)) if file.identity.0 == dir.identity.0)
}
