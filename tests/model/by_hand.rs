//! The mount's server with no kernel, and a clock and processes of our own. Slow work runs on its pool
//! as ever, but deliveries and the index move on only when a step says so, or a request waits for them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rustix::io::Errno;
use smalltalk_mount::Options;
use smalltalk_mount::serving::{
    self, AgentVariables, Attempt, Changes, Clock, Core, HandleId, Ino, Opcode, OpenFlags, Processes, ROOT_INO,
    RenameMode, Reply, Request, Server,
};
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
    options: Options,
    server: Option<Arc<Server>>,
    descriptors: BTreeMap<u32, Descriptor>,
    /// The folders that are kept open, by process and path.
    folders: BTreeMap<(u32, String), (Ino, HandleId)>,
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
            server: None,
            descriptors: BTreeMap::new(),
            folders: BTreeMap::new(),
            helpers: 0,
        };
        this.mount();
        this
    }

    fn mount(&mut self) {
        let server = Server::new(&self.sandbox.store(), self.options.clone(), self.world.clone(), self.world.clone());
        self.server = Some(server.unwrap().0);
    }

    /// The thread that answered the last request may not have let go of the server yet.
    fn unmount(&mut self) {
        while let Some(server) = self.server.take() {
            self.server = Arc::try_unwrap(server).err();
            std::thread::yield_now();
        }
    }

    fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    fn work(&self) {
        self.server().with(Core::work).unwrap();
    }

    fn call_of(&self, who: Caller, op: Opcode, ino: Ino) -> serving::Call {
        serving::Call::new(op, self.server().caller(who.process), ino)
    }

    /// Makes a request as the daemon does. Background work is done only if it waits.
    fn serve<T: Send + 'static>(
        &self,
        call: serving::Call,
        handler: impl FnMut(Request<'_>, &serving::Caller) -> Attempt<T> + Send + 'static,
    ) -> Reply<T> {
        let op = call.op;
        let answer = self.server().ask(call, handler);
        let mut rounds = 0;
        loop {
            let is_slow = self.server().awaits_slow_work();
            if let Ok(reply) = answer.recv_timeout(Duration::from_millis(is_slow.into())) {
                return reply;
            }
            if !is_slow {
                rounds += 1;
                assert!(rounds <= 3, "{op} waits for ever");
                self.work();
            }
        }
    }

    fn serve_name<T: Send + 'static>(
        &self,
        who: Caller,
        op: Opcode,
        (parent, name): (Ino, FileName),
        handler: impl Fn(Request<'_>, &serving::Caller, Ino, &FileName) -> Attempt<T> + Send + 'static,
    ) -> Reply<T> {
        let call = serving::Call { name: Some(name.clone()), ..self.call_of(who, op, parent) };
        self.serve(call, move |fs, who| handler(fs, who, parent, &name))
    }

    fn walk(&self, who: Caller, path: &str) -> Reply<Ino> {
        path.split_terminator('/').try_fold(ROOT_INO, |parent, name| {
            let named = (parent, FileName::new(name)?);
            Ok(self.serve_name(who, Opcode::Lookup, named, |fs, who, parent, name| fs.lookup(who, parent, name))?.ino)
        })
    }

    fn parent(&self, who: Caller, path: &str) -> Reply<(Ino, FileName)> {
        Ok((self.walk(who, split(path).0)?, FileName::new(split(path).1)?))
    }

    fn find(&self, who: Caller, path: &str) -> Reply<Option<Ino>> {
        self.parent(who, path)?;
        match self.walk(who, path) {
            Err(fault) if fault.errno == Errno::NOENT => Ok(None),
            found => found.map(Some),
        }
    }

    fn attempt(&mut self, who: Caller, call: &Call) -> Reply<String> {
        match call {
            Call::Open { path, mode, descriptor } => {
                let flags = OpenFlags {
                    writes: true,
                    truncates: *mode == Mode::Truncate,
                    appends: *mode == Mode::Append,
                    ..OpenFlags::default()
                };
                let named = self.parent(who, path)?;
                let (ino, opened) = match self.find(who, path)? {
                    Some(ino) => (
                        ino,
                        self.serve(self.call_of(who, Opcode::Open, ino), move |fs, who| fs.open(who, ino, flags))?,
                    ),
                    None => {
                        let (attributes, opened) =
                            self.serve_name(who, Opcode::Create, named, move |fs, who, parent, name| {
                                fs.create(who, parent, name, flags)
                            })?;
                        (attributes.ino, opened)
                    }
                };
                let offset = (!flags.appends).then_some(0);
                self.descriptors.insert(
                    *descriptor,
                    Descriptor { holder: who, ino, handle: opened.handle, needs_flush: opened.needs_flush, offset },
                );
            }
            Call::Help { descriptor, text, is_killed } => {
                self.helpers += 1;
                let helper = caller(who.process + self.helpers * FAMILY);
                let written = self.attempt(helper, &Call::Write(*descriptor, text.clone()));
                self.world.killed.lock().extend(is_killed.then_some(helper.process));
                for open in self.descriptors.values().filter(|open| open.holder == who) {
                    let _ = self.flush(helper, open);
                }
                return written;
            }
            Call::Seek(descriptor, offset) => {
                self.descriptors.get_mut(descriptor).unwrap().offset = Some(*offset as u64)
            }
            Call::Resize(descriptor, size) => {
                let Descriptor { ino, handle, .. } = self.descriptors[descriptor];
                self.setattr(who, ino, Some(handle), Changes { size: Some(*size as u64), ..Changes::default() })?;
            }
            Call::Write(descriptor, text) => {
                let Descriptor { ino, handle, offset, .. } = self.descriptors[descriptor];
                let bytes = text.clone().into_bytes();
                self.serve(self.call_of(who, Opcode::Write, ino), move |fs, who| {
                    fs.write(who, handle, offset, &bytes)
                })?;
                self.descriptors.get_mut(descriptor).unwrap().offset = offset.map(|offset| offset + text.len() as u64);
            }
            Call::Close(descriptor) => {
                let open = self.descriptors.remove(descriptor).unwrap();
                let flushed = self.flush(who, &open);
                self.release(who, open.ino, open.handle);
                flushed?;
            }
            Call::Read(path) => return self.read(who, path),
            Call::List(path) => {
                let (ino, handle) = self.open_folder(who, path)?;
                let names = self.list(who, ino, handle);
                self.release(who, ino, handle);
                return names;
            }
            Call::Relist(path) => {
                let key = (who.process, path.clone());
                let (ino, handle) = self.folders.get(&key).copied().map_or_else(|| self.open_folder(who, path), Ok)?;
                self.folders.insert(key, (ino, handle));
                return self.list(who, ino, handle);
            }
            Call::Touch(path) => {
                let changes = Changes { modified: Some(SystemTime::now()), ..Changes::default() };
                self.setattr(who, self.walk(who, path)?, None, changes)?;
            }
            Call::Unlink(path) | Call::RemoveFolder(path) => {
                self.walk(who, path)?;
                let named = self.parent(who, path)?;
                self.serve_name(who, Opcode::Unlink, named, |fs, who, parent, name| {
                    fs.remove(who, "unlink", parent, name)
                })?;
            }
            Call::Rename(from, to) => {
                let old = self.parent(who, from)?;
                let new = self.parent(who, to)?;
                self.walk(who, from)?;
                self.find(who, to)?;
                self.serve_name(who, Opcode::Rename, old, move |fs, who, parent, name| {
                    fs.rename(who, (parent, name), (new.0, &new.1), RenameMode::Replace)
                })?;
            }
            Call::MakeFolder(path) => {
                self.find(who, path)?.map_or(Ok(()), |_| Err(Errno::EXIST))?;
                let named = self.parent(who, path)?;
                self.serve_name(who, Opcode::Mkdir, named, |fs, who, parent, name| fs.mkdir(who, parent, name, None))?;
            }
        }
        Ok(String::new())
    }

    fn setattr(&self, who: Caller, ino: Ino, handle: Option<HandleId>, changes: Changes) -> Reply<()> {
        self.serve(self.call_of(who, Opcode::Setattr, ino), move |fs, who| fs.setattr(who, ino, handle, changes))
            .map(drop)
    }

    fn flush(&self, who: Caller, &Descriptor { ino, handle, needs_flush, .. }: &Descriptor) -> Reply<()> {
        let flush = || self.serve(self.call_of(who, Opcode::Flush, ino), move |fs, who| fs.flush(who, handle));
        if needs_flush { flush() } else { Ok(()) }
    }

    fn release(&self, who: Caller, ino: Ino, handle: HandleId) {
        self.serve(self.call_of(who, Opcode::Release, ino), move |fs, _| fs.release(handle)).unwrap();
    }

    fn read(&self, who: Caller, path: &str) -> Reply<String> {
        let ino = self.walk(who, path)?;
        let call = |op| self.call_of(who, op, ino);
        let handle = self.serve(call(Opcode::Open), move |fs, who| fs.open(who, ino, OpenFlags::default()))?.handle;
        let size = self.serve(call(Opcode::Getattr), move |fs, who| fs.getattr(who, ino))?.stat.size;
        let reading = serving::Call { reads: Some(handle), ..call(Opcode::Read) };
        let bytes = self.serve(reading, move |fs, who| fs.read(who, handle, 0, size as usize + 1)).unwrap();
        self.release(who, ino, handle);
        assert_eq!(bytes.len() as u64, size, "the size of {path}");
        Ok(String::from_utf8(bytes).unwrap())
    }

    fn open_folder(&self, who: Caller, path: &str) -> Reply<(Ino, HandleId)> {
        let ino = self.walk(who, path)?;
        Ok((ino, self.serve(self.call_of(who, Opcode::Opendir, ino), move |fs, who| fs.opendir(who, ino))?.handle))
    }

    /// Goes on from each answer's last entry until one is empty, as the kernel does.
    fn list(&self, who: Caller, ino: Ino, handle: HandleId) -> Reply<String> {
        let mut names = Vec::new();
        let mut position = 0;
        loop {
            let call =
                serving::Call { reads: (position == 0).then_some(handle), ..self.call_of(who, Opcode::Readdir, ino) };
            let page = self.serve(call, move |fs, who| {
                let mut page = Vec::new();
                fs.readdir(who, handle, position, false, |entry| {
                    page.push((entry.position, format!("{}\n", entry.name.display())));
                    true
                })?;
                Ok(page)
            })?;
            let Some((last, _)) = page.last() else { break };
            position = *last;
            names.extend(page.into_iter().map(|(_, name)| name).filter(|name| name != ".\n" && name != "..\n"));
        }
        names.sort();
        Ok(names.concat())
    }

    /// Finishes the deliveries, and then puts the spool back as it was before them.
    fn crash_late(&mut self) {
        let state = self.sandbox.store().local_state().unwrap();
        let (spools, set_aside) = (snapshot(&state.spools()), names_in(&state.undelivered()));
        self.work();
        self.unmount();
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
            Err(fault)
                if fault.errno == Errno::STALE
                    && !matches!(call, Call::Write(..) | Call::Help { .. } | Call::Resize(..) | Call::Close(_)) =>
            {
                self.attempt(caller, call)
            }
            answer => answer,
        }
        .map_err(|fault| fault.errno.raw_os_error())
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
                self.server().with(|core| core.end(false)).unwrap();
                self.work();
            }
            Ending::Crash => {}
            Ending::LateCrash => self.crash_late(),
        }
        self.unmount();
        self.descriptors.clear();
        self.folders.clear();
        self.mount();
    }

    fn settle(&mut self) {
        self.work();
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
        self.server().with(Core::tick).unwrap();
    }

    fn skew(&mut self, seconds: i64) {
        *self.world.skew.lock() = seconds;
    }
}
