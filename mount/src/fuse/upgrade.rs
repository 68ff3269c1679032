//! Handing the mount to another daemon.
//!
//! The successor starts while this daemon serves, and takes its time over the logbook and the index. Only then does this
//! one stop, and send the rest. It goes on serving unless the successor accepts all of that.

use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use smalltalk_store::mounts::Answer;
use smalltalk_store::{FileName, Meta};

use super::listening::Listening;
use super::pause::Pause;
use crate::delivery::Lane;
use crate::fs::Core;
use crate::model::SUCCESSOR;
use crate::protocol::{Consent, Report};
use crate::server::Server;
use crate::wire::{Channel, Passed};

/// How long writers get to close the drafts that were open when the upgrade began.
const DRAFTS_LIMIT: Duration = Duration::from_secs(10);
/// How long a successor gets to prepare, which is mostly to build its index.
const PREPARING_LIMIT: Duration = Duration::from_mins(5);
/// For how long a moment is sought at which nothing is under way.
const RESTING_LIMIT: Duration = Duration::from_secs(10);
/// How long callers are kept waiting for slow work to end, and how long they then go on before the next try.
const WORK_LIMIT: Duration = Duration::from_millis(100);
/// How long they are kept waiting for deliveries, which a slow disk would otherwise never end in time.
const DELIVERY_LIMIT: Duration = Duration::from_secs(2);
/// How long a successor gets to check the state, while callers wait.
const CHECKING_LIMIT: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_micros(500);

/// Its text says why this daemon goes on serving.
type Outcome<T> = Result<T, String>;

pub(super) struct Upgrader {
    pub server: Arc<Server>,
    pub keeper: Arc<Channel>,
    pub pause: Arc<Pause>,
    pub listening: Arc<Listening>,
    pub is_stopping: Arc<AtomicBool>,
    pub turn: Mutex<()>,
}

fn within<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            None if start.elapsed() < limit => sleep(LOOK_EVERY.max(start.elapsed() / 50)),
            outcome => return outcome,
        }
    }
}

fn answer(mut client: &UnixStream, outcome: Outcome<()>) {
    let _ = client.write_all(&serde_json::to_vec(&Answer::Upgraded(outcome)).unwrap_or_default());
}

fn has_left(client: &UnixStream) -> bool {
    poll(&mut [PollFd::new(client, PollFlags::empty())], Some(&Timespec::default())) == Ok(1)
}

fn hear_consent(successor: &Channel, limit: Duration, client: &UnixStream) -> Outcome<()> {
    let is_silence = |heard: &io::Result<Consent>| heard.as_ref().is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
    let hear = || Some(successor.receive(Some(WORK_LIMIT))).filter(|heard| !is_silence(heard) || has_left(client));
    let cause = match within(limit, hear) {
        Some(Ok(Ok(()))) => return Ok(()),
        Some(Ok(Err(cause))) => cause,
        Some(Err(_)) => "it ended without a word; the mount's log may say why".into(),
        None => format!("it gave no word in {} s", limit.as_secs()),
    };
    Err(format!("the new daemon cannot take over: {cause}"))
}

fn failed(error: io::Error) -> String {
    format!("the mount cannot be handed over: {error}")
}

impl Upgrader {
    /// Ends this process, or else tells the client why not. The client sends a STATFS every moment meanwhile.
    pub fn run(&self, client: &UnixStream, link: &FileName, program: (u64, u64)) {
        let Some(_turn) = self.turn.try_lock() else {
            return answer(client, Err("another upgrade is under way; try again once that has ended".into()));
        };
        self.server.with(|core| core.logbook.set_being_read(true));
        let Err(cause) = self.attempt(client, link, program);
        let _ = self.keeper.send(&Report::EndSuccessor);
        self.server.with(|core| core.logbook.set_being_read(false));
        answer(client, Err(cause));
    }

