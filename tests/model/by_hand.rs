//! The mount's core with no kernel, no threads, and a clock and processes of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rustix::io::Errno;
use smalltalk_mount::core::{About, Changes, Core, Fault, HandleId, OpenMode, RenameMode, Reply};
use smalltalk_mount::world::{AgentVariables, Clock, Ino, Processes};
use smalltalk_mount::{Options, ROOT_INO};
use smalltalk_store::FileName;

use crate::reference::names::split;
use crate::reference::{Caller, Mode};
use crate::run::{Answer, Subject, Time};
use crate::steps::{Call, Ending, caller};
use crate::support::{Sandbox, names_in, snapshot};

/// A helper's number is its parent's, plus a multiple of this.
const FAMILY: u32 = 5000;

struct World {
    started: (SystemTime, Instant),
    passed: Mutex<Duration>,
    skew: Mutex<i64>,
    killed: Mutex<BTreeSet<u32>>,
}

impl Clock for World {
    fn wall(&self) -> SystemTime {
        let skew = *self.skew.lock();
        let step = Duration::from_secs(skew.unsigned_abs());
        if skew < 0 { self.started.0 - step } else { self.started.0 + step }
    }

    fn monotonic(&self) -> Instant {
        self.started.1 + *self.passed.lock()
    }
}

/// Each process has one thread, and each but a helper a session of its own.
impl Processes for World {
    fn process_of(&self, thread: u32) -> Option<u32> {
        Some(thread)
    }

    fn parent(&self, _: u32) -> Option<u32> {
        None
    }

    fn session(&self, thread: u32) -> Option<u32> {
        Some(thread % FAMILY)
    }

    fn start_time(&self, pid: u32) -> Option<u64> {
        (!self.was_killed(pid)).then_some(1)
    }

    fn variables(&self, thread: u32) -> AgentVariables {
        AgentVariables { agent: caller(thread).agent.map(Into::into), identity: None }
    }

    fn is_fresh_fork(&self, _: u32) -> bool {
        false
    }

    fn was_killed(&self, thread: u32) -> bool {
        self.killed.lock().contains(&thread)
    }

    fn has_open(&self, _: u32, _: Ino) -> bool {
        false
    }

    fn command(&self, _: u32) -> Option<String> {
        Some("test".into())
    }
}

struct Descriptor {
    holder: Caller,
    ino: Ino,
    handle: HandleId,
    needs_flush: bool,
    /// `None` for one that appends.
    offset: Option<u64>,
}

/// Stands in for a kernel that caches nothing.
pub struct ByHand<'a> {
    sandbox: &'a Sandbox,
    world: Arc<World>,
    pub options: Options,
    core: Option<Core>,
    descriptors: BTreeMap<u32, Descriptor>,
    /// The folders that are kept open, by process and path.
    folders: BTreeMap<(u32, String), HandleId>,
    helpers: u32,
}

impl<'a> ByHand<'a> {
    pub fn start(sandbox: &'a Sandbox) -> Self {
        // A little early, so that no file's coarser timestamp lies before it.
        let started = (SystemTime::now() - Duration::from_secs(1), Instant::now());
        let world =
            Arc::new(World { started, passed: Mutex::default(), skew: Mutex::new(0), killed: Mutex::default() });
        let options = Options::new(sandbox.home.join("st"));
        let mut this = Self {
            sandbox,
            world,
            options,
            core: None,
            descriptors: BTreeMap::new(),
            folders: BTreeMap::new(),
            helpers: 0,
        };
        this.mount();
        this
    }

    fn mount(&mut self) {
        let core = Core::new(self.sandbox.store(), self.options.clone(), self.world.clone(), self.world.clone());
        self.core = Some(core.unwrap());
    }

    pub fn core(&mut self) -> &mut Core {
        self.core.as_mut().unwrap()
    }

    /// The core, once a request about this may be made. Background work is done only if it waits.
    fn ready(&mut self, about: About<'_>) -> &mut Core {
        let core = self.core();
        if let Some(mut wait) = core.hold(about) {
            let is_over = (0..3).any(|_| {
                core.work();
                core.is_over(&mut wait)
            });
            assert!(is_over, "a request about {about:?} waits for ever");
        }
        core
    }

