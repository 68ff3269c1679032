//! The process that holds a mount's connection, and starts the daemon again when it dies.
//!
//! It never touches the mount or the tree, so that nothing a caller does can end it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use smalltalk_store::{LocalState, Store};

use crate::model::{Error, OWN_PROGRAM, Options, Result};
use crate::mountpoint::{self, Mounted};
use crate::protocol::{Arrival, Connection, Consent, Go, Report, Sessions, Site, Welcome};
use crate::slow::spawn;
use crate::wire::{Channel, Passed};

/// So many daemons in a row may die before they have got going.
const MOST_TRIES: u32 = 5;
/// A daemon that has answered for so long has got going, even if it was asked little.
const STEADY_AFTER: Duration = Duration::from_secs(1);
/// The pause before a start grows by this with each try, since what is lacking may come back.
const BACKOFF: Duration = Duration::from_millis(50);

/// A mount, and its daemon. The daemon is killed when the thread that started this ends.
pub struct Keeper {
    nursery: Nursery,
    mounted: Mounted,
    state: LocalState,
    daemon: Started,
    successor: Option<Started>,
    sessions: Sessions,
    events: mpsc::Receiver<Event>,
    /// How many daemons in a row have died before they got going.
    tries: u32,
    is_stopping: bool,
}

/// What it takes to start a daemon.
struct Nursery {
    site: Site,
    arguments: Vec<OsString>,
    log: Option<File>,
    generation: u64,
    crashes: u64,
    events: mpsc::Sender<Event>,
}

struct Started {
    generation: u64,
    /// It stays open, so that a crash starts the same program whatever is at its path by then.
    program: Passed,
    process: Child,
    channel: Arc<Channel>,
    ready_at: Option<Instant>,
    is_steady: bool,
    has_ended: bool,
    failure: Option<String>,
}

enum Event {
    Stop,
    /// What the daemon of this generation said, or `None` once it is gone.
    Heard(u64, Option<Report>),
}

impl Nursery {
    fn start(&mut self, program: &Passed, arrival: Arrival) -> Result<Started> {
        let failed = |error: io::Error| Error::Daemon(format!("cannot start the mount's daemon: {error}"));
        let (channel, socket) = Channel::pair().map_err(failed)?;
        let channel = Arc::new(channel);
        let (own, events, generation) = (channel.clone(), self.events.clone(), self.generation);
        self.generation += 1;
        spawn("reports", move || {
            while let Ok(report) = own.receive(None) {
                let _ = events.send(Event::Heard(generation, Some(report)));
            }
            let _ = events.send(Event::Heard(generation, None));
        })?;
        let log = self.log.as_ref().map(File::try_clone).transpose().map_err(failed)?;
        let mut command = Command::new(format!("/proc/self/fd/{}", program.0.as_raw_fd()));
        command.arg0("st").args(&self.arguments).stdin(socket).stdout(Stdio::null());
        let process = command.stderr(log.map_or_else(Stdio::inherit, Stdio::from)).spawn().map_err(failed)?;
        drop(command);
        // If it is dead already, we hear that next.
        let _ = channel.send(&Welcome { site: self.site.clone(), generation, crashes: self.crashes, arrival });
        let program = program.clone();
        Ok(Started {
            generation,
            program,
            process,
            channel,
            ready_at: None,
            is_steady: false,
            has_ended: false,
            failure: None,
        })
    }
}

impl Started {
    fn ask_to_stop(&self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
    }

    /// Returns once it has let go of all that it held.
    fn kill(&mut self) -> io::Result<std::process::ExitStatus> {
        let _ = self.process.kill();
        self.process.wait()
    }
}

