//! A running daemon: the core, the kernel and the threads around them.
//!
//! One thread answers the kernel, so that a release is always seen before the listing that follows
//! its `close`. Whatever could be slow is done by another.

mod adapter;
mod arrival;
mod listening;
mod pause;
mod replies;
mod socket;
mod upgrade;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use adapter::Adapter;
use arrival::Way;
use fuser::Session;
use pause::{Pause, Paused};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Signal, geteuid, getppid, set_parent_process_death_signal};
use upgrade::Upgrader;

use crate::delivery::Lane;
use crate::fs::Core;
use crate::model::{Error, Result};
use crate::mountpoint::{self, MOUNT_TABLE, Mounted};
use crate::protocol::{Arrival, Consent, Report, Site, Welcome};
use crate::server::Server;
use crate::slow::spawn;
use crate::sys::{Procfs, SystemClock};
use crate::wire::Channel;

/// How long those who hold a stopping mount get to close their files.
const LAST_CALL: Duration = Duration::from_millis(500);
/// The kernel takes a moment to free the watches of a process that has ended.
const WATCHES_FREED_WITHIN: Duration = Duration::from_millis(250);

/// The process that answers for a mount. Its threads last until it ends.
pub struct Daemon {
    server: Arc<Server>,
    keeper: Arc<Channel>,
    mounted: Mounted,
    /// The kernel's requests are not read until this is dropped.
    paused: Paused,
    is_stopping: Arc<AtomicBool>,
    endings: mpsc::Receiver<Ending>,
    sender: mpsc::Sender<Ending>,
}

enum Ending {
    Stop,
    SessionEnded,
}

fn failed(error: io::Error) -> Error {
    Error::Daemon(error.to_string())
}

impl Daemon {
    /// Takes up the mount of the [keeper](crate::Keeper) that started this process, and gave it this socket.
    ///
    /// Nothing is read until [`serve`](Self::serve). `None` if it cannot, once whoever waits for it has been told why.
    pub fn start(keeper: OwnedFd) -> Result<Option<Self>> {
        set_parent_process_death_signal(Some(Signal::KILL)).map_err(|errno| failed(errno.into()))?;
        // The keeper may have been killed before that.
        if socket_peercred(&keeper).map(|maker| maker.pid).ok() != getppid() {
            return Ok(None);
        }
        // It was started by way of a descriptor, whose number `ps` would show.
        let _ = rustix::thread::set_name(c"st");
        let keeper = Arc::new(Channel::new(keeper).map_err(failed)?);
        let Welcome { site, generation, crashes, arrival } = keeper.receive(None).map_err(failed)?;
        let mut predecessor = None;
        let way = match arrival {
            Arrival::First => Way::First,
            Arrival::AfterCrash(sessions) => Way::AfterCrash(sessions),
            Arrival::Upgrade(socket) => {
                Way::Upgrade(predecessor.insert(socket.0.try_clone().and_then(Channel::new).map_err(failed)?))
            }
        };
        let started = Self::take_up(&site, (generation, crashes), way, &keeper);
        match (&started, predecessor) {
            (Ok(daemon), Some(predecessor)) => daemon.take_watches_after(predecessor),
            (Ok(_), None) => {}
            (Err(error), Some(predecessor)) => _ = predecessor.send(&Consent::Err(error.to_string())),
            (Err(error), None) => _ = keeper.send(&Report::Failed(error.to_string())),
        }
        Ok(started.ok())
    }

    fn take_up(site: &Site, (generation, crashes): (u64, u64), way: Way<'_>, keeper: &Arc<Channel>) -> Result<Self> {
        let store = site.store();
        let processes = Arc::new(Procfs::default());
        let (server, mut auditor) = Server::new(&store, site.options.clone(), Arc::new(SystemClock), processes)?;
        server.hold(true);
        server.core().take_place(generation, crashes, site.started);
        let pause = Arc::<Pause>::default();
        let adapter = Adapter { server: server.clone(), store, owner: geteuid().as_raw(), pause: pause.clone() };
        let (session, prelude) = site.connection.resume(adapter, &site.options).map_err(failed)?;
        let is_upgrade = matches!(way, Way::Upgrade(_));
        let arrived = arrival::arrive(&mut server.core(), site, way, keeper).map_err(failed)?;

        let notifier = session.notifier();
        let (sender, endings) = mpsc::channel();
        let paused = pause.ask();
        start_session(session, sender.clone())?;
        let reads = arrived.reads.iter().try_for_each(|read| prelude.send_read(read));
        reads.and_then(|()| prelude.send_statfs()).map_err(failed)?;
        let paused = paused.recv().map_err(|_| Error::Daemon("its session ended".into()))?;
        prelude.end(&site.connection).map_err(failed)?;
        server.with(|core| {
            core.cache.attach(Box::new(notifier));
            // Nobody has told the kernel what changed since the last daemon stopped.
            core.cache.invalidate_all(|_| true);
            core.catch_up();
        });
        if is_upgrade {
            auditor.skip_to_now();
        }
        spawn("audit", move || auditor.run())?;
        let mounted =
            Mounted { path: site.options.mountpoint.clone(), root: site.root.clone(), device: site.device.clone() };
        let is_stopping = Arc::default();
        let daemon = Self { server, keeper: keeper.clone(), mounted, paused, is_stopping, endings, sender };
        daemon.start_helpers()?;
        daemon.server.hold(false);
        daemon.listen(pause, arrived.socket);
        Ok(daemon)
    }