    pub fn walk(&mut self, who: &smalltalk_mount::Caller, path: &str) -> Reply<Ino> {
        path.split_terminator('/').try_fold(ROOT_INO, |parent, name| {
            let name = FileName::new(name)?;
            Ok(self.ready(About::Name(parent, &name)).lookup(who, parent, &name)?.ino)
        })
    }

    fn parent(&mut self, who: &smalltalk_mount::Caller, path: &str) -> Reply<(Ino, FileName)> {
        Ok((self.walk(who, split(path).0)?, FileName::new(split(path).1)?))
    }

    fn find(&mut self, who: &smalltalk_mount::Caller, path: &str) -> Reply<Option<Ino>> {
        self.parent(who, path)?;
        match self.walk(who, path) {
            Err(Fault(Errno::NOENT)) => Ok(None),
            found => found.map(Some),
        }
    }

    fn attempt(&mut self, holder: Caller, call: &Call) -> Reply<String> {
        let who = &self.core().identities().caller(holder.process);
        match call {
            Call::Open { path, mode, descriptor } => {
                let mode =
                    OpenMode { writes: true, truncates: *mode == Mode::Truncate, appends: *mode == Mode::Append };
                let (parent, name) = self.parent(who, path)?;
                let (ino, opened) = match self.find(who, path)? {
                    Some(ino) => (ino, self.ready(About::Contents(ino)).open(who, ino, mode)?),
                    None => {
                        let (attributes, opened) = self.ready(About::Creating).create(who, parent, &name, mode)?;
                        (attributes.ino, opened)
                    }
                };
                let offset = (!mode.appends).then_some(0);
                self.descriptors.insert(
                    *descriptor,
                    Descriptor { holder, ino, handle: opened.handle, needs_flush: opened.needs_flush, offset },
                );
            }
            Call::Help { descriptor, text, is_killed } => {
                self.helpers += 1;
                let helper = caller(holder.process + self.helpers * FAMILY);
                let written = self.attempt(helper, &Call::Write(*descriptor, text.clone()));
                self.world.killed.lock().extend(is_killed.then_some(helper.process));
                let (core, inherited) = (self.core.as_mut().unwrap(), self.descriptors.values());
                for open in inherited.filter(|open| open.holder == holder && open.needs_flush) {
                    let _ = core.flush(&core.identities().caller(helper.process), open.handle);
                }
                return written;
            }
            Call::Seek(descriptor, offset) => {
                self.descriptors.get_mut(descriptor).unwrap().offset = Some(*offset as u64)
            }
            Call::Resize(descriptor, size) => {
                let Descriptor { ino, handle, .. } = self.descriptors[descriptor];
                self.core().setattr(
                    who,
                    ino,
                    Some(handle),
                    Changes { size: Some(*size as u64), ..Changes::default() },
                )?;
            }
            Call::Write(descriptor, text) => {
                let open = self.descriptors.get_mut(descriptor).unwrap();
                self.core.as_mut().unwrap().write(who, open.handle, open.offset, text.as_bytes())?;
                open.offset = open.offset.map(|offset| offset + text.len() as u64);
            }
            Call::Close(descriptor) => {
                let Descriptor { handle, needs_flush, .. } = self.descriptors.remove(descriptor).unwrap();
                let flushed = if needs_flush { self.core().flush(who, handle) } else { Ok(()) };
                self.core().release(handle);
                flushed?;
            }
            Call::Read(path) => return self.read(who, path),
            Call::List(path) => {
                let handle = self.open_folder(who, path)?;
                let names = self.list(who, handle);
                self.core().release(handle);
                return names;
            }
            Call::Relist(path) => {
                let key = (holder.process, path.clone());
                let handle = self.folders.get(&key).copied().map_or_else(|| self.open_folder(who, path), Ok)?;
                self.folders.insert(key, handle);
                return self.list(who, handle);
            }
            Call::Touch(path) => {
                let changes = Changes { modified: Some(SystemTime::now()), ..Changes::default() };
                let ino = self.walk(who, path)?;
                self.core().setattr(who, ino, None, changes)?;
            }
            Call::Unlink(path) | Call::RemoveFolder(path) => {
                self.walk(who, path)?;
                let (parent, name) = self.parent(who, path)?;
                self.ready(About::Name(parent, &name)).remove(who, "unlink", parent, &name)?;
            }
            Call::Rename(from, to) => {
                let (old, new) = (self.parent(who, from)?, self.parent(who, to)?);
                self.walk(who, from)?;
                self.find(who, to)?;
                let core = self.ready(About::Name(old.0, &old.1));
                core.rename(who, (old.0, &old.1), (new.0, &new.1), RenameMode::Replace)?;
            }
            Call::MakeFolder(path) => {
                self.find(who, path)?.map_or(Ok(()), |_| Err(Errno::EXIST))?;
                let (parent, name) = self.parent(who, path)?;
                self.core().mkdir(who, parent, &name)?;
            }
        }
        Ok(String::new())
    }