impl Keeper {
    /// Mounts `store` at a mountpoint that has been [prepared](mountpoint::prepare), and returns once that answers.
    ///
    /// The daemon is this program, run with `arguments`, which must lead it to [`Daemon::start`](crate::Daemon::start)
    /// with its stdin. Its stderr is `log`, or else ours.
    pub fn start(store: &Store, options: Options, arguments: Vec<OsString>, log: Option<File>) -> Result<Self> {
        // Each draft holds a descriptor, and each daemon inherits this limit.
        let limit = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit, maximum: limit });

        let path = options.mountpoint.clone();
        let state = store.local_state()?;
        let failed = |errno: rustix::io::Errno| Error::mounting(&path, errno.into());
        let program = rustix::fs::open(OWN_PROGRAM, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).map_err(failed)?;
        let volume = || memfd_create("logbook", MemfdFlags::CLOEXEC).map(Passed::new).map_err(failed);
        let logbook = [volume()?, volume()?];
        let connection = Connection::mount(store.root(), &options).map_err(|cause| Error::mounting(&path, cause))?;
        let mounted = mountpoint::find(&path)?.ok_or_else(|| Error::NotMounted(path.clone()))?;
        let _ = std::fs::remove_file(mounted.given_up_file(&state));

        let site = Site {
            root: store.root().into(),
            state_home: state.home().into(),
            is_durable: store.is_durable(),
            options,
            started: SystemTime::now(),
            device: mounted.device.clone(),
            connection,
            logbook,
        };
        let (sender, events) = mpsc::channel();
        let mut nursery = Nursery { site, arguments, log, generation: 0, crashes: 0, events: sender };
        let daemon = nursery.start(&Passed::new(program), Arrival::First).inspect_err(|_| detach(&mounted))?;
        let sessions = Sessions::new();
        let mut keeper =
            Self { nursery, mounted, state, daemon, successor: None, sessions, events, tries: 0, is_stopping: false };
        while keeper.daemon.ready_at.is_none() {
            if !keeper.hear() {
                let (cause, _) = keeper.bury();
                detach(&keeper.mounted);
                return Err(Error::Daemon(cause));
            }
        }
        Ok(keeper)
    }

    /// Gives a way to have the daemon unmount, even if it is busy, and finish. Any thread may call that.
    pub fn stopper(&self) -> impl Fn() + Clone + Send + use<> {
        let events = self.nursery.events.clone();
        move || _ = events.send(Event::Stop)
    }

    /// Keeps the mount until it is unmounted or stopped. Fails if its daemon keeps dying, and leaves the mount dead.
    pub fn wait(mut self) -> Result<()> {
        loop {
            while self.hear() {}
            let (mut cause, was_asked_to_stop) = self.bury();
            if self.daemon.has_ended {
                return Ok(());
            }
            if self.is_stopping || was_asked_to_stop {
                detach(&self.mounted);
                return if was_asked_to_stop { Ok(()) } else { Err(Error::Daemon(cause)) };
            }
            self.nursery.crashes += 1;
            if self.daemon.is_steady || self.daemon.ready_at.is_some_and(|since| since.elapsed() >= STEADY_AFTER) {
                self.tries = 0;
            }
            self.daemon = loop {
                if self.tries == MOST_TRIES {
                    return Err(self.give_up(&cause));
                }
                tracing::warn!("{cause}; starting it again");
                std::thread::sleep(BACKOFF * self.tries);
                self.tries += 1;
                match self.nursery.start(&self.daemon.program, Arrival::AfterCrash(self.sessions.clone())) {
                    Ok(daemon) => break daemon,
                    Err(error) => cause = error.to_string(),
                }
            };
        }
    }

    /// Acts on the next event, and says whether the daemon is still there.
    fn hear(&mut self) -> bool {
        match self.events.recv() {
            Ok(Event::Stop) => {
                self.is_stopping = true;
                self.daemon.ask_to_stop();
            }
            Ok(Event::Heard(generation, _)) if generation != self.daemon.generation => {}
            Ok(Event::Heard(_, Some(report))) => return self.act_on(report),
            Ok(Event::Heard(_, None)) | Err(_) => return false,
        }
        true
    }

    fn act_on(&mut self, report: Report) -> bool {
        match report {
            Report::Ready => self.daemon.ready_at = Some(Instant::now()),
            Report::Steady => self.daemon.is_steady = true,
            Report::Failed(cause) => self.daemon.failure = Some(cause),
            Report::Ended => self.daemon.has_ended = true,
            Report::Keep(handle, file) => _ = self.sessions.insert(handle, file),
            Report::LetGo(handle) => _ = self.sessions.remove(&handle),
            Report::StartSuccessor { program, socket } => {
                self.end_successor();
                match self.nursery.start(&program, Arrival::Upgrade(socket.clone())) {
                    Ok(successor) => self.successor = Some(successor),
                    Err(error) => {
                        let refuse = |channel: Channel| channel.send(&Consent::Err(error.to_string()));
                        let _ = socket.0.try_clone().and_then(Channel::new).and_then(refuse);
                    }
                }
            }
            Report::EndSuccessor => self.end_successor(),
            Report::HandOver => return self.promote_successor(),
        }
        true
    }

    /// Says whether the successor is still there.
    fn promote_successor(&mut self) -> bool {
        let Some(successor) = self.successor.take() else { return false };
        let is_alive = successor.channel.send(&Go(self.sessions.clone())).is_ok();
        self.tries = 0;
        // It ends by itself, once it has told the command.
        let _ = std::mem::replace(&mut self.daemon, successor).process.wait();
        if self.is_stopping {
            self.daemon.ask_to_stop();
        }
        is_alive
    }

    fn end_successor(&mut self) {
        self.successor.take().map(|mut successor| successor.kill());
    }

    /// Says why the daemon is gone, and whether that was a signal to stop, which came before it could handle one.
    fn bury(&mut self) -> (String, bool) {
        // It may have a share in the spool.
        self.end_successor();
        let status = self.daemon.kill();
        let signal = status.as_ref().ok().and_then(ExitStatusExt::signal);
        let ending = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        let cause = self.daemon.failure.take().unwrap_or_else(|| format!("the daemon ended with {ending}"));
        (cause, matches!(signal, Some(libc::SIGTERM | libc::SIGINT | libc::SIGHUP)))
    }

    /// The mount stays in the table, so that nobody's mail lands in the folder beneath it.
    fn give_up(&self, cause: &str) -> Error {
        let text = format!("its daemon was given up after {MOST_TRIES} tries; at the last, {cause}");
        let _ = std::fs::write(self.mounted.given_up_file(&self.state), &text);
        Error::Failed("serve", self.mounted.path.clone(), format!("{text}; `st doctor` says how to mount it again"))
    }
}

fn detach(mounted: &Mounted) {
    if mounted.is_attached()
        && let Err(error) = mountpoint::detach(&mounted.path, true)
    {
        tracing::error!(%error);
    }
}
