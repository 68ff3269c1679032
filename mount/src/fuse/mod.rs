//! A running mount: the core, the kernel and the threads around them.
//!
//! One thread answers the kernel, so that a release is always seen before the listing that follows
//! its `close`. Whatever could be slow is done by another.

mod adapter;
mod replies;
mod socket;

use std::fs::File;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use adapter::Adapter;
use fuser::{Config, MountOption, Session, SessionACL};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{Shutdown, shutdown};
use rustix::process::{Resource, Rlimit, geteuid, getrlimit, setrlimit};
use smalltalk_store::mounts::socket_path;
use smalltalk_store::{Dir, Store};

use crate::delivery::Lane;
use crate::fs::Core;
use crate::model::{Error, Options, Result};
use crate::mountpoint::{self, MOUNT_TABLE, Mounted, SUBTYPE};
use crate::server::Server;
use crate::slow::contain;
use crate::sys::{Procfs, SystemClock};

/// How long those who hold a stopping mount get to close their files.
const LAST_CALL: Duration = Duration::from_millis(500);

/// A mount that answers. Its threads last until the process ends.
pub struct Daemon {
    server: Arc<Server>,
    mounted: Mounted,
    endings: mpsc::Receiver<Ending>,
    stopper: Stopper,
}

enum Ending {
    Stop,
    SessionEnded,
}

/// Ends a [`Daemon`] from any thread.
#[derive(Clone, Debug)]
pub struct Stopper(mpsc::Sender<Ending>);

impl Stopper {
    /// Asks the daemon to unmount, even if it is busy, and finish.
    pub fn stop(&self) {
        let _ = self.0.send(Ending::Stop);
    }
}

impl Daemon {
    /// Mounts `store` at a mountpoint that has been [prepared](mountpoint::prepare).
    pub fn start(store: &Store, options: Options) -> Result<Self> {
        // Each draft holds a descriptor.
        let limit = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit, maximum: limit });

        let path = options.mountpoint.clone();
        let mut config = Config::default();
        config.acl = if options.allow_other { SessionACL::All } else { SessionACL::Owner };
        // No `noatime`: FUSE keeps no access times anyway, and some AppArmor profiles refuse it.
        config.mount_options = vec![
            MountOption::FSName(store.root().to_string_lossy().into()),
            // `MountOption::Subtype` reaches only fusermount3, which root does not go through.
            MountOption::CUSTOM(format!("subtype={SUBTYPE}")),
            MountOption::NoDev,
            MountOption::NoSuid,
        ];
        let (server, mut auditor) = Server::new(store, options, Arc::new(SystemClock), Arc::new(Procfs::default()))?;
        let adapter = Adapter { server: server.clone(), store: store.clone(), owner: geteuid().as_raw() };
        let session = Session::new(adapter, &path, &config).map_err(|cause| {
            server.with(|core| core.courier.spool.remove_if_done());
            Error::mounting(&path, cause)
        })?;
        server.with(|core| core.cache.attach(Box::new(session.notifier())));

        let mounted = mountpoint::find(&path)?.ok_or_else(|| Error::NotMounted(path.clone()))?;
        let (sender, endings) = mpsc::channel();
        let daemon = Self { server, mounted, endings, stopper: Stopper(sender.clone()) };
        spawn("audit", move || auditor.run())?;
        daemon.start_helpers()?;
        let mut session = Some(session);
        spawn("session", move || {
            if let Some(Err(error)) = session.take().map(Session::run) {
                tracing::error!(%error, "the kernel's requests can no longer be read");
            }
            let _ = sender.send(Ending::SessionEnded);
        })?;
        Ok(daemon)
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
        spawn("mount-table", move || end_waits_when_detached(&mounted, &server))?;

        let server = self.server.clone();
        let mut current: Option<Arc<UnixListener>> = None;
        courier.spool.follow_folder(move |spool| {
            // This ends the thread that listens in a folder that is gone.
            current.take().inspect(|old| _ = shutdown(old, Shutdown::Read));
            current = listen_in(spool, server.clone());
            if current.is_none() {
                tracing::warn!(
                    "no socket could be made, so `st` on the plain tree may miss a message sent a moment ago"
                );
            }
        });
        Ok(())
    }

    /// For ending it, as on a signal.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Waits until it is unmounted or stopped, then finishes the deliveries under way and sets
    /// aside the drafts that are not complete.
    pub fn wait(self) {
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
    }
}

fn listen_in(spool: &Path, server: Arc<Server>) -> Option<Arc<UnixListener>> {
    let listener = Arc::new(UnixListener::bind(socket_path(&Dir::open(spool).ok()??)).ok()?);
    let own = listener.clone();
    spawn("socket", move || socket::listen(&own, &server)).ok().map(|()| listener)
}

/// Runs `work` on a thread of its own, starting it over if it panics.
fn spawn(name: &str, mut work: impl FnMut() + Send + 'static) -> Result<()> {
    let run = move || while contain(&mut work).is_none() {};
    std::thread::Builder::new().name(name.into()).spawn(run).map(drop).map_err(Error::NoThreads)
}

/// After a lazy unmount, blocked readers alone could keep the daemon for ever.
fn end_waits_when_detached(mounted: &Mounted, server: &Server) {
    let Ok(table) = File::open(MOUNT_TABLE) else { return };
    while mounted.is_attached() {
        let _ = poll(&mut [PollFd::new(&table, PollFlags::PRI)], None);
    }
    server.with(Core::end_waits);
}