    fn read(&mut self, who: &smalltalk_mount::Caller, path: &str) -> Reply<String> {
        let ino = self.walk(who, path)?;
        let handle = self.ready(About::Contents(ino)).open(who, ino, OpenMode::default())?.handle;
        let size = self.ready(About::Attributes(ino)).getattr(who, ino)?.stat.size;
        let bytes = self.ready(About::Reading(handle)).read(who, handle, 0, size as usize + 1);
        self.core().release(handle);
        assert_eq!(bytes.as_ref().map(|bytes| bytes.len() as u64), Ok(size), "the size of {path}");
        Ok(String::from_utf8(bytes?).unwrap())
    }

    fn open_folder(&mut self, who: &smalltalk_mount::Caller, path: &str) -> Reply<HandleId> {
        let ino = self.walk(who, path)?;
        Ok(self.ready(About::Contents(ino)).opendir(who, ino)?.handle)
    }

    fn list(&mut self, who: &smalltalk_mount::Caller, handle: HandleId) -> Reply<String> {
        let mut names = Vec::new();
        let listed = self.ready(About::Reading(handle)).readdir(who, handle, 0, false, |entry| {
            names.extend((entry.name != "." && entry.name != "..").then(|| format!("{}\n", entry.name.display())));
            true
        });
        names.sort();
        listed.map(|()| names.concat())
    }

    /// Finishes the deliveries, and then puts the spool back as it was before them.
    fn crash_late(&mut self) {
        let state = self.sandbox.store().local_state().unwrap();
        let (spools, set_aside) = (snapshot(&state.spools()), names_in(&state.undelivered()));
        self.core().work();
        self.core = None;
        // Setting aside is a rename, which no crash can split.
        if names_in(&state.undelivered()) == set_aside {
            for (path, bytes) in spools {
                let Some(bytes) = bytes else { continue };
                let mut file = fs::File::create(state.spools().join(&path)).unwrap();
                file.write_all(&bytes).unwrap();
                file.set_modified(self.truth()).unwrap();
            }
        }
    }
}

impl Subject for ByHand<'_> {
    fn call(&mut self, caller: Caller, call: &Call) -> Answer {
        match self.attempt(caller, call) {
            Err(Fault(Errno::STALE))
                if !matches!(call, Call::Write(..) | Call::Help { .. } | Call::Resize(..) | Call::Close(_)) =>
            {
                self.attempt(caller, call)
            }
            answer => answer,
        }
        .map_err(|Fault(errno)| errno.raw_os_error())
    }

    fn kill(&mut self, caller: Caller) {
        self.world.killed.lock().insert(caller.process);
        let held = self.descriptors.iter().filter(|(_, open)| open.holder == caller);
        for descriptor in held.map(|(number, _)| *number).collect::<Vec<_>>() {
            let _ = self.attempt(caller, &Call::Close(descriptor));
        }
    }

    fn restart(&mut self, ending: Ending) {
        match ending {
            Ending::Clean => {
                self.core().end(false);
                self.core().work();
            }
            Ending::Crash => {}
            Ending::LateCrash => self.crash_late(),
        }
        self.core = None;
        self.descriptors.clear();
        self.folders.clear();
        self.mount();
    }

    fn settle(&mut self) {
        self.core().work();
    }

    fn clock(&mut self) -> Option<&mut dyn Time> {
        Some(self)
    }
}

impl Time for ByHand<'_> {
    fn truth(&self) -> SystemTime {
        self.world.started.0
    }

    fn pass(&mut self, seconds: u64) {
        *self.world.passed.lock() += Duration::from_secs(seconds);
        self.core().tick();
    }

    fn skew(&mut self, seconds: i64) {
        *self.world.skew.lock() = seconds;
    }
}