    fn attempt(&self, client: &UnixStream, link: &FileName, program: (u64, u64)) -> Outcome<std::convert::Infallible> {
        let program = self.open_program(link, program).map_err(|error| format!("cannot open the new st: {error}"))?;
        self.await_drafts(client)?;
        let (successor, socket) = Channel::pair().map_err(failed)?;
        self.keeper.send(&Report::StartSuccessor { program, socket: Passed::new(socket) }).map_err(failed)?;
        hear_consent(&successor, PREPARING_LIMIT, client)?;

        let start = Instant::now();
        let mut obstacle = None;
        while start.elapsed() < RESTING_LIMIT && !has_left(client) {
            // Nobody should wait for what is known to be slow.
            let is_copying = |core: &mut Core| !core.courier.pending(|_, lane| lane == Lane::Bulk).is_empty();
            let copy = (self.server.with(is_copying) == Some(true)).then(|| "the delivery of a large file".into());
            obstacle = copy.or_else(|| self.server.under_way_for(WORK_LIMIT));
            if obstacle.is_some() {
                sleep(WORK_LIMIT / 10);
                continue;
            }
            let quiet = self.listening.stop();
            // Such a program may wait for a release, which only the kernel's thread can bring.
            within(WORK_LIMIT, || (!self.server.owes_an_answer_on_the_socket()).then_some(()));
            let paused = self.pause.ask().recv_timeout(DELIVERY_LIMIT);
            if let Some(core) = paused.as_ref().ok().and_then(|_| self.come_to_rest()) {
                self.hand_over(&core, &successor, client)?;
                answer(client, Ok(()));
                // Nothing may be dropped, since each request that was put by would then be answered.
                std::process::exit(0);
            }
            obstacle = self.server.under_way_for(Duration::ZERO);
            drop((paused, quiet));
            sleep(WORK_LIMIT);
        }
        let obstacle = obstacle.unwrap_or_else(|| "work of its own".into());
        Err(format!("for {} s the daemon was busy, at last with {obstacle}; try again", RESTING_LIMIT.as_secs()))
    }

    /// Lets what is under way end, while no new request is read.
    fn come_to_rest(&self) -> Option<MappedMutexGuard<'_, Core>> {
        let courier = self.server.with(|core| core.courier.clone())?;
        let start = Instant::now();
        let mut since = start;
        while since.elapsed() < WORK_LIMIT && start.elapsed() < DELIVERY_LIMIT {
            if let Some(core) = self.server.if_at_rest() {
                return Some(core);
            }
            if !courier.pending(|_, lane| lane == Lane::Quick).is_empty() {
                since = Instant::now();
            }
            sleep(LOOK_EVERY);
        }
        None
    }

    fn open_program(&self, link: &FileName, identity: (u64, u64)) -> io::Result<Passed> {
        let spool = self.server.with(|core| core.courier.spool.path()).ok_or(ErrorKind::Other)??;
        if !link.as_bytes().starts_with(SUCCESSOR.as_bytes()) {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let program = Passed::new(rustix::fs::open(spool.join(link), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
        std::fs::remove_file(spool.join(link))?;
        match Meta::of(&*program.0)?.identity == identity {
            true => Ok(program),
            false => Err(io::Error::other("the daemon sees another file at its path; run this where it was mounted")),
        }
    }

    /// Drafts that are opened from now on are handed over, so that no new writer has to be held up.
    fn await_drafts(&self, client: &UnixStream) -> Outcome<()> {
        let open = self.server.with(|core| core.open_drafts()).unwrap_or_default();
        let is_open = |core: &mut Core| core.open_drafts().iter().any(|id| open.contains(id));
        within(DRAFTS_LIMIT, || self.server.with(is_open).filter(|is_open| !is_open || has_left(client)));
        let writers = self.server.with(|core| core.describe_writers(&open)).unwrap_or_default();
        if writers.is_empty() {
            return Ok(());
        }
        let more = writers.len().checked_sub(5).filter(|more| *more > 0).map(|more| format!("{more} more are open"));
        let named: Vec<_> = writers.into_iter().take(5).chain(more).collect();
        Err(format!("after {} s, {}; close or end that, and try again", DRAFTS_LIMIT.as_secs(), named.join(", and ")))
    }

    fn hand_over(&self, core: &Core, successor: &Channel, client: &UnixStream) -> Outcome<()> {
        let socket = self.listening.socket().map_err(failed)?;
        match core.hand_over(successor, socket.map(Passed::new)) {
            // A successor that has hung up may have said why.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(failed(error)),
            _ => hear_consent(successor, CHECKING_LIMIT, client)?,
        }
        if self.is_stopping.load(Ordering::SeqCst) || core.are_waits_ended() || has_left(client) {
            return Err("the mount is being stopped".into());
        }
        core.reporter.close();
        self.keeper.send(&Report::HandOver).map_err(failed)
    }
}