    /// Two daemons at once may need more of inotify's watches than there are.
    fn take_watches_after(&self, predecessor: Channel) {
        if self.server.with(|core| core.tree.watcher().is_polling()) == Some(true) {
            let server = self.server.clone();
            let _ = spawn("watches", move || {
                let _ = predecessor.receive::<()>(None);
                std::thread::sleep(WATCHES_FREED_WITHIN);
                server.with(|core| core.tree.watch_again());
            });
        }
    }

    fn start_helpers(&self) -> Result<()> {
        let Some((courier, indexer)) = self.server.with(|core| (core.courier.clone(), core.tree.indexer.clone()))
        else {
            return Ok(());
        };
        for (name, lane) in [("courier", Lane::Quick), ("bulk", Lane::Bulk), ("endings", Lane::Endings)] {
            let server = self.server.clone();
            let courier = courier.clone();
            spawn(name, move || courier.run(lane, &|| server.wake()))?;
        }
        if self.server.with(|core| core.reporter.options.read_only) == Some(false) {
            let indexer = indexer.clone();
            spawn("stalls", move || indexer.tell_of_stalls())?;
        }
        let server = self.server.clone();
        spawn("index", move || indexer.run(|| _ = server.with(Core::follow_index)))?;
        let server = self.server.clone();
        spawn("housekeeper", move || server.keep_house())?;
        let server = self.server.clone();
        let mounted = self.mounted.clone();
        spawn("mount-table", move || end_waits_when_detached(&mounted, &server))
    }

    /// Answers on the socket. `given` is the one that an earlier daemon had.
    fn listen(&self, pause: Arc<Pause>, mut given: Option<OwnedFd>) {
        let Some(courier) = self.server.with(|core| core.courier.clone()) else { return };
        let upgrader = Arc::new(Upgrader {
            server: self.server.clone(),
            keeper: self.keeper.clone(),
            pause,
            listening: Arc::default(),
            is_stopping: self.is_stopping.clone(),
            turn: Default::default(),
        });
        courier.spool.follow_folder(move |spool| {
            let own = upgrader.clone();
            upgrader.listening.move_to(spool, given.take(), move |stream| hear(stream, &own));
        });
    }

    /// Gives a way to have the daemon unmount, even if it is busy, and finish. Any thread may call that.
    pub fn stopper(&self) -> impl Fn() + Clone + Send + use<> {
        let sender = self.sender.clone();
        let is_stopping = self.is_stopping.clone();
        move || {
            is_stopping.store(true, Ordering::SeqCst);
            let _ = sender.send(Ending::Stop);
        }
    }

    /// Answers until it is unmounted or stopped, then finishes the deliveries under way and sets
    /// aside the drafts that are not complete.
    pub fn serve(self) {
        drop(self.paused);
        let _ = self.keeper.send(&Report::Ready);
        let has_ended = matches!(self.endings.recv(), Ok(Ending::SessionEnded));
        // `umount -f` ends the session of a busy mount, whose files may be half written.
        let mut was_unmounted = has_ended && !self.mounted.is_attached();
        if !was_unmounted {
            self.server.with(Core::end_waits);
            if self.mounted.is_attached()
                && let Err(error) = mountpoint::detach(&self.mounted.path, true)
            {
                tracing::error!(%error);
            }
            was_unmounted = !has_ended && matches!(self.endings.recv_timeout(LAST_CALL), Ok(Ending::SessionEnded));
        }
        let ended = self.server.with(|core| {
            core.end(was_unmounted);
            (core.courier.clone(), core.reporter.clone())
        });
        if let Some((courier, reporter)) = ended {
            courier.finish();
            courier.spool.remove_if_done();
            reporter.close();
        }
        let _ = self.keeper.send(&Report::Ended);
    }
}

fn start_session(session: Session<Adapter>, endings: mpsc::Sender<Ending>) -> Result<()> {
    let mut session = Some(session);
    spawn("session", move || {
        if let Some(Err(error)) = session.take().map(Session::run) {
            // The connection is still there, so the keeper starts another daemon.
            tracing::error!(%error, "the kernel's requests can no longer be read");
            std::process::exit(1);
        }
        let _ = endings.send(Ending::SessionEnded);
    })
}

/// After a lazy unmount, blocked readers alone could keep the daemon for ever.
fn end_waits_when_detached(mounted: &Mounted, server: &Server) {
    let Ok(table) = File::open(MOUNT_TABLE) else { return };
    while mounted.is_attached() {
        let _ = poll(&mut [PollFd::new(&table, PollFlags::PRI)], None);
    }
    server.with(Core::end_waits);
}

fn hear(stream: UnixStream, upgrader: &Arc<Upgrader>) {
    socket::answer(stream, &upgrader.server, |client, link, program| {
        let upgrader = upgrader.clone();
        let _ = std::thread::Builder::new().name("upgrade".into()).spawn(move || upgrader.run(&client, &link, program));
    });
}
