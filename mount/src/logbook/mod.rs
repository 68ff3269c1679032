//! What the next daemon must know to go on where this one dies: above all, what the kernel's numbers stand for.
//!
//! Whatever an answer tells the kernel is written here first. Nothing in it outlasts the mount.

mod entry;
mod volumes;

use std::fs::File;
use std::io;
use std::sync::Arc;

pub(crate) use entry::{Doubt, Entry, FileVersion, Lasting, Mark, Naming, Summary};
use parking_lot::Mutex;
use volumes::Volumes;

use crate::model::{HandleId, Ino};
use crate::protocol::Report;
use crate::wire::{Channel, Passed};

/// How far the kernel's numbers may get from the last [`Mark`] before another is made.
pub(crate) const MARK_EVERY: u64 = 512;
/// A daemon that has been sent so many new requests is taken to work.
const STEADY_AFTER: u32 = 50;
/// So many entries that no longer hold are never worth a rewrite.
const SLACK: usize = 16_384;
/// The kernel sets this in the number of a request that it sends once more.
pub(crate) const RESENT: u64 = 1 << 63;

/// It takes no notes until it is [opened](Self::open), and so none in a core that is driven by hand.
#[derive(Default)]
pub(crate) struct Logbook(Mutex<Option<Book>>);

struct Book {
    /// `None` once a write has failed.
    volumes: Option<Volumes>,
    summary: Summary,
    keeper: Arc<Channel>,
    /// What the request in hand has done.
    doubt: Option<Doubt>,
    requests: u32,
    /// While a successor reads along, each entry must stay where it is.
    is_being_read: bool,
}

/// The logbook of an earlier daemon, which may still be writing it.
pub(crate) struct Reader {
    volumes: Volumes,
    pub summary: Summary,
}

impl Reader {
    /// `is_new` says that there was no earlier daemon.
    pub fn new(files: &[Passed; 2], is_new: bool) -> io::Result<Self> {
        let volumes = Volumes::open(files.clone().map(|file| file.0))?;
        let reader = Self { volumes, summary: Summary::default() };
        if is_new { Ok(reader) } else { reader.check_whole().map(|()| reader) }
    }

    /// Fails if its writer had to give it up.
    pub fn check_whole(&self) -> io::Result<()> {
        match self.volumes.is_blank()? {
            true => Err(io::Error::other("the mount's state could not be kept, as its log says")),
            false => Ok(()),
        }
    }

    /// Reads on to the end. The entries about inodes go to `take`, and the others into the summary.
    pub fn read_on(&mut self, mut take: impl FnMut(Entry)) -> io::Result<()> {
        self.volumes.read_on(|entry| self.summary.take_in(entry).into_iter().for_each(&mut take))
    }
}

impl Book {
    fn attempt(&mut self, change: impl FnOnce(&mut Volumes) -> io::Result<()>) {
        if let Some(Err(error)) = self.volumes.as_mut().map(change) {
            tracing::error!(%error, "the mount's state cannot be kept, so it will outlast no crash or upgrade");
            self.volumes.take().inspect(Volumes::destroy);
        }
    }

    fn note(&mut self, entry: Entry) {
        self.attempt(|volumes| volumes.add(&entry));
        self.summary.take_in(entry);
    }

    fn tell(&self, report: Report) {
        if let Err(error) = self.keeper.send(&report) {
            tracing::warn!(%error, "the keeper does not listen");
        }
    }
}

impl Logbook {
    fn with<T: Default>(&self, work: impl FnOnce(&mut Book) -> T) -> T {
        self.0.lock().as_mut().map(work).unwrap_or_default()
    }

    /// Goes on where `reader` has stopped.
    pub fn open(&self, reader: Reader, keeper: Arc<Channel>) {
        let Reader { volumes, summary } = reader;
        let mut book = Book { volumes: Some(volumes), summary, keeper, doubt: None, requests: 0, is_being_read: false };
        book.attempt(Volumes::begin_writing);
        *self.0.lock() = Some(book);
    }

    pub fn note(&self, entry: impl FnOnce() -> Entry) {
        self.with(|book| book.note(entry()));
    }

    pub fn look<T: Default>(&self, look: impl FnOnce(&Summary) -> T) -> T {
        self.with(|book| look(&book.summary))
    }

    /// `file` holds a session. The keeper gets a copy, so that the session outlasts this process.
    pub fn note_opened(&self, handle: HandleId, ino: Ino, lasting: Lasting, file: Option<File>) {
        self.with(|book| {
            file.into_iter().for_each(|file| book.tell(Report::Keep(handle, Passed::new(file))));
            book.note(Entry::Opened(handle, ino, lasting));
            book.doubt = Some(Doubt::Opened(handle));
        });
    }

    pub fn note_renamed(&self, ino: Ino) {
        self.with(|book| book.doubt = Some(Doubt::Renamed(ino)));
    }

    /// Any handle may be given.
    pub fn note_closed(&self, handle: HandleId) {
        self.with(|book| {
            let Some((_, lasting)) = book.summary.handles.get(&handle) else { return };
            if matches!(lasting, Lasting::Session(_)) {
                book.tell(Report::LetGo(handle));
            }
            book.note(Entry::Closed(handle));
        });
    }

    /// Takes note of a request of the kernel's. `unanswered` gives the numbers of the others that are under way.
    pub fn note_request(&self, number: u64, unanswered: impl FnOnce() -> Vec<u64>) {
        self.with(|book| {
            if number & RESENT != 0 {
                return;
            }
            book.requests = book.requests.saturating_add(1);
            if book.requests == STEADY_AFTER {
                book.tell(Report::Steady);
            }
            if number.abs_diff(book.summary.mark.latest) > MARK_EVERY {
                book.note(Entry::Mark(Mark { latest: number, unanswered: unanswered() }));
                book.attempt(Volumes::write);
            }
        });
    }

    /// Call this last before a request is answered.
    pub fn note_answer(&self, request: u64) {
        self.with(|book| {
            book.doubt.take().into_iter().for_each(|doubt| book.note(Entry::Answering(request, doubt)));
            if book.summary.blocked.contains_key(&request) {
                book.note(Entry::Answered(request));
            }
            book.attempt(Volumes::write);
        });
    }

    /// Sees that the entries so far outlast this process.
    pub fn write(&self) {
        self.with(|book| book.attempt(Volumes::write));
    }

    pub fn set_being_read(&self, is_being_read: bool) {
        self.with(|book| book.is_being_read = is_being_read);
    }

    /// Whether most of it no longer holds, if the kernel knows so many inodes.
    pub fn needs_rewriting(&self, inodes: usize) -> bool {
        let is_due = |volumes: &Volumes| volumes.has_older() || volumes.count > 2 * inodes + SLACK;
        self.with(|book| !book.is_being_read && book.volumes.as_ref().is_some_and(is_due))
    }

    /// Begins a rewrite. The caller then notes every inode again, at its own pace.
    pub fn begin_rewriting(&self) {
        self.with(|book| {
            book.attempt(|volumes| if volumes.has_older() { Ok(()) } else { volumes.begin_volume() });
            book.note(Entry::Summary(Box::new(Summary { retried: Default::default(), ..book.summary.clone() })));
        });
    }

    pub fn end_rewriting(&self) {
        self.with(|book| {
            if !book.is_being_read {
                book.attempt(Volumes::drop_older);
            }
        });
    }
}
