//! Events from `notify`, and pipes to end a wait for them.
//!
//! FSEvents merges what happened to a name, repeats old news of it, gives a rename no direction and tells of no
//! close. So an event is only a hint to look at the name, and a file counts as closed once it has stopped
//! changing. Linux could say more, and is not asked, so that its tests hold for macOS.

use std::fs::Metadata;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};

use crate::sys::events::{Action, Report, WatchId};
use crate::sys::host::sends_events;

/// Whether [`Action::Closed`] tells of every file that was open for writing, written to or not.
pub const REPORTS_EVERY_CLOSE: bool = false;
/// How long a file that was written in place must stay the same to count as closed.
const QUIET: Duration = Duration::from_millis(250);
/// How many unread events are kept.
const MOST: usize = 1 << 14;

/// The events of any number of folders. They come by way of another thread, and so a moment late.
#[derive(Debug)]
pub struct Queue {
    /// `None` if the system has no more to give; then nothing can be watched.
    watcher: Option<Mutex<RecommendedWatcher>>,
    unread: Arc<Unread>,
    folders: Mutex<Folders>,
    /// The files that were written in place: how each looked last, and when to look again.
    written: Mutex<HashMap<PathBuf, (Look, Instant)>>,
    woken: WakePipe,
    other: OnceLock<Weak<Queue>>,
}

#[derive(Debug)]
struct Unread {
    events: Mutex<Vec<(PathBuf, EventKind)>>,
    has_lost_some: AtomicBool,
    arrived: WakePipe,
}

#[derive(Debug, Default)]
struct Folders {
    ids: HashMap<PathBuf, WatchId>,
    paths: HashMap<WatchId, PathBuf>,
    last_id: WatchId,
}

type Look = (u64, Option<SystemTime>);

impl Queue {
    pub fn new() -> Result<Self> {
        let unread =
            Arc::new(Unread { events: Mutex::default(), has_lost_some: false.into(), arrived: WakePipe::new()? });
        let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let shared = unread.clone();
        let watcher = RecommendedWatcher::new(move |event| shared.push(event), config).ok().map(Mutex::new);
        let (folders, written) = Default::default();
        Ok(Self { watcher, unread, folders, written, woken: WakePipe::new()?, other: OnceLock::new() })
    }

    /// Watches the open folder `dir`, for as long as it is at `path`. `None` if its changes would not be reported.
    pub fn watch(&self, dir: &impl AsFd, path: &Path, _may_be_symlink: bool) -> Option<WatchId> {
        let watcher = self.watcher.as_ref().filter(|_| sends_events(dir))?;
        let (path, mut folders) = (path.canonicalize().ok()?, self.folders.lock());
        // FSEvents takes only a few paths, and those below a recursive one do not count.
        let is_below = path.parent().is_some_and(|parent| folders.ids.contains_key(parent));
        let mode = if is_below { RecursiveMode::NonRecursive } else { RecursiveMode::Recursive };
        watcher.lock().watch(&path, mode).ok()?;
        folders.last_id = folders.last_id.wrapping_add(1);
        let fresh = folders.last_id;
        let id = *folders.ids.entry(path.clone()).or_insert(fresh);
        folders.paths.insert(id, path);
        Some(id)
    }

    pub fn unwatch(&self, watch: WatchId) {
        let mut folders = self.folders.lock();
        if let (Some(path), Some(watcher)) = (folders.paths.remove(&watch), &self.watcher) {
            folders.ids.remove(&path);
            let _ = watcher.lock().unwatch(&path);
        }
    }

    /// Gives `take` all that has come so far, in order. Never blocks.
    pub fn read(&self, mut take: impl FnMut(Report<'_>)) {
        self.unread.arrived.drain();
        let events = std::mem::take(&mut *self.unread.events.lock());
        if self.unread.has_lost_some.swap(false, Ordering::SeqCst) {
            return take(Report::Overflow);
        }
        events.iter().for_each(|(path, hint)| self.look_at(path, *hint, &mut take));
        for path in self.take_closed() {
            if let Some((watch, name)) = self.entry(&path) {
                take(Report::Entry { watch, name, is_folder: false, action: Action::Closed });
            }
        }
    }

    fn look_at(&self, path: &Path, hint: EventKind, take: &mut impl FnMut(Report<'_>)) {
        let own_watch = self.folders.lock().ids.get(path).copied();
        if let Some((watch, name)) = self.entry(path) {
            let found = path.symlink_metadata().ok();
            let is_folder = found.as_ref().map_or(own_watch.is_some(), Metadata::is_dir);
            for action in actions(hint, found.as_ref()) {
                if let (Action::Written, Some(found)) = (action, &found) {
                    self.written.lock().insert(path.into(), (look(found), Instant::now() + QUIET));
                }
                take(Report::Entry { watch, name, is_folder, action: *action });
            }
        }
        if let Some(watch) = own_watch {
            let has_left = matches!(hint, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
            take(if has_left { Report::Gone(watch) } else { Report::Touched(watch) });
        }
    }

    /// The watch on the folder that holds `path`, and its name there.
    fn entry<'a>(&self, path: &'a Path) -> Option<(WatchId, &'a [u8])> {
        Some((*self.folders.lock().ids.get(path.parent()?)?, path.file_name()?.as_bytes()))
    }

    fn take_closed(&self) -> Vec<PathBuf> {
        let (now, mut written) = (Instant::now(), self.written.lock());
        let closed = written.extract_if(|path, (seen, due)| {
            if now < *due {
                return false;
            }
            *due = now + QUIET;
            path.symlink_metadata().ok().is_none_or(|found| std::mem::replace(seen, look(&found)) == *seen)
        });
        let mut closed: Vec<_> = closed.map(|(path, _)| path).collect();
        closed.sort_unstable();
        closed
    }

    /// Ends the wait that is under way, or else the next one.
    pub fn wake(&self) {
        self.woken.wake();
    }

    /// Takes the unread events of one other queue for being woken.
    pub fn wake_on(&self, other: Arc<Self>) {
        let _ = self.other.set(Arc::downgrade(&other));
    }

    /// Sleeps until there are events, a signal is handled or `timeout` passes, or else says that it was woken.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        let other = self.other.get().and_then(Weak::upgrade);
        let pipes =
            [&self.woken, &self.unread.arrived].into_iter().chain(other.iter().map(|other| &other.unread.arrived));
        let mut sources: Vec<_> = pipes.map(|pipe| PollFd::new(&pipe.reader, PollFlags::IN)).collect();
        let next_look = self.written.lock().values().map(|(_, due)| *due).min();
        let timeout = next_look.map(|due| due.saturating_duration_since(Instant::now())).into_iter().chain(timeout);
        // `poll` counts milliseconds in 32 bits, and refuses more.
        let timeout = timeout.min().and_then(|timeout| Timespec::try_from(timeout.min(Duration::from_hours(24))).ok());
        let _ = poll(&mut sources, timeout.as_ref());
        self.woken.drain() || sources.get(2).is_some_and(|other| !other.revents().is_empty())
    }
}

impl Unread {
    fn push(&self, event: notify::Result<notify::Event>) {
        // Only a folder that nobody asked for can fail after it is watched.
        let Ok(event) = event else { return };
        let mut events = self.events.lock();
        if event.need_rescan() || events.len() >= MOST {
            self.has_lost_some.store(true, Ordering::SeqCst);
        } else {
            events.extend(event.paths.into_iter().map(|path| (path, event.kind)));
        }
        self.arrived.wake();
    }
}

/// What must have been done to a name, going by what has it now.
fn actions(hint: EventKind, found: Option<&Metadata>) -> &'static [Action] {
    let Some(found) = found else { return &[Action::Removed] };
    match (hint, found.is_file() && found.len() > 0) {
        (EventKind::Modify(ModifyKind::Name(_)), _) => &[Action::MovedIn],
        (EventKind::Modify(ModifyKind::Data(_)), true) => &[Action::Written],
        (EventKind::Modify(_), _) => &[Action::Touched],
        (_, true) => &[Action::Created, Action::Written],
        (_, false) => &[Action::Created],
    }
}

fn look(file: &Metadata) -> Look {
    (file.len(), file.modified().ok())
}

/// A pipe that is readable from when it is woken until it is drained.
#[derive(Debug)]
struct WakePipe {
    reader: PipeReader,
    writer: PipeWriter,
}

impl WakePipe {
    fn new() -> Result<Self> {
        let (reader, writer) = std::io::pipe().map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::MFILE))?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok(Self { reader, writer })
    }

    fn wake(&self) {
        let _ = rustix::io::write(&self.writer, b".");
    }

    /// Says whether it had been woken.
    fn drain(&self) -> bool {
        std::iter::repeat_with(|| rustix::io::read(&self.reader, &mut [0; 4096])).take_while(Result::is_ok).count() > 0
    }
}

#[cfg(test)]
mod tests {
    use notify::event::{CreateKind, DataChange, RemoveKind, RenameMode};

    use super::*;

    /// Linux never sends these, so they are put in by hand.
    #[test]
    fn the_merged_and_repeated_events_of_macos_are_settled_by_looking() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        std::fs::write(top.join("here"), "text").unwrap();
        let queue = Queue::new().unwrap();
        queue.watch(&std::fs::File::open(&top).unwrap(), &top, false).unwrap();
        let read = || {
            let mut actions = Vec::new();
            queue.read(|report| {
                let Report::Entry { action, .. } = report else { panic!("only entries changed") };
                actions.push(action);
            });
            actions
        };
        let after = |name: &str, hint| {
            queue.unread.push(Ok(notify::Event::new(hint).add_path(top.join(name))));
            read()
        };
        let renamed = EventKind::Modify(ModifyKind::Name(RenameMode::Any));
        assert_eq!(after("here", renamed), [Action::MovedIn]);
        for hint in [renamed, EventKind::Create(CreateKind::File), EventKind::Modify(ModifyKind::Data(DataChange::Any))]
        {
            assert_eq!(after("gone", hint), [Action::Removed]);
        }
        let mut actions = after("here", EventKind::Remove(RemoveKind::File));
        while actions.len() < 3 {
            queue.wait(None);
            actions.extend(read());
        }
        assert_eq!(actions, [Action::Created, Action::Written, Action::Closed]);
    }
}
